//go:build linux

// Command dist packages built programs. "make dist" runs it in the root of the repository.
//
// Each argument is OS/ARCH=FOLDER, the folder holding that platform's programs.
// The same programs give the same bytes.
package main

import (
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
)

// platform is one system's programs, and the notices that must go with them.
type platform struct {
	os, arch string
	programs tree
	notices  tree
}

type release struct {
	version, out, engineTags string
	completions              map[string][]byte // by shell

	mu   sync.Mutex
	sums []string
}

var validVersion = regexp.MustCompile(`^\d+\.\d+\.\d+(-[0-9A-Za-z.]+)?$`)

func main() {
	var r release
	flag.StringVar(&r.version, "version", "", "the version that the programs report")
	flag.StringVar(&r.out, "out", "dist", "the folder to write to")
	flag.StringVar(&r.engineTags, "engine-tags", "", "the build tags of the engine")
	flag.Parse()
	if err := r.write(flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "dist:", err)
		os.Exit(1)
	}
}

func (r *release) write(args []string) error {
	if !validVersion.MatchString(r.version) {
		return fmt.Errorf("%q is not a version such as 1.2.0 or 1.2.0-rc.1", r.version)
	}
	r.completions = map[string][]byte{}
	for _, shell := range []string{"bash", "zsh", "fish"} {
		var err error
		if r.completions[shell], err = output(exec.Command("bin/slipway", "completion", shell)); err != nil {
			return err
		}
	}
	var all, linux []platform
	for _, arg := range args {
		p, err := r.load(arg)
		if err != nil {
			return err
		}
		if all = append(all, p); p.os == "linux" {
			linux = append(linux, p)
		}
	}
	if err := os.MkdirAll(r.out, 0o755); err != nil {
		return err
	}
	var work errgroup.Group
	for _, p := range all {
		work.Go(func() error { return r.archive(p) })
	}
	for _, p := range linux {
		work.Go(func() error { return r.deb(p) })
	}
	if len(linux) > 0 {
		work.Go(func() error { return r.image(linux) })
	}
	if err := work.Wait(); err != nil {
		return err
	}
	slices.Sort(r.sums)
	return os.WriteFile(filepath.Join(r.out, "SHA256SUMS"), []byte(strings.Join(r.sums, "")), 0o644)
}

func (r *release) load(arg string) (p platform, err error) {
	name, folder, _ := strings.Cut(arg, "=")
	p.os, p.arch, _ = strings.Cut(name, "/")
	names := []string{"slipway"}
	switch p.os {
	case "windows":
		names[0] += ".exe"
	case "linux":
		names = append(names, "slipway-engine", "slipway-engine.d")
	}
	if p.programs, err = readTree(folder, 0o755, names...); err != nil {
		return p, err
	}
	licences, err := r.licences(p)
	p.notices = tree{{name: "LICENSE", path: "LICENSE", mode: 0o644}, text("THIRD-PARTY-LICENSES.txt", licences)}
	return p, err
}

// create writes one package and notes its checksum. A failure leaves no file under its name.
func (r *release) create(name string, fill func(io.Writer) error) error {
	path := filepath.Join(r.out, name)
	file, err := os.Create(path + ".partial")
	if err != nil {
		return err
	}
	sum := sha256.New()
	if err := errors.Join(fill(io.MultiWriter(file, sum)), file.Close()); err != nil {
		return errors.Join(fmt.Errorf("%s: %w", name, err), os.Remove(file.Name()))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sums = append(r.sums, fmt.Sprintf("%x  %s\n", sum.Sum(nil), name))
	fmt.Println("Wrote", path)
	return os.Rename(file.Name(), path)
}

// archive holds one folder, from which the programs run as they are.
func (r *release) archive(p platform) error {
	manual, err := readManual()
	if err != nil {
		return err
	}
	name := fmt.Sprintf("slipway_%s_%s_%s", r.version, p.os, p.arch)
	files := slices.Concat(p.programs, p.notices, manual).under(name)
	if p.os == "windows" {
		return r.create(name+".zip", files.writeZip)
	}
	return r.create(name+".tar.gz", files.writeTarGz)
}

func output(cmd *exec.Cmd) ([]byte, error) {
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", strings.Join(cmd.Args, " "), err)
	}
	return out, nil
}
