//go:build linux

package cluster_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"slipway.dev/slipway/internal/cluster"
	"slipway.dev/slipway/internal/cluster/image"
	"slipway.dev/slipway/internal/testcluster"
)

// hostState is all that the cluster might change and must not, or must change back.
func hostState(t *testing.T) string {
	state := testcluster.Ruleset(t) + read(t, "/proc/self/net/route") + read(t, "/proc/self/mounts") + machineSysctls()
	for _, name := range []string{"ipv4/ip_forward", "ipv4/conf/all/accept_redirects", "ipv4/conf/all/route_localnet"} {
		state += fmt.Sprintln(name, read(t, "/proc/sys/net/"+name))
	}
	return state
}

func machineSysctls() (state string) {
	for _, name := range []string{"vm/overcommit_memory", "vm/panic_on_oom", "kernel/panic", "kernel/panic_on_oops", "kernel/keys/root_maxkeys"} {
		value, _ := os.ReadFile("/proc/sys/" + name)
		state += fmt.Sprintf("%s %s", name, value)
	}
	return state
}

const podWithHostPort = `---
apiVersion: v1
kind: Pod
metadata: {name: edge-pod}
spec:
  containers: [{name: web, image: "slipway.local/web:1", env: [{name: MESSAGE, value: edge}], ports: [{containerPort: 8080, hostPort: 8071}]}]
`

const unfinishedPod = `---
apiVersion: v1
kind: Pod
metadata: {name: once-pod}
spec:
  restartPolicy: Never
  containers: [{name: web, image: "slipway.local/web:1"}]
`

func crash(t *testing.T, m *testcluster.Machine) {
	t.Helper()
	pid := m.PID("supervisor")
	if pid == 0 {
		t.Fatal("the supervisor has no pid file")
	}
	must(t, syscall.Kill(pid, syscall.SIGKILL))
	prints(t, m, "not stopped cleanly", "status")
}

func TestResumeAndCleanUp(t *testing.T) {
	testcluster.NeedRoot(t)
	setSysctl(t, "ipv4/ip_forward", "0")
	setSysctl(t, "ipv4/conf/all/accept_redirects", "0")
	addFirewall(t, "ip filter", `chain FORWARD { type filter hook forward priority 0; policy drop; iifname "docker0" accept; }`)
	before, sysctls := hostState(t), machineSysctls()
	restored := func() {
		t.Helper()
		if after := hostState(t); after != before {
			t.Errorf("the host was:\n%s\nand is now:\n%s", before, after)
		}
	}
	m := testcluster.Up(t)
	m.Apply(t, podWithVolume+service("files", "LoadBalancer", "files", 80)+podWithHostPort+unfinishedPod)
	waitForPods(t, m, "files", "edge", "once")
	m.Kubectl(t, "exec", "files-pod", "--", "/web", "write", "/data/note", "kept")
	m.Kubectl(t, "create", "secret", "generic", "planted", "--from-literal", "key=value")
	answers(t, direct, "http://"+nodeAddress+":8071", "edge")
	if now := machineSysctls(); now != sysctls {
		t.Errorf("kubelet changed the machine's sysctls from\n%s\nto\n%s", sysctls, now)
	}
	env, supervisor := m.Slipway(t, "env"), m.PID("supervisor")
	resumed := func() {
		t.Helper()
		m.Up(t)
		podGets(t, m, "edge", "http://files/files/note", "kept")
		answers(t, direct, "http://127.0.0.1/files/note", "kept")
		prints(t, m, "dmFsdWU=", "kubectl", "get", "secret", "planted", "-o", "yaml")
		if now := m.Slipway(t, "env"); now != env {
			t.Error("the clients' variables have changed")
		}
	}

	t.Log("a second up changes nothing")
	m.Up(t)
	fails(t, m.Run(t, "up"), 1, "already running")
	if m.PID("supervisor") != supervisor {
		t.Error("the supervisor was replaced")
	}

	t.Log("down, then up")
	m.Down(t)
	restored()
	fails(t, m.Run(t, "status"), 1, "not running")
	assertStoppedInOrder(t, read(t, m.Dir.LogFile("supervisor")))
	resumed()
	// It exited with status 0 when asked to stop, but had not done its work.
	prints(t, m, "Failed", "kubectl", "get", "pod", "once-pod", "-o", "jsonpath={.status.phase}")

	t.Log("a crash, then up")
	crash(t, m)
	resumed()

	t.Log("a crash, then down, with a pid file that has come to name somebody else")
	crash(t, m)
	for _, name := range []string{"supervisor", "etcd"} {
		must(t, os.WriteFile(m.Dir.PIDFile(name), fmt.Appendln(nil, os.Getpid()), 0o644))
	}
	m.Down(t)
	restored()
}

