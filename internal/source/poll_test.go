package source

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"slipway.dev/slipway/internal/source/sourcetest"
	"slipway.dev/slipway/internal/testcluster"
)

// follow returns a function that waits until the follower has been told of a state that check accepts.
func (f *fixture) follow(ref Ref) func(check func(*Snapshot, error) bool) {
	told := make(chan struct{}, 1)
	f.Follow(fmt.Sprint(ref), []Ref{ref}, func() {
		select {
		case told <- struct{}{}:
		default:
		}
	})
	return func(check func(*Snapshot, error) bool) {
		f.t.Helper()
		testcluster.Eventually(f.t, "a call of changed", func() error {
			select {
			case <-told:
				if check(f.Snapshot(f.t.Context(), ref)) {
					return nil
				}
			default:
			}
			return errors.New("none yet")
		})
	}
}

func at(revision string) func(*Snapshot, error) bool {
	return func(s *Snapshot, err error) bool { return err == nil && s.Revision() == revision }
}

func failing(_ *Snapshot, err error) bool { return err != nil }

func TestFollowSeesCommitsAndOutages(t *testing.T) {
	root := t.TempDir()
	repo, f := sourcetest.NewRepo(t, root, "shop"), newFixture(t)
	first := repo.Commit(files{"a": "1"})
	var down atomic.Bool
	backend := sourcetest.HTTPBackend(t, root)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if down.Load() {
			http.Error(w, "down", http.StatusBadGateway)
			return
		}
		backend.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	f.poll(50 * time.Millisecond)
	ref := Ref{URL: server.URL + "/shop", Revision: "main"}
	told, toldOfBranch := f.follow(ref), f.follow(Ref{URL: ref.URL, Revision: "later"})
	told(at(first))
	toldOfBranch(failing)

	second := repo.Commit(files{"a": "2"})
	repo.Git("branch", "later")
	told(at(second))
	toldOfBranch(at(second))

	down.Store(true)
	told(failing)
	f.fails(ref, "502")
	wantFile(t, f.get(Ref{URL: ref.URL, Revision: first}), "a", "1") // A rollback needs no host.
	down.Store(false)
	told(at(second))
}

func TestPokeAndSharedFetch(t *testing.T) {
	root := t.TempDir()
	repo, f := sourcetest.NewRepo(t, root, "shop"), newFixture(t)
	repo.Commit(files{"a": "1"})
	daemon := sourcetest.Daemon(t, root)
	f.poll(time.Hour)
	ref := Ref{URL: daemon.URL + "/shop"}
	var callers sync.WaitGroup
	for range 50 {
		callers.Go(func() {
			if _, err := f.Snapshot(t.Context(), ref); err != nil {
				t.Error(err)
			}
		})
	}
	callers.Wait()
	if n := daemon.Connections.Load(); n != 2 {
		t.Errorf("50 callers made %d connections, want a listing and a fetch", n)
	}
	told := f.follow(ref)
	second := repo.Commit(files{"a": "2"})
	f.Poke("git@127.0.0.1:SHOP.git")
	told(at(second))
}

func TestHangingHostDelaysNoOther(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer func() { _ = listener.Close() }()
	f, hanging := newFixture(t), Ref{URL: "git://" + listener.Addr().String() + "/shop"}
	ctx, cancel := context.WithCancel(t.Context())
	result := make(chan error)
	go func() {
		_, err := f.Snapshot(ctx, hanging)
		result <- err
	}()
	conn, err := listener.Accept()
	must(t, err)
	defer func() { _ = conn.Close() }()

	f.Follow("stuck", []Ref{hanging}, func() {})
	f.Reconfigured()
	wantFile(t, f.get(Ref{URL: sourcetest.Daemon(t, oneRepo(t)).URL + "/shop"}), "a", "1")
	cancel()
	if err := <-result; !errors.Is(err, context.Canceled) {
		t.Errorf("the caller got %v", err)
	}
}

func TestTooManyRequestsPausesTheHost(t *testing.T) {
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		w.Header().Set("Retry-After", "600")
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	defer server.Close()
	f := newFixture(t)
	f.fails(Ref{URL: server.URL + "/a"}, "429", "10m")
	f.fails(Ref{URL: server.URL + "/b"}, "429")
	wantError(t, f.Refresh(t.Context(), Ref{URL: server.URL + "/a"}), "429")
	if requests.Load() != 1 {
		t.Errorf("the host got %d requests", requests.Load())
	}
}

