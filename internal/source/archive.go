package source

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"

	"slipway.dev/slipway/internal/bound"
)

// unpack reads a tar archive, gzipped or not. For a packaged chart, the snapshot is the chart's folder.
func unpack(cacheDir string, archive io.Reader, chart bool) (*Snapshot, error) {
	b, err := newBuilder(cacheDir)
	if err != nil {
		return nil, err
	}
	if err := b.addArchive(archive, chart); err != nil {
		return nil, err
	}
	return b.snapshot()
}

// builder gathers files into a snapshot.
type builder struct {
	objects *objects
	root    draft
	entries int
}

// draft is a folder being built, or with no children map a finished file.
type draft struct {
	entry
	children map[string]*draft
}

func newBuilder(cacheDir string) (*builder, error) {
	o, err := newObjects(cacheDir)
	if err != nil {
		return nil, err
	}
	o.allow(bound.TooLarge("the expanded archive", maxArchiveSize).Error(), maxArchiveSize)
	return &builder{objects: o, root: draft{children: map[string]*draft{}}}, nil
}

// addArchive reads to the very end, so that a checksum of the stream is verified.
func (b *builder) addArchive(archive io.Reader, dropTop bool) error {
	buffered := bufio.NewReader(bound.NewReader(archive, "the archive", maxArchiveSize))
	var stream io.Reader = buffered
	if magic, _ := buffered.Peek(2); bytes.Equal(magic, []byte{0x1f, 0x8b}) {
		unzipped, err := gzip.NewReader(buffered)
		if err != nil {
			return fmt.Errorf("reading the archive: %w", err)
		}
		stream = bound.NewReader(unzipped, "the expanded archive", maxArchiveSize)
	} else if len(magic) == 0 {
		return errors.New("the archive is empty")
	}
	for files := tar.NewReader(stream); ; {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			if _, err = io.Copy(io.Discard, stream); err == nil {
				return nil
			}
		}
		if err != nil {
			return fmt.Errorf("reading the archive: %w", err)
		}
		if err := b.addMember(header, files, dropTop); err != nil {
			return fmt.Errorf("archive member %.200q: %w", header.Name, err)
		}
	}
}

func (b *builder) addMember(header *tar.Header, data io.Reader, dropTop bool) error {
	name, err := memberName(header.Name, dropTop)
	if err != nil || name == "." || strings.HasPrefix(path.Base(name), "._") { // macOS adds ._NAME beside each file.
		return err
	}
	switch header.Typeflag {
	case tar.TypeDir:
		_, err := b.folder(name)
		return err
	case tar.TypeReg, tar.TypeGNUSparse:
		return b.addFile(name, modeOf(fs.FileMode(header.Mode).Perm()), header.Size, data)
	case tar.TypeSymlink:
		return b.addFile(name, filemode.Symlink, int64(len(header.Linkname)), strings.NewReader(header.Linkname))
	case tar.TypeLink:
		target, err := memberName(header.Linkname, dropTop)
		if err != nil {
			return err
		}
		target = strings.Repeat("../", strings.Count(name, "/")) + target
		return b.addFile(name, filemode.Symlink, int64(len(target)), strings.NewReader(target))
	}
	return nil
}

func memberName(name string, dropTop bool) (string, error) {
	name = path.Clean(strings.ReplaceAll(name, `\`, "/"))
	switch {
	case !fs.ValidPath(name) || strings.Contains(name, "\x00"):
		return "", ErrOutside
	case len(name) > maxPath:
		return "", fmt.Errorf("the name is longer than the limit of %d bytes", maxPath)
	case strings.Count(name, "/") >= MaxDepth:
		return "", fmt.Errorf("folders are nested deeper than the limit of %d", MaxDepth)
	case dropTop:
		_, name, _ = strings.Cut(name, "/")
	}
	return path.Clean(name), nil
}

func (b *builder) addFile(name string, mode filemode.FileMode, size int64, data io.Reader) error {
	dir, err := b.folder(path.Dir(name))
	if err != nil {
		return err
	}
	id, err := b.objects.addFrom(plumbing.BlobObject, size, data)
	if err != nil {
		return err
	}
	base := strings.Clone(path.Base(name))
	if old := dir.children[base]; old != nil && old.children != nil {
		return errors.New("is both a file and a folder")
	}
	dir.children[base] = &draft{entry: entry{name: base, id: id, mode: mode}}
	return b.count(base)
}

// count charges long names more, as they are all in memory until the end.
func (b *builder) count(name string) error {
	if b.entries += 1 + len(name)/128; b.entries > maxEntries {
		return errTooManyEntries
	}
	return nil
}

func (b *builder) folder(name string) (*draft, error) {
	dir := &b.root
	if name == "." {
		return dir, nil
	}
	for part := range strings.SplitSeq(name, "/") {
		next := dir.children[part]
		if next == nil {
			if err := b.count(part); err != nil {
				return nil, err
			}
			next = &draft{entry{name: strings.Clone(part), mode: filemode.Dir}, map[string]*draft{}}
			dir.children[next.name] = next
		}
		if dir = next; dir.children == nil {
			return nil, fmt.Errorf("lies beneath %q, which is not a folder", part)
		}
	}
	return dir, nil
}

func (b *builder) snapshot() (*Snapshot, error) {
	if err := b.finish(&b.root); err != nil {
		return nil, err
	}
	b.objects.buffer = nil
	return &Snapshot{content: b.objects, root: b.root.id}, nil
}

func (b *builder) finish(dir *draft) (err error) {
	var entries []entry
	for _, child := range dir.children {
		if child.children != nil {
			if err := b.finish(child); err != nil {
				return err
			}
		}
		entries = append(entries, child.entry)
	}
	dir.id, err = b.objects.addTree(entries)
	return err
}
