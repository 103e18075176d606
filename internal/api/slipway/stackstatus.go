package slipway

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ServiceStatus is all that the controller knows and has decided. It is
// written before it is acted on, so another controller can carry on from it.
type ServiceStatus struct {
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	Phase              Phase `json:"phase,omitempty"`
	// Message says why the phase is not Running or Complete.
	Message string `json:"message,omitempty"`
	// Invalid says why the newest spec was not put in force.
	Invalid string `json:"invalid,omitempty"`
	// Warnings name the fields that this cluster cannot honour.
	Warnings []string `json:"warnings,omitempty"`

	// Desired is the number of slots. Running and Completed count tasks.
	// +optional
	Desired int32 `json:"desired"`
	// +optional
	Running   int32 `json:"running"`
	Completed int32 `json:"completed,omitempty"`

	// Current is the spec in force, and Previous the one before it.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	Current *ServiceSpec `json:"current,omitempty"`
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	Previous *ServiceSpec `json:"previous,omitempty"`
	// RolledBack says that the spec failed and Current is the one before it.
	RolledBack bool `json:"rolledBack,omitempty"`
	// UpdatedAt is when Current last changed.
	UpdatedAt *metav1.MicroTime `json:"updatedAt,omitempty"`
	// Iteration counts the runs of a job, from 0.
	Iteration int64 `json:"iteration,omitempty"`
	// Restarted holds, for each dependency with restart, the template of it that the tasks last followed.
	Restarted map[string]string `json:"restarted,omitempty"`
	// Followed counts the times that one of them moved on. It acts as ForceUpdate does.
	Followed int64 `json:"followed,omitempty"`

	Update *UpdateStatus `json:"update,omitempty"`
	// Ports are the spec's, each with its published number.
	Ports []Port `json:"ports,omitempty"`

	// Tasks are in order of creation. Those that have ended are kept up to the cluster's history limit for each slot.
	Tasks []Task `json:"tasks,omitempty"`
	// Templates are what the tasks were made from.
	Templates []TaskTemplate `json:"templates,omitempty"`
	// TasksMade counts all tasks ever made, so that no ID is used twice.
	TasksMade int64 `json:"tasksMade,omitempty"`
}

// Phase sums a service up.
type Phase string

// The phases of a service.
const (
	// PhaseProgressing means that tasks are starting, waiting or being replaced.
	PhaseProgressing Phase = "Progressing"
	// PhaseRunning means that every slot has a running task, or a completed one that needs no restart.
	PhaseRunning Phase = "Running"
	// PhaseComplete means that every slot has completed and needs no restart.
	PhaseComplete Phase = "Complete"
	// PhaseFailed means that the spec is invalid, an update paused or was rolled back, or a slot keeps failing or has given up.
	PhaseFailed Phase = "Failed"
)

// UpdateState is where an update stands.
type UpdateState string

// The states of an update.
const (
	UpdateUpdating          UpdateState = "updating"
	UpdatePaused            UpdateState = "paused"
	UpdateCompleted         UpdateState = "completed"
	UpdateRollbackStarted   UpdateState = "rollback_started"
	UpdateRollbackPaused    UpdateState = "rollback_paused"
	UpdateRollbackCompleted UpdateState = "rollback_completed"
)

// UpdateStatus follows the last update or rollback.
type UpdateStatus struct {
	State       UpdateState       `json:"state"`
	Message     string            `json:"message,omitempty"`
	StartedAt   metav1.MicroTime  `json:"startedAt"`
	CompletedAt *metav1.MicroTime `json:"completedAt,omitempty"`
	// Cause is the failure that paused the update or rolled it back.
	Cause string `json:"cause,omitempty"`
	// Slots is how many were outdated at the start, and Failures how many of their new tasks failed.
	Slots    int32 `json:"slots,omitempty"`
	Failures int32 `json:"failures,omitempty"`
	// Workers are those that are busy with a slot or with the delay after it.
	Workers []UpdateWorker `json:"workers,omitempty"`
	// WatchUntil is the end of the monitoring after the last slot.
	WatchUntil *metav1.MicroTime `json:"watchUntil,omitempty"`
}

// UpdateWorker waits for a new task to run, and then until a time.
type UpdateWorker struct {
	Task  string            `json:"task"`
	Until *metav1.MicroTime `json:"until,omitempty"`
}

// TaskTemplate is one version of what tasks run.
type TaskTemplate struct {
	Name string `json:"name"`
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	Spec TaskSpec `json:"spec"`
	// HostPorts belong to a task, unlike ingress ports, which change without replacing it.
	HostPorts []Port `json:"hostPorts,omitempty"`
}
