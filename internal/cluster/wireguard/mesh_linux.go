package wireguard

import (
	"errors"
	"maps"
	"net/netip"
	"slices"
	"time"

	"slipway.dev/slipway/internal/api/clusterapi"
	"slipway.dev/slipway/internal/cluster/network"
)

const (
	// handover is how long a peer may go on using the older tunnel after a handshake on the newer.
	handover = 5 * time.Second
	// patience is how long a peer that stays behind can hold up the next epoch.
	patience = 30 * time.Second
)

// Peer is another member, with the keys that it has published.
type Peer struct {
	network.Peer
	Name string
	Keys []Key
}

// Mesh is one machine's tunnels to the others. Its zero value has none. It is for one goroutine at a time.
type Mesh struct {
	newer, older *tunnel
	routes       map[netip.Prefix]int // to the index of a link
}

// Cluster is what a machine knows of the rest.
type Cluster struct {
	Settings clusterapi.EncryptionSettings
	Peers    []Peer
	Own      []Key // this machine's, as the others see them
}

// Sync brings the tunnels, keys and routes in line with the cluster, and returns what to publish.
// It is to be called on each change, and every second.
func (m *Mesh) Sync(n network.Network, c Cluster, now time.Time) Notice {
	var errs []error
	if slices.ContainsFunc(m.tunnels(), (*tunnel).lost) {
		errs = append(errs, m.Close())
	}
	if epoch, due := m.nextEpoch(c, now); due {
		errs = append(errs, m.begin(n, epoch, c.Settings.PodKeyGeneration, now))
	}
	var notice Notice
	if m.newer != nil {
		errs = append(errs, m.newer.admit(c.Peers), m.newer.observe(now))
		if m.older != nil {
			errs = append(errs, m.older.admit(m.behind(c.Peers, now)), m.older.observe(now))
		}
		errs = append(errs, m.route(n, c.Peers, now))
		if m.older != nil && len(m.older.sessions) == 0 {
			errs, m.older = append(errs, m.older.close()), nil
		}
		notice = m.describe(c.Peers, now)
	}
	if err := errors.Join(errs...); err != nil {
		notice.Error = err.Error()
	}
	return notice
}

// Close removes the links, and with them the keys and routes. The mesh can be used again.
func (m *Mesh) Close() (err error) {
	for _, t := range m.tunnels() {
		err = errors.Join(err, t.close())
	}
	*m = Mesh{}
	return err
}

func (m *Mesh) tunnels() []*tunnel {
	return slices.DeleteFunc([]*tunnel{m.newer, m.older}, func(t *tunnel) bool { return t == nil })
}

func (m *Mesh) nextEpoch(c Cluster, now time.Time) (epoch uint64, due bool) {
	for _, peer := range c.Peers {
		for _, key := range peer.Keys {
			// Epochs come seconds apart, so one beyond the clock is a lie that would use up the numbers.
			if key.Epoch <= uint64(now.Unix()) {
				epoch = max(epoch, key.Epoch)
			}
		}
	}
	if m.newer == nil {
		return max(epoch, 1), true
	}
	switch age := now.Sub(m.newer.opened); {
	case m.older != nil && age < patience:
		return 0, false
	case epoch > m.newer.Epoch:
		return epoch, true
	case !slices.ContainsFunc(c.Own, func(k Key) bool { return k.Public == m.newer.Public }):
		// Kubernetes is out of reach. Another epoch would take the place of the last key that the peers know.
		return 0, false
	default:
		return m.newer.Epoch + 1, m.newer.Generation != c.Settings.PodKeyGeneration || age >= KeyLifetime(c.Settings)
	}
}

// begin opens an epoch's tunnel in the place of whichever has its link. After an error, the other one serves on.
func (m *Mesh) begin(n network.Network, epoch uint64, generation int64, now time.Time) (err error) {
	all := m.tunnels()
	m.newer, m.older = nil, nil
	for _, t := range all {
		if slot(t.Epoch) == slot(epoch) {
			err = t.close()
		} else {
			m.newer = t
		}
	}
	next, openErr := openTunnel(n, epoch, generation, now)
	if openErr == nil {
		m.newer, m.older = next, m.newer
	}
	return errors.Join(err, openErr)
}

// behind returns the peers that may still send through the older tunnel.
func (m *Mesh) behind(peers []Peer, now time.Time) []Peer {
	return slices.DeleteFunc(slices.Clone(peers), func(peer Peer) bool {
		s := m.newer.sessions[peer.Name]
		return s != nil && !s.began.IsZero() && now.Sub(s.began) >= handover
	})
}

func (m *Mesh) route(n network.Network, peers []Peer, now time.Time) (err error) {
	wanted := map[netip.Prefix]int{}
	for _, peer := range peers {
		if !m.newer.reaches(peer.Name, now) && m.older.reaches(peer.Name, now) {
			wanted[peer.Subnet] = m.older.index
		} else if m.newer.sessions[peer.Name] != nil {
			wanted[peer.Subnet] = m.newer.index
		}
	}
	for subnet, link := range m.routes {
		if wanted[subnet] == 0 {
			err = errors.Join(err, n.Undivert(subnet, link))
		}
	}
	for subnet, link := range wanted {
		if m.routes[subnet] == link {
			continue
		}
		if failure := n.Divert(subnet, link); failure != nil {
			err, wanted[subnet] = errors.Join(err, failure), m.routes[subnet]
		}
	}
	m.routes = wanted
	return err
}

func (m *Mesh) describe(peers []Peer, now time.Time) Notice {
	notice := Notice{Implementation: m.newer.implementation()}
	for _, t := range m.tunnels() {
		notice.Keys = append(notice.Keys, t.Key)
	}
	for _, peer := range peers {
		if !m.newer.reaches(peer.Name, now) && !m.older.reaches(peer.Name, now) {
			notice.Unreached = append(notice.Unreached, peer.Name)
		}
	}
	if m.older != nil {
		notice.Behind = slices.Sorted(maps.Keys(m.older.sessions))
	}
	return notice
}
