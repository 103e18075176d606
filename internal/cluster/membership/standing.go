//go:build linux

package membership

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"slipway.dev/slipway/internal/api/clusterapi"
	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/cluster/controlplane"
)

// Porter tells whether the machine that a certificate names is still a member. A machine
// is refused for lack of a record, so there is no list of removed ones to keep.
type Porter struct {
	Desk *Desk
	View atomic.Pointer[View] // nil until the members are being watched

	mu       sync.Mutex
	listed   []*clusterapi.ClusterMember
	listedAt time.Time // when the request began
}

// IsMember takes the group of controlplane.NodeGroup.
func (p *Porter) IsMember(ctx context.Context, group string) (bool, error) {
	named := func(m *clusterapi.ClusterMember) bool { return controlplane.NodeGroup(m.Spec.Key) == group }
	if view := p.View.Load(); view != nil && view.has(named) {
		return true, nil
	}
	// The view may lag behind a join. Callers that waited for the same answer share it.
	asked := time.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.listedAt.Before(asked) {
		began := time.Now()
		members, err := p.Desk.members(ctx)
		if err != nil {
			return false, err
		}
		p.listed, p.listedAt = members, began
	}
	return slices.ContainsFunc(p.listed, named), nil
}

// Report records what the holder of key says of its certificates.
func (d *Desk) Report(ctx context.Context, key clusterapi.Fingerprint, status clusterapi.CertificatesStatus) error {
	members, err := d.members(ctx)
	if err != nil {
		return fault.Unavailable.Errorf("%w", err)
	}
	i := slices.IndexFunc(members, func(m *clusterapi.ClusterMember) bool { return m.Spec.Key == key })
	if i < 0 {
		return fault.Unauthenticated.Errorf("this machine is no member")
	}
	return d.Roster.PatchMember(ctx, members[i].Name, "status", "certificates", status)
}
