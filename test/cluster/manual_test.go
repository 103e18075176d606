//go:build linux

package cluster_test

import (
	"os/exec"
	"strings"
	"testing"

	"slipway.dev/slipway/internal/cluster/datadir"
	"slipway.dev/slipway/internal/testcluster"
)

// manualSection is the first block of commands under a heading of a page in docs/.
type manualSection struct{ page, heading string }

// onMachine runs the commands on a machine, with its data folder in the place of the default.
func (s manualSection) onMachine(t *testing.T, m *testcluster.Machine) testcluster.Result {
	t.Helper()
	cmd := m.Command()
	script := strings.ReplaceAll(s.script(t, m), string(datadir.System), m.Dir.Path())
	args := append(cmd.Args[:len(cmd.Args)-1], "bash", "-ec", script)
	shell := exec.Command(args[0], args[1:]...)
	shell.Env = cmd.Env
	return testcluster.Capture(t, shell)
}

// asOperator runs the commands on the operator's computer.
func (s manualSection) asOperator(t *testing.T, g *testcluster.Group) testcluster.Result {
	t.Helper()
	shell := exec.Command("bash", "-ec", s.script(t, g.Nodes[0].Machine))
	shell.Env, shell.Dir = g.Env, g.Folder
	return testcluster.Capture(t, shell)
}

func (s manualSection) script(t *testing.T, m *testcluster.Machine) string {
	t.Helper()
	return `slipway() { '` + m.Bin + `' "$@"; }` + "\n" + runbook(t, s.page, s.heading)
}
