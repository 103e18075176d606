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
		open.Go(func() { join(ctx, conn, target(conn)) })
	}
}

func join(ctx context.Context, client net.Conn, target netip.AddrPort) {
	defer func() { _ = client.Close() }()
	if !target.IsValid() {
		return
	}
	server, err := (&net.Dialer{Timeout: 10 * time.Second}).DialContext(ctx, "tcp", target.String())
	if err != nil {
		return
	}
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
