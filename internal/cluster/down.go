//go:build linux

package cluster

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
	"time"

	"slipway.dev/slipway/internal/cluster/datadir"
	"slipway.dev/slipway/internal/cluster/host"
	"slipway.dev/slipway/internal/cluster/node"
	"slipway.dev/slipway/internal/cluster/supervisor"
)

const (
	supervisorGrace = 2 * time.Minute
	cleanTimeout    = 2 * time.Minute
)

// Down stops the cluster in dir, however it last ended, and undoes its changes
// to the host. With purge it also deletes the cluster's data.
func Down(ctx context.Context, dir datadir.Dir, purge bool) error {
	pid, err := holder(dir)
	if err != nil {
		return err
	}
	if pid != 0 {
		if err := stopSupervisor(ctx, dir, pid); err != nil {
			return err
		}
	}
	if !isCluster(dir) {
		// The folder may have been deleted from under a running cluster.
		return cleanDeleted(ctx, dir)
	}
	lock, err := claim(dir)
	if err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	if err := clean(dir); err != nil || !purge {
		return err
	}
	return removeData(dir)
}

func stopSupervisor(ctx context.Context, dir datadir.Dir, pid int) error {
	process, err := os.FindProcess(pid)
	if err != nil {
		return err
	}
	defer func() { _ = process.Release() }()
	if err := process.Signal(syscall.SIGTERM); errors.Is(err, fs.ErrPermission) {
		return notYours(dir)
	}
	_ = process.Signal(syscall.SIGCONT) // it may have been suspended from its terminal
	defer time.AfterFunc(supervisorGrace, func() { _ = process.Kill() }).Stop()
	ctx, cancel := context.WithTimeout(ctx, supervisorGrace+time.Minute)
	defer cancel()
	for host.Alive(pid) {
		select {
		case <-ctx.Done():
			return fmt.Errorf("the supervisor (pid %d) is still stopping: %w", pid, context.Cause(ctx))
		case <-time.After(25 * time.Millisecond):
		}
	}
	return nil
}

func cleanDeleted(ctx context.Context, dir datadir.Dir) error {
	if pid := supervisor.Find(dir); pid != 0 {
		if err := stopSupervisor(ctx, dir, pid); err != nil {
			return err
		}
	}
	return cleanHost(dir)
}

// cleanHost takes no context: it is wanted most when one has just been cancelled.
func cleanHost(dir datadir.Dir) error {
	ctx, cancel := context.WithTimeout(context.Background(), cleanTimeout)
	defer cancel()
	return errors.Join(node.Clean(ctx, dir), host.Unmount(dir.Keys()), unmountBuilds(dir), forgetBuilds(dir))
}

// clean undoes every change to the host, and empties run/ but for the lock.
func clean(dir datadir.Dir) error {
	err := cleanHost(dir)
	leftovers, _ := os.ReadDir(dir.Path("run"))
	for _, entry := range leftovers {
		if path := dir.Path("run", entry.Name()); path != lockFile(dir) {
			err = errors.Join(err, os.RemoveAll(path))
		}
	}
	return err
}

// removeData leaves whatever else somebody keeps in the folder.
func removeData(dir datadir.Dir) error {
	for _, entry := range entries {
		mounts, err := host.Mounts(dir.Path(entry))
		if err != nil {
			return err
		}
		if len(mounts) > 0 {
			return fmt.Errorf("the cluster has stopped, but nothing was deleted: %s is a mount that Slipway did not make; unmount it first", mounts[0].Path)
		}
	}
	for _, entry := range entries {
		if err := os.RemoveAll(dir.Path(entry)); err != nil {
			return fmt.Errorf("delete the cluster's data: %w", err)
		}
	}
	_ = os.Remove(dir.Path())
	return nil
}
