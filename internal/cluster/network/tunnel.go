//go:build linux

package network

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"strings"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// Encrypted traffic takes a tunnel, whose routes win over the overlay's. What
// has no such route falls back on the overlay or the default route, and there
// the seal drops it. The seal is in the kernel, so it outlasts the supervisor.

// Tunnels are the links that WireGuard takes in turn.
var Tunnels = [2]string{"slipway-wg0", "slipway-wg1"}

// crossLinks lead to other machines' pods.
var crossLinks = []string{Overlay, Tunnels[0], Tunnels[1]}

func quoted(links []string) string { return `"` + strings.Join(links, `", "`) + `"` }

// Seal forbids or allows pods' traffic in the clear between machines. Setup leaves it forbidden.
func (n Network) Seal(ctx context.Context, sealed bool) error { return nft(ctx, n.sealRules(sealed)) }

func (n Network) sealRules(sealed bool) string {
	script := `
add table ip TABLE
add chain ip TABLE clear-in { type filter hook input priority filter; }
add chain ip TABLE clear-out { type filter hook postrouting priority filter; }
flush chain ip TABLE clear-in
flush chain ip TABLE clear-out
`
	if sealed {
		script += `add rule ip TABLE clear-in udp dport PORT drop comment "pod traffic must come encrypted"
add rule ip TABLE clear-out ip daddr PODS oifname != { SAFE } drop comment "pod traffic must leave encrypted"
`
	}
	return strings.NewReplacer("TABLE", ownTable, "PORT", fmt.Sprint(OverlayPort), "PODS", n.Ranges.Pods.String(),
		"SAFE", quoted([]string{"lo", Bridge, Tunnels[0], Tunnels[1]})).Replace(script)
}

// Raise brings up a new link of ours.
func Raise(name string) error {
	link, err := netlink.LinkByName(name)
	if err != nil {
		return err
	}
	disableIPv6(name)
	return netlink.LinkSetUp(link)
}

// Attach readies a tunnel for pods' traffic, and returns its index.
func (n Network) Attach(name string) (int, error) {
	link, err := netlink.LinkByName(name)
	if err == nil {
		// A peer may answer through the other tunnel. The loose check allows that, on a link that has an address.
		err = errors.Join(os.WriteFile("/proc/sys/net/ipv4/conf/"+name+"/rp_filter", []byte("2"), 0),
			netlink.AddrAdd(link, &netlink.Addr{IPNet: ipNet(n.Address(), 32)}))
	}
	if err != nil {
		return 0, fmt.Errorf("set up the link %s: %w", name, err)
	}
	return link.Attrs().Index, nil
}

// Divert leads a peer's subnet through a tunnel, in one step if it led through the other.
func (n Network) Divert(subnet netip.Prefix, tunnel int) error {
	if err := netlink.RouteReplace(n.diversion(subnet, tunnel)); err != nil {
		return fmt.Errorf("route %s through WireGuard: %w", subnet, err)
	}
	return nil
}

// Undivert undoes Divert, if the tunnel still exists.
func (n Network) Undivert(subnet netip.Prefix, tunnel int) error {
	if err := netlink.RouteDel(n.diversion(subnet, tunnel)); err != nil && !errors.Is(err, unix.ESRCH) && !errors.Is(err, unix.ENODEV) {
		return fmt.Errorf("remove the route to %s: %w", subnet, err)
	}
	return nil
}

func (n Network) diversion(subnet netip.Prefix, tunnel int) *netlink.Route {
	return &netlink.Route{LinkIndex: tunnel, Dst: ipNet(subnet.Addr(), subnet.Bits()), Src: n.Address().AsSlice(), Scope: netlink.SCOPE_LINK}
}
