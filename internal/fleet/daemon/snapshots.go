package daemon

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/robfig/cron/v3"

	"slipway.dev/slipway/internal/fleet"
	"slipway.dev/slipway/internal/fleet/arbiter"
	"slipway.dev/slipway/internal/fleet/pki"
	"slipway.dev/slipway/internal/fleet/snapshot"
)

const (
	uploadTime = 5 * time.Minute
	// restorePause follows each part of a restore, since the state between two parts is no snapshot's.
	restorePause = time.Minute
)

func (t *term) keepSnapshots() {
	c := t.Config.Snapshot
	var uploads sync.WaitGroup
	defer uploads.Wait()
	if schedule, err := cron.ParseStandard(c.UploadSchedule); err == nil && c.UploadRegistry != "" {
		uploads.Go(func() {
			for {
				select {
				case <-t.ctx.Done():
					return
				case <-time.After(time.Until(schedule.Next(time.Now()))):
				}
				t.store("upload", func(s *snapshot.Snapshot) error {
					ctx, cancel := context.WithTimeout(t.ctx, uploadTime)
					defer cancel()
					return s.Upload(ctx, t.Config)
				})
			}
		})
	}
	every(t.ctx, c.IntervalSeconds.Value(), func() {
		t.store("write", func(s *snapshot.Snapshot) error { return s.Save(c.LocalPath, c.RetainSeconds.Value()) })
	})
}

// store takes a snapshot and hands it to put, unless the fleet has no node or is being restored: the
// snapshot of a fleet that has just lost its state must not replace the last good one.
func (t *term) store(step string, put func(*snapshot.Snapshot) error) {
	s := &snapshot.Snapshot{Version: 1}
	var err error
	var restoring bool
	stands := t.locked(func(now time.Time) {
		restoring = now.Sub(t.restored) < restorePause
		s.Taken, s.Sequence, s.Change = now, t.journal.last, t.state.Export()
		s.SealedAuthorities, err = t.Root.Key("snapshot").Seal(t.authority.Stored, "")
	})
	if !stands || restoring || len(s.Nodes) == 0 {
		return
	}
	s.Claims = slices.DeleteFunc(s.Claims, func(c arbiter.Claim) bool { return !c.Phase.Open() })
	if err == nil {
		err = put(s)
	}
	if err != nil && t.ctx.Err() == nil {
		t.metrics.snapshotFailures.WithLabelValues(step).Inc()
		t.Log.Error("a snapshot failed", "step", step, "error", err)
	}
}

// restore only adds, so it can be repeated and takes nothing from those who use the fleet meanwhile.
func (t *term) restore(who caller, r fleet.Restore, now time.Time) (fleet.Restored, error) {
	if t.restored = now; r.SealedAuthorities != nil {
		var stored []pki.Stored
		if err := t.Root.Key("snapshot").Open(r.SealedAuthorities, "", &stored); err != nil {
			return fleet.Restored{}, fmt.Errorf("the snapshot needs the nkey of the daemon that took it: %w", err)
		}
		t.Log.Info("restoring a snapshot", "operator", who.name)
		if err := t.trust(slices.Concat(t.authority.Stored, stored), now); err != nil {
			return fleet.Restored{}, err
		}
	}
	var change arbiter.Change
	for _, node := range r.Nodes {
		if live, ok := t.state.Node(node.ID); ok {
			node.Offer, node.Cordoned = live.Offer, node.Cordoned || live.Cordoned
		}
		if arbiter.ValidName(node.ID) && t.checkOffer(node.Offer) == nil {
			change.Nodes = append(change.Nodes, node)
		}
	}
	t.state.Apply(change)
	for _, c := range r.Claims {
		if arbiter.Readmits(t.state, t.policy, c, now) {
			t.state.Apply(arbiter.Change{Claims: []arbiter.Claim{c}})
			change.Claims = append(change.Claims, c)
		}
	}
	t.commit(change, now)
	return fleet.Restored{Nodes: len(change.Nodes), Claims: len(change.Claims)}, nil
}
