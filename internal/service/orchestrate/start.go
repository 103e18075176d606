package orchestrate

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway.dev/slipway/internal/api/slipway"
	"slipway.dev/slipway/internal/service/placement"
)

const (
	// patience is how long the scheduler gets to find room on the chosen node. It often refuses a pod at first, when the pod's claim is new.
	patience = 5 * time.Second
	// retryRefused is how long a task stays with one refusing node after all have refused.
	retryRefused  = 30 * time.Second
	failureWindow = 5 * time.Minute
)

// start tells each waiting task whose turn has come to run.
func (s *step) start() {
	slots := s.group(all)
	for _, task := range s.tasks {
		if task.Desired != slipway.TaskReady || !Wanted(task) || !s.reached(task.StartAfter) {
			continue
		}
		switch task.Error = ""; {
		case slices.ContainsFunc(slots[s.keyOf(task)], func(t *slipway.Task) bool { return !Wanted(t) && s.alive(t) }):
			// The slot's last task is still stopping.
		case s.Missing != "":
			task.Error = clip(s.Missing)
		case s.Awaited != "" && task.Attempts == 0:
			task.Error = clip(s.Awaited)
		case s.spec().Mode.Job():
			task.Desired, task.StartAfter = slipway.TaskComplete, nil
		default:
			task.Desired, task.StartAfter = slipway.TaskRunning, nil
		}
	}
}

// place chooses a node for each task that needs one, and another where the scheduler finds no room.
func (s *step) place() {
	if s.spec().Mode.Global() {
		return
	}
	var loads placement.Loads
	for _, task := range s.tasks {
		template := s.status.Template(task.Template)
		if !Wanted(task) || task.Desired == slipway.TaskReady || task.State != slipway.TaskPending || !placement.Pinned(s.spec().Mode, &template.Spec) {
			continue
		}
		since := s.Pods[task.ID].UnschedulableSince
		if task.Node != "" && (since.IsZero() || !s.reached(&metav1.MicroTime{Time: since.Add(patience)})) {
			continue
		}
		if loads == nil {
			loads = s.loads()
		}
		avoid := task.Refused
		if task.Node != "" {
			if s.reached(&metav1.MicroTime{Time: since.Add(retryRefused)}) {
				avoid = nil
			}
			avoid = append(slices.Clone(avoid), task.Node)
		}
		node, why := placement.Choose(template, s.Nodes, loads, avoid)
		if node == "" {
			if task.Node == "" {
				task.Error = why
			}
			continue
		}
		if task.Node != "" {
			loads.Of(task.Node).Own--
		}
		task.Node, task.Refused, task.Error = node, avoid, ""
		loads.Of(node).Own++
		loads.Of(node).Add(template)
	}
}

func (s *step) loads() placement.Loads {
	loads := s.Loads()
	for _, task := range s.tasks {
		if task.Node == "" {
			continue
		}
		load := loads.Of(task.Node)
		if Wanted(task) {
			load.Own++
		}
		if s.alive(task) {
			load.Add(s.status.Template(task.Template))
		}
		if finished(task) && task.State != slipway.TaskComplete && task.Template == s.template && s.Now.Sub(task.ChangedAt.Time) < failureWindow {
			load.Failures++
		}
	}
	return loads
}
