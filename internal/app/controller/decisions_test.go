package controller

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/live"
)

func TestTheGuardNeverLetsADangerousPruneThrough(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	kinds := []live.Key{{Kind: "ConfigMap"}, {Group: "apps", Kind: "Deployment"}, {Kind: "Namespace"}, {Kind: "PersistentVolumeClaim"}, {Group: live.KindCRD.Group, Kind: live.KindCRD.Kind}}
	for range 5000 {
		candidates := make([]live.Key, random.IntN(25))
		for i := range candidates {
			candidates[i] = kinds[max(0, random.IntN(20)-15)]
			candidates[i].Name = fmt.Sprint(i)
		}
		total, automated, rollback := len(candidates)+random.IntN(25), random.IntN(2) == 0, random.IntN(2) == 0
		spared := guard(candidates, total, automated, rollback)
		for _, key := range candidates {
			holdsData := key.Kind == "Namespace" || key.Kind == "PersistentVolumeClaim"
			most := len(candidates) >= 11 && len(candidates) > total-len(candidates)
			want := rollback && holdsData || automated && (most || holdsData || key.Kind == live.KindCRD.Kind)
			if (spared[key] != "") != want {
				t.Fatalf("%s, one of %d in %d, automated %t, rollback %t: spared is %q", key, len(candidates), total, automated, rollback, spared[key])
			}
		}
	}
}

func TestAutomatedSyncDecisions(t *testing.T) {
	for bits := range 1 << 7 {
		on := func(i int) bool { return bits>>i&1 == 1 }
		s := situation{fresh: on(0), stuck: on(1), interrupted: on(2), differs: on(3), drifted: on(4), approved: on(5), selfHeal: on(6)}
		switch got := s.decide(); {
		case s.stuck && got != rest:
			t.Errorf("%+v repeats a sync that failed", s)
		case got == heal && (!s.selfHeal || !s.drifted || s.fresh && s.differs):
			t.Errorf("%+v heals without need, or skips a new revision's hooks", s)
		case got == pruneApproved && !s.approved:
			t.Errorf("%+v prunes without approval", s)
		case got == rest && !s.stuck && (s.fresh && s.differs || s.interrupted || s.approved || s.drifted && s.selfHeal):
			t.Errorf("%+v leaves work undone", s)
		}
	}
}

func TestDependenciesComeDeepestFirstAndACycleIsNamed(t *testing.T) {
	graph := map[string]string{"web": "api cache", "api": "db", "cache": "db", "x": "y", "y": "z", "z": "y"}
	direct := func(name string) []string { return strings.Fields(graph[name]) }
	if got, err := dependencies("web", direct); err != nil || !slices.Equal(got, []string{"db", "api", "cache"}) {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := dependencies("x", direct); err == nil || !strings.HasSuffix(err.Error(), ": y -> z -> y") {
		t.Errorf("got %v", err)
	}
}

func TestRetryDelay(t *testing.T) {
	for _, c := range []struct {
		backoff *v1alpha1.Backoff
		n       int64
		want    time.Duration
	}{
		{nil, 1, 5 * time.Second}, {nil, 3, 20 * time.Second}, {nil, 5000, 3 * time.Minute},
		{&v1alpha1.Backoff{Duration: "2", Factor: new(int64(3)), MaxDuration: "1m"}, 3, 18 * time.Second},
		{&v1alpha1.Backoff{Duration: "1ms"}, 1, time.Second},
	} {
		if got := retryDelay(c.backoff, c.n); got != c.want {
			t.Errorf("retry %d of %+v waits %s, want %s", c.n, c.backoff, got, c.want)
		}
	}
}

func TestTheQueueRunsANameOnceAtATimeAndLosesNoChange(t *testing.T) {
	const names, adds = 40, 200
	var wanted, seen [names]atomic.Int64
	var running [names]atomic.Bool
	var caughtUp sync.WaitGroup
	caughtUp.Add(names)
	blocked := make(chan struct{})
	q := newQueue(func(name string) string { return name[:1] }, func(name string) time.Duration {
		if name[0] == 'b' {
			<-blocked
			return 0
		}
		i := name[1]
		if running[i].Swap(true) {
			t.Errorf("%d runs twice at once", i)
		}
		if now := wanted[i].Load(); seen[i].Swap(now) != adds && now == adds {
			caughtUp.Done()
		}
		running[i].Store(false)
		return 0
	})
	for i := range 10 * laneWidth {
		q.add(fmt.Sprint("b", i))
	}
	for i := range names * adds {
		wanted[i%names].Add(1)
		q.add(string([]byte{'a', byte(i % names)}))
	}
	caughtUp.Wait()
	close(blocked)
	q.close()
}

func TestAnUploadIsKeptWhileAnythingRefersToIt(t *testing.T) {
	upload := func(digest string) v1alpha1.ApplicationSource {
		return v1alpha1.ApplicationSource{RepoURL: "upload://x", TargetRevision: digest}
	}
	app := &v1alpha1.Application{Operation: &v1alpha1.Operation{Sync: &v1alpha1.SyncOperation{Source: new(upload("asked"))}}}
	app.Spec.Sources = []v1alpha1.ApplicationSource{upload("spec"), {RepoURL: "https://git.example.com/x", TargetRevision: "main"}}
	app.Status.History = []v1alpha1.RevisionHistory{{Source: upload("past"), Revision: "past"}}
	if used := uploadsInUse([]*v1alpha1.Application{app}); !used["asked"] || !used["spec"] || !used["past"] || used["main"] {
		t.Errorf("got %v", used)
	}
}
