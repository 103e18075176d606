//go:build linux

package host

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const cgroupRoot = "/sys/fs/cgroup"

// Cgroup is the name of a top-level control group, in every hierarchy that the host has.
type Cgroup string

// hierarchies returns the one mount of cgroup v2, or the several of v1.
func hierarchies() (mounts []Mount, unified bool, err error) {
	if mounts, err = Mounts(cgroupRoot); err != nil {
		return nil, false, err
	}
	mounts = slices.DeleteFunc(mounts, func(m Mount) bool { return m.Type != "cgroup" && m.Type != "cgroup2" })
	return mounts, slices.ContainsFunc(mounts, func(m Mount) bool { return m.Path == cgroupRoot && m.Type == "cgroup2" }), nil
}

func offeredControllers() []string {
	offered, _ := os.ReadFile(filepath.Join(cgroupRoot, "cgroup.controllers"))
	return strings.Fields(string(offered))
}

// Create makes the group, fit to hold pods.
func (c Cgroup) Create() error {
	mounts, unified, err := hierarchies()
	if err != nil {
		return err
	}
	if unified {
		enable := "+" + strings.Join(offeredControllers(), " +")
		if err := os.WriteFile(filepath.Join(cgroupRoot, "cgroup.subtree_control"), []byte(enable), 0); err != nil {
			return fmt.Errorf("enable cgroup controllers: %w; in a container, first move its processes out of %s into a group beneath it", err, cgroupRoot)
		}
	}
	for _, mount := range mounts {
		dir := filepath.Join(mount.Path, string(c))
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return fmt.Errorf("make a cgroup: %w", err)
		}
		if !slices.Contains(mount.Options, "cpuset") {
			continue
		}
		// In v1 a new cpuset is empty, and admits no process.
		for _, file := range []string{"cpuset.cpus", "cpuset.mems"} {
			value, err := os.ReadFile(filepath.Join(mount.Path, file))
			if err == nil {
				err = os.WriteFile(filepath.Join(dir, file), value, 0)
			}
			if err != nil {
				return fmt.Errorf("make a cgroup: %w", err)
			}
		}
	}
	return nil
}

// Folders lists the group and all beneath it, each parent before its children.
func (c Cgroup) Folders() []string {
	mounts, _, _ := hierarchies()
	var folders []string
	for _, mount := range mounts {
		_ = filepath.WalkDir(filepath.Join(mount.Path, string(c)), func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				folders = append(folders, path)
			}
			return nil
		})
	}
	return folders
}

// Processes lists what runs in the group or beneath it.
func (c Cgroup) Processes() []int {
	var pids []int
	for _, folder := range c.Folders() {
		list, _ := os.ReadFile(filepath.Join(folder, "cgroup.procs"))
		for field := range strings.FieldsSeq(string(list)) {
			// A process of another PID namespace is listed as 0, which kill would take for our own group.
			if pid, _ := strconv.Atoi(field); pid > 0 {
				pids = append(pids, pid)
			}
		}
	}
	slices.Sort(pids)
	return slices.Compact(pids)
}

// Terminate sends SIGTERM to each container's first process, and gives all of them grace to end.
func (c Cgroup) Terminate(ctx context.Context, grace time.Duration) {
	pids := c.Processes()
	for _, pid := range pids {
		if !slices.Contains(pids, Parent(pid)) {
			_ = syscall.Kill(pid, syscall.SIGTERM)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, grace)
	defer cancel()
	for ctx.Err() == nil && slices.ContainsFunc(pids, Alive) {
		time.Sleep(50 * time.Millisecond)
	}
}

// Remove kills what is left in the group, and deletes it.
func (c Cgroup) Remove(ctx context.Context) error {
	for {
		for _, pid := range c.Processes() {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
		var failed error
		for _, folder := range slices.Backward(c.Folders()) {
			// In v1 a frozen process does not die.
			if state := filepath.Join(folder, "freezer.state"); syscall.Access(state, 0) == nil {
				_ = os.WriteFile(state, []byte("THAWED"), 0)
			}
			if err := syscall.Rmdir(folder); err != nil && !errors.Is(err, fs.ErrNotExist) {
				failed = fmt.Errorf("remove the cgroup %s: %w", folder, err)
			}
		}
		if !errors.Is(failed, syscall.EBUSY) || ctx.Err() != nil {
			return failed
		}
		time.Sleep(50 * time.Millisecond)
	}
}
