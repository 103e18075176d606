package pod

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"slipway.dev/slipway/internal/api/slipway"
	"slipway.dev/slipway/internal/health"
	"slipway.dev/slipway/internal/service/orchestrate"
)

// hopeless are the reasons for waiting on which Swarm rejects a task, where kubelet would try for ever.
var hopeless = []string{"ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName", "CreateContainerConfigError", "CreateContainerError"}

// Observe reads a pod as a task.
func Observe(pod *corev1.Pod) orchestrate.Observation {
	o := orchestrate.Observation{State: slipway.TaskAssigned, Node: pod.Spec.NodeName, Address: pod.Status.PodIP, Deleted: pod.DeletionTimestamp != nil}
	if o.Node == "" {
		o.State = slipway.TaskPending
		for _, condition := range pod.Status.Conditions {
			if condition.Type == corev1.PodScheduled && condition.Reason == corev1.PodReasonUnschedulable {
				why, _, _ := strings.Cut(condition.Message, " preemption:")
				o.Error, o.UnschedulableSince = "no suitable node ("+strings.TrimRight(why, ".,")+")", condition.LastTransitionTime.Time
			}
		}
		return o
	}
	var container corev1.ContainerStatus
	if i := slices.IndexFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.Name == slipway.TaskContainer }); i >= 0 {
		container = pod.Status.ContainerStatuses[i]
		_, o.ContainerID, _ = strings.Cut(container.ContainerID, "://")
	}
	switch state := container.State; {
	case pod.Status.Phase == corev1.PodFailed && pod.Status.Reason != "":
		// kubelet refused or evicted the pod.
		o.State, o.Error = slipway.TaskFailed, pod.Status.Reason+": "+pod.Status.Message
		if container.ContainerID == "" {
			o.State = slipway.TaskRejected
		}
	case state.Terminated != nil:
		o.ExitCode = &state.Terminated.ExitCode
		o.State, o.Error = outcome(state.Terminated)
	case pod.Status.Phase == corev1.PodFailed:
		o.State, o.Error = slipway.TaskFailed, cmp.Or(pod.Status.Message, "its pod failed")
	case state.Running != nil && container.Ready:
		o.State = slipway.TaskRunning
	case state.Running != nil:
		o.State = slipway.TaskStarting
	case state.Waiting != nil && slices.Contains(hopeless, state.Waiting.Reason) && !strings.Contains(state.Waiting.Message, "timed out waiting"):
		o.State, o.Error = slipway.TaskRejected, cmp.Or(health.WhyWaiting(container), state.Waiting.Reason)
	case state.Waiting != nil:
		o.State = slipway.TaskPreparing
	}
	return o
}

func outcome(end *corev1.ContainerStateTerminated) (slipway.TaskState, string) {
	switch {
	case end.ExitCode == 0:
		return slipway.TaskComplete, ""
	case end.Reason == "StartError" || end.Reason == "ContainerStatusUnknown":
		return slipway.TaskFailed, "starting container failed: " + end.Message
	case end.Reason == "OOMKilled":
		return slipway.TaskFailed, fmt.Sprintf("task: non-zero exit (%d): out of memory", end.ExitCode)
	}
	return slipway.TaskFailed, fmt.Sprintf("task: non-zero exit (%d)", end.ExitCode)
}

// LastWarning returns the message of a pod's newest warning, such as why it does not start.
func LastWarning(events []corev1.Event) (message string) {
	var at time.Time
	for _, event := range events {
		if event.Type == corev1.EventTypeWarning && !event.LastTimestamp.Time.Before(at) {
			message, at = strings.TrimSpace(event.Message), event.LastTimestamp.Time
		}
	}
	return message
}

// Unhealthy reports whether kubelet ended a pod that nobody deleted or evicted. Its status looks the same as after an exit.
func Unhealthy(events []corev1.Event) bool {
	return slices.ContainsFunc(events, func(event corev1.Event) bool { return event.Reason == "Killing" })
}
