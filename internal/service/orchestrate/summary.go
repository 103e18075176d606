package orchestrate

import (
	"cmp"
	"slices"
	"strings"

	"slipway.dev/slipway/internal/api/slipway"
)

// crashLoop is the number of quick ends in a row at which a slot counts as failed.
const crashLoop = 3

const noAttemptLeft = "; the restart policy allows no further attempt"

// GaveUp is true if a service has failed because a slot will get no further task.
func GaveUp(status *slipway.ServiceStatus) bool {
	return status.Phase == slipway.PhaseFailed && strings.HasSuffix(status.Message, noAttemptLeft)
}

// summarize sets the counts, the phase and its reason.
func (s *step) summarize() {
	status, slots := s.status, s.slots()
	status.Desired, status.Running, status.Completed = int32(len(slots)), 0, 0
	if !s.spec().Mode.Global() {
		status.Desired = int32(s.replicas())
	}
	var failed, waiting string
	for _, tasks := range slots {
		wanted := tasks.wanted()
		switch {
		case tasks.running() != nil:
			status.Running++
			if len(wanted) > 1 {
				waiting = cmp.Or(waiting, s.describe(wanted.newest()))
			}
		case len(wanted) == 0 && tasks.newest().State == slipway.TaskComplete:
			status.Completed++
		case len(wanted) == 0:
			failed = cmp.Or(failed, s.describe(tasks.newest())+noAttemptLeft)
		case retried(tasks) && wanted.newest().QuickEnds >= crashLoop:
			failed = cmp.Or(failed, s.describe(lastFinished(tasks))+"; so were those before it")
		case retried(tasks):
			waiting = cmp.Or(waiting, s.describe(lastFinished(tasks))+"; it is tried again")
		case wanted.newest().QuickEnds >= crashLoop:
			failed = cmp.Or(failed, s.describe(lastFinished(tasks))+"; it keeps ending soon after its start")
		default:
			waiting = cmp.Or(waiting, s.describe(wanted.newest()))
		}
	}

	update := cmp.Or(status.Update, &slipway.UpdateStatus{})
	switch {
	case status.Invalid != "":
		status.Phase, status.Message = slipway.PhaseFailed, status.Invalid
	case update.State == slipway.UpdatePaused:
		status.Phase, status.Message = slipway.PhaseFailed, "the update paused because "+update.Cause
	case update.State == slipway.UpdateRollbackPaused:
		status.Phase, status.Message = slipway.PhaseFailed, "the rollback paused because "+update.Cause
	case s.underWay():
		status.Phase, status.Message = slipway.PhaseProgressing, cmp.Or(s.Missing, s.Awaited, waiting, update.Message)
	case status.RolledBack:
		status.Phase, status.Message = slipway.PhaseFailed, "the update was rolled back because "+cmp.Or(update.Cause, "it failed")
	case failed != "":
		status.Phase, status.Message = slipway.PhaseFailed, failed
	case waiting != "":
		status.Phase, status.Message = slipway.PhaseProgressing, waiting
	case status.Completed > 0 && status.Completed == status.Desired:
		status.Phase, status.Message = slipway.PhaseComplete, ""
	case s.spec().Mode.Job() && status.Desired > 0:
		status.Phase, status.Message = slipway.PhaseProgressing, "the job is running"
	default:
		status.Phase, status.Message = slipway.PhaseRunning, ""
	}
}

// retried reports whether a slot's wanted task will most likely be rejected as the last one was, such as for an image that cannot be pulled.
func retried(tasks slot) bool {
	last, next := lastFinished(tasks), tasks.wanted().newest()
	return last.State == slipway.TaskRejected && last.Template == next.Template && next.Error == ""
}

func lastFinished(tasks slot) *slipway.Task {
	for _, task := range slices.Backward(tasks) {
		if finished(task) {
			return task
		}
	}
	return tasks.newest()
}
