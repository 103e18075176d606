package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The types of this file are computed on request and never stored.

// ApplicationTree is an Application's objects and all that they own.
type ApplicationTree struct {
	Nodes []ResourceNode `json:"nodes,omitempty"`
}

// ResourceRef names a live object.
type ResourceRef struct {
	Group     string `json:"group,omitempty"`
	Version   string `json:"version,omitempty"`
	Kind      string `json:"kind,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`
	UID       string `json:"uid,omitempty"`
}

// ResourceNode is one object of an ApplicationTree.
type ResourceNode struct {
	ResourceRef `json:",inline"`

	ParentRefs      []ResourceRef           `json:"parentRefs,omitempty"`
	Info            []Info                  `json:"info,omitempty"`
	NetworkingInfo  *ResourceNetworkingInfo `json:"networkingInfo,omitempty"`
	ResourceVersion string                  `json:"resourceVersion,omitempty"`
	Images          []string                `json:"images,omitempty"`
	Health          *HealthStatus           `json:"health,omitempty"`
	CreatedAt       *metav1.Time            `json:"createdAt,omitempty"`
}

// ResourceNetworkingInfo says where an object sends traffic, or how traffic finds it.
type ResourceNetworkingInfo struct {
	TargetLabels map[string]string            `json:"targetLabels,omitempty"`
	TargetRefs   []ResourceRef                `json:"targetRefs,omitempty"`
	Labels       map[string]string            `json:"labels,omitempty"`
	Ingress      []corev1.LoadBalancerIngress `json:"ingress,omitempty"`
	ExternalURLs []string                     `json:"externalURLs,omitempty"`
}

// ResourceDiff sets one object's wanted state beside its live state.
// Each state is a JSON document, "null" where the object is absent.
type ResourceDiff struct {
	Group               string `json:"group,omitempty"`
	Kind                string `json:"kind,omitempty"`
	Namespace           string `json:"namespace,omitempty"`
	Name                string `json:"name,omitempty"`
	TargetState         string `json:"targetState,omitempty"`
	LiveState           string `json:"liveState,omitempty"`
	Hook                bool   `json:"hook,omitempty"`
	NormalizedLiveState string `json:"normalizedLiveState,omitempty"`
	PredictedLiveState  string `json:"predictedLiveState,omitempty"`
	ResourceVersion     string `json:"resourceVersion,omitempty"`
	Modified            bool   `json:"modified,omitempty"`
}

// ResourceAction is something that can be done to a live object, such as a restart.
type ResourceAction struct {
	Name        string                `json:"name,omitempty"`
	Params      []ResourceActionParam `json:"params,omitempty"`
	Disabled    bool                  `json:"disabled,omitempty"`
	IconClass   string                `json:"iconClass,omitempty"`
	DisplayName string                `json:"displayName,omitempty"`
}

// ResourceActionParam is an input of a ResourceAction.
type ResourceActionParam struct {
	Name string `json:"name,omitempty"`
}
