//go:build linux

package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"
)

// modified is every file's time, so that a package depends on its content alone.
var modified = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

// file is an entry of a package. Its content is at path, or else in data; that of a link is its target.
type file struct {
	name string
	mode fs.FileMode
	path string
	data []byte
}

func text(name string, data []byte) file { return file{name: name, mode: 0o644, data: data} }

func (f file) copyTo(w io.Writer) error {
	if f.path == "" {
		_, err := w.Write(f.data)
		return err
	}
	in, err := os.Open(f.path)
	if err != nil {
		return err
	}
	_, err = io.Copy(w, in)
	return errors.Join(err, in.Close())
}

func (f file) size() (int64, error) {
	if f.path == "" {
		return int64(len(f.data)), nil
	}
	info, err := os.Stat(f.path)
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

type tree []file

// readTree lists the named files of a folder, and all that is beneath the named folders.
func readTree(folder string, mode fs.FileMode, names ...string) (t tree, err error) {
	for _, name := range names {
		err = errors.Join(err, fs.WalkDir(os.DirFS(folder), name, func(name string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				t = append(t, file{name: name, mode: mode, path: filepath.Join(folder, name)})
			}
			return err
		}))
	}
	return t, err
}

// readManual lists the manual, with all that it links to.
func readManual() (tree, error) {
	return readTree(".", 0o644, "README.md", "CONTRIBUTING.md", "SECURITY.md", "api", "docs", "examples")
}

func (t tree) under(folder string) tree {
	t = slices.Clone(t)
	for i := range t {
		t[i].name = path.Join(folder, t[i].name)
	}
	return t
}

// sorted adds the folders that the files are in, each before its content.
func (t tree) sorted() tree {
	all, seen := slices.Clone(t), map[string]bool{".": true}
	for _, f := range t {
		for folder := path.Dir(f.name); !seen[folder]; folder = path.Dir(folder) {
			all, seen[folder] = append(all, file{name: folder, mode: fs.ModeDir | 0o755}), true
		}
	}
	slices.SortFunc(all, func(a, b file) int { return strings.Compare(a.name, b.name) })
	return all
}

func (t tree) writeTar(w io.Writer) error {
	archive := tar.NewWriter(w)
	for _, f := range t.sorted() {
		header := tar.Header{Name: f.name, Mode: int64(f.mode.Perm()), ModTime: modified}
		if f.mode&fs.ModeSticky != 0 {
			header.Mode |= 0o1000
		}
		var err error
		if f.mode.IsDir() {
			header.Name += "/"
		} else if header.Size, err = f.size(); err != nil {
			return err
		}
		if err := errors.Join(archive.WriteHeader(&header), f.copyTo(archive)); err != nil {
			return err
		}
	}
	return archive.Close()
}

func (t tree) writeTarGz(w io.Writer) error {
	compressed := gzip.NewWriter(w)
	return errors.Join(t.writeTar(compressed), compressed.Close())
}

func (t tree) writeZip(w io.Writer) error {
	archive := zip.NewWriter(w)
	for _, f := range t {
		header := zip.FileHeader{Name: f.name, Method: zip.Deflate, Modified: modified}
		header.SetMode(f.mode)
		entry, err := archive.CreateHeader(&header)
		if err == nil {
			err = f.copyTo(entry)
		}
		if err != nil {
			return err
		}
	}
	return archive.Close()
}

// writeFolder gives each entry its own mode, whatever the umask.
func (t tree) writeFolder(root string) error {
	for _, f := range t.sorted() {
		var err error
		switch target := filepath.Join(root, f.name); f.mode.Type() {
		case fs.ModeSymlink:
			err = os.Symlink(string(f.data), target)
		case fs.ModeDir:
			err = errors.Join(os.Mkdir(target, 0o700), os.Chmod(target, f.mode))
		default:
			var content bytes.Buffer
			err = errors.Join(f.copyTo(&content), os.WriteFile(target, content.Bytes(), 0o600), os.Chmod(target, f.mode))
		}
		if err != nil {
			return err
		}
	}
	return os.Chmod(root, 0o755)
}
