//go:build linux

package testcluster

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/vishvananda/netns"

	"slipway.dev/slipway/internal/cluster"
	"slipway.dev/slipway/internal/cluster/host"
)

// Node is a Machine for "slipway node run", in a network namespace and a subnet
// of its own. The tests' namespace is the router between all of them, and the
// operator's place. Several can run at once.
type Node struct {
	*Machine
	Name       string
	Address    string
	Router     string // the tests' own address, as the node reaches it
	SecretFile string // holds its init secret
	Output     string // the file of what "node run" prints
	TPM        *TPM   // nil unless one was plugged in

	link  string
	ended chan struct{}
	cmd   *exec.Cmd
}

var nodesMade atomic.Int32

// NewNode starts nothing. When the test ends, the node is stopped and purged.
func NewNode(t testing.TB, name string) *Node {
	t.Helper()
	NeedRoot(t)
	number, files := nodesMade.Add(1), t.TempDir()
	n := &Node{
		Name: name, Address: fmt.Sprintf("198.18.%d.2", number), Router: fmt.Sprintf("198.18.%d.1", number), link: fmt.Sprint("lan", number),
		SecretFile: filepath.Join(files, "init-secret"), Output: filepath.Join(files, "output"),
	}
	namespace := newNamespace(t)
	check(t, os.WriteFile(n.SecretFile, []byte("the secret of "+name+"\n"), 0o600))
	check(t, os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0))
	ip(t, "", fmt.Sprintf("link add %s type veth peer name eth0 netns %s\naddress add %s/24 dev %[1]s\nlink set %[1]s up", n.link, namespace, n.Router))
	ip(t, namespace, fmt.Sprintf("link set lo up\naddress add %s/24 dev eth0\nlink set eth0 up\nroute add default via %s", n.Address, n.Router))
	t.Cleanup(func() {
		if rules := n.Inside(t, "nft", "list", "tables") + n.Inside(t, "ip", "-brief", "link"); clusterRules.MatchString(rules) {
			t.Errorf("%s has links or firewall tables left:\n%s", name, rules)
		}
		ip(t, "", "link delete "+n.link)
	})
	n.Machine = NewMachine(t)
	n.netns = namespace
	t.Cleanup(func() {
		if output, _ := os.ReadFile(n.Output); t.Failed() {
			t.Logf("%s printed:\n%s", name, output[max(0, len(output)-3000):])
		}
	})
	return n
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newNamespace returns the path of a network namespace that lasts as long as the test.
func newNamespace(t testing.TB) string {
	t.Helper()
	var handle netns.NsHandle
	made := make(chan error)
	go func() {
		runtime.LockOSThread()
		origin, err := netns.Get()
		if err == nil {
			handle, err = netns.New()
			if netns.Set(origin) == nil {
				defer runtime.UnlockOSThread()
			}
			_ = origin.Close()
		}
		made <- err
	}()
	check(t, <-made)
	t.Cleanup(func() { _ = handle.Close() })
	return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), handle)
}

func ip(t testing.TB, namespace, commands string) {
	t.Helper()
	args := []string{host.Program("ip"), "-batch", "-"}
	if namespace != "" {
		args = append([]string{"--net=" + namespace}, args...)
	}
	_, err := host.Run(context.Background(), commands+"\n", "nsenter", args...)
	check(t, err)
}

// Inside runs one of the host's programs in the node's network namespace.
func (n *Node) Inside(t testing.TB, program string, args ...string) string {
	t.Helper()
	out, err := host.Run(context.Background(), "", "nsenter", append([]string{"--net=" + n.netns, host.Program(program)}, args...)...)
	check(t, err)
	return string(out)
}

// RunArgs are those of a first "slipway node run", with more at the end.
func (n *Node) RunArgs(more ...string) []string {
	tpm := cluster.NoTPM
	if n.TPM != nil {
		tpm = n.TPM.Socket
	}
	return append([]string{"node", "run", "--node-name", n.Name, "--init-secret-file", n.SecretFile, "--tpm", tpm}, more...)
}

// Launch runs "slipway node run" with further flags, and returns at once.
func (n *Node) Launch(t testing.TB, flags ...string) {
	t.Helper()
	output, err := os.Create(n.Output)
	check(t, err)
	defer func() { _ = output.Close() }()
	cmd, ended := n.Command(n.RunArgs(flags...)...), make(chan struct{})
	cmd.Stdout, cmd.Stderr = output, output
	check(t, cmd.Start())
	n.cmd, n.ended = cmd, ended
	go func() { _ = cmd.Wait(); close(ended) }()
}

// Start is Launch, and returns once the node's port is open.
func (n *Node) Start(t testing.TB, flags ...string) {
	t.Helper()
	n.Launch(t, flags...)
	Eventually(t, n.Name+" to listen", func() error {
		printed, _ := os.ReadFile(n.Output)
		select {
		case <-n.ended:
			t.Fatalf("slipway node run has ended:\n%s", printed)
		default:
		}
		if !strings.Contains(string(printed), "Listening on") {
			return fmt.Errorf("it has printed: %s", printed)
		}
		return nil
	})
}

// Kill ends the supervisor with no warning. Its components die with it, and its pods run on.
func (n *Node) Kill(t testing.TB) {
	t.Helper()
	check(t, n.cmd.Process.Signal(syscall.SIGKILL))
	<-n.ended
}

// Cut drops every packet between the node and the rest, with no word to the sender, until mend is called.
func (n *Node) Cut(t testing.TB) (mend func()) {
	t.Helper()
	nft := func(script string) {
		_, err := host.Run(context.Background(), script, "nft", "--file", "-")
		check(t, err)
	}
	nft(fmt.Sprintf(`table ip cut_%[1]s {
	chain from { type filter hook prerouting priority raw; iifname %[1]q drop; }
	chain onto { type filter hook postrouting priority raw; oifname %[1]q drop; }
}
`, n.link))
	return func() { nft("delete table ip cut_" + n.link + "\n") }
}

// Status is what "slipway status" says on the node.
func (n *Node) Status(t testing.TB) (status cluster.Status) {
	t.Helper()
	status, err := cluster.ReadStatus(n.Dir)
	check(t, err)
	return status
}

// AwaitReady returns once all of the node's components are.
func (n *Node) AwaitReady(t testing.TB) {
	t.Helper()
	Eventually(t, n.Name+" to be ready", func() error {
		if status := n.Status(t); status.State != cluster.Ready {
			text, _ := json.Marshal(status)
			return fmt.Errorf("%s", text)
		}
		return nil
	})
}
