//go:build linux

package cluster_test

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/vishvananda/netlink"

	"slipway.dev/slipway/internal/cluster"
	"slipway.dev/slipway/internal/cluster/controlplane"
	"slipway.dev/slipway/internal/cluster/node"
	"slipway.dev/slipway/internal/testcluster"
)

func TestWrongUsage(t *testing.T) {
	m := testcluster.NewMachine(t)
	helper := tempFile(t, "config.json", []byte(`{"auths": {"ghcr.io": {}}, "credsStore": "desktop"}`))
	for _, test := range []struct{ args, want string }{
		{"up --listen example.test", "not an IP address"},
		{"up --listen 127.0.0.1:99999", "not a port"},
		{"up --listen ::1", "IPv4"},
		{"up --pod-range 10.0.0.1/16", "did you mean 10.0.0.0/16"},
		{"up --pod-range 10.8.0.0/16 --service-range 10.8.4.0/24", "overlaps"},
		{"up --node-name Big_Box", "cannot name a node"},
		{"up --registry-mirror https://mirror.test", "REGISTRY=URL"},
		{"up --registry-mirror ../etc=https://mirror.test", "not a registry's host"},
		{"up --registry-auth " + helper, "credential helper"},
		{"up --registry-ca a.test=" + helper, "no PEM certificate"},
		{"up --https-proxy proxy:3128", "URL"},
		{"up --allow-file-root /no/such", "/no/such is not a folder"},
		{"node run --tpm none --join https://192.0.2.1:9000 --token-file token", "give HOST or HOST:PORT"},
		{"cluster init https://192.0.2.1 --init-secret-file secret --reference file", "give HOST or HOST:PORT"},
		{"cluster join 192.0.2.1:http --init-secret-file secret", "give HOST or HOST:PORT"},
		{"cluster join-token", "worker or manager"},
		{"env podman", `unknown client "podman"`},
		{"image import", "at least 1"},
	} {
		fails(t, m.Run(t, strings.Fields(test.args)...), 2, test.want)
	}
	if _, err := os.Stat(m.Dir.Path()); err == nil {
		t.Error("a refused command made the data folder")
	}
}

func TestWithNoCluster(t *testing.T) {
	m := testcluster.NewMachine(t)
	for _, args := range []string{"status", "env", "kubectl get pods", "image import any.tar"} {
		fails(t, m.Run(t, strings.Fields(args)...), 1, "no cluster", "slipway up")
	}
	if s := status(t, m); s.State != cluster.Absent {
		t.Errorf("%+v", s)
	}
	fails(t, m.Run(t, "down"), 0, "no cluster")
	fails(t, m.Run(t, "up", "--detach", "--engine-dir", t.TempDir()), 1, "lacks etcd, kube-apiserver", "slipway-engine")
}

func TestNodeCommandsSayThatEtcdDoesNotAnswer(t *testing.T) {
	m := testcluster.Up(t, "--no-node")
	etcd := m.PID("etcd")
	must(t, syscall.Kill(etcd, syscall.SIGSTOP))
	defer func() { must(t, syscall.Kill(etcd, syscall.SIGCONT)) }()
	testcluster.Eventually(t, "a warning", func() error {
		if result := m.Run(t, "node", "ls", "--timeout", "5s"); result.Code != 1 || !strings.Contains(result.Stderr, "may have lost its quorum") {
			return fmt.Errorf("%s", result)
		}
		return nil
	})
}

func TestSomebodyElsesFolder(t *testing.T) {
	m := testcluster.NewMachine(t)
	dir := t.TempDir()
	diary := filepath.Join(dir, "logs", "diary")
	must(t, os.Mkdir(filepath.Dir(diary), 0o755))
	must(t, os.WriteFile(diary, []byte("mine"), 0o644))
	fails(t, m.Run(t, "up", "--detach", "--data-dir", dir), 1, `already has "logs"`)
	fails(t, m.Run(t, "down", "--purge", "--data-dir", dir), 0, "no cluster")
	if read(t, diary) != "mine" {
		t.Error("the file was changed")
	}
}

func TestHostChecks(t *testing.T) {
	testcluster.NeedRoot(t)
	up := func(t *testing.T, args ...string) testcluster.Result {
		return testcluster.NewMachine(t).Run(t, append([]string{"up", "--detach"}, args...)...)
	}
	t.Run("ports", func(t *testing.T) {
		for _, address := range []string{"127.0.0.1:8443", "0.0.0.0:10250"} {
			listener, err := net.Listen("tcp", address)
			must(t, err)
			defer func() { _ = listener.Close() }()
		}
		fails(t, up(t), 1, "port 8443 is in use by", "port 10250", fmt.Sprintf("(pid %d)", os.Getpid()), "--listen")
		refused := testcluster.NewMachine(t)
		fails(t, refused.Run(t, "up", "--detach"), 1, "in use")
		fails(t, refused.Run(t, "status"), 1, "holds no cluster")
		fails(t, up(t, "--listen", "192.0.2.1"), 1, "192.0.2.1 is not an address of this machine")
		fails(t, up(t, "--listen", ":2379"), 1, "cannot both have port 2379")
	})
	t.Run("another Kubernetes", func(t *testing.T) {
		m := testcluster.NewMachine(t)
		addFirewall(t, "ip kube-proxy", "chain services { }")
		before := testcluster.Ruleset(t)
		fails(t, m.Run(t, "up", "--detach"), 1, "another Kubernetes")
		m.Slipway(t, "down")
		if after := testcluster.Ruleset(t); after != before {
			t.Errorf("its rules are now %q", after)
		}
	})
	t.Run("disk", func(t *testing.T) {
		dir := t.TempDir()
		must(t, syscall.Mount("small", dir, "tmpfs", 0, "size=10m"))
		defer func() { must(t, syscall.Unmount(dir, 0)) }()
		fails(t, up(t, "--data-dir", dir), 1, "MiB free", "--data-dir")
	})
	t.Run("ranges", func(t *testing.T) {
		vpn := &netlink.Bridge{LinkAttrs: netlink.LinkAttrs{Name: "vpn0"}}
		must(t, netlink.LinkAdd(vpn))
		defer func() { must(t, netlink.LinkDel(vpn)) }()
		must(t, configure("vpn0", "10.1.2.3/8"))
		fails(t, up(t, "--pod-range", "10.50.0.0/16"), 1, "overlaps 10.0.0.0/8, used by vpn0")

		// A broken component stops this start early, once the ranges are chosen.
		m := testcluster.NewMachine(t)
		fails(t, m.Run(t, "up", "--detach", "--engine-dir", brokenEngine(t, m)), 1, "etcd did not start", "exit status 3", "the disk is on fire")
		m.AssertNothingLeft(t)
		if settings, err := cluster.LoadSettings(m.Dir); err != nil || settings.Ranges.Pods.String() != "172.29.0.0/16" {
			t.Errorf("chose %v (%v)", settings.Ranges, err)
		}
	})
}

// brokenEngine is a folder of separate programs, as upstream ships them, whose etcd fails.
func brokenEngine(t *testing.T, m *testcluster.Machine) string {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "etcd"), []byte("#!/bin/sh\necho the disk is on fire\nexit 3\n"), 0o755))
	for _, program := range slices.Concat(controlplane.Programs, node.Programs) {
		if program != "etcd" {
			must(t, os.Symlink(engineOf(m).Path(program), filepath.Join(dir, program)))
		}
	}
	return dir
}
