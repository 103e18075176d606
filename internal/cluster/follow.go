//go:build linux

package cluster

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"slipway.dev/slipway/internal/api/clusterapi"
	"slipway.dev/slipway/internal/cluster/controlplane"
	"slipway.dev/slipway/internal/cluster/etcd"
	"slipway.dev/slipway/internal/cluster/membership"
	"slipway.dev/slipway/internal/cluster/network"
	"slipway.dev/slipway/internal/cluster/node"
	"slipway.dev/slipway/internal/cluster/roster"
	"slipway.dev/slipway/internal/cluster/supervisor"
)

const followPeriod = 2 * time.Second

// follower keeps a running machine in step with the members and the settings.
type follower struct {
	*machine
	roster  *roster.Roster
	raft    *etcd.Client // nil on a worker
	issued  issued
	refused atomic.Bool // a manager has just turned this worker's credentials down
}

// addFollower also runs beside, if given, on the same view.
func (m *machine) addFollower(f *follower, needs string, beside func(context.Context, *membership.View)) {
	var connected atomic.Bool
	m.peers.Store(nil)
	m.components = append(m.components, supervisor.Component{
		Name: following, Needs: []string{needs},
		Run: func(ctx context.Context) error {
			var both sync.WaitGroup
			defer both.Wait()
			view, err := membership.Watch(ctx, f.roster)
			if err != nil {
				return err
			}
			if beside != nil {
				both.Go(func() { beside(ctx, view) })
			}
			both.Go(func() { f.encrypt(ctx, view) })
			both.Go(func() { f.keepRenewing(ctx, view) })
			complain := membership.Complainer(ctx, following)
			view.Repeat(ctx, followPeriod, func() {
				err := f.connect(ctx, view.Members())
				connected.Store(err == nil)
				complain(errors.Join(err, f.tune(ctx, view)))
			})
			return nil
		},
		Ready: func(context.Context) error {
			if !connected.Load() {
				return errors.New("the other machines are not known yet")
			}
			return nil
		},
	})
}

// connect leads the overlay to the other machines, and remembers the managers for the next start.
func (f *follower) connect(ctx context.Context, members []*clusterapi.ClusterMember) error {
	r, name := f.record.get(), f.Settings.NodeName
	if !r.Address.IsValid() {
		return nil
	}
	if managers := membership.Managers(members, name); len(managers) > 0 {
		if err := f.record.change(func(r *record) { r.Managers = managers }); err != nil {
			return err
		}
	}
	var peers []network.Peer
	for _, member := range members {
		if peer, ok := r.peer(member); ok {
			peers = append(peers, peer)
		}
	}
	if known := f.peers.Load(); !f.WithNode() || (known != nil && slices.Equal(*known, peers)) {
		return nil
	}
	if err := f.network().Connect(ctx, peers); err != nil {
		return err
	}
	f.peers.Store(&peers)
	return nil
}

// peer returns a member's share of the network, unless it is this machine or has none yet.
func (r record) peer(member *clusterapi.ClusterMember) (network.Peer, bool) {
	address, addressErr := netip.ParseAddr(member.Spec.Address)
	subnet, subnetErr := netip.ParsePrefix(member.Spec.Subnet)
	return network.Peer{Underlay: address, Subnet: subnet},
		addressErr == nil && subnetErr == nil && address.Is4() && r.Cluster.Ranges.Pods.Contains(subnet.Addr()) && subnet != r.Subnet && !member.Spec.Pending
}

// isPeer reports whether an address is another machine's.
func (m *machine) isPeer(address netip.Addr) bool {
	peers := m.peers.Load()
	return peers != nil && slices.ContainsFunc(*peers, func(p network.Peer) bool { return p.Underlay == address || p.Address() == address })
}

// tune restarts the components whose flags the settings have changed.
func (f *follower) tune(ctx context.Context, view *membership.View) error {
	have, want, name := f.record.get().Tuning, controlplane.TuningOf(view.Settings()), f.Settings.NodeName
	var stale []string
	if want.Heartbeat != have.Heartbeat {
		stale = append(stale, node.Kubelet, controlplane.ControllerManager)
	}
	switch digest := membership.Digest(want.Raft); {
	case digest == membership.Digest(have.Raft):
		if err := f.reportTuning(ctx, view.Member(name), digest); err != nil {
			return err
		}
	case f.raft != nil && membership.MayRestart(view.Members(), name, digest):
		stale = append(stale, controlplane.Etcd)
	default:
		want.Raft = have.Raft
	}
	if len(stale) == 0 {
		return nil
	}
	if err := f.record.change(func(r *record) { r.Tuning = want }); err != nil {
		return err
	}
	return f.reload(stale...)
}

// reportTuning lets the next manager take its turn, once this one's etcd is back.
func (f *follower) reportTuning(ctx context.Context, self *clusterapi.ClusterMember, digest string) error {
	s := f.supervisor.Load()
	if f.raft == nil || self == nil || self.Status.Tuning == digest || s == nil || !s.IsReady(controlplane.Etcd) {
		return nil
	}
	return f.roster.PatchMember(ctx, self.Name, "status", "tuning", digest)
}
