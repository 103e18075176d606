package app_test

import (
	"io"
	"net/http"
	"testing"

	"k8s.io/client-go/rest"

	"slipway.dev/slipway/internal/app/bundle"
	"slipway.dev/slipway/internal/source/sourcetest"
	"slipway.dev/slipway/internal/testcluster"
)

func TestABundleDeletesObjectsThatChangeUnderIt(t *testing.T) {
	w := newWorld(t)
	config := rest.CopyConfig(testcluster.Shared(w))
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return recorder{w, next} })
	open := func(objects string) *bundle.Bundle {
		return must(bundle.Open(t.Context(), config, bundle.Spec{
			Installation: "bundle", Namespace: w.ns, Name: "daemon", Objects: []byte(objects), Progress: io.Discard,
		}))
	}
	changeBeforeDeletion := func(name string) {
		w.before(http.MethodDelete, "/configmaps/"+name, func() *http.Response {
			w.edit("another", "ConfigMap/"+name, `data: {late: "1"}`)
			return nil
		})
	}
	// With no replica it is healthy on a cluster that has no node.
	kept := deployment("daemon", 0, "image: none") + configMap("kept", "1")
	sourcetest.Must(w, open(kept+configMap("pruned", "1")).Apply(t.Context()))
	w.wantPresent("ConfigMap/pruned", true)

	changeBeforeDeletion("pruned")
	sourcetest.Must(w, open(kept).Apply(t.Context()))
	w.wantPresent("ConfigMap/pruned", false)
	w.wantPresent("ConfigMap/kept", true)

	changeBeforeDeletion("kept")
	sourcetest.Must(w, open(kept).Remove(t.Context()))
	w.wantPresent("ConfigMap/kept", false)
	w.wantPresent("Deployment.apps/daemon", false)
}
