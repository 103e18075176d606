package slipway

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// StackNetwork is a group of services of one namespace that reach each other and know each other's names.
//
// +kubebuilder:object:root=true
// +kubebuilder:validation:XValidation:rule="self.metadata.name.matches('^[a-z]([-a-z0-9]{0,46}[a-z0-9])?$')",message="the name must be a DNS label of at most 48 characters that starts with a letter"
// +kubebuilder:printcolumn:name=Network,type=string,JSONPath=`.spec.name`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type StackNetwork struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec NetworkSpec `json:"spec"`
}

// StackNetworkList is a list of StackNetworks.
//
// +kubebuilder:object:root=true
type StackNetworkList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []StackNetwork `json:"items"`
}

// NetworkSpec describes a network.
type NetworkSpec struct {
	// Name is the name that Swarm's clients see, such as shop_default.
	Name   string            `json:"name"`
	Labels map[string]string `json:"labels,omitempty"`
	// Internal keeps services that are on no other kind of network from reaching anything outside their networks.
	Internal bool `json:"internal,omitempty"`
	// Attachable and Driver are kept for clients. Any pod of the namespace can join by a label.
	Attachable bool    `json:"attachable,omitempty"`
	Driver     *Driver `json:"driver,omitempty"`
}
