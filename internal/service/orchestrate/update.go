package orchestrate

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"slipway.dev/slipway/internal/api/slipway"
)

const defaultMonitor = 5 * time.Second

// pace is an UpdateConfig with its defaults.
type pace struct {
	parallelism    int
	delay, monitor time.Duration
	ratio          float64
	action         string
	startFirst     bool
}

func (s *step) rollingBack() bool {
	return s.status.Update != nil && s.status.Update.State == slipway.UpdateRollbackStarted
}

func (s *step) underWay() bool {
	return s.rollingBack() || s.status.Update != nil && s.status.Update.State == slipway.UpdateUpdating
}

func (s *step) pace() pace {
	config := s.spec().Update
	if s.rollingBack() {
		config = s.spec().Rollback
	}
	config = cmp.Or(config, &slipway.UpdateConfig{})
	p := pace{
		parallelism: 1, delay: config.Delay.Or(0), monitor: cmp.Or(config.Monitor.Or(0), defaultMonitor),
		action: config.FailureAction, startFirst: config.Order == slipway.OrderStartFirst,
	}
	if config.Parallelism != nil {
		p.parallelism = int(*config.Parallelism)
	}
	p.ratio, _ = strconv.ParseFloat(config.MaxFailureRatio, 64) // absent means 0
	return p
}

// outdated returns the slots that the update has yet to take in hand.
func (s *step) outdated() []slot {
	started := cmp.Or(s.status.Update, &slipway.UpdateStatus{StartedAt: s.now()}).StartedAt
	slots := slices.DeleteFunc(s.slots(), func(tasks slot) bool {
		if node := s.nodes[tasks[0].Node]; s.spec().Mode.Global() && (node == nil || !node.Takes()) {
			return true
		}
		return len(tasks.wanted()) == 0 && tasks.newest().Template == s.template ||
			slices.ContainsFunc(tasks, func(t *slipway.Task) bool {
				return t.Template == s.template && (Wanted(t) || !t.CreatedAt.Before(&started))
			})
	})
	// Replacing what does not run costs nothing, and may free a node for the rest.
	idle := slices.DeleteFunc(slices.Clone(slots), func(t slot) bool { return t.running() != nil })
	return append(idle, slices.DeleteFunc(slots, func(t slot) bool { return t.running() == nil })...)
}

// judge counts the update's new tasks that ended too early, and acts once they are too many.
func (s *step) judge(ended []*slipway.Task) {
	for _, task := range ended {
		early := task.Monitored && (task.MonitorUntil == nil || s.Now.Before(task.MonitorUntil.Time))
		if !early || !s.underWay() {
			continue
		}
		update, pace := s.status.Update, s.pace()
		update.Failures++
		if pace.action == slipway.FailureContinue || float64(update.Failures)/float64(max(1, update.Slots)) <= pace.ratio {
			continue
		}
		cause := s.describe(task)
		because := "due to failure or early termination of task " + task.ID
		switch {
		case s.rollingBack():
			update.State, update.Message = slipway.UpdateRollbackPaused, "rollback paused "+because
		case pace.action == slipway.FailureRollback && s.status.Previous != nil:
			s.status.Current, s.status.Previous = s.status.Previous, nil
			s.status.RolledBack, s.status.UpdatedAt = true, s.in(0)
			s.begin(slipway.UpdateRollbackStarted)
			update = s.status.Update
			update.Message = "update rolled back " + because
		default:
			update.State, update.Message = slipway.UpdatePaused, "update paused "+because
		}
		update.Cause, update.Workers, update.WatchUntil = cause, nil, nil
	}
}

// handOver makes the update wait for a task in place of one that was moved.
func (s *step) handOver(from, to *slipway.Task) {
	if !s.underWay() {
		return
	}
	for i, worker := range s.status.Update.Workers {
		if worker.Task == from.ID && worker.Until == nil {
			s.status.Update.Workers[i].Task, to.Monitored = to.ID, true
		}
	}
}

// update lets each idle worker take the next outdated slot.
func (s *step) update() {
	s.retire()
	if last := s.status.Update; s.spec().Mode == slipway.ModeGlobal && (last == nil || last.CompletedAt != nil) && len(s.outdated()) > 0 {
		// A node that was paused during the update takes tasks again.
		s.begin(slipway.UpdateUpdating)
	}
	if !s.underWay() {
		return
	}
	update, pace := s.status.Update, s.pace()
	busy := update.Workers[:0]
	for _, worker := range update.Workers {
		if task := s.task(worker.Task); worker.Until == nil && (task == nil || !Wanted(task) || task.State == slipway.TaskRunning) {
			worker.Until = s.in(pace.delay)
		}
		if worker.Until == nil || !s.reached(worker.Until) {
			busy = append(busy, worker)
		}
	}
	update.Workers = busy

	outdated := s.outdated()
	for _, tasks := range outdated {
		// A task that could not start must not cost the slot the one that it has.
		if pace.parallelism > 0 && len(update.Workers) >= pace.parallelism || s.Missing != "" || s.Awaited != "" {
			break
		}
		for _, old := range tasks.wanted() {
			if !pace.startFirst || old != tasks.running() {
				s.stop(old, slipway.TaskShutdown, "")
			}
		}
		task := s.add(s.keyOf(tasks[0]))
		task.Monitored, update.WatchUntil = true, nil
		update.Workers = append(update.Workers, slipway.UpdateWorker{Task: task.ID})
	}
	if len(outdated) == 0 && len(update.Workers) == 0 {
		s.finish(pace)
	}
}

// retire stops what is left of a slot once its up-to-date task runs. That ends a start-first replacement.
func (s *step) retire() {
	for _, tasks := range s.group(Wanted) {
		i := slices.IndexFunc(tasks, func(t *slipway.Task) bool { return t.Template == s.template && t.State == slipway.TaskRunning })
		for _, task := range tasks {
			if i >= 0 && task != tasks[i] {
				s.stop(task, slipway.TaskShutdown, "")
			}
		}
	}
}

// finish watches the last tasks for one more period, and then completes the update.
func (s *step) finish(pace pace) {
	update := s.status.Update
	if update.WatchUntil == nil && update.Slots > 0 {
		period := pace.monitor
		if pace.delay >= pace.monitor {
			period = pace.delay + time.Second
		}
		update.WatchUntil = s.in(period)
	}
	if !s.reached(update.WatchUntil) {
		return
	}
	if s.rollingBack() {
		update.State, update.Message = slipway.UpdateRollbackCompleted, "rollback completed"
	} else {
		update.State, update.Message = slipway.UpdateCompleted, "update completed"
	}
	update.CompletedAt, update.WatchUntil, update.Workers = s.in(0), nil, nil
	for _, task := range s.tasks {
		task.Monitored, task.MonitorUntil = false, nil
	}
}

// describe says which task it is and how it stands.
func (s *step) describe(task *slipway.Task) string {
	name := fmt.Sprintf("%s.%d", s.spec().Name, task.Slot)
	if s.spec().Mode.Global() {
		name = s.spec().Name + " on " + task.Node
	}
	if task.Error == "" {
		return fmt.Sprintf("task %s is %s", name, task.State)
	}
	return fmt.Sprintf("task %s is %s: %s", name, task.State, task.Error)
}
