//go:build linux

package delivery_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"slipway.dev/slipway/internal/source/sourcetest"
	"slipway.dev/slipway/internal/testcluster"
)

// ticksPerSecond is fixed in Linux's interface to programs.
const ticksPerSecond = 100

// usage measures a process and its children.
type usage struct {
	pid     int
	peakMiB atomic.Int64
}

func watchUsage(ctx context.Context, pid int) *usage {
	u := &usage{pid: pid}
	go func() {
		for ctx.Err() == nil {
			u.peakMiB.Store(max(u.peakMiB.Load(), int64(u.memory())))
			time.Sleep(250 * time.Millisecond)
		}
	}()
	return u
}

// read returns a file of /proc for each process. One that has just ended has none.
func (u *usage) read(file string) (texts []string) {
	pids := []string{fmt.Sprint(u.pid)}
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", u.pid))
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		pids = append(pids, strings.Fields(string(children))...)
	}
	for _, pid := range pids {
		if text, _ := os.ReadFile("/proc/" + pid + "/" + file); len(text) > 0 {
			texts = append(texts, string(text))
		}
	}
	return texts
}

// cpu returns seconds, with those of children that have ended.
func (u *usage) cpu() (seconds float64) {
	for _, stat := range u.read("stat") {
		for _, ticks := range strings.Fields(stat[strings.LastIndex(stat, ")")+1:])[11:15] {
			seconds += lastNumber(ticks) / ticksPerSecond
		}
	}
	return seconds
}

// memory returns the proportional set size in MiB.
func (u *usage) memory() (mib float64) {
	for _, rollup := range u.read("smaps_rollup") {
		if _, rest, ok := strings.Cut(rollup, "\nPss:"); ok {
			mib += lastNumber(strings.Fields(rest)[0]) / 1024
		}
	}
	return mib
}

func (u *usage) peak() float64 { return float64(u.peakMiB.Load()) }

// restartServer kills the machine's server, and returns once its supervisor has started another.
func restartServer(t testing.TB, m *testcluster.Machine) {
	old := m.PID("server")
	if old == 0 {
		t.Fatal("the server does not run")
	}
	sourcetest.Must(t, syscall.Kill(old, syscall.SIGKILL))
	testcluster.Eventually(t, "a new server", func() error {
		if pid := m.PID("server"); pid == 0 || pid == old {
			return errors.New("not yet")
		}
		return nil
	})
}
