package release

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

const (
	// sweepEvery is how long another replica's death can go unnoticed.
	sweepEvery = 30 * time.Second
	sweepRetry = 2 * time.Second
	leasePoll  = 500 * time.Millisecond
)

// acquire waits until the release has no other operation, and takes its Lease.
func (m *Manager) acquire(ctx context.Context, r *run) (held *lease, leave func(), err error) {
	name := r.leaseName()
	announce := sync.OnceFunc(func() { r.say("waiting for another operation on %s to end", r.Name) })
	for leave == nil {
		var busy <-chan struct{}
		if leave, busy = m.turns.try(name); busy != nil {
			announce()
			select {
			case <-busy:
			case <-ctx.Done():
				return nil, nil, ctx.Err()
			}
		}
	}
	for err == nil {
		held = &lease{api: m.o.Leases, holder: m.o.Identity, object: &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: name}}}
		if err = held.write(ctx, &r.record); err == nil {
			return held, leave, nil
		} else if apierrors.IsAlreadyExists(err) {
			announce()
			err = m.settle(ctx, name)
		}
	}
	leave()
	m.sweepSoon()
	return nil, nil, fmt.Errorf("taking the release's Lease: %w", err)
}

// settle returns once a Lease is gone. If its holder is gone first, it finishes
// the operation itself. The caller has the Lease's turn.
func (m *Manager) settle(ctx context.Context, name string) error {
	var version string
	var since time.Time
	for {
		found, err := m.o.Leases.Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return nil
		} else if err != nil {
			return err
		}
		// Only this machine's clock is trusted.
		if found.ResourceVersion != version {
			version, since = found.ResourceVersion, time.Now()
		}
		pause := leasePoll
		if holder := ptr.Deref(found.Spec.HolderIdentity, ""); holder == "" || holder == m.o.Identity || time.Since(since) > leaseDuration {
			if err := m.inherit(found); err == nil {
				return nil
			} else if !errors.Is(err, errLeaseLost) && !errors.Is(err, errUnfinished) {
				return err
			}
			pause = sweepRetry
		}
		if err := sleep(ctx, pause); err != nil {
			return err
		}
	}
}

// inherit carries on an abandoned operation. That the operation fails is no error here.
func (m *Manager) inherit(found *coordinationv1.Lease) error {
	held := &lease{api: m.o.Leases, holder: m.o.Identity, object: found}
	var rec record
	err := json.Unmarshal([]byte(found.Annotations[operationKey]), &rec)
	if rec.Version > recordVersion {
		return fmt.Errorf("the Lease %s has a record of version %d, which needs a newer slipway", found.Name, rec.Version)
	}
	var r *run
	if rec.Resumed++; err == nil && rec.Revision > 0 {
		r, err = m.newRun(newOperation(), rec)
	}
	if r == nil {
		m.o.Log.Info("dropping an operation that cannot be carried on", "release", rec.Namespace+"/"+rec.Name, "begun", rec.Revision > 0, "error", err)
		return held.remove(m.ctx)
	}
	if err := held.write(m.ctx, &rec); err != nil {
		return err
	}
	err = r.carryOut(held, r.resume)
	m.o.Log.Info("carried on an interrupted operation", "action", rec.Action, "release", rec.Namespace+"/"+rec.Name,
		"revision", rec.Revision, "user", rec.Principal.User, "error", err)
	if errors.Is(err, errUnfinished) {
		return err
	}
	return nil
}

func (m *Manager) sweepSoon() {
	select {
	case m.abandoned <- struct{}{}:
	default:
	}
}

// Run finishes abandoned operations. It returns when the Manager's context has ended and its operations have stopped.
func (m *Manager) Run() {
	defer m.running.Wait()
	for {
		pause := sweepEvery
		list, err := m.o.Leases.List(m.ctx, metav1.ListOptions{LabelSelector: operationKey})
		if err != nil || len(list.Items) > 0 {
			pause = sweepRetry
		}
		for i := 0; err == nil && i < len(list.Items); i++ {
			name := list.Items[i].Name
			if leave, _ := m.turns.try(name); leave != nil {
				m.running.Go(func() {
					defer leave()
					if err := m.settle(m.ctx, name); err != nil && m.ctx.Err() == nil {
						m.o.Log.Warn("could not carry on an operation on a release", "lease", name, "error", err)
					}
				})
			}
		}
		select {
		case <-m.ctx.Done():
			return
		case <-m.abandoned:
		case <-time.After(pause):
		}
	}
}
