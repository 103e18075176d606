//go:build linux

package dist_test

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"

	"slipway.dev/slipway/internal/source/sourcetest"
	"slipway.dev/slipway/internal/testcluster"
	"slipway.dev/slipway/internal/version"
)

func TestPackages(t *testing.T) {
	testcluster.NeedRoot(t)
	dist, env := t.TempDir(), os.Environ()
	// Other tests are running the programs, so they are packaged as they are.
	testcluster.Shell(t, env, testcluster.Root(t), "make --assume-old=bin/slipway dist MAKE=true PLATFORMS=linux/"+runtime.GOARCH+" DIST="+dist)
	name := "slipway_" + version.Version
	if sums := testcluster.Shell(t, env, dist, "sha256sum --check SHA256SUMS"); strings.Count(sums, ": OK") != 3 {
		t.Fatalf("the checksums cover:\n%s", sums)
	}

	opt, bin := t.TempDir(), t.TempDir()
	testcluster.Shell(t, env, dist, strings.ReplaceAll(testcluster.Manual(t, "install.md", "From the archive", "/opt", opt, "/usr/local/bin", bin), "amd64", runtime.GOARCH))
	unpacked := filepath.Join(opt, name+"_linux_"+runtime.GOARCH)

	t.Run("licences", func(t *testing.T) {
		licences := read(t, filepath.Join(unpacked, "THIRD-PARTY-LICENSES.txt"))
		// The programs themselves say what is in them.
		modules := 0
		for line := range strings.Lines(testcluster.Shell(t, env, unpacked, "go version -m . | tac | awk '$1 == \"=>\" || $1 == \"dep\" && last != \"=>\" { print $2, $3 } { last = $1 }'")) {
			if modules++; !strings.Contains(licences, "\n"+line) {
				t.Errorf("no licence is given for %s", line)
			}
		}
		if modules < 100 {
			t.Errorf("the programs name only %d modules", modules)
		}
		has(t, "the licences", licences, "\nGo go1.", "Apache License")
	})

	t.Run("the manual's links", func(t *testing.T) { linksResolve(t, unpacked) })

	t.Run("the archive", func(t *testing.T) { followsGit(t, away(t, filepath.Join(bin, "slipway"))) })

	t.Run("the Debian package", func(t *testing.T) {
		root, deb := t.TempDir(), name+"_"+runtime.GOARCH+".deb"
		has(t, "the control file", testcluster.Shell(t, env, dist, "dpkg-deb --field "+deb), "Package: slipway", "Version: "+version.Version, "runc")
		// make test-vm gives it to dpkg and systemd themselves.
		testcluster.Shell(t, env, dist, "dpkg-deb --extract "+deb+" "+root)
		linksResolve(t, filepath.Join(root, "usr/share/doc/slipway"))
		m := away(t, filepath.Join(root, "usr/bin/slipway"))
		for _, unit := range []string{"slipway.service", "slipway-node.service"} {
			text := strings.ReplaceAll(read(t, filepath.Join(root, "usr/lib/systemd/system", unit)), `"/usr/bin/slipway"`, m.Bin)
			if out := testcluster.Shell(t, env, sourcetest.Files{unit: text}.Write(t, t.TempDir()), "systemd-analyze verify ./"+unit+" 2>&1"); strings.Contains(out, unit) {
				t.Errorf("systemd says of %s: %s", unit, out)
			}
		}
		has(t, "the completions", testcluster.Shell(t, m.Env, root, ". usr/share/bash-completion/completions/slipway; complete -p slipway"), "__start_slipway")
		followsGit(t, m)
	})

	t.Run("the image", func(t *testing.T) { installsInACluster(t, away(t, filepath.Join(bin, "slipway")), dist) })
}

// fileLink matches a link of Markdown that has no scheme.
var fileLink = regexp.MustCompile(`\]\(([\w./-]+)[#)]`)

func linksResolve(t *testing.T, folder string) {
	pages, _ := filepath.Glob(filepath.Join(folder, "docs/*.md"))
	for _, name := range []string{"README.md", "CONTRIBUTING.md", "SECURITY.md"} {
		pages = append(pages, filepath.Join(folder, name))
	}
	for _, page := range pages {
		for _, link := range fileLink.FindAllStringSubmatch(read(t, page), -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(page), link[1])); err != nil {
				t.Errorf("%s has a dead link: %v", filepath.Base(page), err)
			}
		}
	}
}

// The one program is all that "go install" gives.
func TestWithoutTheEngine(t *testing.T) {
	plane, bin := testcluster.New(t), t.TempDir()
	testcluster.Shell(t, os.Environ(), bin, "cp "+testcluster.NewMachine(t).Bin+" slipway")
	m := away(t, filepath.Join(bin, "slipway"))
	if result := m.Run(t, "up", "--detach"); result.Code != 1 || !strings.Contains(result.Stderr, "slipway-engine") || !strings.Contains(result.Stderr, "make build") {
		t.Errorf("up does not say what it lacks: %s", result)
	}
	said, err := os.Create(filepath.Join(bin, "node.log"))
	sourcetest.Must(t, err)
	node := away(t, m.Bin).Command("node", "run")
	node.Stderr = said
	sourcetest.Must(t, errors.Join(node.Start(), said.Close()))
	stopNode := sync.OnceFunc(func() { _, _ = node.Process.Signal(os.Interrupt), node.Wait() })
	t.Cleanup(stopNode)
	testcluster.Eventually(t, "node run to say what it lacks", func() error {
		if text := read(t, said.Name()); !strings.Contains(text, "warning: the engine in") {
			return errors.New(text)
		}
		return nil
	})
	stopNode()

	outside := testcluster.ManualSteps(t, "api.md", "Running the server", "~/.kube/config", plane.Kubeconfig)
	server := m.Command(append(outside.Args("server"), "--cache-dir", t.TempDir())...)
	server.Stderr = t.Output()
	sourcetest.Must(t, server.Start())
	t.Cleanup(func() { _, _ = server.Process.Signal(os.Interrupt), server.Wait() })
	env, root := append(m.Env, "KUBECONFIG="+plane.Kubeconfig), t.TempDir()
	sourcetest.NewRepo(t, root, "notes").Commit(sourcetest.Files{"note.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: note}, data: {text: delivered}}"})
	signIn := testcluster.Manual(t, "install.md", "Sign in", forward, awaitServer)
	has(t, "the object", testcluster.Shell(t, env, t.TempDir(), signIn+"slipway deploy "+sourcetest.Daemon(t, root).URL+"/notes\nkubectl get configmap note -o yaml"), "text: delivered")
}

func TestMakeInstallInAClone(t *testing.T) {
	testcluster.Long(t)
	testcluster.NeedRoot(t)
	prefix := t.TempDir()
	testcluster.Shell(t, os.Environ(), t.TempDir(), "git clone --quiet file://"+testcluster.Root(t)+" clone\nmake -C clone install PREFIX="+prefix+"\nrm -rf clone")
	followsGit(t, away(t, filepath.Join(prefix, "bin/slipway")))
}
