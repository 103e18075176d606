package orchestrate_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway.dev/slipway/internal/api/slipway"
	"slipway.dev/slipway/internal/service/orchestrate"
	"slipway.dev/slipway/internal/service/placement"
)

// The images that the simulated pods know.
const (
	stays     = "stays"
	fails     = "fails"
	failsLate = "fails-late" // after 20 s
	completes = "completes"
	absent    = "absent"
)

const tick = 500 * time.Millisecond

type simulatedPod struct {
	orchestrate.Observation
	image string
	since time.Time
	// stranded says that the pod's node has been down. It could not be stopped then, and lingers a moment when the node returns.
	stranded bool
}

// simulation is one service on a few nodes. Pods take a random time for each of their steps.
type simulation struct {
	t       *testing.T
	random  *rand.Rand
	now     time.Time
	service *slipway.StackService
	nodes   []placement.Node
	pods    map[string]*simulatedPod
	history int
	awaited string
	// seen holds the last sight of every task that there ever was, in order of creation.
	seen  []slipway.Task
	index map[string]int
}

func simulate(t *testing.T, seed uint64, nodes int, spec slipway.ServiceSpec) *simulation {
	s := &simulation{
		t: t, random: rand.New(rand.NewPCG(seed, 1)), now: time.Unix(1e9, 0), history: orchestrate.DefaultHistory,
		service: &slipway.StackService{ObjectMeta: metav1.ObjectMeta{Name: "s", UID: "uid"}},
		pods:    map[string]*simulatedPod{}, index: map[string]int{},
	}
	for i := range nodes {
		s.nodes = append(s.nodes, placement.Node{Name: fmt.Sprint("n", i), Ready: true, Availability: placement.Active, Labels: map[string]string{"fit": "yes"}})
	}
	s.submit(func(next *slipway.ServiceSpec) { *next = spec })
	return s
}

func running(image string, replicas int32) slipway.ServiceSpec {
	return slipway.ServiceSpec{Name: "s", Mode: slipway.ModeReplicated, Replicas: &replicas, Task: slipway.TaskSpec{Container: slipway.Container{Image: image}}}
}

func (s *simulation) submit(change func(*slipway.ServiceSpec)) {
	change(&s.service.Spec)
	s.service.Generation++
}

func (s *simulation) status() *slipway.ServiceStatus { return &s.service.Status }

func (s *simulation) node(name string) *placement.Node {
	return &s.nodes[slices.IndexFunc(s.nodes, func(n placement.Node) bool { return n.Name == name })]
}

// step decides once. The status then passes through JSON, as if the controller had been killed.
func (s *simulation) step() {
	s.now = s.now.Add(tick)
	world := orchestrate.World{
		Now: s.now, Nodes: slices.Clone(s.nodes), History: s.history, Awaited: s.awaited, Pods: map[string]orchestrate.Observation{},
		Loads: func() placement.Loads { return placement.Loads{} },
	}
	for id, pod := range s.pods {
		world.Pods[id] = pod.Observation
		pod.stranded = pod.stranded || pod.Node != "" && s.node(pod.Node).Down
	}
	orchestrate.Adopt(s.service, world, nil)
	orchestrate.Step(s.service, world)
	data, err := json.Marshal(s.service)
	s.service = &slipway.StackService{}
	if err != nil || json.Unmarshal(data, s.service) != nil {
		s.t.Fatal("the status does not survive JSON", err)
	}
	for _, task := range s.status().Tasks {
		i, known := s.index[task.ID]
		if !known {
			i, s.index[task.ID], s.seen = len(s.seen), len(s.seen), append(s.seen, task)
		}
		if before := s.seen[i]; before.State.After(task.State) || before.Desired.After(task.Desired) || before.State.Ended() && before.State != task.State {
			s.t.Fatalf("a task moved backwards, from %+v to %+v", before, task)
		}
		s.seen[i] = task
	}
	// Sometimes the controller dies between its write and its acts.
	if s.random.IntN(8) > 0 {
		s.act()
	}
	s.movePods()
}

