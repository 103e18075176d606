package app_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/app/command"
	"slipway.dev/slipway/internal/source/sourcetest"
	"slipway.dev/slipway/internal/store"
	"slipway.dev/slipway/internal/testcluster"
)

// before has do run ahead of the server's next request with a verb and the end of a path. It may answer in the cluster's place.
func (w *world) before(verb, suffix string, do func() *http.Response) {
	var once sync.Once
	w.mu.Lock()
	defer w.mu.Unlock()
	w.intercept = func(request *http.Request) (reply *http.Response) {
		if request.Method == verb && strings.HasSuffix(request.URL.Path, suffix) {
			once.Do(func() { reply = do() }) //nolint:bodyclose // The caller does.
		}
		return reply
	}
}

func TestAFinalizerThatIsPutBackDoesNotUndoADeletionWithoutCascade(t *testing.T) {
	w := newWorld(t)
	const finalizer = `metadata: {finalizers: [resources-finalizer.argocd.argoproj.io]}`
	first := w.commit(files{"a/x.yaml": configMap("one", "1")})
	a := w.create("a", selfHeal, finalizer)
	app := a.await(synced(first))
	w.before(http.MethodDelete, "/applications/"+a.name, func() *http.Response {
		a.patch(finalizer)
		return nil
	})
	config := rest.CopyConfig(testcluster.Shared(w))
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return recorder{w, next} })
	commands := command.Commands{Store: must(store.Open(t.Context(), config, w.store.Namespace))}
	sourcetest.Must(w, commands.Delete(t.Context(), app, false, ""))
	a.awaitGone()
	w.wantPresent("ConfigMap/one", true)
}

func TestASetThatIsDeletedDuringAPassOwnsNothingAfterIt(t *testing.T) {
	w := newWorld(t)
	w.commit(files{"README": "x"})
	w.createSet(`metadata: {finalizers: [resources-finalizer.argocd.argoproj.io]}`)
	w.settleSet(v1alpha1.SetResourcesUpToDate)
	sets := w.store.Sets.Client

	// A pass takes the request to refresh off the set between its plan and its writes.
	w.before(http.MethodPatch, "/applicationsets/set", func() *http.Response {
		set := must(json.Marshal(must(sets.Get(t.Context(), "set", metav1.GetOptions{}))))
		sourcetest.Must(w, sets.Delete(t.Context(), "set", metav1.DeleteOptions{}))
		return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(bytes.NewReader(set))}
	})
	w.patchSet(`{metadata: {annotations: {argocd.argoproj.io/application-set-refresh: "true"}},
  spec: {generators: [{list: {elements: [{path: apps/a, path.basename: a}]}}]}}`)
	w.until("the set to go", func() error {
		if _, err := sets.Get(t.Context(), "set", metav1.GetOptions{}); !apierrors.IsNotFound(err) {
			return fmt.Errorf("reading it gives %w", err)
		}
		return nil
	})
	w.mu.Lock()
	defer w.mu.Unlock()
	if slices.ContainsFunc(w.writes, func(write string) bool { return strings.HasSuffix(write, "/applications") }) {
		t.Errorf("the set made an Application: %q", w.writes)
	}
}
