//go:build linux

package testcluster

import (
	"archive/tar"
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// Busybox is the name under which ImportBusybox loads BusyboxImage.
const Busybox = "example.test/busybox:1"

// BusyboxImage holds the host's static busybox, the user app (1200), the group
// staff (50), and a folder /seed that belongs to app and has one file.
func BusyboxImage(t testing.TB) v1.Image {
	t.Helper()
	path, err := exec.LookPath("busybox")
	if err != nil {
		t.Fatalf("%v; 'make tools' installs busybox-static", err)
	}
	program, readErr := os.ReadFile(path)
	applets, listErr := exec.Command(path, "--list").Output()
	var layer bytes.Buffer
	archive := tar.NewWriter(&layer)
	err = errors.Join(readErr, listErr)
	add := func(header tar.Header, content string) {
		header.Size = int64(len(content))
		headerErr := archive.WriteHeader(&header)
		_, writeErr := archive.Write([]byte(content))
		err = errors.Join(err, headerErr, writeErr)
	}
	add(tar.Header{Name: "tmp/", Typeflag: tar.TypeDir, Mode: 0o1777}, "")
	add(tar.Header{Name: "seed/", Typeflag: tar.TypeDir, Mode: 0o750, Uid: 1200, Gid: 1200}, "")
	add(tar.Header{Name: "seed/file", Mode: 0o640, Uid: 1200, Gid: 50}, "seeded\n")
	add(tar.Header{Name: "etc/passwd", Mode: 0o644}, "root:x:0:0::/:/bin/sh\napp:x:1200:1200::/:/bin/sh\n")
	add(tar.Header{Name: "etc/group", Mode: 0o644}, "root:x:0:\nstaff:x:50:\napp:x:1200:\n")
	add(tar.Header{Name: "bin/busybox", Mode: 0o755}, string(program))
	for applet := range strings.FieldsSeq(string(applets)) {
		if applet != "busybox" {
			add(tar.Header{Name: "bin/" + applet, Typeflag: tar.TypeSymlink, Linkname: "busybox"}, "")
		}
	}
	closeErr := archive.Close()
	base, configErr := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: runtime.GOARCH, RootFS: v1.RootFS{Type: "layers"}, Config: v1.Config{Env: []string{"PATH=/bin"}},
	})
	if err = errors.Join(err, closeErr, configErr); err != nil {
		t.Fatal(err)
	}
	image, err := mutate.AppendLayers(base, static.NewLayer(layer.Bytes(), types.DockerUncompressedLayer))
	if err != nil {
		t.Fatal(err)
	}
	return image
}

// ImportBusybox loads the image Busybox into the machine's node.
func (m *Machine) ImportBusybox(t testing.TB) {
	t.Helper()
	archive := filepath.Join(t.TempDir(), "busybox.tar")
	if err := tarball.WriteToFile(archive, name.MustParseReference(Busybox), BusyboxImage(t)); err != nil {
		t.Fatal(err)
	}
	m.Slipway(t, "image", "import", archive)
}
