package component

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func inline(data []byte, path string, extract bool) Component {
	return Component{URL: "data:;base64," + base64.StdEncoding.EncodeToString(data), Hash: fmt.Sprintf("sha256:%x", sha256.Sum256(data)), InstallPath: path, Extract: extract}
}

func archive(t *testing.T, headers ...tar.Header) Component {
	var data bytes.Buffer
	zipped := gzip.NewWriter(&data)
	writer := tar.NewWriter(zipped)
	for _, header := range headers {
		header.Mode = 0o4755
		if err := writer.WriteHeader(&header); err != nil {
			t.Fatal(err)
		}
		_, _ = writer.Write(make([]byte, header.Size))
	}
	if err := errors.Join(writer.Close(), zipped.Close()); err != nil {
		t.Fatal(err)
	}
	return inline(data.Bytes(), "/opt/bin", true)
}

func TestInstallIsConfinedAndAllOrNothing(t *testing.T) {
	defer func(limit int64) { maxBytes = limit }(maxBytes)
	maxBytes = 4096
	parent := t.TempDir()
	folder := filepath.Join(parent, "components")
	link := func(name, target string) tar.Header {
		return tar.Header{Name: name, Linkname: target, Typeflag: tar.TypeSymlink}
	}
	good := []Component{inline([]byte("program"), "/usr/bin/kubelet", false), archive(t, tar.Header{Name: "./bridge", Size: 3}, link("alias", "bridge"))}
	if err := Install(t.Context(), folder, good, func(string) {}); err != nil {
		t.Fatal(err)
	}
	unhashed, mistaken := good[0], good[0]
	unhashed.Hash, mistaken.Hash = "", good[1].Hash
	for want, bad := range map[string]Component{
		"needs a hash":             unhashed,
		"its hash is":              mistaken,
		"with no .. in it":         inline(nil, "../outside", false),
		"http, https or data":      {URL: "file:///bin/sh", Hash: good[0].Hash, InstallPath: "sh"},
		"it is larger than":        inline(make([]byte, 5000), "large", false),
		"in all":                   archive(t, tar.Header{Name: "bomb", Size: 5000}),
		"not a gzipped":            inline([]byte("text"), "bin", true),
		"leads out of the archive": archive(t, tar.Header{Name: "../../../outside"}),
		`the entry "up/outside"`:   archive(t, link("up", parent), tar.Header{Name: "up/outside"}),
		"does not lead to a file":  archive(t, link("kubelet", "../../..")),
		"is not a file, a folder":  archive(t, tar.Header{Name: "pipe", Typeflag: tar.TypeFifo}),
	} {
		if err := Install(t.Context(), folder, []Component{bad}, func(string) {}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	programs, err := Programs(folder)
	if entries, _ := os.ReadDir(parent); err != nil || len(entries) != 1 || len(programs) != 3 || programs["kubelet"] != filepath.Join(folder, "usr/bin/kubelet") {
		t.Fatalf("the folder has %v, beside %v: %v", programs, entries, err)
	}
	if info, _ := os.Stat(programs["bridge"]); info.Mode() != 0o755 {
		t.Errorf("the mode is %s", info.Mode())
	}
}
