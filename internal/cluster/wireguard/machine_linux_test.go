package wireguard_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/vishvananda/netlink"

	"slipway.dev/slipway/internal/cluster/host"
	"slipway.dev/slipway/internal/cluster/network"
	"slipway.dev/slipway/internal/cluster/wireguard"
)

// A machine is this program once more, in a network namespace whose only link leads to the other machine.

const (
	machineVariable = "WIREGUARD_TEST_MACHINE"
	echoPort        = 7
)

// order has a machine echo a datagram off another, or else sync its mesh.
type order struct {
	Echo    netip.Addr
	Network network.Network
	Cluster wireguard.Cluster
	Ahead   time.Duration // of the real time
}

func TestMain(m *testing.M) {
	if os.Getenv(machineVariable) == "" {
		os.Exit(m.Run())
	}
	if err := obey(); !errors.Is(err, io.EOF) {
		log.Fatal(err)
	}
}

func obey() error {
	socket, err := net.ListenUDP("udp4", &net.UDPAddr{Port: echoPort})
	if err != nil {
		return err
	}
	go func() {
		for buffer := make([]byte, 2000); ; {
			size, from, _ := socket.ReadFromUDP(buffer)
			_, _ = socket.WriteToUDP(buffer[:size], from)
		}
	}()
	var mesh wireguard.Mesh
	for in, out := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout); ; {
		var o order
		var answer wireguard.Notice
		if err := errors.Join(in.Decode(&o), plugIn(o.Network.Underlay)); err != nil {
			return err
		}
		if !o.Echo.IsValid() {
			answer = mesh.Sync(o.Network, o.Cluster, time.Now().Add(o.Ahead))
		} else if err := echo(o.Echo); err != nil {
			answer.Error = err.Error()
		}
		if err := out.Encode(answer); err != nil {
			return err
		}
	}
}

func plugIn(address netip.Addr) error {
	link, err := netlink.LinkByName("eth0")
	if err != nil || !address.IsValid() {
		return err
	}
	// As strict as a host may be.
	return errors.Join(os.WriteFile("/proc/sys/net/ipv4/conf/all/rp_filter", []byte("1"), 0),
		netlink.AddrReplace(link, &netlink.Addr{IPNet: &net.IPNet{IP: address.AsSlice(), Mask: net.CIDRMask(24, 32)}}), netlink.LinkSetUp(link))
}

// echo sends once, so that it notices any loss.
func echo(address netip.Addr) error {
	conn, err := net.Dial("udp4", netip.AddrPortFrom(address, echoPort).String())
	if err != nil {
		return err
	}
	_, writeErr := conn.Write(make([]byte, 1400))
	_ = conn.SetReadDeadline(time.Now().Add(10 * time.Second))
	_, err = conn.Read(make([]byte, 2000))
	return errors.Join(writeErr, err, conn.Close())
}

type machine struct {
	wireguard.Peer                  // with the keys that it has published
	notice         wireguard.Notice // its latest
	pid            int
	in             *json.Encoder
	out            *json.Decoder
}

func peer(number int) wireguard.Peer {
	return wireguard.Peer{Name: fmt.Sprint("n", number), Peer: network.Peer{
		Underlay: netip.AddrFrom4([4]byte{198, 18, 0, byte(number)}), Subnet: netip.PrefixFrom(netip.AddrFrom4([4]byte{198, 19, byte(number), 0}), 24),
	}}
}

func newMachines(t *testing.T) (a, b *machine) {
	if testing.Short() || !host.Root() {
		t.Skip("needs root, and may wait for a handshake")
	}
	start := func(number int) *machine {
		cmd := exec.Command("/proc/self/exe")
		cmd.Env, cmd.Stderr, cmd.SysProcAttr = []string{machineVariable + "=1"}, os.Stderr, &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
		in, inErr := cmd.StdinPipe()
		out, outErr := cmd.StdoutPipe()
		must(t, errors.Join(inErr, outErr, cmd.Start()))
		t.Cleanup(func() { must(t, errors.Join(in.Close(), cmd.Wait())) })
		return &machine{Peer: peer(number), pid: cmd.Process.Pid, in: json.NewEncoder(in), out: json.NewDecoder(out)}
	}
	a, b = start(1), start(2)
	link := &netlink.Veth{LinkAttrs: netlink.NewLinkAttrs(), PeerName: "eth0", PeerNamespace: netlink.NsPid(b.pid)}
	link.Name, link.Namespace = "eth0", netlink.NsPid(a.pid)
	must(t, netlink.LinkAdd(link))
	return a, b
}

func (m *machine) ask(t *testing.T, o order) (answer wireguard.Notice) {
	t.Helper()
	must(t, m.in.Encode(o))
	must(t, m.out.Decode(&answer))
	return answer
}
