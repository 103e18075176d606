package app_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/yaml"

	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/app"
	"slipway.dev/slipway/internal/live"
	"slipway.dev/slipway/internal/source/sourcetest"
	"slipway.dev/slipway/internal/store"
	"slipway.dev/slipway/internal/testcluster"
	"slipway.dev/slipway/internal/worker"
)

func TestMain(m *testing.M) {
	worker.MaybeServe()
	testcluster.Main(m)
}

type files = sourcetest.Files

const gone = sourcetest.Gone

var worlds atomic.Int64

// world is one server with a Git repository and a destination namespace, on the shared control plane.
type world struct {
	*testing.T
	// ns is the destination namespace. It also begins each Application's name, since all worlds share a cluster.
	ns       string
	repo     *sourcetest.Repo
	url      string
	kube     kubernetes.Interface
	client   *live.Client
	store    *store.Store
	delivery *app.Delivery
	cacheDir string
	stop     func()

	mu sync.Mutex
	// writes lists the server's requests that changed something, as "VERB path".
	writes []string
	// intercept, if set, may answer one of the server's requests in the cluster's place.
	intercept func(*http.Request) *http.Response
	log       strings.Builder
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	config, root := testcluster.Shared(t), t.TempDir()
	w := &world{T: t, ns: fmt.Sprintf("w%d", worlds.Add(1)), repo: sourcetest.NewRepo(t, root, "repo"), cacheDir: t.TempDir()}
	w.url = sourcetest.Daemon(t, root).URL + "/repo"
	w.kube = must(kubernetes.NewForConfig(config))
	w.client = must(live.NewClient(config))
	w.store = must(store.Open(t.Context(), config, w.ns+"-server"))
	must(w.kube.CoreV1().Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: w.ns}}, metav1.CreateOptions{}))
	w.until("the namespace's default account", func() error {
		_, err := w.kube.CoreV1().ServiceAccounts(w.ns).Get(t.Context(), "default", metav1.GetOptions{})
		return err
	})
	w.start()
	t.Cleanup(func() {
		w.stop()
		if t.Failed() {
			t.Log("the server's log:\n" + w.logged())
		} else if strings.Contains(w.logged(), "panicked") {
			t.Error("the controller panicked:\n" + w.logged())
		}
	})
	return w
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// start runs a new server, which knows nothing but what the cluster holds.
func (w *world) start() {
	ctx, cancel := context.WithCancel(context.Background())
	config := rest.CopyConfig(testcluster.Shared(w))
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return recorder{w, next} })
	s := must(store.Open(ctx, config, w.store.Namespace))
	w.delivery = app.New(app.Options{Store: s, CacheDir: w.cacheDir, Log: slog.New(slog.NewTextHandler(w, nil))})
	var running sync.WaitGroup
	for _, run := range []func(context.Context) error{w.delivery.Run, w.delivery.Reconcile} {
		running.Go(func() {
			if err := run(ctx); err != nil && ctx.Err() == nil {
				w.Error(err)
			}
		})
	}
	w.stop = func() {
		cancel()
		running.Wait()
	}
}

func (w *world) restart() {
	w.stop()
	w.start()
}

func (w *world) Write(line []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.log.Write(line)
}

func (w *world) logged() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.log.String()
}

type recorder struct {
	w    *world
	next http.RoundTripper
}

func (r recorder) RoundTrip(request *http.Request) (*http.Response, error) {
	r.w.mu.Lock()
	intercept := r.w.intercept
	if request.Method != http.MethodGet && !request.URL.Query().Has("dryRun") {
		r.w.writes = append(r.w.writes, request.Method+" "+request.URL.Path)
	}
	r.w.mu.Unlock()
	if intercept != nil {
		if reply := intercept(request); reply != nil {
			return reply, nil
		}
	}
	return r.next.RoundTrip(request)
}

// takeWrites returns the writes to the destination namespace since the last call, as "VERB resource/name".
func (w *world) takeWrites() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	var writes []string
	for _, write := range w.writes {
		verb, _, _ := strings.Cut(write, " ")
		if _, object, ok := strings.Cut(write, "/namespaces/"+w.ns+"/"); ok {
			writes = append(writes, verb+" "+object)
		}
	}
	w.writes = nil
	return writes
}

func (w *world) until(what string, check func() error) {
	w.Helper()
	testcluster.Eventually(w, what, check)
}

// commit commits files, in which $NS stands for the namespace, and tells the server as a webhook would.
func (w *world) commit(changes files) string {
	expanded := files{}
	for path, content := range changes {
		expanded[path] = w.expand(content)
	}
	revision := w.repo.Commit(expanded)
	w.delivery.Sources.Poke(w.url)
	return revision
}

func (w *world) expand(text string) string {
	return strings.NewReplacer("$NS", w.ns, "$URL", w.url).Replace(text)
}

// Policies for create.
const (
	manual    = ``
	automated = `spec: {syncPolicy: {automated: {prune: true}}}`
	selfHeal  = `spec: {syncPolicy: {automated: {prune: true, selfHeal: true}}}`
	rollsBack = `metadata: {annotations: {slipway.dev/auto-rollback: "true"}}`
	noRetries = `spec: {syncPolicy: {retry: {limit: 0}}}`
	cascades  = `metadata: {finalizers: [resources-finalizer.argocd.argoproj.io]}`
	inProject = `spec: {project: team}`
)

