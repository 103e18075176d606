package wireguard

import (
	"errors"
	"net/netip"
	"slices"
	"time"

	"github.com/vishvananda/netlink"
	"golang.zx2c4.com/wireguard/wgctrl/wgtypes"

	"slipway.dev/slipway/internal/cluster/network"
)

// sessionLife is WireGuard's own limit, after which it wants a new handshake.
const sessionLife = 3 * time.Minute

// tunnel is this machine's link for one epoch.
type tunnel struct {
	Key
	device
	index    int       // of the link
	opened   time.Time // by the monotonic clock, unlike Created
	sessions map[string]*session
}

// session is with one peer.
type session struct {
	route
	key       wgtypes.Key
	began     time.Time // when its first handshake was seen
	handshake time.Time // its latest
}

func slot(epoch uint64) int { return int(epoch % 2) }

func openTunnel(n network.Network, epoch uint64, generation int64, now time.Time) (*tunnel, error) {
	private, err := wgtypes.GeneratePrivateKey()
	if err != nil {
		return nil, err
	}
	t := &tunnel{
		Key:    Key{Epoch: epoch, Public: private.PublicKey().String(), Generation: generation, Created: now.UTC().Truncate(time.Second)},
		opened: now, sessions: map[string]*session{},
	}
	name := network.Tunnels[slot(epoch)]
	if t.device, err = openDevice(name, Ports[slot(epoch)], n.MTU(), private); err != nil {
		return nil, err
	}
	if t.index, err = n.Attach(name); err != nil {
		return nil, errors.Join(err, t.close())
	}
	return t, nil
}

// lost reports whether somebody has removed the link.
func (t *tunnel) lost() bool {
	_, err := netlink.LinkByIndex(t.index)
	return errors.As(err, new(netlink.LinkNotFoundError))
}

// admit leaves the tunnel with those of peers that have a key for its epoch, and no others.
func (t *tunnel) admit(peers []Peer) error {
	wanted := map[string]session{}
	for _, peer := range peers {
		if i := slices.IndexFunc(peer.Keys, func(k Key) bool { return k.Epoch == t.Epoch }); i >= 0 {
			if key, err := wgtypes.ParseKey(peer.Keys[i].Public); err == nil {
				wanted[peer.Name] = session{key: key, route: route{netip.AddrPortFrom(peer.Underlay, Ports[slot(t.Epoch)]), peer.Subnet}}
			}
		}
	}
	var errs []error
	taken := map[wgtypes.Key]bool{}
	for name, s := range t.sessions {
		if want := wanted[name]; want.key == s.key && want.route == s.route {
			taken[s.key] = true
		} else if err := t.remove(s.key); err != nil {
			errs = append(errs, err)
		} else {
			delete(t.sessions, name)
		}
	}
	for name, want := range wanted {
		// A member that copies another's key must not move that one's session.
		if t.sessions[name] != nil || taken[want.key] {
			continue
		}
		if err := t.add(want.key, want.route); err != nil {
			errs = append(errs, err)
			continue
		}
		t.sessions[name], taken[want.key] = &want, true
	}
	return errors.Join(errs...)
}

// observe notes the handshakes.
func (t *tunnel) observe(now time.Time) error {
	times, err := t.handshakes()
	if err != nil {
		return err
	}
	for _, s := range t.sessions {
		if s.handshake = times[s.key]; s.began.IsZero() && !s.handshake.IsZero() {
			s.began = now
		}
	}
	return nil
}

// reaches reports whether the tunnel, which may be nil, has a live session with a peer.
func (t *tunnel) reaches(name string, now time.Time) bool {
	return t != nil && t.sessions[name] != nil && now.Sub(t.sessions[name].handshake) < sessionLife
}
