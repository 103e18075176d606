package orchestrate

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway.dev/slipway/internal/api/slipway"
	"slipway.dev/slipway/internal/service/placement"
)

const (
	defaultRestartDelay = 5 * time.Second
	// A rejection takes no time, so with no delay it would repeat as fast as the API server answers.
	leastDelayAfterRejection = time.Second
	// quickEnd is the life within which a task's end counts towards a crash loop.
	quickEnd = time.Minute
	// maxRestarts bounds the times kept for a restart window.
	maxRestarts = 100
)

func (s *step) policy(task *slipway.Task) slipway.RestartPolicy {
	if policy := s.status.Template(task.Template).Spec.Restart; policy != nil {
		return *policy
	}
	return slipway.RestartPolicy{}
}

// superseded reports whether the slot has another task that takes this one's place.
func (s *step) superseded(task *slipway.Task) bool {
	newer := false
	for _, other := range s.tasks {
		if other == task {
			newer = true
		} else if s.keyOf(other) == s.keyOf(task) && Wanted(other) && (newer || other.Template == s.template) {
			return true
		}
	}
	return false
}

// restart gives a task that ended by itself a successor, if its policy allows one.
func (s *step) restart(task *slipway.Task) {
	policy := s.policy(task)
	if policy.Condition == slipway.RestartNone || s.superseded(task) ||
		task.State == slipway.TaskComplete && (policy.Condition == slipway.RestartOnFailure || s.spec().Mode.Job()) {
		return
	}
	counted, recent := task.Attempts, []metav1.MicroTime(nil)
	if window := policy.Window.Or(0); window > 0 && policy.MaxAttempts > 0 {
		recent = slices.DeleteFunc(slices.Clone(task.Restarts), func(t metav1.MicroTime) bool { return s.Now.Sub(t.Time) >= window })
		counted, recent = int64(len(recent)), append(recent[max(0, len(recent)+1-maxRestarts):], s.now())
	}
	if policy.MaxAttempts > 0 && counted >= policy.MaxAttempts {
		return
	}
	delay := policy.Delay.Or(defaultRestartDelay)
	if task.State == slipway.TaskRejected {
		delay = max(delay, leastDelayAfterRejection)
	}
	next := s.add(s.keyOf(task))
	next.StartAfter, task.Restarts = s.in(delay), nil
	if next.Template != task.Template {
		return
	}
	next.Attempts, next.Restarts = task.Attempts+1, recent
	if s.Now.Sub(task.CreatedAt.Time) < delay+quickEnd {
		next.QuickEnds = task.QuickEnds + 1
	}
}

// keeps returns "" if a task of this placement may stay on the node, and otherwise why not.
func (s *step) keeps(name string, wanted *slipway.Placement) string {
	switch node := s.nodes[name]; {
	case name == "":
	case node == nil:
		return "node " + name + " was removed"
	case node.Down:
		return "node " + name + " is down"
	case node.Availability == placement.Drain:
		return "node " + name + " was drained"
	case node.Availability == placement.Active && !placement.Matches(wanted, node):
		return "node " + name + " no longer meets the constraints"
	}
	return ""
}

// evict moves the tasks that have lost their node or their pod. That is no fault of theirs, and costs no attempt.
func (s *step) evict() {
	for _, task := range slices.Clone(s.tasks) {
		if !Wanted(task) {
			continue
		}
		wanted := s.status.Template(task.Template).Spec.Placement
		if s.spec().Mode.Global() {
			wanted = s.spec().Task.Placement
		}
		why, delay := s.keeps(task.Node, wanted), time.Duration(0)
		if pod, exists := s.Pods[task.ID]; why == "" && (pod.Deleted || !exists) && task.State.After(slipway.TaskPending) {
			why, delay = "its pod was deleted", s.policy(task).Delay.Or(defaultRestartDelay)
		}
		if why == "" {
			continue
		}
		started := task.State.After(slipway.TaskPreparing)
		s.stop(task, slipway.TaskShutdown, why)
		// fillSlots serves a global service's nodes.
		if s.spec().Mode.Global() || s.superseded(task) || started && s.policy(task).Condition == slipway.RestartNone {
			continue
		}
		next := s.add(s.keyOf(task))
		next.StartAfter = s.in(delay)
		if next.Template == task.Template {
			next.Attempts, next.Restarts = task.Attempts, task.Restarts
			s.handOver(task, next)
		}
	}
}
