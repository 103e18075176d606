//go:build linux

package network

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// Pods on different machines talk through VXLAN, which needs nothing of the
// network between them but UDP. Nothing is learnt or flooded: each peer has one
// route, one neighbour and one forwarding entry, all derived from its subnet.
const (
	// Overlay is the link that leads to other machines' pods.
	Overlay = "slipway1"
	// OverlayPort is its UDP port. Docker's overlays have 4789.
	OverlayPort = 8472

	overlayID     = 0x534c
	overlayMetric = 100 // a tunnel's routes have 0
	ethernetMTU   = 1500
	// overhead is WireGuard's, which is 10 more than VXLAN's. So a running pod's MTU suits both.
	overhead = 60
)

// Peer is another machine's share of the network.
type Peer struct {
	Underlay netip.Addr
	Subnet   netip.Prefix
}

// Address is the peer's own within its subnet.
func (p Peer) Address() netip.Addr { return p.Subnet.Addr().Next() }

func overlayMAC(address netip.Addr) net.HardwareAddr {
	return append(net.HardwareAddr{0x02, 0x56}, address.AsSlice()...)
}

// MTU is that of the pods' links. A jumbo link says nothing of the path beyond it.
func (n Network) MTU() int {
	if !n.Underlay.IsValid() {
		return ethernetMTU
	}
	addresses, _ := netlink.AddrList(nil, netlink.FAMILY_V4)
	for _, address := range addresses {
		if link, err := net.InterfaceByIndex(address.LinkIndex); err == nil && address.IP.Equal(n.Underlay.AsSlice()) {
			return min(link.MTU, ethernetMTU) - overhead
		}
	}
	return ethernetMTU - overhead
}

func (n Network) addOverlay() error {
	link := &netlink.Vxlan{LinkAttrs: netlink.NewLinkAttrs(), VxlanId: overlayID, SrcAddr: n.Underlay.AsSlice(), Port: OverlayPort}
	link.Name, link.HardwareAddr, link.MTU = Overlay, overlayMAC(n.Address()), n.MTU()
	if err := netlink.LinkAdd(link); err != nil {
		return fmt.Errorf("%w; the kernel needs the module vxlan, and UDP port %d must be free", err, OverlayPort)
	}
	disableIPv6(Overlay)
	// The node's address once more, for what the kernel itself sends to another machine.
	return errors.Join(netlink.AddrAdd(link, &netlink.Addr{IPNet: ipNet(n.Address(), 32)}), netlink.LinkSetUp(link))
}

// overlayRules keep out every sender but the other machines themselves.
//
// They also do kube-proxy's masquerading for it, by its mark. The kernel ends a masqueraded
// connection when its route takes another link, as it does with each WireGuard key.
func (n Network) overlayRules() string {
	if !n.Underlay.IsValid() {
		return ""
	}
	return fmt.Sprintf(`
table ip %s {
	set peers {
		type ipv4_addr
	}
	chain tunnel {
		type filter hook input priority filter
		udp dport %d ip saddr != @peers drop comment "only a member may send into the overlay"
	}
	chain forged {
		type filter hook forward priority filter
		udp dport %[2]d ip daddr @peers drop comment "a pod may not send into the overlay as its host"
	}
	chain relayed {
		type nat hook postrouting priority srcnat - 1
		oifname { %[3]s } meta mark & 0x4000 != 0 meta mark set meta mark ^ 0x4000 snat to %[4]s fully-random
	}
}
`, ownTable, OverlayPort, quoted(crossLinks), n.Address()) + n.sealRules(true)
}

// Connect makes the overlay lead to peers and nowhere else.
func (n Network) Connect(ctx context.Context, peers []Peer) error {
	link, err := netlink.LinkByName(Overlay)
	if err != nil {
		return fmt.Errorf("find the link %s: %w", Overlay, err)
	}
	index := link.Attrs().Index
	var script strings.Builder
	fmt.Fprintf(&script, "flush set ip %s peers\n", ownTable)
	var errs []error
	for _, peer := range peers {
		fmt.Fprintf(&script, "add element ip %s peers { %s }\n", ownTable, peer.Underlay)
		neighbour, forwarding := entries(index, peer)
		errs = append(errs, netlink.NeighSet(forwarding), netlink.NeighSet(neighbour), netlink.RouteReplace(&netlink.Route{
			LinkIndex: index, Dst: ipNet(peer.Subnet.Addr(), peer.Subnet.Bits()),
			Gw: peer.Address().AsSlice(), Src: n.Address().AsSlice(), Flags: int(netlink.FLAG_ONLINK), Priority: overlayMetric,
		}))
	}
	routes, err := netlink.RouteList(link, netlink.FAMILY_V4)
	for _, route := range routes {
		subnet, err := netip.ParsePrefix(route.Dst.String())
		if err != nil || route.Gw == nil || slices.ContainsFunc(peers, func(p Peer) bool { return p.Subnet == subnet }) {
			continue
		}
		neighbour, forwarding := entries(index, Peer{Underlay: netip.IPv4Unspecified(), Subnet: subnet})
		_, _ = netlink.NeighDel(neighbour), netlink.NeighDel(forwarding) // without the route they lead nowhere
		errs = append(errs, netlink.RouteDel(&route))
	}
	return errors.Join(append(errs, err, nft(ctx, script.String()))...)
}

func entries(link int, peer Peer) (neighbour, forwarding *netlink.Neigh) {
	mac := overlayMAC(peer.Address())
	return &netlink.Neigh{LinkIndex: link, State: netlink.NUD_PERMANENT, Type: unix.RTN_UNICAST, IP: peer.Address().AsSlice(), HardwareAddr: mac},
		&netlink.Neigh{LinkIndex: link, State: netlink.NUD_PERMANENT, Family: unix.AF_BRIDGE, Flags: netlink.NTF_SELF, IP: peer.Underlay.AsSlice(), HardwareAddr: mac}
}
