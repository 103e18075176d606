package slipway

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// TaskState is a step in the life of a task. A task only ever moves to a later one.
type TaskState string

// The states of a task, in order.
const (
	TaskNew       TaskState = "new"
	TaskPending   TaskState = "pending"
	TaskAssigned  TaskState = "assigned"
	TaskAccepted  TaskState = "accepted"
	TaskPreparing TaskState = "preparing"
	TaskReady     TaskState = "ready"
	TaskStarting  TaskState = "starting"
	TaskRunning   TaskState = "running"
	TaskComplete  TaskState = "complete"
	TaskShutdown  TaskState = "shutdown"
	TaskFailed    TaskState = "failed"
	TaskRejected  TaskState = "rejected"
	TaskRemove    TaskState = "remove"
	TaskOrphaned  TaskState = "orphaned"
)

var taskOrder = []TaskState{
	TaskNew, TaskPending, TaskAssigned, TaskAccepted, TaskPreparing, TaskReady, TaskStarting, TaskRunning,
	TaskComplete, TaskShutdown, TaskFailed, TaskRejected, TaskRemove, TaskOrphaned,
}

// After reports whether s comes later than other.
func (s TaskState) After(other TaskState) bool {
	return slices.Index(taskOrder, s) > slices.Index(taskOrder, other)
}

// Ended reports whether a task in this state will never run again.
func (s TaskState) Ended() bool { return s.After(TaskRunning) }

// Task is one attempt to fill a slot. It has at most one pod.
type Task struct {
	ID string `json:"id"`
	// Slot counts from 1, in a replicated job from 0. In the global modes it is 0, and the node is the slot.
	Slot int32 `json:"slot,omitempty"`
	// Node is the name of the Node, once one is chosen.
	Node string `json:"node,omitempty"`
	// Template names an entry of the status's templates.
	Template string `json:"template"`
	// Iteration is the run of a job that the task belongs to.
	Iteration int64 `json:"iteration,omitempty"`

	// Desired is ready while the task waits for its turn, then running (complete in a job), and at last shutdown or remove.
	Desired TaskState `json:"desired"`
	State   TaskState `json:"state"`
	// Error says why the task is pending, or why it failed.
	Error       string `json:"error,omitempty"`
	ExitCode    *int32 `json:"exitCode,omitempty"`
	ContainerID string `json:"containerID,omitempty"`
	// Address is the pod's, while the task has not ended.
	Address string `json:"address,omitempty"`
	// HostPorts are the numbers chosen for the template's host ports that name none, in their order.
	HostPorts []int32 `json:"hostPorts,omitempty"`

	CreatedAt metav1.MicroTime `json:"createdAt"`
	// ChangedAt is when State last changed.
	ChangedAt metav1.MicroTime `json:"changedAt"`
	// StartAfter is the end of the restart delay.
	StartAfter *metav1.MicroTime `json:"startAfter,omitempty"`
	// MonitorUntil is when the task's end stops counting against the update that made it.
	MonitorUntil *metav1.MicroTime `json:"monitorUntil,omitempty"`
	// Monitored says that the update under way made the task, and has not yet counted it as failed.
	Monitored bool `json:"monitored,omitempty"`
	// Attempts counts the slot's restarts under this template, and Restarts lists those within the restart window.
	Attempts int64              `json:"attempts,omitempty"`
	Restarts []metav1.MicroTime `json:"restarts,omitempty"`
	// QuickEnds counts the tasks before this one that, in a row, ended within a minute.
	QuickEnds int32 `json:"quickEnds,omitempty"`
	// Refused lists nodes on which Kubernetes' scheduler found no room for the task.
	Refused []string `json:"refused,omitempty"`
}
