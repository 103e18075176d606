//go:build linux

package testcluster

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"slipway.dev/slipway/internal/cluster/host"
)

// TPM is a running swtpm.
type TPM struct {
	Socket string
	cmd    *exec.Cmd
}

// NewTPM starts one with keys of its own, until the test ends.
func NewTPM(t testing.TB) *TPM {
	t.Helper()
	if testing.Short() && host.Program("swtpm") == "" {
		t.Skip("needs swtpm, which 'make tools' installs")
	}
	// Not t.TempDir, whose path may be too long for a socket.
	folder, err := os.MkdirTemp("", "slipway-tpm-")
	check(t, err)
	tpm := &TPM{Socket: filepath.Join(folder, "socket")}
	t.Cleanup(func() { tpm.stop(); _ = os.RemoveAll(folder) })
	tpm.Reboot(t)
	return tpm
}

// Reboot keeps the TPM's keys, and resets its PCRs.
func (tpm *TPM) Reboot(t testing.TB) {
	t.Helper()
	tpm.stop()
	cmd := exec.Command("swtpm", "socket", "--tpm2", "--flags", "not-need-init,startup-clear",
		"--tpmstate", "dir="+filepath.Dir(tpm.Socket), "--server", "type=unixio,path="+tpm.Socket)
	check(t, cmd.Start())
	tpm.cmd = cmd
	Eventually(t, "swtpm", func() error {
		conn, err := net.Dial("unix", tpm.Socket)
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

func (tpm *TPM) stop() {
	if tpm.cmd != nil {
		_, _, _ = tpm.cmd.Process.Kill(), tpm.cmd.Wait(), os.Remove(tpm.Socket)
	}
}
