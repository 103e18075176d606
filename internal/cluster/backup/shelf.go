package backup

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// Shelf is one manager's scheduled backups. Its folder may hold other managers' too, and anything else.
type Shelf struct {
	Folder string
	Prefix string
}

// taken returns when the backup with a name was, if it is one of the shelf's.
func (s Shelf) taken(name string) (time.Time, bool) {
	at, err := time.Parse(timeLayout, strings.TrimSuffix(strings.TrimPrefix(name, s.Prefix+"-"), extension))
	return at, err == nil && name == FileName(s.Prefix, at)
}

// Newest returns the time of the last backup. One from the future, of a clock that was wrong, must not hold up the next.
func (s Shelf) Newest(now time.Time) (newest time.Time, err error) {
	entries, err := os.ReadDir(s.Folder)
	for _, entry := range entries {
		if at, ok := s.taken(entry.Name()); ok && !at.After(now) {
			newest = at
		}
	}
	return newest, err
}

// Add saves a backup, and only then deletes all but the last keep, with whatever a crash left half written.
func (s Shelf) Add(now time.Time, keep int, recipients []string, source Source) (path string, err error) {
	path = filepath.Join(s.Folder, FileName(s.Prefix, now))
	if _, err := Save(path, recipients, source); err != nil {
		return "", err
	}
	entries, err := os.ReadDir(s.Folder)
	for i := len(entries) - 1; i >= 0; i-- {
		name := entries[i].Name()
		_, partial := s.taken(strings.TrimPrefix(strings.TrimSuffix(name, filepath.Ext(name)), "."))
		at, whole := s.taken(name)
		if whole = whole && !at.After(now); whole {
			keep--
		}
		if (whole && keep < 0) || (partial && name[0] == '.') {
			err = errors.Join(err, os.Remove(filepath.Join(s.Folder, name)))
		}
	}
	return path, err
}
