package source

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"syscall"
	"time"

	"golang.org/x/net/http/httpproxy"
	"golang.org/x/net/proxy"
)

func dial(ctx context.Context, network, address string) (net.Conn, error) {
	dialer := net.Dialer{Timeout: connectTimeout, Control: func(_, address string, _ syscall.RawConn) error {
		if to, err := netip.ParseAddrPort(address); err == nil && isMetadata(to.Addr()) {
			return fmt.Errorf("%s is a link-local or cloud metadata address, which sources may not use", to.Addr())
		}
		return nil
	}}
	conn, err := dialer.DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return movingConn{conn}, nil
}

// isMetadata covers the addresses where clouds hand out a machine's credentials.
// A repository's content can name URLs, and must not be able to read those.
func isMetadata(ip netip.Addr) bool {
	ip = ip.Unmap().WithZone("")
	return ip.IsLinkLocalUnicast() || ip == netip.MustParseAddr("fd00:ec2::254") || ip == netip.MustParseAddr("100.100.100.200")
}

// movingConn fails once nothing has moved for stallTimeout, which also ends a connection left idle.
type movingConn struct{ net.Conn }

func (c movingConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(stallTimeout)) // On a closed connection Read fails too.
	return c.Conn.Read(p)
}

func (c movingConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(stallTimeout))
	return c.Conn.Write(p)
}

// proxyFor uses the repository's proxy, or else the environment's.
func (a access) proxyFor() func(*url.URL) (*url.URL, error) {
	config := httpproxy.FromEnvironment()
	if address := a.get("proxy"); address != "" {
		config = &httpproxy.Config{HTTPProxy: address, HTTPSProxy: address, NoProxy: a.get("noProxy")}
	}
	return config.ProxyFunc()
}

// dialStream connects for SSH and git://, which only a SOCKS proxy can carry.
func (a access) dialStream(ctx context.Context, address string) (net.Conn, error) {
	via, err := a.proxyFor()(&url.URL{Scheme: "https", Host: address})
	if err != nil || via == nil || a.get("proxy") == "" {
		return dial(ctx, "tcp", address)
	}
	socks, err := proxy.FromURL(via, forward{})
	dialer, ok := socks.(proxy.ContextDialer)
	if err != nil || !ok {
		return nil, fmt.Errorf("the proxy in the Secret %s must be socks5:// for this kind of URL", a.secret)
	}
	return dialer.DialContext(ctx, "tcp", address)
}

type forward struct{}

func (forward) Dial(network, address string) (net.Conn, error) {
	return dial(context.Background(), network, address)
}
