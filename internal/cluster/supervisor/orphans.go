//go:build linux

package supervisor

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"slipway.dev/slipway/internal/cluster/datadir"
	"slipway.dev/slipway/internal/cluster/host"
)

// marker is in the environment of every supervised process and of what those
// start, such as containerd's shims. Unlike a pid file, it cannot go stale.
func marker(dir datadir.Dir) string { return "SLIPWAY_SUPERVISED=" + dir.ID() }

// ReadPID returns the number in a pid file, or 0 if there is none.
func ReadPID(path string) int {
	data, _ := os.ReadFile(path)
	pid, _ := strconv.Atoi(strings.TrimSpace(string(data)))
	return max(pid, 0)
}

// Processes lists the live processes that a supervisor of dir started, and their descendants.
func Processes(dir datadir.Dir) []int {
	entries, _ := os.ReadDir("/proc")
	var pids []int
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && pid != os.Getpid() && marked(pid, dir) {
			pids = append(pids, pid)
		}
	}
	return pids
}

// Find returns the supervisor of dir without reading dir, or 0 if none is alive.
func Find(dir datadir.Dir) int {
	for _, pid := range Processes(dir) {
		// An orphan's new parent does not have the number that its first one left it.
		if parent := host.Parent(pid); hasVariable(pid, parentMarker(parent)) {
			return parent
		}
	}
	return 0
}

func parentMarker(pid int) string { return fmt.Sprint("SLIPWAY_SUPERVISOR=", pid) }

func marked(pid int, dir datadir.Dir) bool { return hasVariable(pid, marker(dir)) }

func hasVariable(pid int, want string) bool {
	environ, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
	return slices.ContainsFunc(bytes.Split(environ, []byte{0}), func(entry []byte) bool { return string(entry) == want })
}

// KillOrphans kills what Processes lists, and waits until it is gone.
func KillOrphans(ctx context.Context, dir datadir.Dir) error {
	var pids []int
	for {
		// A dying process loses its environment before it gives up its ports and mounts.
		found := Processes(dir)
		if pids = slices.DeleteFunc(append(pids, found...), func(pid int) bool { return !host.Alive(pid) }); len(pids)+len(found) == 0 {
			return nil
		}
		slices.Sort(pids)
		pids = slices.Compact(pids)
		for _, pid := range found {
			// The handle pins the process, so the second look rules out a reused number.
			if process, err := os.FindProcess(pid); err == nil {
				if marked(pid, dir) {
					_ = process.Kill()
				}
				_ = process.Release()
			}
		}
		if !sleep(ctx, 20*time.Millisecond) {
			return fmt.Errorf("processes %v did not end: %w", pids, context.Cause(ctx))
		}
	}
}
