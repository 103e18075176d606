// Package daemon serves a fleet.
//
// The state is a log in JetStream, and every write names the sequence that it
// expects. That alone keeps two daemons from both deciding: the one that is
// behind cannot write. The beats by which they notice each other only save them
// from taking turns. A daemon whose write fails, for any reason, throws its state
// away and stands for election again, so there is one path of recovery.
package daemon

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"math/rand/v2"
	"net"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"slipway.dev/slipway/internal/fleet"
	"slipway.dev/slipway/internal/fleet/config"
)

const (
	beatInterval = 300 * time.Millisecond
	// patience is how long the others wait for a beat.
	patience = 3 * time.Second
)

// Options configure a daemon.
type Options struct {
	Config *config.Config
	Root   fleet.Root
	// Name tells this daemon from the others.
	Name string
	// Alone says that no other daemon can be running, so that this one need not listen for any.
	Alone bool
	// Listener serves /healthz and /metrics over TLS. Run closes it.
	Listener net.Listener
	Log      *slog.Logger
}

type daemon struct {
	Options
	subjects fleet.Subjects
	conn     *nats.Conn
	metrics  *metrics
	// term is nil while another daemon decides.
	term    atomic.Pointer[term]
	heard   atomic.Pointer[time.Time]
	serving atomic.Pointer[tls.Certificate]
}

// fatal is an error that another election would only meet again.
type fatal struct{ error }

type beat struct {
	// Term is the sequence of the entry by which the sender took over.
	Term uint64 `json:"term"`
}

// Run serves until ctx ends.
func Run(ctx context.Context, o Options) (err error) {
	defer func() { _ = o.Listener.Close() }()
	d := &daemon{Options: o, subjects: fleet.Subjects(o.Config.NATS.SubjectPrefix)}
	d.metrics = newMetrics(d)
	d.heard.Store(&time.Time{})
	d.conn, err = o.Root.Connect(o.Config.NATS.URL, nats.NoEcho(),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { o.Log.Warn("NATS reports an error", "error", err) }))
	if err != nil {
		return err
	}
	defer d.conn.Close()
	beats := make(chan struct{}, 1)
	if _, err := d.conn.Subscribe(d.beatSubject(), func(msg *nats.Msg) { d.hear(msg, beats) }); err != nil {
		return err
	}
	group, running := errgroup.WithContext(ctx)
	group.Go(func() error { return d.serveHTTP(running) })
	group.Go(func() error { return d.stand(running, beats) })
	if err := group.Wait(); ctx.Err() == nil {
		return err
	}
	return nil
}

func (d *daemon) beatSubject() string { return string(d.subjects) + ".v1.beat" }

func (d *daemon) hear(msg *nats.Msg, beats chan<- struct{}) {
	var b beat
	if d.Root.Key("beat").Open(msg.Data, "", &b) != nil {
		return
	}
	d.heard.Store(new(time.Now()))
	if t := d.term.Load(); t != nil && b.Term > t.number {
		t.end(errors.New("another daemon has taken over"))
	}
	select {
	case beats <- struct{}{}:
	default:
	}
}

// stand takes over whenever no other daemon is heard.
func (d *daemon) stand(ctx context.Context, beats <-chan struct{}) error {
	wait := 4 * beatInterval
	if d.Alone {
		wait = 0
	}
	for standingBy := false; ; {
		select {
		case <-ctx.Done():
			return nil
		case <-beats:
			if !standingBy {
				d.Log.Info("standing by, since another daemon decides", "daemon", d.Name)
			}
			standingBy, wait = true, patience+rand.N(time.Second)
		case <-time.After(wait):
			standingBy = false
			err := d.lead(ctx)
			if errors.As(err, new(fatal)) {
				return err
			} else if ctx.Err() == nil {
				d.Log.Warn("not deciding", "reason", err)
			}
			wait = 2*beatInterval + rand.N(time.Second)
		}
	}
}

func (d *daemon) beat(t *term) {
	sealed, _ := d.Root.Key("beat").Seal(beat{t.number}, "") // A number always encodes.
	every(t.ctx, beatInterval, func() { _ = d.conn.Publish(d.beatSubject(), sealed) })
}

// every calls do now and after each interval, until ctx ends.
func every(ctx context.Context, interval time.Duration, do func()) {
	for ctx.Err() == nil {
		do()
		select {
		case <-ctx.Done():
		case <-time.After(interval):
		}
	}
}
