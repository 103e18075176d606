package wireguard

import (
	"errors"
	"net"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
	"golang.zx2c4.com/wireguard/wgctrl"
	"golang.zx2c4.com/wireguard/wgctrl/wgtypes"

	"slipway.dev/slipway/internal/cluster/network"
)

type kernelDevice struct {
	link   *netlink.Wireguard
	client *wgctrl.Client
}

// openKernel fails with EOPNOTSUPP if the kernel has no WireGuard.
func openKernel(name string, port uint16, mtu int, private wgtypes.Key) (device, error) {
	link := &netlink.Wireguard{LinkAttrs: netlink.NewLinkAttrs()}
	link.Name, link.MTU = name, mtu
	if err := netlink.LinkAdd(link); err != nil {
		return nil, err
	}
	// Only now, since making the link may have loaded the module.
	client, err := wgctrl.New()
	if err != nil {
		return nil, errors.Join(err, netlink.LinkDel(link))
	}
	d := &kernelDevice{link, client}
	if err = client.ConfigureDevice(name, wgtypes.Config{PrivateKey: &private, ListenPort: new(int(port))}); err == nil {
		err = network.Raise(name)
	}
	if err != nil {
		return nil, errors.Join(err, d.close())
	}
	return d, nil
}

func (*kernelDevice) implementation() Implementation { return Kernel }

func (d *kernelDevice) add(peer wgtypes.Key, at route) error {
	return d.configure(wgtypes.PeerConfig{
		PublicKey: peer, Endpoint: net.UDPAddrFromAddrPort(at.endpoint), PersistentKeepaliveInterval: new(keepalive),
		AllowedIPs: []net.IPNet{{IP: at.subnet.Addr().AsSlice(), Mask: net.CIDRMask(at.subnet.Bits(), at.subnet.Addr().BitLen())}},
	})
}

func (d *kernelDevice) remove(peer wgtypes.Key) error {
	return d.configure(wgtypes.PeerConfig{PublicKey: peer, Remove: true})
}

func (d *kernelDevice) configure(peer wgtypes.PeerConfig) error {
	return d.client.ConfigureDevice(d.link.Name, wgtypes.Config{Peers: []wgtypes.PeerConfig{peer}})
}

func (d *kernelDevice) handshakes() (map[wgtypes.Key]time.Time, error) {
	state, err := d.client.Device(d.link.Name)
	if err != nil {
		return nil, err
	}
	times := map[wgtypes.Key]time.Time{}
	for _, peer := range state.Peers {
		if !peer.LastHandshakeTime.IsZero() {
			times[peer.PublicKey] = peer.LastHandshakeTime
		}
	}
	return times, nil
}

func (d *kernelDevice) close() error {
	err := netlink.LinkDel(d.link)
	if errors.Is(err, unix.ENODEV) {
		err = nil
	}
	return errors.Join(err, d.client.Close())
}
