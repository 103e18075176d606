//go:build linux

package cluster

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"slipway.dev/slipway/internal/cluster/component"
	"slipway.dev/slipway/internal/cluster/node"
)

const (
	// handoverVariable holds the number of an open file, in memory, with a lineage.
	handoverVariable = "SLIPWAY_HANDOVER"
	handoverVersion  = 1
	ownProgram       = "slipway"
)

// lineage is what a supervisor passes to the program that takes its place in the same process.
// Later versions may only add to it, since an upgrade that fails hands back.
type lineage struct {
	Version   int            `json:"version"`   // 0 in the first of a line
	Installed string         `json:"installed"` // the program that was started first
	Running   string         `json:"running"`
	Trial     string         `json:"trial,omitempty"` // the upgrade for which Running was started
	Node      *node.Handover `json:"node,omitempty"`
	UnlockKey string         `json:"unlockKey,omitempty"` // under autolock
}

// inherit returns what was handed over, or the start of a line.
func inherit() (l lineage, err error) {
	fd, err := strconv.Atoi(os.Getenv(handoverVariable))
	if err != nil {
		l.Installed, err = os.Executable()
		l.Running = l.Installed
		return l, err
	}
	file := os.NewFile(uintptr(fd), "handover")
	if err := errors.Join(json.NewDecoder(io.NewSectionReader(file, 0, 1<<20)).Decode(&l), file.Close(), os.Unsetenv(handoverVariable)); err != nil {
		return l, fmt.Errorf("take over from the earlier slipway: %w", err)
	}
	return l, nil
}

// inherited reports whether the host is prepared already, and may have pods.
func (l lineage) inherited() bool { return l.Version != 0 }

func (l lineage) programAmong(components map[string]string) string {
	return cmp.Or(components[ownProgram], l.Installed)
}

// succeed takes up what an earlier supervisor left: the pods, or an upgrade that it did not outlive.
func (m *machine) succeed() (err error) {
	l := m.lineage
	if !l.inherited() {
		return m.revert(errors.New("the machine stopped before the new programs were ready"))
	}
	if l.Node != nil {
		m.node, err = node.TakeOver(*l.Node)
	}
	return err
}

// handOver replaces this program with the slipway that the machine is to run, and returns only if that
// is this one, or cannot be started. No component may be running. The lock is dropped, and taken again.
func (m *machine) handOver() error {
	now := m.record.get().Programs
	found, err := component.Programs(now.folder(m.Dir))
	if err != nil || m.agent == nil {
		return err
	}
	next := m.lineage
	next.Version, next.Running, next.Node = handoverVersion, next.programAmong(found), nil
	// A file that was replaced in its place waits for an upgrade.
	if next.Running == m.lineage.Running && (now.Trial == nil || now.Upgrade == m.lineage.Trial || isRunning(next.Running)) {
		return nil
	}
	next.Trial, next.UnlockKey = now.Upgrade, m.vault.UnlockKey()
	if m.node != nil {
		handover, file, err := m.node.HandOver()
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }()
		next.Node = &handover
	}
	fd, err := unix.MemfdCreate("slipway-handover", 0)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), "handover")
	defer func() { _ = file.Close() }()
	if err := json.NewEncoder(file).Encode(next); err != nil {
		return err
	}
	// The engine would be looked for beside the new program. Every flag is in the settings.
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "SLIPWAY_ENGINE_DIR=") })
	env = append(env, "SLIPWAY_ENGINE_DIR="+string(m.ownEngine), fmt.Sprint(handoverVariable, "=", fd))
	slog.Info("handing over", "to", next.Running)
	return fmt.Errorf("start %s: %w", next.Running, syscall.Exec(next.Running, []string{next.Running, "node", "run", "--data-dir", m.Dir.Path()}, env))
}

func isRunning(program string) bool {
	self, selfErr := os.Stat("/proc/self/exe")
	file, err := os.Stat(program)
	return selfErr == nil && err == nil && os.SameFile(self, file)
}
