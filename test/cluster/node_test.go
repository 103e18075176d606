//go:build linux

package cluster_test

import (
	"crypto/tls"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/vishvananda/netlink"

	"slipway.dev/slipway/internal/cluster"
	"slipway.dev/slipway/internal/cluster/host"
	"slipway.dev/slipway/internal/cluster/image"
	"slipway.dev/slipway/internal/cluster/network"
	"slipway.dev/slipway/internal/testcluster"
)

// TestNode shares one cluster with default settings among its parts, because a start is costly.
func TestNode(t *testing.T) {
	testcluster.NeedRoot(t)
	setSysctl(t, "ipv4/ip_forward", "0")
	lan, other := newNeighbour(t, 71), newNeighbour(t, 72)
	serveDNS(t, "127.0.0.53", "office.test", lan.address)
	setResolvConf := useResolvConf(t, "nameserver 127.0.0.53\nsearch .\n")
	m := testcluster.Up(t)
	m.Apply(t, pod("shop", image.Web)+service("shop", "ClusterIP", "shop", 80)+pod("client", image.Web))
	waitForPods(t, m, "shop", "client")

	t.Run("a Service answers by name", func(t *testing.T) {
		for _, filtered := range []string{"0", "1"} {
			if _, err := os.Stat("/proc/sys/net/bridge"); err == nil {
				setSysctl(t, "bridge/bridge-nf-call-iptables", filtered)
			}
			podGets(t, m, "client", "http://shop", "shop\n")
			podGets(t, m, "shop", "http://shop.default.svc.cluster.local", "shop\n")
		}
	})
	t.Run("a pod reaches the API server", func(t *testing.T) {
		// The image trusts no authority, so this is as far as it gets.
		podGets(t, m, "client", "https://kubernetes.default", "signed by unknown authority")
	})
	t.Run("the host gains no IPv6 address", func(t *testing.T) {
		bridge, err := netlink.LinkByName(network.Bridge)
		must(t, err)
		addresses, err := netlink.AddrList(nil, netlink.FAMILY_V6)
		must(t, err)
		for _, address := range addresses {
			if link, err := netlink.LinkByIndex(address.LinkIndex); err == nil && (link.Attrs().Name == network.Bridge || link.Attrs().MasterIndex == bridge.Attrs().Index) {
				t.Errorf("%s has the address %s", link.Attrs().Name, address.IP)
			}
		}
	})
	t.Run("logs", func(t *testing.T) { prints(t, m, "listening on :8080", "kubectl", "logs", "shop-pod") })

	caller := lan.serveCaller(t)
	t.Run("a pod goes out as the host, by the host's DNS", func(t *testing.T) {
		podGets(t, m, "client", strings.Replace(caller, lan.address, "office.test", 1), "from "+lan.gateway)
		serveDNS(t, "127.0.0.54", "cafe.test", lan.address)
		setResolvConf("nameserver 127.0.0.54\n")
		podGets(t, m, "client", strings.Replace(caller, lan.address, "cafe.test", 1), "from "+lan.gateway)
	})
	t.Run("neighbours get nothing", func(t *testing.T) {
		m.Apply(t, service("closed", "LoadBalancer", "shop", 8070))
		podIP := m.Kubectl(t, "get", "pod", "shop-pod", "-o", "jsonpath={.status.podIP}")
		clusterIP := m.Kubectl(t, "get", "service", "shop", "-o", "jsonpath={.spec.clusterIP}")
		for _, address := range []string{podIP + ":8080", clusterIP, nodeAddress + ":8070"} {
			answers(t, direct, "http://"+address, "shop")
			unreachable(t, lan, address)
		}
		for _, port := range []string{"6443", "8443", "10250", "2379", "8070"} {
			unreachable(t, lan, lan.gateway+":"+port)
		}
		unreachable(t, other, strings.TrimPrefix(caller, "http://")) // the machine has not become a router
	})
	t.Run("a firewall that starts later and drops by default", func(t *testing.T) {
		addFirewall(t, "ip filter", `chain FORWARD { type filter hook forward priority 0; policy drop; }
			chain INPUT { type filter hook input priority 0; policy drop; iifname "lo" accept; }`)
		podGets(t, m, "client", "http://shop", "shop\n")
		podGets(t, m, "client", caller, "from "+lan.gateway)
	})
	t.Run("kubelet wants credentials", func(t *testing.T) {
		anonymous := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
		answers(t, anonymous, "https://"+nodeAddress+":10250/pods", "Unauthorized")
	})
	t.Run("identities", func(t *testing.T) { testIdentities(t, m) })
	t.Run("keys", func(t *testing.T) { testKeys(t, m) })
	t.Run("volumes", func(t *testing.T) { testVolumes(t, m) })
	t.Run("load balancer", func(t *testing.T) { testLoadBalancer(t, m) })
	t.Run("image import", func(t *testing.T) { testImageImport(t, m) })
	t.Run("what dies is restarted", func(t *testing.T) { testRestarts(t, m) })
}

