package engine

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"
)

// With fills folder with links to programs, and to e's own for all the others, and returns it as an engine.
func (e Engine) With(folder string, programs map[string]string) (Engine, error) {
	links := map[string]string{}
	helpers, _ := os.ReadDir(filepath.Join(string(e), multiCall+".d"))
	separate, _ := os.ReadDir(string(e))
	for _, entry := range append(helpers, separate...) {
		links[entry.Name()] = e.Path(entry.Name())
	}
	for _, program := range linked {
		links[program] = e.Path(program)
	}
	maps.Copy(links, programs)
	// Among the components it stands for all that it links, and would win over the separate ones.
	if whole, ok := programs[multiCall]; ok {
		for _, program := range linked {
			if programs[program] == "" {
				links[program] = whole
			}
		}
	}
	delete(links, multiCall)
	errs := []error{os.MkdirAll(folder, 0o755)}
	for name, target := range links {
		link := filepath.Join(folder, name)
		if now, _ := os.Readlink(link); now != target && executable(target) {
			_ = os.Remove(link)
			errs = append(errs, os.Symlink(target, link))
		}
	}
	return Engine(folder), errors.Join(errs...)
}

// CheckVersion wants one of Kubernetes' programs to be of a version, such as v1.34 or v1.34.3.
func (e Engine) CheckVersion(ctx context.Context, program, wanted string) error {
	want, err := version.ParseGeneric(wanted)
	if err != nil {
		return fmt.Errorf("%.40q is not a version of Kubernetes, such as v1.34.3", wanted)
	}
	got, err := e.Version(ctx, program)
	if err != nil {
		return err
	}
	if !strings.HasPrefix(got.String()+".", want.String()+".") {
		return fmt.Errorf("the version asked for is v%s, but %s is v%s; send components of that version, or ask for this one", want, program, got)
	}
	return nil
}

// Version asks one of Kubernetes' programs for its own.
func (e Engine) Version(ctx context.Context, program string) (*version.Version, error) {
	cmd := e.Command(ctx, program, "--version")
	// All of Kubernetes in one file has one version, and there kube-proxy takes the flag for another program's.
	if file, _ := filepath.EvalSymlinks(cmd.Path); filepath.Base(file) == multiCall {
		cmd.Args[0] = "kube-apiserver"
	}
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%w: %.300q", err, bytes.TrimSpace(exit.Stderr))
	}
	if err != nil {
		return nil, fmt.Errorf("ask %s for its version: %w", program, err)
	}
	got, err := version.ParseGeneric(strings.TrimPrefix(strings.TrimSpace(string(out)), "Kubernetes "))
	if err != nil {
		return nil, fmt.Errorf("ask %s for its version: it printed %.80q", program, out)
	}
	return got, nil
}
