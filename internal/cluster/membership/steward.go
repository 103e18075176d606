//go:build linux

package membership

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"slipway.dev/slipway/internal/api/clusterapi"
	"slipway.dev/slipway/internal/cluster/etcd"
	"slipway.dev/slipway/internal/cluster/roster"
)

const passTimeout = 20 * time.Second

// Steward runs on each manager, and acts on the one whose etcd leads. So it needs no election of its own.
type Steward struct {
	*Desk
	Name string // of this machine
}

// Run works until ctx ends.
func (s *Steward) Run(ctx context.Context, view *View, period time.Duration) {
	complain := Complainer(ctx, "steward")
	view.Repeat(ctx, period, func() {
		pass, cancel := context.WithTimeout(ctx, passTimeout)
		defer cancel()
		complain(s.reconcile(pass, view.Members()))
	})
}

func (s *Steward) reconcile(ctx context.Context, members []*clusterapi.ClusterMember) error {
	status, err := s.Etcd.Status(ctx)
	if err != nil || !status.Leads() {
		return err
	}
	group, err := s.Etcd.Members(ctx)
	if err != nil {
		return err
	}
	seen := s.survey(ctx, members, group, status.Leader)
	errs := []error{s.dropStrays(ctx, members, group)}
	for i, member := range members {
		raft := seen[i].Raft
		switch seat, _ := group.At(peerURL(member)); {
		case raft == nil && member.Status.Raft != nil && member.Spec.Role == clusterapi.Worker:
			if err := s.Roster.MarkManager(ctx, member.Name, false); err != nil && !apierrors.IsNotFound(err) {
				return err
			}
		case raft == nil:
		case member.Spec.Role == clusterapi.Worker:
			if err := s.unseat(ctx, seen, seen[i], seat, group); err != nil {
				raft.Message = err.Error()
			} else if raft.Leader {
				return nil // the next leader carries on
			}
		case raft.Learner && raft.Reachable:
			if err := s.Etcd.Promote(ctx, seat.ID); err != nil {
				raft.Message = err.Error()
			}
		}
		if was := member.Status.Raft; (was == nil) != (raft == nil) || (raft != nil && *was != *raft) {
			errs = append(errs, s.Roster.PatchMember(ctx, member.Name, "status", "raft", raft))
		}
	}
	return errors.Join(errs...)
}

// survey gives each member's place in etcd as it is now.
func (s *Steward) survey(ctx context.Context, members []*clusterapi.ClusterMember, group etcd.Members, leader etcd.ID) []roster.Node {
	seen := make([]roster.Node, len(members))
	var probes sync.WaitGroup
	for i, member := range members {
		seen[i] = roster.Node{Name: member.Name, Role: member.Spec.Role}
		seat, ok := group.At(peerURL(member))
		if !ok {
			continue
		}
		raft := &clusterapi.RaftStatus{ID: seat.ID.String(), Learner: seat.Learner, Leader: seat.ID == leader, Reachable: true}
		seen[i].Raft = raft
		probes.Go(func() {
			if !raft.Leader && s.Etcd.Reach(ctx, peerURL(member)) != nil {
				raft.Reachable, raft.Message = false, "its etcd does not answer at "+peerURL(member)
			}
		})
	}
	probes.Wait()
	return seen
}

// unseat checks the quorum again: a record can be changed without the roster, and time has passed.
func (s *Steward) unseat(ctx context.Context, all []roster.Node, leaving roster.Node, seat etcd.Member, group etcd.Members) error {
	if !seat.Learner {
		if err := roster.CanLeave(all, leaving.Name); err != nil {
			return err
		}
	}
	if !leaving.Raft.Leader {
		slog.Info("removing a member of etcd", "name", leaving.Name)
		return s.Etcd.Remove(ctx, seat.ID)
	}
	for _, heir := range group {
		if slices.ContainsFunc(all, func(n roster.Node) bool { return n.Votes() && n.Raft.ID == heir.ID.String() }) {
			return s.Etcd.HandOver(ctx, heir.ID)
		}
	}
	return errors.New("no other manager can take the lead")
}

// dropStrays removes a learner whose record is gone, since etcd takes one learner at a time.
// A voter is never removed for the lack of a record.
func (s *Steward) dropStrays(ctx context.Context, members []*clusterapi.ClusterMember, group etcd.Members) (err error) {
	for _, seat := range group {
		owns := func(m *clusterapi.ClusterMember) bool { return slices.Contains(seat.PeerURLs, peerURL(m)) }
		if !seat.Learner || slices.ContainsFunc(members, owns) {
			continue
		}
		// The view may lag behind a record that was just made.
		if members, err = s.members(ctx); err == nil && !slices.ContainsFunc(members, owns) {
			err = s.Etcd.Remove(ctx, seat.ID)
		}
		if err != nil {
			return fmt.Errorf("remove the learner %s: %w", seat.ID, err)
		}
	}
	return nil
}

// MayRestart reports whether it is a manager's turn to restart its etcd for the
// Raft settings with a digest. They go by name, and only while all are reachable.
func MayRestart(members []*clusterapi.ClusterMember, name, digest string) bool {
	return !slices.ContainsFunc(members, func(m *clusterapi.ClusterMember) bool {
		raft := m.Status.Raft
		return raft != nil && !raft.Learner && m.Name != name && (!raft.Reachable || (m.Name < name && m.Status.Tuning != digest))
	})
}
