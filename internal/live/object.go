package live

import (
	"slices"
	"strconv"
	"strings"
	"time"
	"unique"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"slipway.dev/slipway/internal/health"
)

// Object summarises a live object. It is immutable.
type Object struct {
	Key
	Version string
	UID     types.UID
	// Owner is the application that the object is marked with, or "".
	Owner string
	// Fields identifies the fields that we own, with their values. Anybody who
	// changes one of them also takes it over, so this changes on drift and on
	// nothing else. It equals Content for an object that we never applied.
	Fields Digest
	// Content identifies the whole object but for its status.
	Content Digest
	Health  health.Result
	// HealthSince is since when the cache has seen this state of health, with these Fields.
	HealthSince time.Time
	// Directives are the annotations that steer a sync.
	Directives map[string]string
	Finalizers []string
	// Managers are those who wrote the object other than by our apply.
	Managers    []string
	Images      []string
	URLs        []string
	Terminating bool
	// Controlled says that another object owns this one and will delete it.
	Controlled bool

	revision uint64
}

// header is the part of an object's metadata that decides whether it is kept.
type header struct {
	Name            string            `json:"name"`
	Namespace       string            `json:"namespace"`
	ResourceVersion string            `json:"resourceVersion"`
	Labels          map[string]string `json:"labels"`
	Annotations     map[string]string `json:"annotations"`
	OwnerReferences []struct{}        `json:"ownerReferences"`
}

func headerOf(object *unstructured.Unstructured) *header {
	return &header{
		Labels: object.GetLabels(), Annotations: object.GetAnnotations(),
		OwnerReferences: make([]struct{}, len(object.GetOwnerReferences())),
	}
}

// Rules say how objects are summarised.
type Rules struct {
	Tracking Tracking
	Health   func(*unstructured.Unstructured) health.Result
}

func (r *Rules) summarise(object *unstructured.Unstructured) *Object {
	key, meta := KeyOf(object), headerOf(object)
	o := &Object{
		Key:         Key{intern(key.Group), intern(key.Kind), intern(key.Namespace), key.Name},
		Version:     intern(object.GroupVersionKind().Version),
		UID:         object.GetUID(),
		Owner:       intern(r.Tracking.owner(key, meta)),
		Content:     DigestOf(Content(object)),
		Health:      r.Health(object),
		Directives:  Directives(meta.Annotations),
		Finalizers:  object.GetFinalizers(),
		Images:      Images(object),
		URLs:        URLs(object),
		Terminating: object.GetDeletionTimestamp() != nil,
		Controlled:  len(meta.OwnerReferences) > 0,
		revision:    Revision(object.GetResourceVersion()),
	}
	o.Fields = o.Content
	if part := OwnedPart(object); part != nil {
		o.Fields = FieldsDigest(&unstructured.Unstructured{Object: part})
	}
	ManagedFields(object, func(manager, operation, _ string, _ FieldSet) {
		if (manager != FieldManager || operation != "Apply") && !slices.Contains(o.Managers, manager) {
			o.Managers = append(o.Managers, intern(manager))
		}
	})
	return o
}

// Directives returns the annotations that steer a sync, or nil if there is none.
func Directives(annotations map[string]string) map[string]string {
	var kept map[string]string
	for key, value := range annotations {
		prefix, _, _ := strings.Cut(key, "/")
		if key != AnnotationTracking && (prefix == "argocd.argoproj.io" || prefix == "helm.sh" || prefix == "slipway.dev") {
			if kept == nil {
				kept = map[string]string{}
			}
			kept[key] = value
		}
	}
	return kept
}

// Revision turns a resource version into a number that grows with each write to
// a kind. It is 0 for the rare extension server whose versions are not numbers.
func Revision(resourceVersion string) uint64 {
	n, _ := strconv.ParseUint(resourceVersion, 10, 64)
	return n
}

func intern(s string) string { return unique.Make(s).Value() }

// ResourceVersion returns the object's version, or nil if it is not a number.
func (o *Object) ResourceVersion() *string {
	if o.revision == 0 {
		return nil
	}
	return new(strconv.FormatUint(o.revision, 10))
}
