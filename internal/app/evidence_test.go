package app_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"slipway.dev/slipway/internal/app/evidence"
	"slipway.dev/slipway/internal/health"
	"slipway.dev/slipway/internal/live"
	"slipway.dev/slipway/internal/testcluster"
)

func TestAnEarlierRevisionsPodIsNotHeldAgainstTheChangeThatMendsIt(t *testing.T) {
	w := newWorld(t)
	config := rest.CopyConfig(testcluster.Shared(t))
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return recorder{w, next} })
	client := must(live.NewClient(config))
	reader := evidence.Reader{Client: client, Catalog: must(w.client.Catalog(t.Context()))}
	_, key := w.locate("Deployment.apps/web")

	w.put("person", deployment("web", 1, "image: 'Not An Image'"))
	name := w.podsOf("app=web", 1)[0]
	w.bind(name)
	w.setStatus("Pod/"+name, `{containerStatuses: [{name: web, image: x, imageID: x, ready: false, restartCount: 0, state: {waiting: {reason: InvalidImageName}}}]}`)
	w.until("the pod to count against its own revision", func() error {
		if !reader.Obstacle(t.Context(), key).Final {
			return errNotYet
		}
		return nil
	})

	// The pause holds the Deployment where Recreate passes through: seen, with no new ReplicaSet.
	unseen := must(w.kube.AppsV1().Deployments(w.ns).Patch(t.Context(), "web", types.StrategicMergePatchType,
		[]byte(`{"spec": {"paused": true, "template": {"spec": {"containers": [{"name": "web", "image": "web:2"}]}}}}`), metav1.PatchOptions{}))
	w.awaitField("Deployment.apps/web", "status observedGeneration", "2")
	w.want("the obstacle before the new ReplicaSet is made", reader.Obstacle(t.Context(), key), health.Obstacle{})

	w.mu.Lock()
	w.intercept = func(r *http.Request) *http.Response {
		if !strings.HasSuffix(r.URL.Path, "/deployments/web") {
			return nil
		}
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(bytes.NewReader(must(json.Marshal(unseen))))}
	}
	w.mu.Unlock()
	w.want("the obstacle before the controller has seen the change", reader.Obstacle(t.Context(), key), health.Obstacle{})
}
