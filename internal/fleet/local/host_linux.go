package local

import (
	"fmt"
	"os"
	"syscall"
)

// Lock keeps a second NATS server out of the fleet's folder, where it would ruin the first one's files.
func (f Fleet) Lock() (unlock func(), err error) {
	if err := os.MkdirAll(string(f.Dir), 0o755); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(f.Path(), 0o700); err != nil {
		return nil, err
	}
	file, err := os.Open(f.Path())
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		_ = file.Close()
		return nil, fmt.Errorf("a fleet is already running in %s: %w", f.Dir, err)
	}
	return func() { _ = file.Close() }, nil
}

// DiesWithParent also keeps Ctrl-C from the child, so that the parent chooses when it stops.
func DiesWithParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
}

// measure returns the whole gigabytes of memory and of the disk under dir, or 0 for what cannot be read.
func measure(dir string) (ramGB, diskGB float64) {
	var system syscall.Sysinfo_t
	var disk syscall.Statfs_t
	_, _ = syscall.Sysinfo(&system), syscall.Statfs(dir, &disk)
	return float64(int64(system.Totalram) * int64(system.Unit) >> 30), float64(disk.Blocks * uint64(disk.Bsize) >> 30)
}
