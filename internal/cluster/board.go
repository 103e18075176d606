//go:build linux

package cluster

import (
	"encoding/json"
	"log/slog"
	"os"
	"slices"
	"sync"

	"slipway.dev/slipway/internal/cluster/datadir"
	"slipway.dev/slipway/internal/cluster/supervisor"
)

// board publishes the supervisor's view: to the status file, the log and whoever started the cluster.
type board struct {
	mu      sync.Mutex
	status  Status
	report  func(Event)
	say     func(string) // tells the caller of an init or a join, if there is one
	started bool
}

func newBoard(status Status, report func(Event)) *board {
	status.Version, status.State, status.PID = statusVersion, Starting, os.Getpid()
	return &board{status: status, report: report}
}

func (b *board) relay(say func(string)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.say = say
}

// notice goes only to whoever started the machine, so it may hold a secret.
func (b *board) notice(text string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.report(Event{Notice: text})
}

// wait shows a machine on which no component runs.
func (b *board) wait(state State, message string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	// The lines after the first may quote a log, which is not for every user.
	summary := supervisor.Status{Message: message}.Summary()
	news := message != "" && summary != b.status.Message
	b.status.State, b.status.Message, b.status.Components, b.started = state, summary, nil, false
	b.write() // first, since whoever gets the notice may read the status
	if news {
		slog.Info(message)
		b.report(Event{Notice: summary})
		if b.say != nil {
			b.say(summary)
		}
	}
}

func (b *board) begin(describe func(*Status)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.status.State, b.status.Message, b.status.Components, b.started = Starting, "", nil, false
	describe(&b.status)
}

func (b *board) update(components []supervisor.Status) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, c := range components {
		if c.State != supervisor.Waiting && !slices.Contains(b.status.Components, c) {
			slog.Info(c.Name+" is "+string(c.State), "restarts", c.Restarts, "message", c.Message)
			if b.say != nil && (c.State == supervisor.Ready || c.State == supervisor.Restarting) {
				b.say(c.Name + " is " + string(c.State))
			}
		}
	}
	b.status.Components = components
	if b.status.State != Stopping {
		b.report(Event{Components: components})
	}
	b.write()
}

func (b *board) announce() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.started = true
	b.write()
	b.report(Event{Ready: new(b.status)})
}

func (b *board) close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.status.State = Stopping
	b.write()
}

func (b *board) write() {
	if b.started && b.status.State != Stopping {
		b.status.State = Ready
		if slices.ContainsFunc(b.status.Components, func(c supervisor.Status) bool { return c.State != supervisor.Ready }) {
			b.status.State = Degraded
		}
	}
	// Every user can read this file, and the lines after a message's first quote a log.
	public := b.status
	public.Components = slices.Clone(public.Components)
	for i := range public.Components {
		public.Components[i].Message = public.Components[i].Summary()
	}
	data, err := json.Marshal(public)
	if err == nil {
		err = datadir.File{Data: data, Mode: 0o644}.Write(b.status.DataDir.StatusFile())
	}
	if err != nil {
		slog.Warn("could not write the status", "error", err)
	}
}
