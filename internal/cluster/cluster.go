//go:build linux

// Package cluster runs a one-machine cluster: it checks the host, joins the
// control plane, the node and the Slipway server under one supervisor, and
// undoes all of it again.
//
// Whoever holds a data folder's lock owns all that was started from it. There
// is one way to clean up, and it runs before every start, after every stop and
// in Down, so a crash needs no path of its own.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"

	"golang.org/x/sys/unix"

	"slipway.dev/slipway/internal/cluster/controlplane"
	"slipway.dev/slipway/internal/cluster/datadir"
	"slipway.dev/slipway/internal/cluster/engine"
	"slipway.dev/slipway/internal/cluster/host"
	"slipway.dev/slipway/internal/cluster/node"
	"slipway.dev/slipway/internal/cluster/supervisor"
)

// Supervisor names the supervisor's own pid file and log.
const Supervisor = "supervisor"

// Options describe one run of a cluster.
type Options struct {
	Dir      datadir.Dir   `json:"dir"`
	Engine   engine.Engine `json:"engine"`
	Settings Settings      `json:"settings"`
	NoNode   bool          `json:"noNode"`
}

// Event is one piece of news from a cluster that is starting. One field is set.
type Event struct {
	Notice     string              `json:"notice,omitempty"`
	Components []supervisor.Status `json:"components,omitempty"`
	Ready      *Status             `json:"ready,omitempty"`
	Failure    string              `json:"failure,omitempty"` // only between Serve and Detach
}

// WithNode reports whether this run will have a node.
func (o Options) WithNode() bool { return !o.NoNode && host.Root() }

// Run starts the cluster and keeps it running until ctx ends, then stops it and
// undoes its changes to the host. It calls report one event at a time. onLog
// receives the supervisor's log, once the data folder is this process's own.
func Run(ctx context.Context, o Options, onLog func(*os.File), report func(Event)) (err error) {
	programs := controlplane.Programs
	if o.WithNode() {
		programs = append(programs[:len(programs):len(programs)], node.Programs...)
	}
	if err := errors.Join(o.Settings.Validate(), o.Engine.Require(programs...)); err != nil {
		return err
	}
	lock, err := claim(o.Dir)
	if err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	if err := clean(o.Dir); err != nil {
		return fmt.Errorf("clean up after the last run: %w", err)
	}
	if err := o.preflight(ctx, func(notice string) { report(Event{Notice: notice}) }); err != nil {
		return err
	}
	if err := errors.Join(o.Settings.save(o.Dir), o.Dir.Create()); err != nil {
		return err
	}
	log, err := supervisor.OpenLog(o.Dir.LogFile(Supervisor))
	if err != nil {
		return err
	}
	onLog(log)
	go supervisor.RotateLog(ctx, log.Name())
	defer func() { err = errors.Join(err, clean(o.Dir)) }()
	return o.supervise(ctx, report)
}

func (o Options) supervise(ctx context.Context, report func(Event)) error {
	if err := supervisor.WritePID(o.Dir.PIDFile(Supervisor), os.Getpid()); err != nil {
		return err
	}
	if host.Root() && host.Capable(unix.CAP_SYS_ADMIN) {
		if err := host.MountMemory(o.Dir.Keys(), 0o711); err != nil {
			return err
		}
	}
	m := &machine{Options: o}
	defer m.close()
	if err := m.assemble(ctx); err != nil {
		return err
	}
	board := newBoard(m.describe(), report)
	s, err := supervisor.Start(m.components, supervisor.Options{OnChange: board.update})
	if err != nil {
		return err
	}
	defer s.Stop()
	defer board.close()
	if err := s.WaitReady(ctx); ctx.Err() != nil {
		return errors.New("stopped before the cluster was ready")
	} else if err != nil {
		return err
	}
	board.announce()
	<-ctx.Done()
	slog.Info("stopping")
	return nil
}
