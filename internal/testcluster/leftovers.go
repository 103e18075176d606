//go:build linux

package testcluster

import (
	"bytes"
	"context"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"slipway.dev/slipway/internal/cluster/host"
	"slipway.dev/slipway/internal/cluster/supervisor"
)

var clusterRules = regexp.MustCompile(`.*(slipway|kube-proxy|cni_hostport).*`)

// AssertNothingLeft fails the test if the cluster has a process, mount, link, firewall rule or cgroup.
func (m *Machine) AssertNothingLeft(t testing.TB) {
	t.Helper()
	dir := []byte(m.Dir.Path())
	if pids := supervisor.Processes(m.Dir); len(pids) > 0 {
		t.Errorf("processes are left: %v", pids)
	}
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range processes {
		if command, _ := os.ReadFile(filepath.Join(process, "cmdline")); bytes.Contains(command, dir) {
			t.Errorf("a process is left: %s %q", process, command)
		}
		// In any namespace: a pod that survived would hold its volumes.
		if mounts, _ := os.ReadFile(filepath.Join(process, "mountinfo")); bytes.Contains(mounts, dir) {
			t.Errorf("%s still has a mount of %s", process, dir)
		}
	}
	for _, pattern := range []string{"/sys/fs/cgroup/*", "/sys/fs/cgroup/*/*"} {
		if groups, _ := filepath.Glob(pattern + m.Dir.ID()); len(groups) > 0 {
			t.Errorf("cgroups are left: %v", groups)
		}
	}
	links, err := net.Interfaces()
	if err != nil {
		t.Error(err)
	}
	for _, link := range links {
		if strings.HasPrefix(link.Name, "slipway") || strings.HasPrefix(link.Name, "veth") {
			t.Errorf("the link %s is left", link.Name)
		}
	}
	if host.Root() && host.Program("nft") != "" {
		if rules := clusterRules.FindAllString(Ruleset(t), -1); len(rules) > 0 {
			t.Errorf("firewall rules are left: %q", rules)
		}
	}
}

// Ruleset returns the firewall of the tests' network namespace.
func Ruleset(t testing.TB) string {
	t.Helper()
	rules, err := host.Run(context.Background(), "", "nft", "--stateless", "list", "ruleset")
	if err != nil {
		t.Fatal(err)
	}
	return string(rules)
}
