//go:build linux

package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"slipway.dev/slipway/internal/api/clusterapi"
	"slipway.dev/slipway/internal/cluster/controlplane"
	"slipway.dev/slipway/internal/cluster/supervisor"
)

const retryPause = 5 * time.Second

var (
	// errChanged ends a run so that the next has another role or new credentials. Pods keep running.
	errChanged = errors.New("the machine's role, credentials or programs have changed")
	errBlank   = errors.New("the machine is blank again")
)

// live runs the machine until ctx ends.
func (m *machine) live(ctx context.Context) error {
	if m.Settings.Agent == nil {
		if m.record.get().Address.IsValid() {
			return errors.New("this machine is one of several in its cluster; start it with 'slipway node run'")
		}
		if err := m.foundAlone(); err != nil {
			return err
		}
		return m.run(ctx, newAttempt("", nil))
	}
	stop, err := m.startAgent()
	if err != nil {
		return err
	}
	defer stop()
	for {
		attempt, err := m.establish(ctx)
		if ctx.Err() != nil {
			return nil
		} else if err != nil {
			return err
		}
		if err := m.persist(ctx, attempt); !errors.Is(err, errBlank) {
			return err
		}
	}
}

// establish returns once the machine has a record, with the attempt that waits for it to be ready.
func (m *machine) establish(ctx context.Context) (*attempt, error) {
	for m.record.get().blank() {
		m.board.wait(Waiting, "waiting to be initialised or joined")
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case attempt := <-m.agent.attempts:
			m.board.wait(Starting, "")
			m.board.relay(attempt.say)
			err := attempt.work(ctx, attempt)
			if err == nil {
				return attempt, nil
			}
			if undo := m.forget(); undo != nil || attempt.own || ctx.Err() != nil {
				return nil, errors.Join(err, undo)
			}
			m.agent.fail(attempt, err)
		}
	}
	return m.agent.resume(m.record.get().Request), nil
}

// persist never gives up on a member: the other managers may be slower to come back from a power cut.
func (m *machine) persist(ctx context.Context, attempt *attempt) error {
	m.board.relay(attempt.say)
	for {
		err := m.run(ctx, attempt)
		switch {
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, errChanged):
			continue
		case m.record.get().Programs.Trial != nil:
			if err := m.revert(err); err != nil {
				return err
			}
			continue
		case m.record.get().Founding:
			if err := m.forget(); err != nil {
				return err
			}
			m.agent.fail(attempt, err)
			return errBlank
		case errors.As(err, new(refusal)):
			if err := m.releaseHost(); err != nil {
				return err
			}
		}
		m.board.wait(Degraded, err.Error())
		select {
		case <-ctx.Done():
		case <-time.After(retryPause):
		}
	}
}

// run supervises the components of the machine's present role, until ctx ends or that changes.
func (m *machine) run(parent context.Context, attempt *attempt) error {
	ctx, end := context.WithCancelCause(parent)
	defer end(nil)
	m.end = end
	if err := m.handOver(); err != nil {
		return err
	}
	if !m.record.get().Founding {
		if err := m.measureCluster(); err != nil {
			return err
		}
	}
	if err := m.assemble(ctx); err != nil {
		return err
	}
	m.board.begin(m.describe)
	s, err := supervisor.Start(m.components, supervisor.Options{OnChange: m.board.update})
	if err != nil {
		return err
	}
	m.supervisor.Store(s)
	if m.agent != nil {
		defer m.agent.office.Store(nil)
	}
	defer s.Stop()
	defer m.board.close()
	if err := s.WaitReady(ctx); parent.Err() != nil {
		return errors.New("stopped before the cluster was ready")
	} else if err != nil {
		return err
	}
	// Only now, since a cluster that never started can be given up, and a PCR cannot.
	if err := m.measureCluster(); err != nil {
		return err
	}
	if err := m.record.change(func(r *record) { r.Founding, r.Programs.Trial = false, nil }); err != nil {
		return err
	}
	m.board.announce()
	attempt.finish(nil)
	if <-ctx.Done(); parent.Err() == nil {
		slog.Info("restarting", "reason", context.Cause(ctx))
		return context.Cause(ctx)
	}
	slog.Info("stopping")
	return nil
}

// resign makes the machine a worker, and removes all that only a manager may have.
// It is called when etcd no longer counts the machine, or the machine has no data of etcd's.
func (m *machine) resign() error {
	if err := m.record.change(func(r *record) { r.Role, r.RaftID, r.RaftPeers, r.Kubeconfig = clusterapi.Worker, 0, "", "" }); err != nil {
		return err
	}
	return m.removeManager()
}

func (m *machine) removeManager() error {
	paths := []string{m.Dir.Path(controlplane.Etcd), m.Dir.Path(replacedFolder), m.Dir.Path("client"), m.Dir.Path("cache")}
	inUse, _ := os.ReadDir(m.Dir.Keys())
	for _, entry := range inUse {
		paths = append(paths, filepath.Join(m.Dir.Keys(), entry.Name()))
	}
	if err := errors.Join(removeAll(paths...), m.vault.SaveKeyring(nil)); err != nil {
		return err
	}
	return m.vault.Decrypt()
}

// forget undoes an init or a join that failed. etcd's data goes first, then the record,
// then the keys: after a crash at any point the machine can either resume or start afresh.
func (m *machine) forget() error {
	m.Engine = m.ownEngine
	err := errors.Join(m.releaseHost(), removeAll(m.Dir.Path(controlplane.Etcd)))
	if err == nil {
		err = m.record.erase()
	}
	if err == nil {
		err = errors.Join(m.removeManager(), removeAll(m.Dir.Path(componentsFolder), m.Dir.Path("run", "engine")))
	}
	if err != nil {
		return fmt.Errorf("undo a failed start: %w", err)
	}
	return nil
}

func removeAll(paths ...string) (err error) {
	for _, path := range paths {
		err = errors.Join(err, os.RemoveAll(path))
	}
	return err
}
