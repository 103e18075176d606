//go:build linux

package vault

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
)

// Shred removes files, and then overwrites the blocks that they had. That is all that a
// program can do: flash, and filesystems that copy on write, may keep the old content.
func Shred(paths ...string) error {
	var errs []error
	for _, path := range paths {
		if err := shred(path); !errors.Is(err, fs.ErrNotExist) {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// shred writes through no link, since another user may own the folder.
func shred(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return os.RemoveAll(path)
	}
	defer func() { _ = file.Close() }()
	if err := os.Remove(path); err != nil {
		return err
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Sys().(*syscall.Stat_t).Nlink > 0 {
		return err
	}
	_, err = file.Write(make([]byte, info.Size()))
	return errors.Join(err, file.Sync())
}
