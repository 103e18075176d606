//go:build linux

package cluster_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"slipway.dev/slipway/internal/testcluster"
)

// captured counts the packets on a link.
type captured struct {
	planted   int // that hold the text
	fragments int
	byPort    map[uint16]int // of UDP, by destination
}

// captureLink reads all that passes the tests' end of a node's link, until stop is called.
func captureLink(t *testing.T, n *testcluster.Node, text string) (stop func() captured) {
	t.Helper()
	routes, err := netlink.RouteGet(net.ParseIP(n.Address))
	must(t, err)
	// With no protocol, it hears nothing until it is bound to the one link.
	socket, err := unix.Socket(unix.AF_PACKET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	must(t, err)
	everything := binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, unix.ETH_P_ALL))
	must(t, errors.Join(
		unix.SetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, 64<<20),
		unix.SetsockoptTimeval(socket, unix.SOL_SOCKET, unix.SO_RCVTIMEO, &unix.Timeval{Usec: 20000}),
		unix.Bind(socket, &unix.SockaddrLinklayer{Protocol: everything, Ifindex: routes[0].LinkIndex})))
	c := captured{byPort: map[uint16]int{}}
	var stopping atomic.Bool
	var reader sync.WaitGroup
	reader.Go(func() {
		for buffer := make([]byte, 1<<17); ; {
			size, err := unix.Read(socket, buffer)
			if err == nil {
				c.count(buffer[:size], text)
			} else if stopping.Load() && !errors.Is(err, unix.EINTR) {
				return
			}
		}
	})
	stop = sync.OnceValue(func() captured {
		stopping.Store(true)
		reader.Wait()
		if counts, err := unix.GetsockoptTpacketStats(socket, unix.SOL_PACKET, unix.PACKET_STATISTICS); err != nil || counts.Drops > 0 {
			t.Errorf("the capture has missed packets: %+v, %v", counts, err)
		}
		_ = unix.Close(socket)
		return c
	})
	t.Cleanup(func() { stop() })
	return stop
}

func (c *captured) count(packet []byte, text string) {
	if bytes.Contains(packet, []byte(text)) {
		c.planted++
	}
	if len(packet) < 28 || packet[0] != 0x45 { // IPv4 with no options
		return
	}
	if binary.BigEndian.Uint16(packet[6:])&0x3fff != 0 {
		c.fragments++
	} else if packet[9] == unix.IPPROTO_UDP {
		c.byPort[binary.BigEndian.Uint16(packet[22:])]++
	}
}
