package slipway

// TaskSpec is what each task of a service runs, and where. A change replaces
// the tasks, except that a change of placement alone leaves those that still fit.
type TaskSpec struct {
	Container Container `json:"container"`
	// Limits are enforced on each task. Reservations are what a node must have free.
	Limits       *Resources     `json:"limits,omitempty"`
	Reservations *Resources     `json:"reservations,omitempty"`
	Restart      *RestartPolicy `json:"restart,omitempty"`
	Placement    *Placement     `json:"placement,omitempty"`
	// Networks decide which services reach each other, and by which names.
	Networks []NetworkAttachment `json:"networks,omitempty"`
	// LogDriver is kept for clients. Logs are always the node's own.
	LogDriver *Driver `json:"logDriver,omitempty"`
	// ForceUpdate is raised to replace the tasks when nothing else has changed.
	ForceUpdate int64 `json:"forceUpdate,omitempty"`
}

// Resources is an amount of a node.
type Resources struct {
	// +kubebuilder:validation:Minimum=0
	NanoCPUs int64 `json:"nanoCPUs,omitempty"`
	// +kubebuilder:validation:Minimum=0
	MemoryBytes int64 `json:"memoryBytes,omitempty"`
	// Pids is read only in limits.
	Pids int64 `json:"pids,omitempty"`
	// Generic is read only in reservations.
	Generic []GenericResource `json:"generic,omitempty"`
}

// GenericResource is a count of one of a node's extended resources. A kind
// with no slash, such as gpu, is the resource slipway.dev/gpu.
type GenericResource struct {
	Kind string `json:"kind"`
	// +kubebuilder:validation:Minimum=0
	Count int64 `json:"count"`
}

// RestartPolicy says when a task that has ended gets a successor.
type RestartPolicy struct {
	// Condition defaults to any, which for a job means on-failure.
	// +kubebuilder:validation:Enum=none;on-failure;any
	Condition string `json:"condition,omitempty"`
	// Delay defaults to 5s.
	Delay Duration `json:"delay,omitempty"`
	// MaxAttempts bounds the restarts of each slot within Window. 0 means no bound.
	// +kubebuilder:validation:Minimum=0
	MaxAttempts int64 `json:"maxAttempts,omitempty"`
	// Window is how far back restarts count. The default, and 0, is for ever.
	Window Duration `json:"window,omitempty"`
}

// The conditions of a RestartPolicy.
const (
	RestartNone      = "none"
	RestartOnFailure = "on-failure"
	RestartAny       = "any"
)

// Placement narrows and ranks the nodes.
type Placement struct {
	// Constraints are in Swarm's grammar, such as node.labels.zone == east. All must hold.
	Constraints []string `json:"constraints,omitempty"`
	// Spread lists labels, such as node.labels.zone, over whose values tasks are spread, outermost first.
	Spread []string `json:"spread,omitempty"`
	// Platforms lists what the image runs on. A node must be one of them.
	Platforms []Platform `json:"platforms,omitempty"`
	// MaxReplicasPerNode of 0 means no bound.
	// +kubebuilder:validation:Minimum=0
	MaxReplicasPerNode int32 `json:"maxReplicasPerNode,omitempty"`
}

// Platform is a kind of node. An empty field matches all.
type Platform struct {
	OS           string `json:"os,omitempty"`
	Architecture string `json:"architecture,omitempty"`
}

// NetworkAttachment joins the tasks to a network.
type NetworkAttachment struct {
	// Network is the name of a StackNetwork object in the same namespace, or HostNetwork.
	Network string `json:"network"`
	// Aliases are names on that network, beside the service's own. A stack puts the Compose name here.
	Aliases []string `json:"aliases,omitempty"`
	// DriverOptions are kept for clients.
	DriverOptions map[string]string `json:"driverOptions,omitempty"`
}

// HostNetwork is the node's own network. It needs no StackNetwork.
const HostNetwork = "host"

// Driver names a plugin of Docker's.
type Driver struct {
	Name    string            `json:"name,omitempty"`
	Options map[string]string `json:"options,omitempty"`
}
