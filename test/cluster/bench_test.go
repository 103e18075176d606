//go:build linux

package cluster_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"slipway.dev/slipway/internal/cluster/controlplane"
	"slipway.dev/slipway/internal/cluster/image"
	"slipway.dev/slipway/internal/cluster/node"
	"slipway.dev/slipway/internal/cluster/pki"
	"slipway.dev/slipway/internal/testcluster"
)

// BenchmarkUp compares a first "slipway up --detach" with testdata/bare.sh,
// which starts the same command lines on an empty etcd. The script is given its
// keys, configuration, image archive and cgroup for nothing.
func BenchmarkUp(b *testing.B) {
	testcluster.NeedRoot(b)
	var up, bare time.Duration
	for b.Loop() {
		m := testcluster.NewMachine(b)
		began := time.Now()
		m.Up(b)
		up += time.Since(began)

		commands := prepareBare(b, m)
		script := exec.Command("unshare", "--net", "--mount", "bash", "testdata/bare.sh", m.Dir.Path(), commands)
		script.Env = append(m.Env, "SLIPWAY_SUPERVISED="+m.Dir.ID()) // so that down ends what it starts
		began = time.Now()
		result := testcluster.Capture(b, script)
		bare += time.Since(began)
		if result.Stdout != "ready\n" {
			b.Fatal(result)
		}
		m.Down(b)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(up.Seconds()/float64(b.N), "up-s")
	b.ReportMetric(bare.Seconds()/float64(b.N), "bare-s")
	b.ReportMetric(up.Seconds()/bare.Seconds(), "up/bare")
}

// prepareBare notes the running cluster's command lines and keys, then stops it and deletes its data.
func prepareBare(b *testing.B, m *testcluster.Machine) (commands string) {
	folder := &pki.Folder{Path: b.TempDir()}
	write := func(name string, args ...string) {
		for i, arg := range args {
			args[i] = "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
		}
		folder.File(name+".sh", "exec "+strings.Join(args, " "))
	}
	engine := engineOf(m).Path("etcd")
	for _, name := range []string{"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "containerd", "kubelet", "kube-proxy", "coredns", "server"} {
		args := strings.Split(strings.TrimSuffix(read(b, fmt.Sprintf("/proc/%d/cmdline", m.PID(name))), "\x00"), "\x00")
		switch name {
		case "server":
			write(name, append([]string{m.Bin}, args[1:]...)...)
		case "kube-apiserver":
			write(name, append(append([]string{engine}, args...), "--bind-address=0.0.0.0")...) // there is no relay
		default:
			write(name, append([]string{engine}, args...)...)
		}
	}
	var archive bytes.Buffer
	must(b, image.WriteArchive(&archive, webProgram(m, image.Web, "web"), image.Program{Name: image.Pause, File: engineOf(m).Path("pause"), Entrypoint: "pause"}))
	write("import", engine, "ctr", "--namespace", "k8s.io", "images", "import", "--local", folder.File("images.tar", archive.String()))

	saved := filepath.Join(folder.Path, "keys")
	must(b, os.CopyFS(saved, os.DirFS(m.Dir.Keys())))
	m.Down(b)
	for _, state := range []string{"etcd", "containerd", "kubelet", "cache"} {
		must(b, os.RemoveAll(m.Dir.Path(state)))
	}
	must(b, os.CopyFS(m.Dir.Keys(), os.DirFS(saved)))
	must(b, node.Cgroup(m.Dir).Create())

	// The script makes no role bindings, so those who need one borrow the supervisor's name.
	keys, err := pki.LoadKeyring(m.Dir.KeyringFile())
	must(b, err)
	admin, err := controlplane.Config{Keys: keys, Ports: controlplane.DefaultPorts}.Access(controlplane.SupervisorUser)
	must(b, err)
	folder.File("admin.pem", admin.Pair.Cert+admin.Pair.Key)
	runtime := &pki.Folder{Path: m.Dir.Keys()}
	runtime.Kubeconfig("server/client", admin)
	runtime.Kubeconfig("coredns/client", admin)
	must(b, errors.Join(folder.Err(), runtime.Err()))
	return folder.Path
}
