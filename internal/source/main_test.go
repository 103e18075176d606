package source

import (
	"context"
	"io/fs"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"slipway.dev/slipway/internal/source/sourcetest"
	"slipway.dev/slipway/internal/testcluster"
)

func TestMain(m *testing.M) { testcluster.Main(m) }

type files = sourcetest.Files

var (
	must      = sourcetest.Must
	wantError = sourcetest.WantError
	secret    = sourcetest.Secret
)

// fixture is a store with the Secrets and ConfigMaps of its namespace.
type fixture struct {
	*Store
	t testing.TB

	config  sync.Mutex
	secrets []*corev1.Secret
	maps    map[string]*corev1.ConfigMap
}

func newFixture(t testing.TB, roots ...string) *fixture {
	f := &fixture{t: t, maps: map[string]*corev1.ConfigMap{}}
	f.Store = New(Options{
		CacheDir: t.TempDir(), FileRoots: roots,
		Secrets: func() []*corev1.Secret {
			f.config.Lock()
			defer f.config.Unlock()
			return f.secrets
		},
		ConfigMap: func(name string) *corev1.ConfigMap {
			f.config.Lock()
			defer f.config.Unlock()
			return f.maps[name]
		},
	})
	t.Cleanup(f.end)
	return f
}

// poll runs the store at a pace for tests.
func (f *fixture) poll(every time.Duration) {
	f.pace.fast, f.pace.slow, f.pace.maxBackoff, f.pace.polls = every, every, 4*every, 1000
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { _ = f.Run(ctx) })
	f.t.Cleanup(func() {
		cancel()
		running.Wait()
	})
}

func (f *fixture) setSecrets(secrets ...*corev1.Secret) {
	f.config.Lock()
	f.secrets = secrets
	f.config.Unlock()
	f.Reconfigured()
}

func (f *fixture) trust(configMap, key, value string) {
	f.config.Lock()
	f.maps[configMap] = &corev1.ConfigMap{Data: map[string]string{key: value}}
	f.config.Unlock()
	f.Reconfigured()
}

func (f *fixture) get(ref Ref) *Snapshot {
	f.t.Helper()
	snapshot, err := f.Snapshot(f.t.Context(), ref)
	must(f.t, err)
	return snapshot
}

func (f *fixture) fails(ref Ref, parts ...string) (message string) {
	f.t.Helper()
	_, err := f.Snapshot(f.t.Context(), ref)
	wantError(f.t, err, parts...)
	return err.Error()
}

func wantFile(t testing.TB, snapshot *Snapshot, name, want string) {
	t.Helper()
	got, err := fs.ReadFile(snapshot, name)
	must(t, err)
	if string(got) != want {
		t.Fatalf("%s is %.100q, want %.100q", name, got, want)
	}
}
