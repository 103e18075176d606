//go:build linux

package network

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"sync"
	"time"
)

// Relay joins each connection to listener with one to the address that target
// gives for it, or closes it if that address is not valid. When ctx ends, it
// closes the listener and every connection.
func Relay(ctx context.Context, listener net.Listener, target func(net.Conn) netip.AddrPort) {
	accept(ctx, listener, func(conn net.Conn) { join(ctx, conn, target(conn)) })
}

func accept(ctx context.Context, listener net.Listener, serve func(net.Conn)) {
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	var open sync.WaitGroup
	defer open.Wait()
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(100 * time.Millisecond) // out of file descriptors, most likely
			continue
		}
		open.Go(func() { serve(conn) })
	}
}

func join(ctx context.Context, client net.Conn, target netip.AddrPort) {
	defer func() { _ = client.Close() }()
	if !target.IsValid() {
		return
	}
	if server, err := (&net.Dialer{Timeout: 10 * time.Second}).DialContext(ctx, "tcp", target.String()); err == nil {
		splice(ctx, client, server)
	}
}

func splice(ctx context.Context, client, server net.Conn) {
	hangUp := func() { _, _ = client.Close(), server.Close() }
	defer hangUp()
	defer context.AfterFunc(ctx, hangUp)()
	pass := func(to, from net.Conn) {
		// An end of input is passed on alone, because the answer may still be coming.
		_, err := io.Copy(to, from)
		if tcp, ok := to.(*net.TCPConn); err != nil || !ok || tcp.CloseWrite() != nil {
			hangUp()
		}
	}
	var both sync.WaitGroup
	both.Go(func() { pass(server, client) })
	pass(client, server)
	both.Wait()
}
