// Package engine finds upstream's programs: linked into one slipway-engine
// with its helpers in slipway-engine.d, or as separate files in one folder.
package engine

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const multiCall = "slipway-engine"

// linked lists the programs inside slipway-engine. All others are files of their own.
var linked = []string{
	"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler",
	"containerd", "ctr", "kubelet", "kube-proxy", "coredns", "kubectl", "network-policy",
}

// Engine is the absolute path of a folder of programs.
type Engine string

// Find returns the folder named, else SLIPWAY_ENGINE_DIR, else the folder of this executable.
func Find(named string) (Engine, error) {
	if named == "" {
		named = os.Getenv("SLIPWAY_ENGINE_DIR")
	}
	if named == "" {
		self, err := os.Executable()
		if err != nil {
			return "", fmt.Errorf("find the engine: %w", err)
		}
		named = filepath.Dir(self)
	}
	dir, err := filepath.Abs(named)
	return Engine(dir), err
}

// Path returns the file that holds program, whether or not it exists.
func (e Engine) Path(program string) string {
	// slipway-engine wins over a separate file: in /usr/local/bin, that may be somebody else's.
	preferred := filepath.Join(string(e), multiCall+".d", program)
	if slices.Contains(linked, program) {
		preferred = filepath.Join(string(e), multiCall)
	}
	if executable(preferred) {
		return preferred
	}
	return filepath.Join(string(e), program)
}

// Has reports whether the folder holds program.
func (e Engine) Has(program string) bool { return executable(e.Path(program)) }

// Require returns an error that names each of programs that the folder lacks.
func (e Engine) Require(programs ...string) error {
	missing := slices.DeleteFunc(slices.Clone(programs), e.Has)
	if len(missing) == 0 {
		return nil
	}
	return fmt.Errorf("the engine in %s lacks %s; put %s and the folder %[3]s.d there ('make build' writes both), or name their folder with --engine-dir or SLIPWAY_ENGINE_DIR",
		e, strings.Join(missing, ", "), multiCall)
}

// Command prepares one run of program.
func (e Engine) Command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, e.Path(program), args...)
	cmd.Args[0] = program
	return cmd
}

func executable(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}
