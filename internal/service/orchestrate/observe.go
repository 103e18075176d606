package orchestrate

import (
	"slipway.dev/slipway/internal/api/slipway"
)

// maxError keeps the errors of many tasks from filling the object.
const maxError = 300

// observe brings the tasks up to their pods, and returns those that have ended by themselves.
func (s *step) observe() (ended []*slipway.Task) {
	for _, task := range s.tasks {
		if task.State.Ended() {
			continue
		}
		pod, exists := s.Pods[task.ID]
		if pod.Node != "" {
			task.Node = pod.Node
		}
		switch {
		case !Wanted(task):
			s.observeStop(task, pod, exists)
		case exists && !pod.Deleted:
			s.record(task, pod)
			if task.State.Ended() {
				if task.Desired != slipway.TaskComplete || task.State != slipway.TaskComplete {
					task.Desired = slipway.TaskShutdown
				}
				ended = append(ended, task)
			}
		}
	}
	return ended
}

func (s *step) record(task *slipway.Task, pod Observation) {
	if task.State.After(pod.State) && pod.State != slipway.TaskPending {
		return
	}
	s.advance(task, pod.State)
	task.Error, task.ExitCode = clip(pod.Error), pod.ExitCode
	if pod.ContainerID != "" {
		task.ContainerID = pod.ContainerID
	}
	if task.State.After(slipway.TaskPending) {
		task.Refused, task.StartAfter = nil, nil
	}
	if !task.State.Ended() && pod.Address != "" {
		task.Address = pod.Address
	}
}

func (s *step) observeStop(task *slipway.Task, pod Observation, exists bool) {
	switch {
	case !exists || pod.State.Ended():
		s.advance(task, slipway.TaskShutdown)
		task.ExitCode = pod.ExitCode
	case s.lost(pod.Node):
		s.advance(task, slipway.TaskOrphaned)
	}
}

// advance is the one place where a task's state changes.
func (s *step) advance(task *slipway.Task, state slipway.TaskState) {
	if !state.After(task.State) {
		return
	}
	task.State, task.ChangedAt = state, s.now()
	if state == slipway.TaskRunning && task.Monitored {
		task.MonitorUntil = s.in(s.pace().monitor)
	}
	if state.Ended() {
		task.Address, task.StartAfter, task.Refused = "", nil, nil
	}
}

// stop tells a task to end. One that has no pod ends at once.
func (s *step) stop(task *slipway.Task, desired slipway.TaskState, why string) {
	if desired.After(task.Desired) {
		task.Desired = desired
	}
	if !task.State.Ended() {
		task.Error = why
		pod, exists := s.Pods[task.ID]
		s.observeStop(task, pod, exists)
	}
}

func clip(text string) string {
	if runes := []rune(text); len(runes) > maxError {
		return string(runes[:maxError/2]) + " … " + string(runes[len(runes)-maxError/2:])
	}
	return text
}
