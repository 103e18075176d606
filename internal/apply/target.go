// Package apply makes a cluster equal to a set of objects: it compares, applies
// in phases and waves, runs hooks, and prunes.
//
// Server-side apply decides what differs, so a field that the source does not
// set is never drift. A sync never blocks on the cluster's progress: Step does
// all that can be done now and is called again after a change. Its whole state
// is the Application's operationState and the cluster itself, so recovery from a
// crash is the next Step.
package apply

import (
	"encoding/base64"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"

	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/health"
	"slipway.dev/slipway/internal/live"
	"slipway.dev/slipway/internal/redact"
	"slipway.dev/slipway/internal/render"
)

// Owner is the application that a set of objects is for.
type Owner struct {
	App string
	// Namespace is given to namespaced objects that name none.
	Namespace string
	Tracking  live.Tracking
}

// Target is one object as the source wants it.
type Target struct {
	// Key has the prefix as its name for a hook with a generateName.
	live.Key
	Version    string
	Directives Directives

	source    *render.Object
	generated bool
	// fields is live.FieldsDigest of the object as it is applied.
	fields  live.Digest
	verdict verdict
}

// Desired is an application's targets. It remembers the results of comparisons,
// so one goroutine uses it at a time.
type Desired struct {
	Owner
	Targets  []*Target
	Warnings []v1alpha1.ApplicationCondition
	// SecretValues are the values that its Secrets hold.
	SecretValues []string

	// skipped are in the source and so are not pruned, but are not applied either.
	skipped []live.Key
	// defines holds the kinds that its own CRDs bring, and whether each is namespaced.
	defines map[schema.GroupKind]bool
}

// Prepare turns rendered objects into targets. It leaves out the kinds that excluded names.
func Prepare(objects []render.Object, owner Owner, catalog *live.Catalog, excluded func(schema.GroupKind) bool) (*Desired, error) {
	d := &Desired{Owner: owner}
	decoded := make([]*unstructured.Unstructured, len(objects))
	for i := range objects {
		object, err := Decode(objects[i].JSON)
		if err != nil {
			return nil, fmt.Errorf("%s%w", origin(&objects[i]), err)
		}
		decoded[i] = object
		d.noteDefinition(object)
	}

	position := map[live.Key]int{}
	for i, object := range decoded {
		t := &Target{
			Key: live.KeyOf(object), Version: object.GroupVersionKind().Version,
			Directives: live.Directives(object.GetAnnotations()), source: &objects[i],
		}
		if t.Name == "" {
			t.Name, t.generated = object.GetGenerateName(), true
		}
		if excluded(t.GroupKind()) {
			d.warn(v1alpha1.ConditionExcludedResource, "%s is left out, because argocd-cm excludes its kind", t.Key)
			continue
		}
		if err := d.place(t, catalog); err != nil {
			return nil, t.Wrap(err)
		}
		if t.Directives.skip() {
			d.skipped = append(d.skipped, t.Key)
			continue
		}
		for _, option := range Options(nil).With(t.Directives).Unknown() {
			d.warn(v1alpha1.ConditionUnsupported, "%s%s: the sync option %s has no effect", origin(t.source), t.Key, option)
		}
		d.SecretValues = append(d.SecretValues, redact.SecretValues(object.Object)...)
		t.fields = live.FieldsDigest(d.finish(t, object))

		if at, repeated := position[t.Key]; repeated && !t.generated && !t.Directives.Hook() {
			d.warn(v1alpha1.ConditionRepeatedResource, "%s%s appears more than once; this last one counts", origin(t.source), t.Key)
			d.Targets[at] = t
			continue
		}
		if !t.Directives.Hook() {
			position[t.Key] = len(d.Targets)
		}
		d.Targets = append(d.Targets, t)
	}
	return d, nil
}

func (d *Desired) warn(kind v1alpha1.ConditionType, format string, args ...any) {
	d.Warnings = append(d.Warnings, v1alpha1.ApplicationCondition{Type: kind, Message: fmt.Sprintf(format, args...)})
}

func (d *Desired) noteDefinition(object *unstructured.Unstructured) {
	if live.KeyOf(object).GroupKind() != live.KindCRD {
		return
	}
	group, _, _ := unstructured.NestedString(object.Object, "spec", "group")
	kind, _, _ := unstructured.NestedString(object.Object, "spec", "names", "kind")
	scope, _, _ := unstructured.NestedString(object.Object, "spec", "scope")
	if d.defines == nil {
		d.defines = map[schema.GroupKind]bool{}
	}
	d.defines[schema.GroupKind{Group: group, Kind: kind}] = scope != "Cluster"
}

