//go:build linux

package main

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"slipway.dev/slipway/internal/cluster"
	"slipway.dev/slipway/internal/cluster/datadir"
)

const control = `Package: slipway
Version: %s
Architecture: %s
Maintainer: The Slipway maintainers
Installed-Size: %d
Depends: runc, nftables, mount, ca-certificates
Section: admin
Priority: optional
Description: from bare Linux machines to applications that follow Git
 Slipway starts Kubernetes clusters and delivers to them from Git. It also
 manages Helm releases, runs stack files and lends BuildKit nodes.
`

// deb keeps the programs together in one folder, since slipway finds the engine beside its own file.
func (r *release) deb(p platform) error {
	manual, err := readManual()
	if err != nil {
		return err
	}
	scripts, err := readTree("hack/dist/debian", 0o755, ".")
	if err != nil {
		return err
	}
	files := slices.Concat(p.programs.under("usr/lib/slipway"), slices.Concat(p.notices, manual).under("usr/share/doc/slipway"), tree{
		{name: "usr/bin/slipway", mode: fs.ModeSymlink, data: []byte("../lib/slipway/slipway")},
		text("usr/share/doc/slipway/copyright", []byte("Slipway is under the Apache License 2.0, in LICENSE. THIRD-PARTY-LICENSES.txt covers the rest.\n")),
		text("usr/share/bash-completion/completions/slipway", r.completions["bash"]),
		text("usr/share/zsh/vendor-completions/_slipway", r.completions["zsh"]),
		text("usr/share/fish/vendor_completions.d/slipway.fish", r.completions["fish"]),
	})
	for _, service := range []cluster.Service{cluster.UpService, cluster.NodeService} {
		files = append(files, text("usr/lib/systemd/system/"+service.Name, []byte(service.Unit("/usr/bin/slipway", datadir.System))))
	}
	var total int64
	for _, f := range files {
		size, err := f.size()
		if err != nil {
			return err
		}
		total += size
	}
	// To dpkg, a tilde sorts a pre-release before its release.
	fields := fmt.Appendf(nil, control, strings.Replace(r.version, "-", "~", 1), p.arch, total>>10)
	files = append(files, append(scripts, text("control", fields)).under("DEBIAN")...)

	return r.create(fmt.Sprintf("slipway_%s_%s.deb", r.version, p.arch), func(w io.Writer) error {
		work, err := os.MkdirTemp("", "slipway-deb-")
		if err != nil {
			return err
		}
		defer func() { _ = os.RemoveAll(work) }()
		root, built := filepath.Join(work, "root"), file{path: filepath.Join(work, "built.deb")}
		if err := os.Mkdir(root, 0o755); err != nil {
			return err
		}
		if err := files.writeFolder(root); err != nil {
			return err
		}
		// Every dpkg reads gzip, and xz would take minutes.
		build := exec.Command("dpkg-deb", "--root-owner-group", "-Zgzip", "-z4", "--build", root, built.path)
		build.Env = append(os.Environ(), fmt.Sprint("SOURCE_DATE_EPOCH=", modified.Unix()))
		if _, err := output(build); err != nil {
			return err
		}
		return built.copyTo(w)
	})
}