func unreachable(t *testing.T, from *neighbour, address string) {
	t.Helper()
	if conn, err := from.client.Transport.(*http.Transport).DialContext(t.Context(), "tcp", address); err == nil {
		_ = conn.Close()
		t.Errorf("a neighbour reached %s", address)
	}
}

func testIdentities(t *testing.T, m *testcluster.Machine) {
	for _, user := range []string{"system:slipway:dns", "system:slipway:volumes", "system:slipway:load-balancer", "system:slipway:kubelet-client", "system:kube-proxy"} {
		for _, action := range [][]string{{"get", "secrets"}, {"create", "pods"}} {
			if answer := m.Run(t, slices.Concat([]string{"kubectl", "auth", "can-i", "--as", user}, action)...); !strings.HasPrefix(answer.Stdout, "no") {
				t.Errorf("may %s %v? %s", user, action, answer)
			}
		}
	}
	for _, name := range []string{"server", "coredns"} {
		process := read(t, fmt.Sprintf("/proc/%d/status", m.PID(name)))
		if strings.Contains(process, "Uid:\t0\t") || !strings.Contains(process, "CapEff:\t0000000000000000") || !strings.Contains(process, "NoNewPrivs:\t1") {
			t.Errorf("%s has privileges:\n%s", name, process)
		}
	}
}

func testKeys(t *testing.T, m *testcluster.Machine) {
	if mounts, err := host.Mounts(m.Dir.Path()); err != nil || len(mounts) != 1 || mounts[0].Path != m.Dir.Keys() || mounts[0].Type != "tmpfs" {
		t.Errorf("the host should see only the tmpfs for keys, and sees %v (%v)", mounts, err)
	}
	// Each of the two unprivileged programs owns its kubeconfig and nothing else that is secret.
	var given []string
	for _, dir := range []string{m.Dir.Keys(), m.Dir.Path("pki"), m.Dir.Path("client"), m.Dir.SettingsFile()} {
		must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			// A link has no mode of its own, and those for docker lead to files that are checked here.
			if err != nil || entry.IsDir() || entry.Type() == fs.ModeSymlink {
				return err
			}
			info, err := entry.Info()
			must(t, err)
			if info.Mode() != 0o600 {
				t.Errorf("%s has mode %s", path, info.Mode())
			}
			if info.Sys().(*syscall.Stat_t).Uid != 0 {
				given = append(given, strings.TrimPrefix(path, m.Dir.Keys()))
			}
			return nil
		}))
	}
	if want := []string{"/coredns/Corefile", "/coredns/client.kubeconfig", "/coredns/client.pem", "/server/client-ca.crt", "/server/client.kubeconfig", "/server/client.pem"}; !slices.Equal(given, want) {
		t.Errorf("users other than root own %v, want %v", given, want)
	}
}

