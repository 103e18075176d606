//go:build linux

package host

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"slipway.dev/slipway/internal/cluster/datadir"
)

// Confine returns a supervisor.Process's Enter for a program that runs as
// user. The program can gain no privileges, and can reach each of paths, which
// must be free of symbolic links, even if a folder above it is closed to user:
// it then sees that folder empty but for those paths.
func Confine(user datadir.Owner, paths ...string) func(run func() error) error {
	return func(run func() error) error {
		var view *MountNamespace
		if slices.ContainsFunc(paths, func(path string) bool { return ClosedAbove(path, user) != "" }) {
			var err error
			if view, err = NewMountNamespace(func() error { return expose(user, paths) }); err != nil {
				return fmt.Errorf("show user %d the files that it needs: %w", user.UID, err)
			}
			defer func() { _ = view.Close() }()
		}
		return onOwnThread(func() error {
			if view != nil {
				if err := view.join(); err != nil {
					return err
				}
			}
			if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
				return fmt.Errorf("forbid new privileges: %w", err)
			}
			return run()
		})
	}
}

// ClosedAbove returns the topmost folder above path that user may not pass through, or "".
func ClosedAbove(path string, user datadir.Owner) (closed string) {
	for dir := filepath.Dir(path); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(dir); err == nil && !Permits(dir, user, unix.X_OK) {
			closed = dir
		}
	}
	return closed
}

// Permits reports whether the mode of path gives user access, a sum of unix.R_OK, W_OK and X_OK.
func Permits(path string, user datadir.Owner, access uint32) bool {
	var stat syscall.Stat_t
	if syscall.Stat(path, &stat) != nil {
		return false
	}
	switch {
	case int(stat.Uid) == user.UID:
		access <<= 6
	case int(stat.Gid) == user.GID:
		access <<= 3
	}
	return stat.Mode&access == access
}

// expose runs in a new mount namespace, on a thread whose umask is its own.
func expose(user datadir.Owner, paths []string) error {
	unix.Umask(0o022)
	// Outer paths first, so that a closed folder inside one of them is seen to be closed.
	paths = slices.Compact(slices.Sorted(slices.Values(paths)))
	handles := make([]*os.File, len(paths))
	for i, path := range paths {
		handle, err := os.OpenFile(path, unix.O_PATH, 0)
		if err != nil {
			return err
		}
		defer func() { _ = handle.Close() }()
		handles[i] = handle
	}
	for i, path := range paths {
		if closed := ClosedAbove(path, user); closed != "" {
			if err := MountMemory(closed, 0o755); err != nil {
				return err
			}
		}
		if _, err := os.Stat(path); err == nil {
			continue
		}
		if err := restore(handles[i], path); err != nil {
			return err
		}
	}
	return nil
}

func restore(handle *os.File, path string) error {
	info, err := handle.Stat()
	if err != nil {
		return err
	}
	if info.IsDir() {
		err = os.MkdirAll(path, 0o755)
	} else {
		err = errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, nil, 0o644))
	}
	if err != nil {
		return err
	}
	return Bind(fmt.Sprint("/proc/self/fd/", handle.Fd()), path)
}

// Runnable returns the real path of program if user may execute it. Otherwise,
// as after a build with a strict umask, it makes a copy at spare and returns that.
func Runnable(program string, user datadir.Owner, spare string) (string, error) {
	program, err := filepath.EvalSymlinks(program)
	if err != nil || Permits(program, user, unix.X_OK) {
		return program, err
	}
	data, err := os.ReadFile(program)
	if err != nil {
		return "", err
	}
	return spare, datadir.File{Data: data, Mode: 0o755}.Write(spare)
}
