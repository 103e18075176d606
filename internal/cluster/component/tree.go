package component

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
)

// tree is the folder being filled, and what is left of its budget.
type tree struct {
	root    *os.Root
	bytes   int64
	entries int
}

func (t *tree) extract(place string, archive io.Reader) error {
	unzipped, err := gzip.NewReader(archive)
	if err != nil {
		return fmt.Errorf("it is to be extracted, but is not a gzipped tar archive: %w", err)
	}
	for reader := tar.NewReader(unzipped); ; {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("read the archive: %w", err)
		}
		if t.entries--; t.entries < 0 {
			return fmt.Errorf("the archives have more than %d entries", maxEntries)
		}
		name := path.Join(place, header.Name)
		switch {
		case header.Typeflag == tar.TypeXGlobalHeader:
		case !filepath.IsLocal(header.Name):
			err = errors.New("it leads out of the archive")
		case header.Typeflag == tar.TypeDir:
			err = t.root.MkdirAll(name, 0o755)
		case header.Typeflag == tar.TypeReg:
			err = t.write(name, 0o644|header.FileInfo().Mode()&0o111, reader)
		case header.Typeflag == tar.TypeSymlink:
			err = errors.Join(t.root.MkdirAll(path.Dir(name), 0o755), t.root.Symlink(header.Linkname, name))
		default:
			err = errors.New("it is not a file, a folder or a symbolic link")
		}
		if err != nil {
			return fmt.Errorf("the entry %.100q: %w", header.Name, err)
		}
	}
}

func (t *tree) write(name string, mode fs.FileMode, content io.Reader) error {
	if err := t.root.MkdirAll(path.Dir(name), 0o755); err != nil {
		return err
	}
	// A later file takes the place of an earlier one, and is never written through a link.
	_ = t.root.Remove(name)
	file, err := t.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	size, err := io.Copy(file, io.LimitReader(content, t.bytes+1))
	if t.bytes -= size; t.bytes < 0 {
		err = fmt.Errorf("the components are larger than %d MiB in all", maxBytes>>20)
	}
	return errors.Join(err, file.Chmod(mode), file.Sync(), file.Close())
}

// checkLinks comes last, because where a link leads depends on the other links.
func (t *tree) checkLinks() error {
	return fs.WalkDir(t.root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type()&fs.ModeSymlink == 0 {
			return err
		}
		if _, err := t.root.Stat(name); err != nil {
			return fmt.Errorf("the link %.100q does not lead to a file among the components", name)
		}
		return nil
	})
}