func testVolumes(t *testing.T, m *testcluster.Machine) {
	write := func() (volume, file string) {
		m.Apply(t, podWithVolume)
		waitForPods(t, m, "files")
		m.Kubectl(t, "exec", "files-pod", "--", "/web", "write", "/data/note", "kept")
		volume = m.Kubectl(t, "get", "pvc", "files", "-o", "jsonpath={.spec.volumeName}")
		return volume, m.Dir.Path("volumes", volume, "note")
	}
	retained, retainedFile := write()
	m.Kubectl(t, "patch", "pv", retained, "-p", `{"spec": {"persistentVolumeReclaimPolicy": "Retain"}}`)
	m.Kubectl(t, "delete", "pod/files-pod", "pvc/files")
	prints(t, m, "Released", "kubectl", "get", "pv", retained)

	deleted, deletedFile := write()
	if got := read(t, deletedFile); got != "kept" {
		t.Errorf("the volume holds %q", got)
	}
	m.Kubectl(t, "delete", "pod/files-pod", "pvc/files")
	prints(t, m, "NotFound", "kubectl", "get", "pv", deleted)
	if _, err := os.Stat(filepath.Dir(deletedFile)); err == nil {
		t.Error("the folder of a deleted volume is still there")
	}
	if got := read(t, retainedFile); got != "kept" {
		t.Errorf("the retained volume holds %q", got)
	}

	m.Apply(t, strings.Replace(podWithVolume, "spec: {accessModes", "spec: {selector: {matchLabels: {disk: fast}}, accessModes", 1))
	prints(t, m, "selector cannot be honoured", "kubectl", "events", "--for", "pvc/files")
}

func testLoadBalancer(t *testing.T, m *testcluster.Machine) {
	m.Apply(t, service("first", "LoadBalancer", "shop", 80))
	prints(t, m, nodeAddress, "kubectl", "get", "service", "first")
	answers(t, direct, "http://"+nodeAddress, "shop")
	answers(t, direct, "http://127.0.0.1", "shop")

	listener, err := net.Listen("tcp", "0.0.0.0:2222")
	must(t, err)
	serve(t, listener, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "the host") }))
	for _, refused := range []struct {
		name   string
		port   int
		reason string
	}{
		{"second", 80, "TCP port 80 is held by the Service default/first"},
		{"api", 6443, "TCP port 6443 is held by the cluster's kube-apiserver"},
		{"server", 8443, "TCP port 8443 is held by the cluster's server"},
		{"ssh", 2222, fmt.Sprintf("(pid %d)", os.Getpid())},
	} {
		m.Apply(t, service(refused.name, "LoadBalancer", "client", refused.port))
		prints(t, m, refused.reason, "kubectl", "events", "--for", "service/"+refused.name)
		if got := m.Kubectl(t, "get", "service", refused.name, "-o", "jsonpath={.status.loadBalancer.ingress}"); got != "" {
			t.Errorf("%s was given %s", refused.name, got)
		}
	}
	answers(t, direct, "http://"+nodeAddress+":2222", "the host")
	answers(t, direct, "http://"+nodeAddress, "shop")

	m.Kubectl(t, "delete", "service", "first")
	answers(t, direct, "http://"+nodeAddress, "client")
	answers(t, direct, "http://127.0.0.1", "client")
}

func testRestarts(t *testing.T, m *testcluster.Machine) {
	before := map[string]int{}
	for _, name := range []string{"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "containerd", "kubelet", "kube-proxy", "coredns", "server"} {
		if before[name] = m.PID(name); before[name] == 0 {
			t.Fatalf("%s has no pid file", name)
		}
		must(t, syscall.Kill(before[name], syscall.SIGKILL))
	}
	testcluster.Eventually(t, "every component to return", func() error {
		for name, old := range before {
			if now := m.PID(name); now == 0 || now == old {
				return fmt.Errorf("%s has pid %d", name, now)
			}
		}
		if s := status(t, m); s.State != cluster.Ready {
			return fmt.Errorf("%+v", s)
		}
		return nil
	})
	for _, c := range status(t, m).Components {
		if killed := before[c.Name] != 0; killed != (c.Restarts > 0) {
			t.Errorf("%s has %d restarts", c.Name, c.Restarts)
		}
	}
	podGets(t, m, "client", "http://shop", "shop\n")
	if restarts := m.Kubectl(t, "get", "pod", "shop-pod", "-o", "jsonpath={.status.containerStatuses[0].restartCount}"); restarts != "0" {
		t.Errorf("the pod was restarted %s times", restarts)
	}
}
