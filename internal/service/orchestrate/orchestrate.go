// Package orchestrate decides what happens next to a service's tasks.
//
// It is pure: a status and what was observed go in, and the next status comes
// out. The controller writes that status before it touches a pod, so a new
// controller carries on from wherever the last one stopped.
//
// Unless the update order is start-first, no task of a slot is told to run
// while another one of that slot is alive.
package orchestrate

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway.dev/slipway/internal/api/slipway"
	"slipway.dev/slipway/internal/service/placement"
)

// DefaultHistory is how many tasks each slot keeps, the present one included.
const DefaultHistory = 5

// World is what a step knows beside the service itself.
type World struct {
	Now time.Time
	// Pods is what each task's pod shows, by task ID.
	Pods  map[string]Observation
	Nodes []placement.Node
	// Loads returns what the other services take of the nodes. It is called only if a task needs a node.
	Loads func() placement.Loads
	// Missing says what keeps every task from starting, and Awaited which dependency keeps first attempts from it.
	Missing, Awaited string
	// History is the limit for each slot. A negative one means none.
	History int
}

// Observation is what a task's pod shows.
type Observation struct {
	State                slipway.TaskState
	Error                string
	Node                 string
	Address, ContainerID string
	ExitCode             *int32
	// Deleted says that the pod is being deleted.
	Deleted bool
	// UnschedulableSince is when Kubernetes' scheduler first found no room.
	UnschedulableSince time.Time
}

// step is one decision in the making.
type step struct {
	World
	uid    string
	status *slipway.ServiceStatus
	// tasks stands in for status.Tasks, so that pointers outlive an append.
	tasks []*slipway.Task
	nodes map[string]*placement.Node
	// template is the name of the current spec's.
	template string
	wake     time.Time
}

// Step moves the service's status on. It returns when to step again if nothing else happens, or the zero time.
func Step(service *slipway.StackService, world World) time.Time {
	if service.Status.Current == nil {
		return time.Time{}
	}
	s := newStep(service, world)
	ended := s.observe()
	before := s.template
	s.judge(ended)
	for _, task := range ended {
		// A task that has just set off a rollback leaves its slot to that, which then waits for the successor.
		if s.template == before || task.Template != before {
			s.restart(task)
		}
	}
	s.evict()
	s.fillSlots()
	s.update()
	s.start()
	s.place()
	s.prune()
	s.summarize()
	s.store()
	return s.wake
}

func newStep(service *slipway.StackService, world World) *step {
	// The status keeps microseconds, and a time must equal what is read back.
	world.Now = world.Now.Truncate(time.Microsecond)
	s := &step{World: world, uid: string(service.UID), status: &service.Status, nodes: map[string]*placement.Node{}}
	for _, task := range s.status.Tasks {
		s.tasks = append(s.tasks, &task)
	}
	for i := range world.Nodes {
		s.nodes[world.Nodes[i].Name] = &world.Nodes[i]
	}
	if s.status.Current != nil {
		s.useTemplate()
	}
	return s
}

func (s *step) store() {
	s.status.Tasks = nil
	for _, task := range s.tasks {
		s.status.Tasks = append(s.status.Tasks, *task)
	}
}

func (s *step) spec() *slipway.ServiceSpec { return s.status.Current }

func (s *step) now() metav1.MicroTime { return metav1.NewMicroTime(s.Now) }

func (s *step) in(d time.Duration) *metav1.MicroTime {
	return &metav1.MicroTime{Time: s.Now.Add(d).Truncate(time.Microsecond)}
}

// reached reports whether a time has come, and otherwise asks for a step then.
func (s *step) reached(t *metav1.MicroTime) bool {
	if t == nil || !s.Now.Before(t.Time) {
		return true
	}
	if s.wake.IsZero() || t.Time.Before(s.wake) {
		s.wake = t.Time
	}
	return false
}

func (s *step) task(id string) *slipway.Task {
	if i := slices.IndexFunc(s.tasks, func(t *slipway.Task) bool { return t.ID == id }); i >= 0 {
		return s.tasks[i]
	}
	return nil
}

// Wanted reports whether a task is meant to run, now or soon.
func Wanted(task *slipway.Task) bool {
	return !task.State.Ended() && !task.Desired.After(slipway.TaskComplete)
}

// NeedsPod reports whether the task's pod should exist and run.
func NeedsPod(service *slipway.StackService, task *slipway.Task) bool {
	return Wanted(task) && task.Desired != slipway.TaskReady &&
		(task.Node != "" || !placement.Pinned(service.Spec.Mode, &service.Status.Template(task.Template).Spec))
}

// alive reports whether a task may have a process, on a node that is still there.
func (s *step) alive(task *slipway.Task) bool {
	pod, ok := s.Pods[task.ID]
	return !task.State.Ended() || ok && !pod.State.Ended() && !s.lost(pod.Node)
}

func (s *step) lost(node string) bool {
	return node != "" && (s.nodes[node] == nil || s.nodes[node].Down)
}
