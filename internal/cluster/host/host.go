//go:build linux

// Package host asks what a Linux machine allows, and holds the cluster's
// dealings with its kernel other than the network: namespaces, mounts and cgroups.
package host

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"slipway.dev/slipway/internal/cluster/datadir"
)

const systemPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// Root reports whether this process is root over all users, and not only of a user namespace that maps one.
func Root() bool {
	if os.Geteuid() != 0 {
		return false
	}
	data, err := os.ReadFile("/proc/self/uid_map")
	if err != nil {
		return true // a kernel without user namespaces
	}
	users := 0
	for i, field := range strings.Fields(string(data)) {
		if count, _ := strconv.Atoi(field); i%3 == 2 {
			users += count
		}
	}
	return users >= 1<<16
}

// Capable reports whether this process has a capability, such as unix.CAP_SYS_ADMIN.
func Capable(capability uint) bool {
	var sets [2]unix.CapUserData
	if err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]); err != nil {
		return false
	}
	return sets[capability/32].Effective&(1<<(capability%32)) != 0
}

// Caller returns the user who ran this through sudo, or nil.
func Caller() *datadir.Owner {
	uid, uidErr := strconv.Atoi(os.Getenv("SUDO_UID"))
	gid, gidErr := strconv.Atoi(os.Getenv("SUDO_GID"))
	if !Root() || uidErr != nil || gidErr != nil || uid <= 0 {
		return nil
	}
	return &datadir.Owner{UID: uid, GID: gid}
}

// AppArmor reports whether containers can be given AppArmor profiles.
func AppArmor() bool {
	enabled, _ := os.ReadFile("/sys/module/apparmor/parameters/enabled")
	return bytes.HasPrefix(enabled, []byte("Y")) && Program("apparmor_parser") != ""
}

// SearchPath is PATH with the system's folders, which sudo and cron may leave out.
func SearchPath() string {
	if path := os.Getenv("PATH"); path != "" {
		return path + ":" + systemPath
	}
	return systemPath
}

// Program returns the path of one of the host's programs, or "" if it has none.
func Program(name string) string {
	for _, dir := range filepath.SplitList(SearchPath()) {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil && filepath.IsAbs(path) {
			return path
		}
	}
	return ""
}

// Run runs one of the host's programs and returns what it prints.
func Run(ctx context.Context, input, name string, args ...string) ([]byte, error) {
	path := Program(name)
	if path == "" {
		return nil, fmt.Errorf("%s is not installed", name)
	}
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w: %s", name, strings.Join(args, " "), err, bytes.TrimSpace(stderr.Bytes()))
	}
	return out, nil
}
