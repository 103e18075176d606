//go:build linux

package node

import (
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"slipway.dev/slipway/internal/cluster/host"
)

// Paths in the node's mount namespace. They are upstream's defaults, which
// storage drivers and log collectors expect, and short enough for a socket.
const (
	runtimeDir = "/run/containerd"
	socket     = runtimeDir + "/containerd.sock"
	kubeletDir = "/var/lib/kubelet"
)

// tunables are the machine-wide sysctls that kubelet sets unless it finds these values.
var tunables = map[string]string{
	"vm/overcommit_memory":      "1",
	"vm/panic_on_oom":           "0",
	"kernel/panic":              "10",
	"kernel/panic_on_oops":      "1",
	"kernel/keys/root_maxkeys":  "1000000",
	"kernel/keys/root_maxbytes": "25000000",
}

// mount runs in the node's new mount namespace. The empty folders that it
// mounts on stay on the host: removing one would detach it from under any other cluster.
func (n *Node) mount() error {
	// Lost when the node stops, as in a reboot, so that nothing refers to processes that are gone.
	for _, dir := range []string{runtimeDir, "/var/lib/cni"} {
		if err := os.MkdirAll(dir, 0o711); err != nil {
			return err
		}
		if err := host.MountMemory(dir, 0o711); err != nil {
			return err
		}
	}
	for target, source := range map[string]string{
		kubeletDir:            n.Dir.Path(Kubelet),
		"/var/log/pods":       n.Dir.Path("logs", "pods"),
		"/var/log/containers": n.Dir.Path("logs", "containers"),
	} {
		if err := errors.Join(os.MkdirAll(source, 0o750), os.MkdirAll(target, 0o755)); err != nil {
			return err
		}
		if err := host.Bind(source, target); err != nil {
			return err
		}
	}
	return hideTunables()
}

func hideTunables() error {
	for name, value := range tunables {
		sysctl, standIn := filepath.Join("/proc/sys", name), filepath.Join(runtimeDir, "sysctl-"+filepath.Base(name))
		if _, err := os.Stat(sysctl); err != nil {
			continue
		}
		if err := os.WriteFile(standIn, []byte(value+"\n"), 0o644); err != nil {
			return err
		}
		if err := host.Bind(standIn, sysctl); err != nil {
			return err
		}
	}
	// A pod with a user namespace may mount /proc only if one is visible with nothing covered.
	whole := filepath.Join(runtimeDir, "proc")
	if err := os.Mkdir(whole, 0o700); err != nil {
		return err
	}
	return os.NewSyscallError("mount proc", unix.Mount("proc", whole, "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""))
}
