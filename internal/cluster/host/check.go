//go:build linux

package host

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// Each check returns nil, or an error that says what to do.

// CheckPrivileges wants the capabilities that containers need.
func CheckPrivileges() error {
	if Capable(unix.CAP_SYS_ADMIN) && Capable(unix.CAP_NET_ADMIN) {
		return nil
	}
	return errors.New("root here lacks CAP_SYS_ADMIN or CAP_NET_ADMIN, so it cannot run pods; use a virtual machine or a privileged container, or pass --no-node")
}

// CheckPrograms wants the programs that a node takes from the host.
func CheckPrograms() error { return checkPrograms(Program) }

func checkPrograms(find func(name string) string) error {
	var programs, packages []string
	for _, need := range []struct{ program, pkg string }{{"runc", "runc"}, {"nft", "nftables"}, {"mount", "util-linux"}} {
		if find(need.program) == "" {
			programs, packages = append(programs, need.program), append(packages, need.pkg)
		}
	}
	if len(programs) == 0 {
		return nil
	}
	install := "install the packages"
	for _, command := range []string{"apt-get install", "dnf install", "zypper install", "pacman -S", "apk add"} {
		if find(strings.Fields(command)[0]) != "" {
			install = "run: sudo " + command
			break
		}
	}
	return fmt.Errorf("pods need %s, which this machine lacks; %s %s", strings.Join(programs, " and "), install, strings.Join(packages, " "))
}

// CheckCgroups wants cgroups of either version that can be written and have kubelet's controllers.
func CheckCgroups() error {
	mounts, unified, err := hierarchies()
	if err != nil {
		return err
	}
	return checkCgroups(mounts, unified, offeredControllers())
}

func checkCgroups(mounts []Mount, unified bool, offered []string) error {
	if len(mounts) == 0 {
		return fmt.Errorf("no cgroups are mounted; run: sudo mount -t cgroup2 none %s", cgroupRoot)
	}
	for _, mount := range mounts {
		if slices.Contains(mount.Options, "ro") {
			return fmt.Errorf("%s is read-only; use a virtual machine or a privileged container, or pass --no-node", mount.Path)
		}
		if !unified {
			offered = append(offered, mount.Options...)
		}
	}
	missing := slices.DeleteFunc([]string{"cpu", "cpuset", "memory", "pids"}, func(c string) bool { return slices.Contains(offered, c) })
	if len(missing) > 0 {
		return fmt.Errorf("the kernel offers no cgroup controller for %s; boot with cgroup_enable=%s", strings.Join(missing, " or "), strings.Join(missing, " cgroup_enable="))
	}
	return nil
}

// CheckDisk wants need bytes free where dir is or will be.
func CheckDisk(dir string, need uint64) error {
	var stat unix.Statfs_t
	if err := unix.Statfs(dir, &stat); errors.Is(err, os.ErrNotExist) && dir != filepath.Dir(dir) {
		return CheckDisk(filepath.Dir(dir), need)
	} else if err != nil {
		return fmt.Errorf("measure the free space of %s: %w", dir, err)
	}
	if free := stat.Bavail * uint64(stat.Bsize); free < need {
		return fmt.Errorf("%s has %d MiB free, and the cluster needs %d MiB; make room, or choose another disk with --data-dir", dir, free>>20, need>>20)
	}
	return nil
}

// CanOverlay reports whether overlayfs works with its layers in dir, which it does not on overlayfs itself, NFS or old ZFS.
func CanOverlay(dir string) bool {
	trial, err := os.MkdirTemp(dir, ".overlay-")
	if err != nil {
		return false
	}
	defer func() { _ = os.RemoveAll(trial) }()
	view, err := NewMountNamespace(func() error {
		// Relative paths, because a comma or colon in dir would break the options.
		err := errors.Join(unix.Chdir(trial), os.Mkdir("lower", 0o700), os.Mkdir("upper", 0o700), os.Mkdir("work", 0o700))
		if err == nil {
			err = unix.Mount("overlay", "lower", "overlay", 0, "lowerdir=lower,upperdir=upper,workdir=work")
		}
		if err == nil {
			err = unix.Unmount("lower", 0)
		}
		return err
	})
	return err == nil && view.Close() == nil && !strings.ContainsAny(dir, ",:")
}
