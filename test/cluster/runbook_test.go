//go:build linux

package cluster_test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"slipway.dev/slipway/internal/testcluster"
)

// runbook returns the first block of commands under a heading of a page in docs/.
func runbook(t *testing.T, page, heading string) string {
	t.Helper()
	_, section, _ := strings.Cut(read(t, filepath.Join("../../docs", page)), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	_, block, _ := strings.Cut(section, "```sh\n")
	block, _, found := strings.Cut(block, "```")
	if !found {
		t.Fatalf("%s has no commands under %q", page, heading)
	}
	return strings.ReplaceAll(block, "sudo ", "")
}

// typed runs commands in a shell in folder, where "slipway" is what program starts.
func typed(t *testing.T, program *exec.Cmd, folder, commands string) testcluster.Result {
	t.Helper()
	cmd := exec.Command("sh", "-ec", `slipway() { '`+strings.Join(program.Args, "' '")+`' "$@"; }`+"\n"+commands)
	cmd.Dir, cmd.Env = folder, program.Env
	return testcluster.Capture(t, cmd)
}

// follow runs a runbook's commands, and wants all to succeed.
func follow(t *testing.T, program *exec.Cmd, folder, page, heading string) testcluster.Result {
	t.Helper()
	result := typed(t, program, folder, runbook(t, page, heading))
	if result.Code != 0 {
		t.Fatalf("%s, %s: %s", page, heading, result)
	}
	return result
}
