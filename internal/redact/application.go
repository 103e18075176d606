package redact

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"slipway.dev/slipway/internal/api/v1alpha1"
)

// Application returns app, or a copy without the text of the manifests that somebody
// sent with a sync. They are masked whole: they need not parse, and may be anything.
func Application(app *v1alpha1.Application) *v1alpha1.Application {
	if len(slices.Concat(sentManifests(app)...)) == 0 {
		return app
	}
	app = app.DeepCopy()
	for _, manifests := range sentManifests(app) {
		for i := range manifests {
			manifests[i] = Mask
		}
	}
	return app
}

func sentManifests(app *v1alpha1.Application) (lists [][]string) {
	if op := app.Operation; op != nil && op.Sync != nil {
		lists = append(lists, op.Sync.Manifests)
	}
	if state := app.Status.OperationState; state != nil && state.Operation.Sync != nil {
		lists = append(lists, state.Operation.Sync.Manifests)
	}
	return lists
}

// maskApplication does the same, in place, for an Application that is another's object.
func maskApplication(object map[string]any) {
	if object["kind"] != "Application" || object["apiVersion"] != v1alpha1.GroupVersion.String() {
		return
	}
	for _, path := range [][]string{{"operation"}, {"status", "operationState", "operation"}} {
		field, _, _ := unstructured.NestedFieldNoCopy(object, append(path, "sync", "manifests")...)
		manifests, _ := field.([]any)
		for i := range manifests {
			manifests[i] = Mask
		}
	}
}
