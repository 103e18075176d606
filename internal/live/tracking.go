package live

import (
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Argo CD's marks of ownership.
const (
	AnnotationTracking     = "argocd.argoproj.io/tracking-id"
	annotationInstallation = "argocd.argoproj.io/installation-id"
	maxLabelValue          = 63
)

// Tracking is how an object says which application owns it. The zero value uses the annotation alone.
type Tracking struct {
	// Label, when set, is a label that also gets the application's name.
	Label string
	// LabelOnly makes that label, and not the annotation, decide ownership.
	LabelOnly bool
	// Installation tells several servers on one cluster apart.
	Installation string
}

// Name returns the owner's name as Owner reports it for an application.
func (t Tracking) Name(app string) string {
	if t.LabelOnly {
		return labelValue(app)
	}
	return app
}

// Stamp marks an object as owned by app. namespace is the application's
// destination, which Argo CD writes for an object that has none.
func (t Tracking) Stamp(object *unstructured.Unstructured, app, namespace string) {
	key := KeyOf(object)
	if key.Namespace != "" {
		namespace = key.Namespace
	}
	if t.Label != "" {
		SetMetadata(object, "labels", t.Label, labelValue(app))
	}
	if !t.LabelOnly {
		SetMetadata(object, "annotations", AnnotationTracking, app+":"+key.Group+"/"+key.Kind+":"+namespace+"/"+key.Name)
	}
	if t.Installation != "" {
		SetMetadata(object, "annotations", annotationInstallation, t.Installation)
	}
}

// CopyStamp gives an object the marks that another has, or lacks.
func (t Tracking) CopyStamp(to, from *unstructured.Unstructured) {
	for _, mark := range [][2]string{{"annotations", AnnotationTracking}, {"annotations", annotationInstallation}, {"labels", t.Label}} {
		if value, ok, _ := unstructured.NestedString(from.Object, "metadata", mark[0], mark[1]); ok {
			SetMetadata(to, mark[0], mark[1], value)
		} else {
			unstructured.RemoveNestedField(to.Object, "metadata", mark[0], mark[1])
		}
	}
}

// Owner returns the application that owns an object, or "".
func (t Tracking) Owner(object *unstructured.Unstructured) string {
	return t.owner(KeyOf(object), headerOf(object))
}

func (t Tracking) owner(key Key, meta *header) string {
	if meta.Annotations[annotationInstallation] != t.Installation {
		return ""
	}
	if t.LabelOnly {
		// Controllers copy labels to the objects that they make.
		if len(meta.OwnerReferences) > 0 || key.Group == "" && key.Kind == "Endpoints" {
			return ""
		}
		return meta.Labels[t.Label]
	}
	// Controllers copy annotations too, so the mark counts only on the object that it names.
	app, rest, _ := strings.Cut(meta.Annotations[AnnotationTracking], ":")
	kind, rest, _ := strings.Cut(rest, ":")
	namespace, name, _ := strings.Cut(rest, "/")
	if kind != key.Group+"/"+key.Kind || name != key.Name || key.Namespace != "" && namespace != key.Namespace {
		return ""
	}
	return app
}

// labelValue shortens a name to what a label can hold, which must end in a letter or digit.
func labelValue(name string) string {
	if len(name) <= maxLabelValue {
		return name
	}
	return strings.TrimRight(name[:maxLabelValue], "-._")
}

// SetMetadata sets one entry of an object's labels or annotations. Unlike
// SetLabels it leaves a malformed entry in place, for the API server to name.
func SetMetadata(object *unstructured.Unstructured, field, key, value string) {
	meta, ok := object.Object["metadata"].(map[string]any)
	if !ok {
		return
	}
	if meta[field] == nil {
		meta[field] = map[string]any{}
	}
	if entries, ok := meta[field].(map[string]any); ok {
		entries[key] = value
	}
}

// Annotation returns one annotation of an object, without copying the others.
func Annotation(object *unstructured.Unstructured, key string) string {
	value, _, _ := unstructured.NestedString(object.Object, "metadata", "annotations", key)
	return value
}
