//go:build linux

package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"golang.org/x/net/dns/dnsmessage"

	"slipway.dev/slipway/internal/cluster/host"
)

// neighbour is another machine, on a network that it shares with this one alone. This one is its router.
type neighbour struct {
	namespace netns.NsHandle
	address   string // its own
	gateway   string // this machine's on that network
	client    *http.Client
}

func newNeighbour(t *testing.T, network int) *neighbour {
	t.Helper()
	n := &neighbour{gateway: fmt.Sprintf("192.168.%d.1", network), address: fmt.Sprintf("192.168.%d.2", network)}
	must(t, elsewhere(func() (err error) { n.namespace, err = netns.New(); return err }))
	name := fmt.Sprint("lan", network)
	link := &netlink.Veth{LinkAttrs: netlink.LinkAttrs{Name: name}, PeerName: "uplink", PeerNamespace: netlink.NsFd(n.namespace)}
	must(t, netlink.LinkAdd(link))
	t.Cleanup(func() { must(t, errors.Join(netlink.LinkDel(link), n.namespace.Close())) })
	must(t, configure(name, n.gateway+"/24"))
	must(t, n.do(func() error {
		return errors.Join(configure("lo", ""), configure("uplink", n.address+"/24"), netlink.RouteAdd(&netlink.Route{Gw: net.ParseIP(n.gateway)}))
	}))
	n.client = &http.Client{Timeout: 2 * time.Second, Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(_ context.Context, network, address string) (conn net.Conn, err error) {
			err = n.do(func() (err error) { conn, err = net.DialTimeout(network, address, 2*time.Second); return err })
			return conn, err
		},
	}}
	return n
}

func configure(name, address string) error {
	link, err := netlink.LinkByName(name)
	if err != nil {
		return err
	}
	if parsed, err := netlink.ParseAddr(address); err == nil {
		if err := netlink.AddrAdd(link, parsed); err != nil {
			return err
		}
	}
	return netlink.LinkSetUp(link)
}

// elsewhere lets f leave the tests' network namespace.
func elsewhere(f func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	home, err := netns.Get()
	if err != nil {
		return err
	}
	return errors.Join(f(), netns.Set(home), home.Close())
}

func (n *neighbour) do(f func() error) error {
	return elsewhere(func() error {
		if err := netns.Set(n.namespace); err != nil {
			return err
		}
		return f()
	})
}

// serveCaller answers each request with the address that it came from.
func (n *neighbour) serveCaller(t *testing.T) (url string) {
	var listener net.Listener
	must(t, n.do(func() (err error) { listener, err = net.Listen("tcp", n.address+":0"); return err }))
	return serve(t, listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		caller, _, _ := net.SplitHostPort(r.RemoteAddr)
		fmt.Fprint(w, "from "+caller)
	}))
}

func serve(t *testing.T, listener net.Listener, handler http.Handler) (url string) {
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler}}
	server.Start()
	t.Cleanup(server.Close)
	return server.URL
}

// useResolvConf replaces /etc/resolv.conf in the tests' mount namespace, and returns a function that rewrites it.
func useResolvConf(t *testing.T, content string) func(string) {
	path := filepath.Join(t.TempDir(), "resolv.conf")
	write := func(content string) { must(t, os.WriteFile(path, []byte(content), 0o644)) }
	write(content)
	target, err := filepath.EvalSymlinks("/etc/resolv.conf")
	must(t, err)
	must(t, host.Bind(path, target))
	t.Cleanup(func() { must(t, syscall.Unmount(target, syscall.MNT_DETACH)) })
	return write
}

// serveDNS knows one name, on port 53 of a loopback address as systemd-resolved does.
func serveDNS(t *testing.T, listen, name, address string) {
	conn, err := net.ListenPacket("udp", listen+":53")
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	go func() {
		for buffer := make([]byte, 4096); ; {
			size, from, err := conn.ReadFrom(buffer)
			if err != nil {
				return
			}
			var message dnsmessage.Message
			if message.Unpack(buffer[:size]) != nil || len(message.Questions) != 1 {
				continue
			}
			message.Response, message.RecursionAvailable, message.Additionals = true, true, nil
			if question := message.Questions[0]; question.Name.String() != name+"." {
				message.RCode = dnsmessage.RCodeNameError
			} else if question.Type == dnsmessage.TypeA {
				message.Answers = []dnsmessage.Resource{{
					Header: dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class, TTL: 1},
					Body:   &dnsmessage.AResource{A: [4]byte(net.ParseIP(address).To4())},
				}}
			}
			if reply, err := message.Pack(); err == nil {
				_, _ = conn.WriteTo(reply, from)
			}
		}
	}()
}