func (s *simulation) act() {
	tasks := map[string]slipway.Task{}
	for _, task := range s.status().Tasks {
		tasks[task.ID] = task
		if s.pods[task.ID] == nil && orchestrate.NeedsPod(s.service, &task) {
			s.pods[task.ID] = &simulatedPod{image: s.status().Template(task.Template).Spec.Container.Image, since: s.now}
			s.pods[task.ID].State = slipway.TaskPending
		}
	}
	for id, pod := range s.pods {
		if task, known := tasks[id]; !known || task.Desired == slipway.TaskRemove || !orchestrate.Wanted(&task) && pod.ExitCode == nil {
			pod.Deleted = true
		}
	}
}

func (s *simulation) movePods() {
	for _, id := range slices.Sorted(maps.Keys(s.pods)) {
		pod := s.pods[id]
		if s.random.IntN(3) == 0 || pod.Node != "" && s.node(pod.Node).Down {
			continue
		}
		switch {
		case pod.Deleted:
			delete(s.pods, id)
		case pod.State == slipway.TaskPending:
			node := s.nodes[s.random.IntN(len(s.nodes))]
			if pinned := s.seen[s.index[id]].Node; pinned != "" {
				node = *s.node(pinned)
			}
			if node.Takes() {
				pod.State, pod.Node = slipway.TaskPreparing, node.Name
			}
		case pod.State == slipway.TaskPreparing && pod.image == absent:
			pod.State = slipway.TaskRejected
		case pod.State == slipway.TaskPreparing:
			pod.State, pod.since = slipway.TaskRunning, s.now
		case pod.State != slipway.TaskRunning:
		case pod.image == fails, pod.image == failsLate && s.now.Sub(pod.since) > 20*time.Second:
			pod.State, pod.ExitCode = slipway.TaskFailed, new(int32(1))
		case pod.image == completes:
			pod.State, pod.ExitCode = slipway.TaskComplete, new(int32(0))
		}
	}
}

func (s *simulation) run(d time.Duration, each ...func()) {
	for end := s.now.Add(d); s.now.Before(end); {
		s.step()
		for _, check := range each {
			check()
		}
	}
}

// live counts, by slot, the pods that have or may get a process on a node that is up.
func (s *simulation) live() map[string]int {
	live := map[string]int{}
	for id, pod := range s.pods {
		task := s.seen[s.index[id]]
		if pod.State.Ended() || pod.stranded {
			continue
		}
		if s.service.Spec.Mode.Global() {
			live[task.Node]++
		} else {
			live[fmt.Sprint(task.Slot)]++
		}
	}
	return live
}

func (s *simulation) count(holds func(slipway.Task) bool) (n int) {
	for _, task := range s.seen {
		if holds(task) {
			n++
		}
	}
	return n
}

// serving lists the images of the running tasks, and their nodes.
func (s *simulation) serving() (images, nodes []string) {
	for _, task := range s.status().Tasks {
		if task.State == slipway.TaskRunning && orchestrate.Wanted(&task) {
			images, nodes = append(images, s.status().Template(task.Template).Spec.Container.Image), append(nodes, task.Node)
		}
	}
	slices.Sort(nodes)
	return images, nodes
}

func (s *simulation) expect(holds bool, format string, args ...any) {
	s.t.Helper()
	if !holds {
		status, _ := json.MarshalIndent(s.status(), "", " ")
		s.t.Fatalf(format+"\n%s", append(args, status)...)
	}
}

func (s *simulation) expectEnd(phase slipway.Phase, state slipway.UpdateState) {
	s.t.Helper()
	var got slipway.UpdateState
	if s.status().Update != nil {
		got = s.status().Update.State
	}
	s.expect(s.status().Phase == phase && got == state, "want phase %s and update %q", phase, state)
}

func seeded(t *testing.T, seeds uint64, test func(t *testing.T, seed uint64)) {
	if testing.Short() {
		seeds /= 5
	}
	for seed := range seeds {
		if !t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { test(t, seed) }) {
			return
		}
	}
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }
