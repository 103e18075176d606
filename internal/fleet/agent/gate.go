package agent

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"time"
)

const handshakeTime = 30 * time.Second

// grants are the claims on this node. Each has a context, which its connections end with.
type grants struct {
	mu    sync.Mutex
	held  map[string]*grant
	fresh chan struct{}
}

type grant struct {
	ctx   context.Context
	end   context.CancelFunc
	until time.Time
	// timer ends the grant when no daemon can be asked whether it was renewed.
	timer *time.Timer
}

func (g *grants) set(secondsLeft map[string]float64, now time.Time) {
	g.mu.Lock()
	defer g.mu.Unlock()
	next := map[string]*grant{}
	for name, seconds := range secondsLeft {
		left, kept := time.Duration(seconds*float64(time.Second)), g.held[name]
		if left <= 0 {
			continue
		}
		if kept == nil || !kept.timer.Stop() {
			kept = &grant{}
			kept.ctx, kept.end = context.WithCancel(context.Background())
			if g.fresh != nil {
				close(g.fresh)
				g.fresh = nil
			}
		}
		kept.until, kept.timer, next[name] = now.Add(left), time.AfterFunc(left, kept.end), kept
	}
	for name, old := range g.held {
		if next[name] != old {
			old.timer.Stop()
			old.end()
		}
	}
	g.held = next
}

// added is closed at the next new grant, which may run out before the heartbeat that was planned.
func (g *grants) added() <-chan struct{} {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.fresh = make(chan struct{})
	return g.fresh
}

func (g *grants) find(name string) context.Context {
	g.mu.Lock()
	defer g.mu.Unlock()
	if found := g.held[name]; found != nil && found.ctx.Err() == nil {
		return found.ctx
	}
	return nil
}

// soonest is the time until a grant runs out, up to limit.
func (g *grants) soonest(limit time.Duration) time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, held := range g.held {
		limit = min(limit, time.Until(held.until))
	}
	return limit
}

func (a *agent) accept(ctx context.Context, listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			a.Log.Warn("accepting a connection", "error", err)
			time.Sleep(time.Second)
			continue
		}
		go func() {
			defer func() { _ = conn.Close() }()
			if err := a.relay(ctx, conn); err != nil {
				a.Log.Info("turned a connection away", "from", conn.RemoteAddr().String(), "reason", err)
			}
		}()
	}
}

func (a *agent) relay(ctx context.Context, raw net.Conn) error {
	arrived := time.Now()
	ctx, cancel := context.WithTimeout(ctx, handshakeTime)
	defer cancel()
	if a.tls.Load() == nil {
		// The first heartbeat can lead to a grant before its answer is here.
		if err := a.heartbeat(ctx, time.Time{}); err != nil || a.tls.Load() == nil {
			return errors.New("the node has no certificate yet")
		}
	}
	conn := tls.Server(raw, a.tls.Load())
	if err := conn.HandshakeContext(ctx); err != nil {
		if errors.As(err, new(*tls.CertificateVerificationError)) {
			_ = a.heartbeat(ctx, arrived.Add(-time.Second)) // The authority may be new, and the client will try again.
		}
		return err
	}
	subject := conn.ConnectionState().PeerCertificates[0].Subject
	if !slices.Equal(subject.OrganizationalUnit, []string{a.Node.ID}) {
		return errors.New("the certificate is for another node")
	}
	if a.grants.find(subject.CommonName) == nil {
		if err := a.heartbeat(ctx, arrived); err != nil {
			return err
		}
	}
	claim := a.grants.find(subject.CommonName)
	if claim == nil {
		return errors.New("claim " + subject.CommonName + " has ended")
	}
	buildkit, err := new(net.Dialer).DialContext(ctx, "unix", a.Socket)
	if err != nil {
		return err
	}
	hangUp := func() { _, _ = raw.Close(), buildkit.Close() }
	defer hangUp()
	defer context.AfterFunc(claim, hangUp)()
	go func() { _, _ = io.Copy(buildkit, conn); hangUp() }()
	_, _ = io.Copy(conn, buildkit)
	return nil
}