// scripted counts the visits to a repository, for tests on a simulated clock.
type scripted struct {
	gitRemote
	mu                sync.Mutex
	revision          string
	listErr, fetchErr error
	lists, fetches    int
}

func (s *scripted) resolve(_ context.Context, refs []Ref) ([]resolution, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lists++
	found := make([]resolution, len(refs))
	for i, ref := range refs {
		found[i] = resolution{revision: s.revision, fixed: s.pinned(ref) != ""}
	}
	return found, s.listErr
}

func (s *scripted) fetch(context.Context, Ref, resolution) (*Snapshot, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fetches++
	return &Snapshot{}, s.fetchErr
}

// during makes a change, and counts the listings and fetches that follow it.
func (s *scripted) during(d time.Duration, change func()) (lists, fetches int) {
	s.mu.Lock()
	s.lists, s.fetches = 0, 0
	change()
	s.mu.Unlock()
	time.Sleep(d)
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.lists, s.fetches
}

func script(s *Store, ref Ref, owners int) *scripted {
	remote := &scripted{revision: "1"}
	s.mu.Lock()
	s.target(ref, time.Now()).repo.remote = remote
	s.mu.Unlock()
	for i := range owners {
		s.Follow(fmt.Sprint(ref, i), []Ref{ref}, func() {})
	}
	return remote
}

func TestPace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := New(Options{})
		go func() { _ = s.Run(t.Context()) }()
		ref := Ref{URL: "https://git.invalid/shop"}
		remote, pinned := script(s, ref, 300), script(s, Ref{URL: "https://git.invalid/pinned", Revision: strings.Repeat("a", 40)}, 1)
		expect := func(what string, d time.Duration, change func(), low, high, maxFetches int) {
			t.Helper()
			if lists, fetches := remote.during(d, change); lists < low || lists > high || fetches > maxFetches {
				t.Errorf("%s: %d listings and %d fetches in %s, want %d to %d and at most %d", what, lists, fetches, d, low, high, maxFetches)
			}
		}
		nothing := func() {}
		expect("lively", 10*time.Minute, nothing, 299, 334, 1)
		time.Sleep(11 * time.Minute)
		expect("quiet", 10*time.Minute, nothing, 20, 23, 0)
		expect("after a commit", 2*time.Minute, func() { remote.revision = "2" }, 45, 67, 1)
		expect("fetches fail", 5*time.Minute, func() { remote.revision, remote.fetchErr = "3", errors.New("no") }, 150, 167, 10)
		expect("listings fail", 10*time.Minute, func() { remote.listErr = errors.New("no") }, 10, 16, 0)
		expect("mended", 2*time.Minute, func() { remote.listErr, remote.fetchErr = nil, nil }, 30, 67, 1)
		if pinned.lists != 1 {
			t.Errorf("a commit was polled %d times", pinned.lists)
		}

		for i := range 300 {
			s.Follow(fmt.Sprint(ref, i), nil, nil)
		}
		expect("unfollowed", 15*time.Minute, nothing, 0, 0, 0)
		s.mu.Lock()
		defer s.mu.Unlock()
		if len(s.repositories) != 1 || len(s.targets) != 1 {
			t.Errorf("%d repositories and %d targets are left, want only the one still followed", len(s.repositories), len(s.targets))
		}
	})
}

func TestHostBudgetIsSharedFairly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := New(Options{})
		go func() { _ = s.Run(t.Context()) }()
		var crowd []*scripted
		for i := range 100 {
			crowd = append(crowd, script(s, Ref{URL: fmt.Sprint("https://busy.invalid/", i)}, 1))
		}
		alone := script(s, Ref{URL: "https://calm.invalid/shop"}, 1)
		time.Sleep(100 * time.Second)
		synctest.Wait()
		total := 0
		for _, remote := range crowd {
			if total += remote.lists; remote.lists < 4 {
				t.Errorf("a repository was polled only %d times", remote.lists)
			}
		}
		if total > 510 || alone.lists < 49 {
			t.Errorf("the busy host got %d polls in 100 s, and the other %d", total, alone.lists)
		}
	})
}
