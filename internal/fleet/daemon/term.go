package daemon

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"slipway.dev/slipway/internal/fleet/arbiter"
	"slipway.dev/slipway/internal/fleet/pki"
)

// compactAfter is the most entries that a new leader replays, but for those of one tick.
const compactAfter = 2000

// term is one daemon's time as the one that decides.
type term struct {
	*daemon
	ctx    context.Context
	end    context.CancelCauseFunc
	number uint64
	policy arbiter.Policy

	// mu is held from a change of the state until it is durable or the term has ended.
	mu        sync.Mutex
	journal   *journal
	state     *arbiter.State
	authority *pki.Authority
	restored  time.Time // when the last part of a restore came
}

// lead decides until it cannot, and says why.
func (d *daemon) lead(ctx context.Context) (err error) {
	t := &term{daemon: d, policy: d.Config.Policy(), state: arbiter.NewState()}
	t.ctx, t.end = context.WithCancelCause(ctx)
	defer t.end(nil)
	if err := t.takeOver(); err != nil {
		return err
	}
	calls, err := d.conn.Subscribe(d.subjects.Calls()+"*.*.*", t.serve)
	if err != nil {
		return err
	}
	defer func() { _ = calls.Unsubscribe() }()
	d.term.Store(t)
	defer d.term.Store(nil)
	d.Log.Info("deciding", "daemon", d.Name, "term", t.number)

	t.locked(func(now time.Time) {
		for _, n := range t.state.Nodes(now) {
			t.wake(n.ID)
		}
	})
	var chores sync.WaitGroup
	chores.Go(func() { d.beat(t) })
	chores.Go(func() { every(t.ctx, d.Config.TickIntervalSeconds.Value(), func() { t.locked(t.tick) }) })
	chores.Go(t.keepSnapshots)
	chores.Wait()
	return context.Cause(t.ctx)
}

func (t *term) takeOver() (err error) {
	if t.journal, err = openJournal(t.ctx, t.conn, t.subjects, t.Root.Key("log")); err != nil {
		return err
	}
	var stored []pki.Stored
	err = t.journal.replay(t.ctx, func(e entry) {
		if t.state.Apply(e.Change); e.Authorities != nil {
			stored = e.Authorities
		}
	})
	if err != nil {
		return fmt.Errorf("reading the stream %s: %w", StreamName(t.subjects), err)
	}
	if err := t.trust(stored, time.Now()); err != nil {
		return err
	}
	t.number = t.journal.last
	t.state.RenewAll(time.Now())
	return nil
}

// trust stores the authorities, with a new one if that is due.
func (t *term) trust(stored []pki.Stored, now time.Time) error {
	authority, err := pki.Load(stored, now)
	if err == nil {
		authority, err = authority.Renewed(t.Config.PKI, now)
	}
	if err == nil {
		err = t.journal.append(t.ctx, entry{Authorities: authority.Stored, Leader: t.Name})
	}
	if err != nil {
		t.end(err)
		return err
	}
	t.authority = authority
	return nil
}

// locked runs do unless the term has ended, and reports whether what it saw and did stands.
func (t *term) locked(do func(now time.Time)) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ctx.Err() == nil {
		// Without its monotonic part, a time compares as it will after a replay.
		do(time.Now().Round(0).UTC())
	}
	return t.ctx.Err() == nil
}

// commit makes a change and the grants that follow from it, in one write. If that fails, the term ends.
func (t *term) commit(change arbiter.Change, now time.Time) {
	t.state.Apply(change)
	grants := arbiter.Decide(t.state, t.policy, now)
	t.state.Apply(arbiter.Change{Claims: grants})
	if change.Claims = slices.Concat(change.Claims, grants); len(change.Nodes)+len(change.Claims)+len(change.DropNodes)+len(change.DropClaims) == 0 {
		return
	}
	if err := t.journal.write(t.ctx, change); err != nil {
		t.end(err)
		return
	}
	for _, c := range change.Claims {
		t.metrics.observe(c)
		// A claim that was made just now is answered by its own call.
		if c.Phase != arbiter.Queued && c.Phase != arbiter.Released && !c.Requested.Equal(now) {
			t.wake(c.Workspace, c.ID)
		}
		if !c.Phase.Open() && c.Node != "" {
			t.wake(c.Node)
		}
	}
}

// wake may be lost, since whoever it is for calls at intervals anyway.
func (t *term) wake(names ...string) { _ = t.conn.Publish(t.subjects.Wake(names...), nil) }

func (t *term) tick(now time.Time) {
	if t.commit(arbiter.Expire(t.state, t.policy, now), now); t.ctx.Err() != nil {
		return
	}
	if t.authority.Due(t.Config.PKI, now) && t.trust(t.authority.Stored, now) == nil {
		t.Log.Info("renewed the certificate authority", "expires", t.authority.Expires())
	}
	if t.journal.length > compactAfter {
		if err := t.journal.compact(t.ctx, t.state.Export(), t.authority.Stored); err != nil {
			t.end(err)
		}
	}
}
