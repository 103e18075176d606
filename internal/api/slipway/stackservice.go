package slipway

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// StackService runs one pod per task by Swarm's rules for updates, restarts and placement.
//
// The controller never writes the spec. It copies each new generation to
// status.current, and an automatic rollback changes only that copy, so a spec
// that follows Git does not drift.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=ssvc
// +kubebuilder:validation:XValidation:rule="self.metadata.name.matches('^[a-z]([-a-z0-9]{0,46}[a-z0-9])?$')",message="the name must be a DNS label of at most 48 characters that starts with a letter"
// +kubebuilder:printcolumn:name=Service,type=string,JSONPath=`.spec.name`
// +kubebuilder:printcolumn:name=Mode,type=string,JSONPath=`.spec.mode`
// +kubebuilder:printcolumn:name=Running,type=integer,JSONPath=`.status.running`
// +kubebuilder:printcolumn:name=Desired,type=integer,JSONPath=`.status.desired`
// +kubebuilder:printcolumn:name=Phase,type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type StackService struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +kubebuilder:validation:XValidation:rule="self.name == oldSelf.name",message="a service cannot be renamed"
	// +kubebuilder:validation:XValidation:rule="self.mode == oldSelf.mode",message="a service's mode cannot change: remove the service and create it again"
	Spec ServiceSpec `json:"spec"`
	// +optional
	Status ServiceStatus `json:"status,omitzero"`
}

// StackServiceList is a list of StackServices.
//
// +kubebuilder:object:root=true
type StackServiceList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []StackService `json:"items"`
}

// Mode says how many tasks a service has and whether they are meant to end.
//
// +kubebuilder:validation:Enum=replicated;global;replicated-job;global-job
type Mode string

// The modes of a service.
const (
	ModeReplicated    Mode = "replicated"
	ModeGlobal        Mode = "global"
	ModeReplicatedJob Mode = "replicated-job"
	ModeGlobalJob     Mode = "global-job"
)

// MaxReplicas keeps a service's tasks, which its status lists, within the size of one object.
const MaxReplicas = 1000

// ServiceSpec is what a service should be.
type ServiceSpec struct {
	// Name is the name that Swarm's clients see, such as shop_web.
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`
	// Labels are Swarm's labels, which need not be valid in Kubernetes.
	// com.docker.stack.namespace names the stack.
	Labels map[string]string `json:"labels,omitempty"`
	// +kubebuilder:default=replicated
	// +optional
	Mode Mode `json:"mode,omitempty"`
	// Replicas is the number of slots, or the completions of a replicated job. The default is 1.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000
	Replicas *int32 `json:"replicas,omitempty"`
	// MaxConcurrent is how many tasks of a replicated job run at once. The default is all.
	// +kubebuilder:validation:Minimum=0
	MaxConcurrent *int32 `json:"maxConcurrent,omitempty"`

	Task TaskSpec `json:"task"`

	Update   *UpdateConfig `json:"update,omitempty"`
	Rollback *UpdateConfig `json:"rollback,omitempty"`

	// EndpointMode is kept for clients. In either mode a name resolves to the running tasks.
	// +kubebuilder:validation:Enum=vip;dnsrr
	EndpointMode string `json:"endpointMode,omitempty"`
	Ports        []Port `json:"ports,omitempty"`

	// DependsOn holds new tasks back until other services of the namespace are far enough.
	DependsOn []Dependency `json:"dependsOn,omitempty"`

	// Submission counts updates by clients. Raising it makes an otherwise equal
	// spec count as new: that resumes a paused update, tries a spec again that was
	// rolled back, and runs a job again.
	Submission int64 `json:"submission,omitempty"`
	// IsRollback marks this spec as a return to the previous one. It rolls out
	// under the rollback configuration and is never itself rolled back.
	IsRollback bool `json:"isRollback,omitempty"`
}

// UpdateConfig paces an update or a rollback.
type UpdateConfig struct {
	// Parallelism is how many slots change at once. The default is 1, and 0 means all.
	// +kubebuilder:validation:Minimum=0
	Parallelism *int32 `json:"parallelism,omitempty"`
	// Delay is the pause of each parallel worker after each slot.
	Delay Duration `json:"delay,omitempty"`
	// +kubebuilder:validation:Enum=pause;continue;rollback
	FailureAction string `json:"failureAction,omitempty"`
	// Monitor is how long a new task must run for its end not to count as a failure. The default, and 0, is 5s.
	Monitor Duration `json:"monitor,omitempty"`
	// MaxFailureRatio is the share of slots that may fail, a decimal from "0" to "1".
	// +kubebuilder:validation:Pattern=`^(0(\.[0-9]+)?|1(\.0+)?)$`
	MaxFailureRatio string `json:"maxFailureRatio,omitempty"`
	// +kubebuilder:validation:Enum=stop-first;start-first
	Order string `json:"order,omitempty"`
}

// Values of an UpdateConfig. The first of each group is the default.
const (
	FailurePause    = "pause"
	FailureContinue = "continue"
	FailureRollback = "rollback"

	OrderStopFirst  = "stop-first"
	OrderStartFirst = "start-first"
)

// Port publishes a port of the tasks.
type Port struct {
	Name string `json:"name,omitempty"`
	// Protocol defaults to tcp.
	// +kubebuilder:validation:Enum=tcp;udp;sctp
	Protocol string `json:"protocol,omitempty"`
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	Target int32 `json:"target"`
	// Published is chosen by the controller if it is 0.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=65535
	Published int32 `json:"published,omitempty"`
	// Mode is ingress, the default, for a load balancer over all tasks, or host for a port of each task's node.
	// +kubebuilder:validation:Enum=ingress;host
	Mode string `json:"mode,omitempty"`
	// HostIP limits a host port to one address of the node, such as 127.0.0.1.
	HostIP string `json:"hostIP,omitempty"`
}

// The modes of a Port.
const (
	PublishIngress = "ingress"
	PublishHost    = "host"
)

// Dependency names a service that must come first.
type Dependency struct {
	// Service is the name of a StackService object in the same namespace.
	Service string `json:"service"`
	// Condition is started (the default), healthy or completed.
	// +kubebuilder:validation:Enum=started;healthy;completed
	Condition string `json:"condition,omitempty"`
	// Optional ignores the dependency while the service is absent or has failed.
	Optional bool `json:"optional,omitempty"`
	// Restart replaces this service's tasks after the other service has finished an update.
	Restart bool `json:"restart,omitempty"`
}

// The conditions of a Dependency.
const (
	DependencyStarted   = "started"
	DependencyHealthy   = "healthy"
	DependencyCompleted = "completed"
)
