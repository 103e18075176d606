// Package v1alpha1 holds the argoproj.io/v1alpha1 custom resources.
//
// The JSON of every type equals Argo CD's, so that either program can work on
// the other's objects and under the other's CRDs. Slipway therefore adds no
// field: its own settings are the annotations of annotations.go. The types hold
// data only; what they mean is decided by the packages that read them.
//
// +groupName=argoproj.io
// +kubebuilder:object:generate=true
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the API group and version of these resources.
var GroupVersion = schema.GroupVersion{Group: "argoproj.io", Version: "v1alpha1"}

// AddToScheme registers the resources with a scheme.
func AddToScheme(scheme *runtime.Scheme) {
	scheme.AddKnownTypes(GroupVersion, &Application{}, &ApplicationList{}, &AppProject{}, &AppProjectList{}, &ApplicationSet{}, &ApplicationSetList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
}
