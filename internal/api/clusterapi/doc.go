// Package clusterapi holds the custom resources that describe a cluster
// itself: its one ClusterSettings, and a ClusterMember for each machine.
//
// +groupName=slipway.dev
// +versionName=v1alpha1
// +kubebuilder:object:generate=true
package clusterapi

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the API group and version of these resources.
var GroupVersion = schema.GroupVersion{Group: "slipway.dev", Version: "v1alpha1"}

// The resources, as they are named in requests.
var (
	SettingsResource = GroupVersion.WithResource("clustersettings")
	MemberResource   = GroupVersion.WithResource("clustermembers")
)

// AddToScheme registers the resources with a scheme.
func AddToScheme(scheme *runtime.Scheme) {
	scheme.AddKnownTypes(GroupVersion, &ClusterSettings{}, &ClusterSettingsList{}, &ClusterMember{}, &ClusterMemberList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
}
