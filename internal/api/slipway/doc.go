// Package slipway holds Slipway's own custom resources, in slipway.dev/v1alpha1.
//
// The types hold data, and the few views of it that every reader needs. What
// they mean is decided by the packages that act on them.
//
// +groupName=slipway.dev
// +versionName=v1alpha1
// +kubebuilder:object:generate=true
package slipway

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the API group and version of these resources.
var GroupVersion = schema.GroupVersion{Group: "slipway.dev", Version: "v1alpha1"}

// AddToScheme registers the resources with a scheme.
func AddToScheme(scheme *runtime.Scheme) {
	scheme.AddKnownTypes(GroupVersion, &StackService{}, &StackServiceList{}, &StackNetwork{}, &StackNetworkList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
}
