//go:build linux

// Package cluster runs one machine of a cluster: it checks the host, joins the
// components of the machine's role under one supervisor, and undoes all of it
// again. A one-machine cluster is a manager that has no address, and no agent
// through which it could be initialised or joined.
//
// Whoever holds a data folder's lock owns all that was started from it. There
// is one way to clean up, and it runs before every start, after every stop and
// in Down, so a crash needs no path of its own.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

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

func (o Options) programs() []string {
	if o.WithNode() {
		return slices.Concat(controlplane.Programs, node.Programs)
	}
	return controlplane.Programs
}

// Run starts the cluster and keeps it running until ctx ends, then stops it and
// undoes its changes to the host. It calls report one event at a time. onLog
// receives the supervisor's log, once the data folder is this process's own.
func Run(ctx context.Context, o Options, onLog func(*os.File), report func(Event)) (err error) {
	// An agent may be sent its programs.
	if err = o.Settings.Validate(); o.Settings.Agent == nil {
		err = errors.Join(err, o.Engine.Require(o.programs()...))
	}
	if err != nil {
		return err
	}
	lock, err := claim(o.Dir)
	if err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	line, err := inherit()
	if err != nil {
		return err
	}
	if !line.inherited() {
		if err := clean(o.Dir); err != nil {
			return fmt.Errorf("clean up after the last run: %w", err)
		}
		if err := o.preflight(ctx, func(notice string) { report(Event{Notice: notice}) }); err != nil {
			return err
		}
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
	return o.supervise(ctx, line, report)
}

func (o Options) supervise(ctx context.Context, line lineage, report func(Event)) error {
	if err := supervisor.WritePID(o.Dir.PIDFile(Supervisor), os.Getpid()); err != nil {
		return err
	}
	if host.Root() && host.Capable(unix.CAP_SYS_ADMIN) && !line.inherited() {
		if err := host.MountMemory(o.Dir.Keys(), 0o711); err != nil {
			return err
		}
	}
	m, err := newMachine(ctx, o, line, report)
	if ctx.Err() != nil && err != nil {
		return nil
	} else if err != nil {
		return err
	}
	defer m.close()
	if err := m.succeed(); err != nil {
		return err
	}
	return m.live(ctx)
}
