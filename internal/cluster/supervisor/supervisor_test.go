//go:build linux

package supervisor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"slipway.dev/slipway/internal/cluster/datadir"
)

func start(t *testing.T, components ...Component) *Supervisor {
	t.Helper()
	s, err := Start(components, Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Stop)
	return s
}

func TestOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		var log []string
		began := time.Now()
		note := func(what string) {
			mu.Lock()
			defer mu.Unlock()
			log = append(log, time.Since(began).String()+" "+what)
		}
		// Each takes a second to become ready and a second to stop.
		component := func(name string, needs ...string) Component {
			return Component{Name: name, Needs: needs,
				Ready: func(context.Context) error { time.Sleep(time.Second); return nil },
				Run: func(ctx context.Context) error {
					note("start " + name)
					<-ctx.Done()
					note("stop " + name)
					time.Sleep(time.Second)
					return nil
				}}
		}
		s := start(t, component("store"), component("runtime"), component("api", "store"), component("agent", "api", "runtime"))
		if err := s.WaitReady(t.Context()); err != nil {
			t.Fatal(err)
		}
		s.Stop()
		slices.Sort(log)
		want := []string{"0s start runtime", "0s start store", "1s start api", "2s start agent", "3s stop agent", "4s stop api", "4s stop runtime", "5s stop store"}
		if !slices.Equal(log, want) {
			t.Errorf("got %q\nwant %q", log, want)
		}
	})
}

func TestBackoffGrowsIsCappedAndClears(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var gaps []time.Duration
		died, done := time.Now(), make(chan struct{})
		s := start(t, Component{Name: "flaky", Run: func(ctx context.Context) error {
			switch gaps = append(gaps, time.Since(died)); len(gaps) {
			case 10:
				time.Sleep(2 * steadyAfter)
			case 11:
				close(done)
				<-ctx.Done()
			}
			died = time.Now()
			return errors.New("died")
		}})
		<-done
		const ms, sec = time.Millisecond, time.Second
		if want := []time.Duration{0, 250 * ms, 500 * ms, sec, 2 * sec, 4 * sec, 8 * sec, 16 * sec, 30 * sec, 30 * sec, 250 * ms}; !slices.Equal(gaps, want) {
			t.Errorf("waited %v", gaps)
		}
		if got := s.Status()[0].Restarts; got != 10 {
			t.Errorf("%d restarts", got)
		}
	})
}

func TestFailureToStartNamesTheCause(t *testing.T) {
	cause := errors.New("the cause")
	failing := func(context.Context) error { return cause }
	for name, broken := range map[string]Component{
		"keeps dying": {Run: failing, Ready: func(context.Context) error { return errors.New("refused") }},
		"never ready": {Ready: failing},
		"fatal":       {Ready: func(context.Context) error { return Fatal(cause) }},
	} {
		synctest.Test(t, func(t *testing.T) {
			broken.Name = "broken"
			s := start(t, broken, Component{Name: "later", Needs: []string{"broken"}})
			if err := s.WaitReady(t.Context()); !errors.Is(err, cause) || !strings.HasPrefix(err.Error(), "broken ") {
				t.Errorf("%s: error %v", name, err)
			}
			if later := s.Status()[1]; later.State != Waiting {
				t.Errorf("%s: %+v", name, later)
			}
		})
	}
}

func TestBadListsAreRefused(t *testing.T) {
	for _, list := range [][]Component{{{Name: "a", Needs: []string{"b"}}, {Name: "b"}}, {{Name: "a"}, {Name: "a"}}} {
		if _, err := Start(list, Options{}); err == nil {
			t.Errorf("%+v was accepted", list)
		}
	}
}

func TestOrphansOfOneFolderAreKilled(t *testing.T) {
	ours, theirs := datadir.Dir(t.TempDir()), datadir.Dir(t.TempDir())
	for _, dir := range []datadir.Dir{ours, theirs} {
		if err := dir.Create(); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = KillOrphans(context.Background(), dir) })
		err := Process{Dir: dir, Name: "parent", Path: "/bin/sh", Args: []string{"sh", "-c", "sleep 600 & echo left a child; exit 4"}}.Run(t.Context())
		if err == nil || !strings.Contains(err.Error(), "exit status 4") || !strings.Contains(err.Error(), "left a child") {
			t.Fatalf("error %v", err)
		}
		if pid := ReadPID(dir.PIDFile("parent")); pid != 0 {
			t.Errorf("the pid file still says %d", pid)
		}
		// A process shows no environment in the midst of exec.
		for deadline := time.Now().Add(time.Minute); !isSleep(Processes(dir)); time.Sleep(10 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatal("the orphan was not found")
			}
		}
	}
	if err := KillOrphans(t.Context(), ours); err != nil {
		t.Fatal(err)
	}
	if a, b := Processes(ours), Processes(theirs); len(a) != 0 || len(b) != 1 {
		t.Errorf("left %v of ours and %v of theirs", a, b)
	}
}

func isSleep(pids []int) bool {
	return slices.ContainsFunc(pids, func(pid int) bool {
		command, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
		return strings.HasPrefix(string(command), "sleep")
	})
}

func TestRotationKeepsTheWriterGoing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.log")
	log, err := OpenLog(path)
	if err != nil {
		t.Fatal(err)
	}
	_, first := log.WriteString("a long old line\n")
	rotated := rotate(path, 8)
	_, second := log.WriteString("new\n")
	if err := errors.Join(first, rotated, second, rotate(path, 8), log.Close()); err != nil {
		t.Fatal(err)
	}
	if now, old := Tail(path), Tail(path+".1"); now != "  new" || old != "  a long old line" {
		t.Errorf("the log is %q and the old one %q", now, old)
	}
}