// application is an Application of a world.
type application struct {
	*world
	name string
}

// create makes an Application of the repository's folder with that name. Each overlay is YAML laid over it.
func (w *world) create(folder string, overlays ...string) application {
	w.Helper()
	a := &v1alpha1.Application{ObjectMeta: metav1.ObjectMeta{Name: w.ns + "-" + folder}, Spec: v1alpha1.ApplicationSpec{
		Project:     v1alpha1.DefaultProject,
		Source:      &v1alpha1.ApplicationSource{RepoURL: w.url, Path: folder, TargetRevision: "main"},
		Destination: v1alpha1.ApplicationDestination{Server: v1alpha1.InClusterServer, Namespace: w.ns},
	}}
	for _, overlay := range overlays {
		sourcetest.Must(w, yaml.UnmarshalStrict([]byte(w.expand(overlay)), a))
	}
	must(w.store.Apps.Client.Create(w.Context(), a, metav1.CreateOptions{}))
	return application{w, a.Name}
}

func (a application) get() *v1alpha1.Application {
	return must(a.store.Apps.Client.Get(a.Context(), a.name, metav1.GetOptions{}))
}

func (a application) patch(overlay string) {
	must(a.store.Apps.Client.Patch(a.Context(), a.name, types.MergePatchType, must(yaml.YAMLToJSON([]byte(a.expand(overlay)))), metav1.PatchOptions{}))
}

func (a application) terminate() {
	sourcetest.Must(a, retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		current := a.get()
		current.Status.OperationState.Phase = v1alpha1.OperationTerminating
		_, err := a.store.Apps.Client.Update(a.Context(), current, metav1.UpdateOptions{})
		return err
	}))
}

func (a application) delete() {
	sourcetest.Must(a, a.store.Apps.Client.Delete(a.Context(), a.name, metav1.DeleteOptions{}))
}

func (a application) awaitGone() {
	a.Helper()
	a.until(a.name+" to go", func() error {
		if current, err := a.store.Apps.Client.Get(a.Context(), a.name, metav1.GetOptions{}); err == nil {
			return fmt.Errorf("it has %v and %v", current.Finalizers, current.Status.Conditions)
		}
		return nil
	})
}

type check func(*v1alpha1.Application) bool

// await returns the Application once all checks hold.
func (a application) await(checks ...check) (found *v1alpha1.Application) {
	a.Helper()
	a.until(a.name, func() error {
		found = a.get()
		if at := slices.IndexFunc(checks, func(c check) bool { return !c(found) }); at >= 0 {
			return fmt.Errorf("check %d fails on:\n%s", at, must(yaml.Marshal(found.Status)))
		}
		return nil
	})
	return found
}

// settle returns the Application after a whole pass that began after this call.
func (a application) settle() *v1alpha1.Application {
	a.Helper()
	a.patch(`metadata: {annotations: {argocd.argoproj.io/refresh: normal}}`)
	return a.await(func(found *v1alpha1.Application) bool { return found.Annotations[v1alpha1.AnnotationRefresh] == "" })
}

// sync runs an operation by hand, and returns its state once it has ended.
func (a application) sync(request string) *v1alpha1.OperationState {
	a.Helper()
	a.await(idle)
	a.patch(`operation: {initiatedBy: {username: tester}, sync: {` + request + `}}`)
	return a.await(idle).Status.OperationState
}

func idle(a *v1alpha1.Application) bool { return a.Operation == nil }

func at(revision string) check {
	return func(a *v1alpha1.Application) bool {
		return slices.Contains(a.Status.Sync.AllRevisions(), revision)
	}
}

func status(code v1alpha1.SyncStatusCode) check {
	return func(a *v1alpha1.Application) bool { return a.Status.Sync.Status == code }
}

func synced(revision string) check {
	return func(a *v1alpha1.Application) bool { return idle(a) && at(revision)(a) && status(v1alpha1.Synced)(a) }
}

func healthIs(code v1alpha1.HealthStatusCode, parts ...string) check {
	return func(a *v1alpha1.Application) bool {
		return a.Status.Health.Status == code && containsAll(a.Status.Health.Message, parts)
	}
}

func phase(want v1alpha1.OperationPhase, parts ...string) check {
	return func(a *v1alpha1.Application) bool {
		state := a.Status.OperationState
		return state != nil && state.Phase == want && containsAll(state.Message, parts)
	}
}

func condition(kind v1alpha1.ConditionType, parts ...string) check {
	return func(a *v1alpha1.Application) bool {
		return slices.ContainsFunc(a.Status.Conditions, func(c v1alpha1.ApplicationCondition) bool {
			return c.Type == kind && containsAll(c.Message, parts)
		})
	}
}

func noConditions(a *v1alpha1.Application) bool { return len(a.Status.Conditions) == 0 }

func containsAll(text string, parts []string) bool {
	return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) })
}

func (w *world) want(what string, got, want any) {
	w.Helper()
	if a, b := string(must(json.Marshal(got))), string(must(json.Marshal(want))); a != b {
		w.Fatalf("%s is %s, want %s", what, a, b)
	}
}

func (w *world) wantError(err error, parts ...string) {
	w.Helper()
	sourcetest.WantError(w, err, parts...)
}

var errNotYet = errors.New("not yet")
