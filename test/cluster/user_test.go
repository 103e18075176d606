//go:build linux

package cluster_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"slipway.dev/slipway/internal/cluster/datadir"
	"slipway.dev/slipway/internal/cluster/host"
	"slipway.dev/slipway/internal/testcluster"
)

const (
	someUser    = 54321
	anotherUser = 54322
)

// install shows the programs where any user can run them, and returns that folder.
func install(t *testing.T, m *testcluster.Machine) string {
	parent := filepath.Dir(m.Dir.Path())
	bin := filepath.Join(parent, "bin")
	must(t, os.Chmod(parent, 0o755))
	must(t, os.Mkdir(bin, 0o755))
	for target, source := range map[string]string{"slipway": m.Bin, "slipway-engine": engineOf(m).Path("etcd")} {
		data, err := os.ReadFile(source)
		must(t, err)
		must(t, datadir.File{Data: data, Mode: 0o755}.Write(filepath.Join(bin, target)))
	}
	return bin
}

// as runs slipway from bin as a user with no other variables.
func as(t *testing.T, uid uint32, bin string, env []string, args ...string) testcluster.Result {
	t.Helper()
	cmd := exec.Command(filepath.Join(bin, "slipway"), args...)
	cmd.Dir, cmd.Env = "/", append([]string{"PATH=/usr/bin:/bin"}, env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uid, Gid: uid}}
	return testcluster.Capture(t, cmd)
}

func TestWithoutRoot(t *testing.T) {
	testcluster.NeedRoot(t) // to become somebody else
	m := testcluster.NewMachine(t)
	bin := install(t, m)
	must(t, os.Chown(filepath.Dir(m.Dir.Path()), someUser, someUser))
	env := []string{"SLIPWAY_DATA_DIR=" + m.Dir.Path()}

	fails(t, as(t, someUser, bin, env, "up", "--detach"), 0, "Not root", "no pod can run")
	fails(t, as(t, someUser, bin, env, "kubectl", "get", "nodes"), 0, "No resources found")
	fails(t, as(t, someUser, bin, env, "env"), 0)
	fails(t, as(t, someUser, bin, env, "down", "--purge"), 0, "deleted")
	m.AssertNothingLeft(t)
}

func TestUnderSudo(t *testing.T) {
	testcluster.NeedRoot(t)
	m := testcluster.NewMachine(t)
	bin := install(t, m)
	// The default folder, in the tests' own mount namespace.
	system := filepath.Dir(string(datadir.System))
	must(t, host.MountMemory(system, 0o755))
	t.Cleanup(func() {
		fails(t, as(t, 0, bin, nil, "down", "--purge"), 0)
		must(t, syscall.Unmount(system, syscall.MNT_DETACH))
	})
	defer syscall.Umask(syscall.Umask(0o077))
	must(t, os.Chmod(filepath.Join(bin, "slipway"), 0o700))
	sudo := []string{fmt.Sprint("SUDO_UID=", someUser), fmt.Sprint("SUDO_GID=", someUser)}
	fails(t, as(t, 0, bin, sudo, "up", "--detach", "--no-node"), 0, "sudo slipway down")
	must(t, os.Chmod(filepath.Join(bin, "slipway"), 0o755))

	home := []string{"HOME=/nonexistent"}
	if result := as(t, someUser, bin, home, "env"); !strings.Contains(result.Stdout, "export KUBECONFIG=/var/lib/slipway/") || !strings.Contains(result.Stdout, "export SLIPWAY_TOKEN=") {
		t.Errorf("env: %s", result)
	}
	fails(t, as(t, someUser, bin, home, "status"), 0)
	fails(t, as(t, someUser, bin, home, "kubectl", "get", "namespace", "slipway"), 0)
	fails(t, as(t, someUser, bin, home, "app", "list"), 0)
	fails(t, as(t, someUser, bin, home, "down"), 1, "sudo")
	fails(t, as(t, anotherUser, bin, home, "env"), 1, "belongs to another user")

	// Here no closed folder hides the keys from the server, so only their own modes do.
	server := fmt.Sprint("/proc/", read(t, datadir.System.PIDFile("server")))
	info, err := os.Stat(server)
	must(t, err)
	uid := info.Sys().(*syscall.Stat_t).Uid
	for _, key := range []string{datadir.System.KeyringFile(), filepath.Join(datadir.System.Keys(), "kube-controller-manager", "client-signer.pem")} {
		cat := exec.Command("cat", key)
		cat.Env, cat.SysProcAttr = []string{"LC_ALL=C"}, &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uid, Gid: uid}}
		if read(t, key) == "" {
			t.Errorf("%s is empty", key)
		}
		fails(t, testcluster.Capture(t, cat), 1, "Permission denied")
	}
}
