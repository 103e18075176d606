// Package agent lends one machine's buildkitd to the fleet.
//
// buildkitd would admit any certificate of the fleet's CA for as long as it is
// valid. So it listens on a private socket, and the agent in front of it admits
// only the grants that the daemon lists for this node, for as long as it does.
package agent

import (
	"context"
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"slipway.dev/slipway/internal/fleet"
	"slipway.dev/slipway/internal/fleet/arbiter"
	"slipway.dev/slipway/internal/fleet/config"
	"slipway.dev/slipway/internal/fleet/pki"
)

const interval = 3 * time.Second

// Options configure an agent.
type Options struct {
	Credentials fleet.Credentials
	Node        config.Node
	Fleet       string
	// Socket is the path on which buildkitd listens.
	Socket string
	// Listen is where to listen if that is not the node's own address, as behind NAT.
	Listen string
	Log    *slog.Logger
}

type agent struct {
	Options
	client  *fleet.Client
	offer   arbiter.Offer
	problem atomic.Pointer[string]
	tls     atomic.Pointer[tls.Config]
	grants  grants

	// mu makes heartbeats take turns, so that an earlier answer never follows a later one.
	mu          sync.Mutex
	certificate tls.Certificate
	renewAt     time.Time
	ca          string
	sequence    uint64
	began       time.Time
}

// Run serves until ctx ends or the daemon refuses the node.
func Run(ctx context.Context, o Options) error {
	if c := o.Credentials; c.Role != fleet.RoleNode || c.Name != o.Node.ID {
		return fmt.Errorf("the credentials are of %s %s, and the agent needs those of node %s", c.Role, c.Name, o.Node.ID)
	}
	ip, err := netip.ParseAddr(o.Node.IP)
	if err != nil {
		return fmt.Errorf("the node's address: %w", err)
	}
	address := netip.AddrPortFrom(ip, uint16(o.Node.BuildkitPort)).String()
	if o.Listen == "" {
		o.Listen = address
	}
	a := &agent{Options: o, offer: arbiter.Offer{
		Place: arbiter.Place{Fleet: o.Fleet, Pool: o.Node.PoolID, Arch: o.Node.Arch, Tier: o.Node.Tier}, Endpoint: "tcp://" + address,
		Capacity: arbiter.Resources{CPU: o.Node.CPU, RAMGB: o.Node.RAMGB, DiskGB: o.Node.DiskGB},
	}}
	listener, err := net.Listen("tcp", o.Listen)
	if err != nil {
		return err
	}
	defer func() { _ = listener.Close() }()
	if a.client, err = fleet.Dial(o.Credentials); err != nil {
		return err
	}
	defer a.client.Close()
	defer a.grants.set(nil, time.Now())
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	a.probe(ctx)
	go a.watchBuildkit(ctx)
	go a.accept(ctx, listener)
	defer a.signOff(ctx)
	return a.keepInTouch(ctx)
}

func (a *agent) keepInTouch(ctx context.Context) error {
	wakes, stop, err := a.client.Wakes(a.Node.ID)
	if err != nil {
		return err
	}
	defer stop()
	for {
		if err := a.heartbeat(ctx, time.Now()); errors.As(err, new(fleet.Refusal)) {
			return err
		} else if err != nil && ctx.Err() == nil {
			a.Log.Warn("a heartbeat failed", "error", err)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-wakes:
		case <-a.grants.added():
		case <-time.After(max(a.grants.soonest(2*interval)/2, 100*time.Millisecond)):
		}
	}
}

// signOff keeps the node from being granted in the time until its silence would.
func (a *agent) signOff(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	offer := a.offer
	offer.Problem = "the agent has stopped"
	_, _ = a.client.Heartbeat(ctx, fleet.Heartbeat{Offer: offer})
}

// heartbeat makes sure that the agent's knowledge is newer than since.
func (a *agent) heartbeat(ctx context.Context, since time.Time) (err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.began.After(since) {
		return nil
	}
	began, h := time.Now(), fleet.Heartbeat{Offer: a.offer}
	h.Offer.Problem = *a.problem.Load()
	var key ed25519.PrivateKey
	if began.After(a.renewAt) {
		if h.PublicKey, key, err = ed25519.GenerateKey(nil); err != nil {
			return err
		}
	}
	orders, err := a.client.Heartbeat(ctx, h)
	if err != nil {
		return err
	}
	// A daemon that has just been replaced may still answer. A log that stays behind has been started afresh.
	if orders.Sequence < a.sequence && began.Sub(a.began) < 2*interval {
		return nil
	}
	a.sequence, a.began = orders.Sequence, began
	a.grants.set(orders.Grants, time.Now())
	if key != nil {
		a.certificate, a.renewAt = tls.Certificate{Certificate: [][]byte{pki.DER(orders.Certificate)}, PrivateKey: key}, orders.RenewAt
	} else if orders.CA == a.ca {
		return nil
	}
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM([]byte(orders.CA))
	if leaf, err := x509.ParseCertificate(a.certificate.Certificate[0]); err != nil {
		return err
	} else if _, err := leaf.Verify(x509.VerifyOptions{Roots: pool}); err != nil {
		a.renewAt = time.Time{} // Its authority is gone.
	}
	a.ca = orders.CA
	a.tls.Store(&tls.Config{
		MinVersion: tls.VersionTLS13, NextProtos: []string{"h2"}, SessionTicketsDisabled: true,
		Certificates: []tls.Certificate{a.certificate}, ClientCAs: pool, ClientAuth: tls.RequireAndVerifyClientCert,
	})
	return nil
}
