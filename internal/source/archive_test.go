package source

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"slipway.dev/slipway/internal/source/sourcetest"
)

func TestPack(t *testing.T) {
	content := files{"b/c.yaml": "c", "a.yaml": "a"}
	one, other := content.Write(t, t.TempDir()), content.Write(t, t.TempDir())
	files{".git/config": "private"}.Write(t, other)
	must(t, os.Chmod(filepath.Join(other, "a.yaml"), 0o700))
	must(t, os.Chtimes(filepath.Join(other, "a.yaml"), time.Unix(5, 0), time.Unix(5, 0)))
	first, err1 := Pack(one)
	second, err2 := Pack(other)
	if err := errors.Join(err1, err2); err != nil || !bytes.Equal(first, second) {
		t.Errorf("the same files packed differently: %v", err)
	}

	dir := files{"manifest": "m", "noise/x": noise(MaxUploadSize)}.Write(t, t.TempDir())
	_, err := Pack(filepath.Join(dir, "noise"))
	wantError(t, err, "limit of 20 MiB")
	sourcetest.PackChart(t, dir, chartFiles("1.0.0"))
	for path, want := range map[string][2]string{"manifest": {"manifest.yaml", "m"}, "shop-1.0.0.tgz": {"values.yaml", "version: 1.0.0"}} {
		archive, err := Pack(filepath.Join(dir, path))
		must(t, err)
		snapshot, err := unpack("", bytes.NewReader(archive), false)
		must(t, err)
		wantFile(t, snapshot, want[0], want[1])
	}
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

func TestBadArchives(t *testing.T) {
	for want, headers := range map[string][]tar.Header{
		"leads outside":         {{Name: "a/../../x"}},
		`"/etc/x": leads`:       {{Name: "/etc/x"}},
		`"hard": leads outside`: {{Name: "hard", Typeflag: tar.TypeLink, Linkname: "../x"}},
		"not a folder":          {{Name: "link", Typeflag: tar.TypeSymlink, Linkname: "/tmp"}, {Name: "link/x"}},
		"nested deeper":         {{Name: strings.Repeat("a/", MaxDepth+1) + "x"}},
		"limit of 256 MiB":      {{Name: "a", Size: 1 << 20}, {Name: "b", Size: maxArchiveSize}},
	} {
		var archive bytes.Buffer
		zipped := gzip.NewWriter(&archive)
		out := tar.NewWriter(zipped)
		for _, header := range headers {
			must(t, out.WriteHeader(&header))
			_, err := io.CopyN(out, zeros{}, min(header.Size, 1<<20))
			must(t, err)
		}
		must(t, zipped.Close())
		_, err := unpack("", &archive, false)
		wantError(t, err, want)
	}

	whole, err := Pack(files{"a": noise(1000), "b": noise(1000)}.Write(t, t.TempDir()))
	must(t, err)
	for size := range len(whole) {
		if _, err := unpack("", bytes.NewReader(whole[:size]), false); err == nil {
			t.Fatalf("an archive cut to %d of %d bytes was taken", size, len(whole))
		}
	}
}
