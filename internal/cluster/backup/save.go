package backup

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"filippo.io/age"
)

const (
	timeLayout = "20060102T150405Z"
	extension  = ".backup"
)

// Source writes a backup for recipients.
type Source func(w io.Writer, recipients []string) error

// FileName is that of a backup which was taken at a time. prefix tells whose it is.
func FileName(prefix string, at time.Time) string {
	return prefix + "-" + at.UTC().Format(timeLayout) + extension
}

// Save stores a backup under a new name. It adds a recipient of its own, by which it reads the file back first.
func Save(path string, recipients []string, source Source) (Summary, error) {
	if err := CheckRecipients(recipients); err != nil {
		return Summary{}, err
	}
	if _, err := os.Lstat(path); err == nil {
		return Summary{}, fmt.Errorf("%s exists, and would be overwritten; name another file", path)
	}
	identity, own, err := passingKey(recipients[0])
	if err != nil {
		return Summary{}, err
	}
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return Summary{}, fmt.Errorf("write %s: %w", path, errors.Unwrap(err))
	}
	defer func() { _ = os.Remove(file.Name()) }()
	if err := errors.Join(source(file, append(slices.Clone(recipients), own)), file.Sync(), file.Close()); err != nil {
		return Summary{}, err
	}
	contents, err := Read(file.Name(), []age.Identity{identity}, io.Discard)
	if err != nil {
		return Summary{}, fmt.Errorf("read the new backup back: %w", err)
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return Summary{}, err
	}
	// Not every system can sync a folder.
	if folder, err := os.Open(filepath.Dir(path)); err == nil {
		_, _ = folder.Sync(), folder.Close()
	}
	return contents.Summary, nil
}