func assertStoppedInOrder(t *testing.T, log string) {
	t.Helper()
	for _, pair := range [][2]string{{"server", "kube-apiserver"}, {"kubelet", "containerd"}, {"kubelet", "kube-apiserver"}, {"kube-apiserver", "etcd"}} {
		first, second := strings.Index(log, `"`+pair[0]+" is stopped"), strings.Index(log, `"`+pair[1]+" is stopped")
		if first < 0 || second < first {
			t.Errorf("%s did not stop before %s:\n%s", pair[0], pair[1], log)
		}
	}
}

func TestTwoClustersOnOneKernel(t *testing.T) {
	testcluster.NeedRoot(t)
	lan := newNeighbour(t, 74)
	here, there := testcluster.NewMachine(t), testcluster.NewMachine(t)
	// Longer than a socket's path may be, and with what a shell or a mount table would trip over.
	odd := filepath.Join(filepath.Dir(there.Dir.Path()), "it's a "+strings.Repeat("long ", 25)+"$name")
	there.Env = append(there.Env, "SLIPWAY_DATA_DIR="+odd)
	t.Cleanup(func() { there.Slipway(t, "down", "--purge") })
	onLAN := func(f func()) { must(t, lan.do(func() error { f(); return nil })) }
	for m, run := range map[*testcluster.Machine]func(func()){here: func(f func()) { f() }, there: onLAN} {
		run(func() {
			m.Up(t)
			m.Apply(t, pod("shop", image.Web)+service("shop", "ClusterIP", "shop", 80))
			waitForPods(t, m, "shop")
		})
	}
	shell := exec.Command("sh", "-c", `eval "$("$0" env)" && printf %s "$KUBECONFIG"`, there.Bin)
	shell.Env = there.Env
	if result := testcluster.Capture(t, shell); result.Stdout != filepath.Join(odd, "client", "kubeconfig") {
		t.Errorf("a shell read slipway env as: %s", result)
	}

	third := filepath.Join(t.TempDir(), "third")
	fails(t, here.Run(t, "up", "--detach", "--data-dir", third), 1, "another Slipway cluster", "6443")
	here.Slipway(t, "down", "--purge", "--data-dir", third)
	podGets(t, here, "shop", "http://shop", "shop\n")

	t.Log("down still works when the data folder was deleted")
	_ = os.RemoveAll(here.Dir.Path()) // all but the mount point for keys
	here.Down(t)
	must(t, os.RemoveAll(here.Dir.Path()))
	onLAN(func() {
		podGets(t, there, "shop", "http://shop", "shop\n")
		there.Slipway(t, "down", "--purge")
	})
}

func TestForeground(t *testing.T) {
	m := testcluster.NewMachine(t)
	var output strings.Builder
	up := m.Command("up", "--no-node")
	up.Stderr = &output
	must(t, up.Start())
	testcluster.Eventually(t, "the cluster", func() error {
		if s := status(t, m); s.State != cluster.Ready || s.PID != up.Process.Pid || s.Node != nil {
			return fmt.Errorf("%+v", s)
		}
		return nil
	})
	fails(t, m.Run(t, "image", "import", "any.tar"), 1, "no node")
	must(t, errors.Join(up.Process.Signal(os.Interrupt), up.Wait()))
	m.AssertNothingLeft(t)
	if got := output.String(); !strings.Contains(got, "etcd is ready\n") || !strings.Contains(got, "Ctrl-C") || strings.ContainsAny(got, "\r\x1b") {
		t.Errorf("in a pipe, up printed %q", got)
	}
}
