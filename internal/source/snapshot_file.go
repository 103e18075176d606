package source

import (
	"bytes"
	"io"
	"io/fs"
	"path"
	"time"

	"github.com/go-git/go-git/v5/plumbing/filemode"
)

// Open implements [fs.FS].
func (s *Snapshot) Open(name string) (fs.File, error) {
	stat, err := s.Stat(name)
	if err != nil {
		return nil, err
	}
	if stat.IsDir() {
		entries, err := s.ReadDir(name)
		if err != nil {
			return nil, err
		}
		return &openDir{stat, entries}, nil
	}
	data, err := s.ReadFile(name)
	if err != nil {
		return nil, err
	}
	return openFile{stat, bytes.NewReader(data)}, nil
}

// Stat implements [fs.StatFS].
func (s *Snapshot) Stat(name string) (fs.FileInfo, error) { return s.stat(name, true) }

// Lstat implements [fs.ReadLinkFS].
func (s *Snapshot) Lstat(name string) (fs.FileInfo, error) { return s.stat(name, false) }

func (s *Snapshot) stat(name string, follow bool) (fs.FileInfo, error) {
	p, err := s.walk(name, follow)
	if err != nil {
		return nil, err
	}
	p.name = path.Base(name)
	return &info{p}, nil
}

// ReadLink implements [fs.ReadLinkFS].
func (s *Snapshot) ReadLink(name string) (string, error) {
	p, err := s.walk(name, false)
	if err != nil {
		return "", err
	}
	if p.mode != filemode.Symlink {
		return "", &fs.PathError{Op: "readlink", Path: name, Err: fs.ErrInvalid}
	}
	target, err := p.in.content.read(p.entry, p.inner)
	return string(target), err
}

// info is both an fs.FileInfo and an fs.DirEntry.
type info struct{ place place }

func (i *info) Name() string               { return i.place.name }
func (i *info) IsDir() bool                { return i.Mode().IsDir() }
func (i *info) Type() fs.FileMode          { return i.Mode().Type() }
func (i *info) Info() (fs.FileInfo, error) { return i, nil }
func (i *info) ModTime() time.Time         { return time.Time{} }
func (i *info) Sys() any                   { return nil }

func (i *info) Size() int64 {
	if i.IsDir() {
		return 0
	}
	return i.place.in.content.sizeOf(i.place.entry, i.place.inner)
}

func (i *info) Mode() fs.FileMode {
	switch i.place.mode {
	case filemode.Dir, filemode.Submodule:
		return fs.ModeDir | 0o555
	case filemode.Symlink:
		return fs.ModeSymlink | 0o444
	}
	if i.place.executable {
		return 0o555
	}
	return 0o444
}

type openFile struct {
	stat fs.FileInfo
	*bytes.Reader
}

func (f openFile) Stat() (fs.FileInfo, error) { return f.stat, nil }
func (f openFile) Close() error               { return nil }

type openDir struct {
	stat fs.FileInfo
	left []fs.DirEntry
}

func (d *openDir) Stat() (fs.FileInfo, error) { return d.stat, nil }
func (d *openDir) Close() error               { return nil }
func (d *openDir) Read([]byte) (int, error)   { return 0, fs.ErrInvalid }

func (d *openDir) ReadDir(n int) ([]fs.DirEntry, error) {
	if n > 0 && len(d.left) == 0 {
		return nil, io.EOF
	}
	if n <= 0 || n > len(d.left) {
		n = len(d.left)
	}
	entries := d.left[:n:n]
	d.left = d.left[n:]
	return entries, nil
}