// place checks a target and settles its namespace.
func (d *Desired) place(t *Target, catalog *live.Catalog) error {
	if err := t.Directives.check(); err != nil {
		return err
	}
	if t.generated && !t.Directives.Hook() {
		return fmt.Errorf("it has a generateName and no name, which only a hook may")
	}
	namespaced, known := d.defines[t.GroupKind()]
	if kind, served := catalog.Kind(t.GroupKind(), ""); served {
		namespaced, known = kind.Namespaced, true
	}
	switch {
	case known && !namespaced:
		t.Namespace = ""
	case t.Namespace == "" && d.Namespace == "" && known:
		return fmt.Errorf("it has no namespace: set metadata.namespace, or the Application's spec.destination.namespace")
	case t.Namespace == "":
		t.Namespace = d.Namespace
	}
	return nil
}

// Inherit takes over what an earlier set has learnt about the targets that did not change.
func (d *Desired) Inherit(earlier *Desired) {
	known := make(map[live.Key]*Target, len(earlier.Targets))
	for _, t := range earlier.Targets {
		known[t.Key] = t
	}
	for _, t := range d.Targets {
		if before := known[t.Key]; before != nil && before.fields == t.fields && before.Version == t.Version {
			t.verdict = before.verdict
		}
	}
}

// Object returns a target as it is applied. Only the rendered bytes are kept, to save memory.
func (d *Desired) Object(t *Target) *unstructured.Unstructured {
	// Prepare has read these bytes without error.
	object, _ := Decode(t.source.JSON)
	return d.finish(t, object)
}

// finish gives an object its name, namespace and owner.
func (d *Desired) finish(t *Target, object *unstructured.Unstructured) *unstructured.Unstructured {
	object.SetName(t.Name)
	object.SetNamespace(t.Namespace)
	d.Tracking.Stamp(object, d.App, d.Namespace)
	return object
}

// Wrap puts the target's file, line and name before an error.
func (t *Target) Wrap(err error) error { return fmt.Errorf("%s%s: %w", origin(t.source), t.Key, err) }

func origin(source *render.Object) string {
	switch {
	case source.File == "":
		return ""
	case source.Line == 0:
		return source.File + ": "
	}
	return fmt.Sprintf("%s:%d: ", source.File, source.Line)
}

// Decode reads an object and removes what the server owns, which is there when
// a manifest was saved from `kubectl get`.
func Decode(data []byte) (*unstructured.Unstructured, error) {
	object := &unstructured.Unstructured{}
	if err := json.Unmarshal(data, &object.Object); err != nil {
		return nil, err
	}
	delete(object.Object, "status")
	meta, _ := object.Object["metadata"].(map[string]any)
	for _, field := range []string{"creationTimestamp", "generation", "managedFields", "resourceVersion", "selfLink", "uid"} {
		delete(meta, field)
	}
	// A custom resource may mean something by a null, as Helm values do.
	kind := live.KeyOf(object).GroupKind()
	if health.Custom(kind) || kind == live.KindCRD {
		dropNulls(meta)
	} else {
		dropNulls(object.Object)
	}
	for _, field := range []string{"annotations", "labels"} {
		entries, _ := meta[field].(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(entries)) {
			if _, text := entries[key].(string); !text {
				return nil, fmt.Errorf("%s: metadata.%s.%s must be a string: put it in quotes", live.KeyOf(object), field, key)
			}
		}
	}
	if kind == live.KindSecret {
		return object, foldStringData(object)
	}
	return object, nil
}

// dropNulls removes the null fields beneath a value, and reports whether there were any.
func dropNulls(value any) (dropped bool) {
	switch value := value.(type) {
	case map[string]any:
		for name, field := range value {
			if field == nil {
				delete(value, name)
			}
			dropped = dropNulls(field) || field == nil || dropped
		}
	case []any:
		for _, item := range value {
			dropped = dropNulls(item) || dropped
		}
	}
	return dropped
}

// foldStringData moves a Secret's stringData into its data. The server would do
// so too, but would not record who owns the keys, so none could ever be removed.
func foldStringData(secret *unstructured.Unstructured) error {
	data, _ := secret.Object["data"].(map[string]any)
	for _, field := range []string{"data", "stringData"} {
		entries, isMap := secret.Object[field].(map[string]any)
		// These errors are ours because the server's would quote the value.
		if !isMap && secret.Object[field] != nil {
			return fmt.Errorf("%s: %s must be a map of keys to strings", live.KeyOf(secret), field)
		}
		for _, key := range slices.Sorted(maps.Keys(entries)) {
			text, ok := entries[key].(string)
			if !ok {
				return fmt.Errorf("%s: %s.%s must be a string: put it in quotes", live.KeyOf(secret), field, key)
			}
			if field == "data" {
				continue
			}
			if data == nil {
				data = map[string]any{}
				secret.Object["data"] = data
			}
			data[key] = base64.StdEncoding.EncodeToString([]byte(text))
		}
	}
	delete(secret.Object, "stringData")
	return nil
}
