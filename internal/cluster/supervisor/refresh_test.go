//go:build linux

package supervisor

import (
	"context"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestRefreshRestartsInOrderWhatIsOutOfDate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		var log []string
		note := func(what string) {
			mu.Lock()
			defer mu.Unlock()
			log = append(log, what)
		}
		component := func(name, stamp string, needs ...string) Component {
			return Component{Name: name, Stamp: stamp, Needs: needs,
				Ready: func(context.Context) error { time.Sleep(time.Second); return nil },
				Run: func(ctx context.Context) error {
					note("+" + name + stamp)
					<-ctx.Done()
					time.Sleep(time.Second)
					note("-" + name + stamp)
					return nil
				}}
		}
		all := func(stamp string) []Component {
			return []Component{component("store", stamp), component("api", stamp, "store"), component("same", "1", "api"),
				component("plain", "", "api"), component("loop", stamp, "api"), component("agent", stamp, "plain")}
		}
		s := start(t, all("1")...)
		if err := s.WaitReady(t.Context()); err != nil {
			t.Fatal(err)
		}
		synctest.Wait()
		log = nil
		if !s.Refresh(all("1"), false) || s.Refresh(all("2"), false) {
			t.Error("it does not tell old stamps from new")
		}
		if time.Sleep(time.Minute); len(log) > 0 {
			t.Errorf("without leave, it did %v", log)
		}
		for !s.Refresh(all("2"), true) {
			time.Sleep(100 * time.Millisecond)
		}
		if got, want := strings.Join(log, " "), "-loop1 -api1 -store1 +store2 +api2 +loop2 -agent1 +agent2"; got != want {
			t.Errorf("it did %s, not %s", got, want)
		}
	})
}
