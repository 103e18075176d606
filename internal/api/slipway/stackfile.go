package slipway

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Marks on a Secret or ConfigMap that holds a secret or config of Swarm's.
const (
	// LabelFile holds the version of this format, which is FileFormat.
	LabelFile  = "slipway.dev/stack-file"
	FileFormat = "1"
	// AnnotationFile holds a FileSpec as JSON.
	AnnotationFile = "slipway.dev/stack-file"
)

// MaxFileSize is what fits into a Secret or ConfigMap.
const MaxFileSize = 1000 << 10

// FileSpec is what Swarm knows of a secret or config beside its content.
//
// +kubebuilder:object:generate=false
type FileSpec struct {
	Name   string            `json:"name"`
	Labels map[string]string `json:"labels,omitempty"`
	// Template says that the content holds Swarm's templates.
	Template bool `json:"template,omitempty"`
}

// Mark writes the spec into an object's metadata.
func (s FileSpec) Mark(meta *metav1.ObjectMeta) {
	encoded, _ := json.Marshal(s) // Plain data always encodes.
	metav1.SetMetaDataLabel(meta, LabelFile, FileFormat)
	metav1.SetMetaDataAnnotation(meta, AnnotationFile, string(encoded))
}

// FileSpecOf reads what Mark wrote. An object that has only the label goes by its own name.
func FileSpecOf(meta metav1.Object) FileSpec {
	spec := FileSpec{Name: meta.GetName()}
	_ = json.Unmarshal([]byte(meta.GetAnnotations()[AnnotationFile]), &spec)
	return spec
}
