package render

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/source"
	"slipway.dev/slipway/internal/source/sourcetest"
	"slipway.dev/slipway/internal/testcluster"
	"slipway.dev/slipway/internal/worker"
)

func TestMain(m *testing.M) {
	worker.MaybeServe()
	testcluster.Main(m)
}

type files = sourcetest.Files

var (
	must      = sourcetest.Must
	wantError = sourcetest.WantError
)

// fixture is a renderer, and a repository named shop among others on a git daemon.
type fixture struct {
	*Renderer
	t         testing.TB
	root      string
	host, url string
	repo      *sourcetest.Repo
	secrets   []*corev1.Secret
	ca        string
}

func newFixture(t testing.TB, content files) *fixture {
	f := &fixture{t: t, root: t.TempDir()}
	f.repo, f.host = sourcetest.NewRepo(t, f.root, "shop"), sourcetest.Daemon(t, f.root).URL
	f.url = f.host + "/shop"
	f.repo.Commit(content)
	pool := worker.NewPool(worker.Options{Timeout: time.Hour})
	t.Cleanup(pool.Close)
	secrets := func() []*corev1.Secret { return f.secrets }
	store := source.New(source.Options{CacheDir: t.TempDir(), Secrets: secrets, ConfigMap: func(string) *corev1.ConfigMap {
		return &corev1.ConfigMap{Data: map[string]string{"127.0.0.1": f.ca}}
	}})
	f.Renderer = New(store, pool, Options{AgeIdentities: AgeIdentities(secrets)})
	store.Follow("test", []source.Ref{f.ref()}, nil)
	return f
}

func (f *fixture) ref() source.Ref { return source.Ref{URL: f.url, Project: "default"} }

func (f *fixture) commit(content files) string {
	f.t.Helper()
	id := f.repo.Commit(content)
	must(f.t, f.sources.Refresh(f.t.Context(), f.ref()))
	return id
}

// request takes sources in YAML. Their repoURL is the fixture's unless they say otherwise.
func (f *fixture) request(sources ...string) Request {
	f.t.Helper()
	req := Request{Name: "web", Namespace: "prod", Project: "default"}
	for _, text := range sources {
		src := v1alpha1.ApplicationSource{RepoURL: f.url}
		must(f.t, yaml.UnmarshalStrict([]byte(text), &src))
		req.Sources = append(req.Sources, src)
	}
	return req
}

func (f *fixture) do(req Request) *Result {
	f.t.Helper()
	result, err := f.Render(f.t.Context(), req)
	must(f.t, err)
	return result
}

func (f *fixture) render(sources ...string) *Result {
	f.t.Helper()
	return f.do(f.request(sources...))
}

func (f *fixture) refuses(req Request, parts ...string) (message string) {
	f.t.Helper()
	result, err := f.Render(f.t.Context(), req)
	if wantError(f.t, err, parts...); len(result.Objects) > 0 {
		f.t.Errorf("an error came with %d objects", len(result.Objects))
	}
	return err.Error()
}

func (f *fixture) fails(src string, parts ...string) (message string) {
	f.t.Helper()
	return f.refuses(f.request(src), parts...)
}

// field follows a path with dots through an object, and gives what it finds as text.
func field(object Object, path string) string {
	var value any
	_ = json.Unmarshal(object.JSON, &value) // A failure leaves nothing to find.
	for key := range strings.SplitSeq(path, ".") {
		switch v := value.(type) {
		case map[string]any:
			value = v[key]
		case []any:
			i, _ := strconv.Atoi(key)
			value = v[i]
		}
	}
	return fmt.Sprint(value)
}

// wantFields takes paths and values in turn.
func wantFields(t testing.TB, object Object, pairs ...string) {
	t.Helper()
	for pair := range slices.Chunk(pairs, 2) {
		if got := field(object, pair[0]); got != pair[1] {
			t.Errorf("%s is %q, want %q", pair[0], got, pair[1])
		}
	}
}

func wantNames(t testing.TB, objects []Object, want string) {
	t.Helper()
	var names []string
	for _, object := range objects {
		names = append(names, field(object, "metadata.name"))
	}
	if got := strings.Join(names, " "); got != want {
		t.Fatalf("the objects are %q, want %q", got, want)
	}
}

// wantSame compares with what a stock tool printed, in any order.
func wantSame(t testing.TB, objects []Object, printed string) {
	t.Helper()
	stock, err := Parse("stock", []byte(printed))
	must(t, err)
	text := func(objects []Object) string {
		var lines []string
		for _, object := range objects {
			lines = append(lines, string(object.JSON))
		}
		return strings.Join(slices.Sorted(slices.Values(lines)), "\n")
	}
	if len(stock) == 0 || text(objects) != text(stock) {
		t.Errorf("got\n%s\nand the stock tool gives\n%s", text(objects), text(stock))
	}
}

func configMap(name string, data ...string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: " + name + "\ndata:\n  " + strings.Join(append(data, ""), "\n  ") + "\n"
}

func chartYAML(name, version string, more ...string) string {
	return "apiVersion: v2\nname: " + name + "\nversion: " + version + "\n" + strings.Join(more, "\n")
}

const deployment = `apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
      - {name: web, image: "web:1", envFrom: [configMapRef: {name: settings}]}
      - {name: proxy, image: "localhost:5000/proxy:1"}
`
