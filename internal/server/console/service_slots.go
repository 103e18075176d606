package console

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"

	"slipway.dev/slipway/internal/api/slipway"
	"slipway.dev/slipway/internal/service/manage"
)

// slot is one place that a service keeps filled.
type slot struct {
	number int32
	Name   string
	Tone   tone
	// Present has the newest task, any other that has not ended, and the failure that the slot has yet to recover from.
	// Earlier has the rest. Both have the newest first.
	Present, Earlier []taskView
}

type taskView struct {
	manage.Task
	Badge state
	Image string
	// Outdated says that it was made from another spec than the one in force.
	Outdated bool
}

// withoutDigest shortens an image that is pinned as well as tagged.
func withoutDigest(image string) string {
	name, _, _ := strings.Cut(image, "@")
	return name
}

func viewOfTask(task manage.Task) taskView {
	spec, _ := task.Service.Specs()
	made, wanted := *task.Spec(), spec.Task
	// A change of placement alone leaves a task that still fits.
	made.Placement, wanted.Placement = nil, nil
	view := taskView{Task: task, Badge: stateOf(task.State), Image: withoutDigest(made.Container.Image), Outdated: !equality.Semantic.DeepEqual(made, wanted)}
	switch {
	case task.State.Ended():
	case task.Desired.After(slipway.TaskComplete):
		view.Badge = state{"Stopping", busy}
	case task.Desired == slipway.TaskReady && task.Error == "":
		view.Badge = stateOf("Waiting")
	case task.State != slipway.TaskRunning && task.Error == "":
		view.Badge.Tone = busy
	}
	return view
}

func slotsOf(service manage.Service) (slots []slot) {
	index := map[string]int{}
	for _, task := range slices.Backward(service.Tasks()) {
		name := fmt.Sprint("Slot ", task.Slot)
		if service.Spec.Mode.Global() {
			name = "Node " + task.Node
		}
		view := viewOfTask(task)
		at, known := index[name]
		if !known {
			at, index[name], slots = len(slots), len(slots), append(slots, slot{number: task.Slot, Name: name, Tone: view.Badge.Tone})
		}
		s := &slots[at]
		explains := len(s.Present) == 1 && len(s.Earlier) == 0 && s.Tone != good && s.Tone != bad && view.Badge.Tone == bad
		if known && task.State.Ended() && !explains {
			s.Earlier = append(s.Earlier, view)
		} else {
			s.Present, s.Tone = append(s.Present, view), worse(s.Tone, view.Badge.Tone)
		}
	}
	slices.SortFunc(slots, func(a, b slot) int { return cmp.Or(cmp.Compare(a.number, b.number), cmp.Compare(a.Name, b.Name)) })
	return slots
}

// rollout is a service's last update or rollback.
type rollout struct {
	*slipway.UpdateStatus
	State       state
	Done, Total int
}

var updateStates = map[slipway.UpdateState]state{
	slipway.UpdateUpdating:          {"Updating", busy},
	slipway.UpdatePaused:            {"Paused", warn},
	slipway.UpdateCompleted:         {"Completed", good},
	slipway.UpdateRollbackStarted:   {"Rolling back", busy},
	slipway.UpdateRollbackPaused:    {"Rollback paused", warn},
	slipway.UpdateRollbackCompleted: {"Rolled back", warn},
}

func rolloutOf(service manage.Service, slots []slot) *rollout {
	update := service.Status.Update
	if update == nil {
		return nil
	}
	r := &rollout{UpdateStatus: update, State: cmp.Or(updateStates[update.State], stateOf(update.State)), Total: int(service.Status.Desired)}
	for _, s := range slots {
		if slices.ContainsFunc(s.Present, func(t taskView) bool { return !t.Outdated && t.Badge.Tone == good }) {
			r.Done++
		}
	}
	return r
}
