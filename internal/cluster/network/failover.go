//go:build linux

package network

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"
)

const (
	checkPeriod  = 2 * time.Second
	checkTimeout = 4 * time.Second
	// missesToCut spares the connections of a server that was only slow once.
	missesToCut = 2
)

// Failover relays each connection to one of several servers that passes its
// check. It cuts the connections to one that fails, or their clients would wait
// for minutes on a machine that has gone silent.
type Failover struct {
	Servers func() []netip.AddrPort
	Check   func(context.Context, netip.AddrPort) error

	mu     sync.Mutex
	misses map[netip.AddrPort]int
	open   map[net.Conn]netip.AddrPort
}

// Serve works until ctx ends.
func (f *Failover) Serve(ctx context.Context, listener net.Listener) {
	f.misses, f.open = map[netip.AddrPort]int{}, map[net.Conn]netip.AddrPort{}
	var checks sync.WaitGroup
	defer checks.Wait()
	checks.Go(func() {
		for ctx.Err() == nil {
			f.checkAll(ctx)
			select {
			case <-ctx.Done():
			case <-time.After(checkPeriod):
			}
		}
	})
	accept(ctx, listener, func(client net.Conn) {
		defer func() { _ = client.Close() }()
		for _, address := range f.ranked() {
			if server, err := (&net.Dialer{Timeout: checkTimeout}).DialContext(ctx, "tcp", address.String()); err == nil {
				f.track(server, address)
				defer f.track(server, netip.AddrPort{})
				splice(ctx, client, server)
				return
			}
		}
	})
}

// ranked puts the healthiest first, and spreads the load among equals.
func (f *Failover) ranked() []netip.AddrPort {
	servers := slices.Clone(f.Servers())
	rand.Shuffle(len(servers), func(i, j int) { servers[i], servers[j] = servers[j], servers[i] })
	f.mu.Lock()
	defer f.mu.Unlock()
	slices.SortStableFunc(servers, func(a, b netip.AddrPort) int { return f.misses[a] - f.misses[b] })
	return servers
}

func (f *Failover) track(conn net.Conn, address netip.AddrPort) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.open[conn] = address; !address.IsValid() {
		delete(f.open, conn)
	}
}

func (f *Failover) checkAll(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	servers := f.Servers()
	errs := make([]error, len(servers))
	var all sync.WaitGroup
	for i, address := range servers {
		all.Go(func() { errs[i] = f.Check(ctx, address) })
	}
	all.Wait()

	f.mu.Lock()
	defer f.mu.Unlock()
	misses := map[netip.AddrPort]int{}
	for i, address := range servers {
		if errs[i] != nil {
			if misses[address] = f.misses[address] + 1; misses[address] == missesToCut {
				slog.Warn("a manager does not answer", "address", address, "error", errs[i])
			}
		}
	}
	f.misses = misses
	// With nowhere better to go, a connection that may still work is kept.
	for conn, address := range f.open {
		if slices.Contains(errs, nil) && (misses[address] >= missesToCut || !slices.Contains(servers, address)) {
			_ = conn.Close()
		}
	}
}
