package wireguard

import (
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
	"golang.zx2c4.com/wireguard/wgctrl/wgtypes"

	"slipway.dev/slipway/internal/cluster/host"
)

// keepalive has two machines shake hands before they have anything to send, and go on doing so.
const keepalive = 25 * time.Second

// route is where a peer's key is found, and the addresses that it may send from.
type route struct {
	endpoint netip.AddrPort
	subnet   netip.Prefix
}

// device is a WireGuard link.
type device interface {
	implementation() Implementation
	add(peer wgtypes.Key, at route) error
	remove(peer wgtypes.Key) error
	// handshakes returns the time of the latest, for each peer that has had one.
	handshakes() (map[wgtypes.Key]time.Time, error)
	close() error
}

// openDevice makes a link that is up, by the kernel's WireGuard if it has one.
func openDevice(name string, port uint16, mtu int, private wgtypes.Key) (device, error) {
	// The kernel's outlives a supervisor that was killed.
	if stale, err := netlink.LinkByName(name); err == nil {
		if err := netlink.LinkDel(stale); err != nil {
			return nil, fmt.Errorf("remove the old link %s: %w", name, err)
		}
	}
	if err := host.CheckPort("udp", netip.AddrPortFrom(netip.IPv4Unspecified(), port)); err != nil {
		return nil, fmt.Errorf("%w, and WireGuard needs it", err)
	}
	d, err := openKernel(name, port, mtu, private)
	if errors.Is(err, unix.EOPNOTSUPP) {
		d, err = openUserspace(name, port, mtu, private)
	}
	if err != nil {
		return nil, fmt.Errorf("make the link %s: %w", name, err)
	}
	return d, nil
}
