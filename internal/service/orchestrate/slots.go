package orchestrate

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"slices"

	"slipway.dev/slipway/internal/api/slipway"
	"slipway.dev/slipway/internal/service/placement"
)

// slotKey is a number, or in the global modes a node.
type slotKey struct {
	number int32
	node   string
}

// slot is the tasks of one key, oldest first. It is never empty.
type slot []*slipway.Task

func (t slot) newest() *slipway.Task { return t[len(t)-1] }

func (t slot) wanted() slot {
	return slices.DeleteFunc(slices.Clone(t), func(task *slipway.Task) bool { return !Wanted(task) })
}

func (t slot) running() *slipway.Task {
	for _, task := range t {
		if Wanted(task) && task.State == slipway.TaskRunning {
			return task
		}
	}
	return nil
}

func (s *step) keyOf(task *slipway.Task) slotKey {
	if s.spec().Mode.Global() {
		return slotKey{node: task.Node}
	}
	return slotKey{number: task.Slot}
}

func (s *step) group(include func(*slipway.Task) bool) map[slotKey]slot {
	slots := map[slotKey]slot{}
	for _, task := range s.tasks {
		if include(task) {
			slots[s.keyOf(task)] = append(slots[s.keyOf(task)], task)
		}
	}
	return slots
}

func all(*slipway.Task) bool { return true }

// slots returns those that the service has now, in order.
func (s *step) slots() []slot {
	var slots []slot
	for key, tasks := range s.group(func(t *slipway.Task) bool {
		return t.Desired != slipway.TaskRemove && t.Iteration == s.status.Iteration
	}) {
		if !s.spec().Mode.Global() || len(tasks.wanted()) > 0 || finished(tasks.newest()) && s.keeps(key.node, s.spec().Task.Placement) == "" {
			slots = append(slots, tasks)
		}
	}
	slices.SortFunc(slots, func(a, b slot) int {
		return cmp.Or(cmp.Compare(a[0].Slot, b[0].Slot), cmp.Compare(a[0].Node, b[0].Node))
	})
	return slots
}

// finished reports whether a task ended by itself.
func finished(task *slipway.Task) bool {
	return task.State == slipway.TaskComplete || task.State == slipway.TaskFailed || task.State == slipway.TaskRejected
}

func (s *step) replicas() int {
	if replicas := s.spec().Replicas; replicas != nil {
		return int(*replicas)
	}
	return 1
}

// add makes a task of the current spec. It waits, as ready, until start finds that its turn has come.
func (s *step) add(key slotKey) *slipway.Task {
	s.status.TasksMade++
	task := &slipway.Task{
		ID: slipway.ID(fmt.Sprint(s.uid, "/", s.status.TasksMade)), Slot: key.number, Node: key.node,
		Template: s.template, Iteration: s.status.Iteration,
		Desired: slipway.TaskReady, State: slipway.TaskPending, CreatedAt: s.now(), ChangedAt: s.now(),
	}
	for i, port := range s.status.Template(s.template).HostPorts {
		if port.Published == 0 {
			// Linux's range of ephemeral ports, from which Docker takes them too.
			hash := fnv.New32a()
			fmt.Fprint(hash, task.ID, i)
			task.HostPorts = append(task.HostPorts, 32768+int32(hash.Sum32()%28000))
		}
	}
	s.tasks = append(s.tasks, task)
	return task
}

// fillSlots gives the service the slots that its mode asks for.
func (s *step) fillSlots() {
	taken, active := map[slotKey]bool{}, 0
	for _, tasks := range s.slots() {
		taken[s.keyOf(tasks[0])] = true
		active += min(1, len(tasks.wanted()))
	}
	spec := s.spec()
	switch spec.Mode {
	case slipway.ModeGlobal, slipway.ModeGlobalJob:
		for i := range s.Nodes {
			node := &s.Nodes[i]
			if key := (slotKey{node: node.Name}); !taken[key] && node.Takes() && placement.Matches(spec.Task.Placement, node) {
				s.add(key)
			}
		}
	case slipway.ModeReplicatedJob:
		limit := s.replicas()
		if spec.MaxConcurrent != nil && *spec.MaxConcurrent > 0 {
			limit = int(*spec.MaxConcurrent)
		}
		for number := int32(0); int(number) < s.replicas() && active < limit; number++ {
			if key := (slotKey{number: number}); !taken[key] {
				s.add(key)
				active++
			}
		}
	default:
		for key := (slotKey{number: 1}); len(taken) < s.replicas(); key.number++ {
			if !taken[key] {
				taken[key] = true
				s.add(key)
			}
		}
	}
}

// scaleDown removes the slots that do not run first, and then those on the most crowded nodes.
func (s *step) scaleDown() {
	slots := s.slots()
	if s.spec().Mode.Global() || len(slots) <= s.replicas() {
		return
	}
	crowd, onNode := map[*slipway.Task]int{}, map[string]int{}
	for _, tasks := range slots {
		crowd[tasks[0]] = len(slots) + 1
		if task := tasks.running(); task != nil {
			onNode[task.Node]++
			crowd[tasks[0]] = onNode[task.Node]
		}
	}
	slices.SortStableFunc(slots, func(a, b slot) int { return cmp.Compare(crowd[a[0]], crowd[b[0]]) })
	for _, tasks := range slots[s.replicas():] {
		for _, task := range tasks {
			task.Desired = slipway.TaskRemove
		}
	}
}

// maxHistory bounds the ended tasks of all slots together, which share one object.
const maxHistory = 1000

// prune forgets removed tasks, and ended ones past the history limit. A slot's newest task records its outcome, and stays.
func (s *step) prune() {
	forgotten := map[*slipway.Task]bool{}
	for _, task := range s.tasks {
		forgotten[task] = !s.alive(task) && (task.Desired == slipway.TaskRemove || s.spec().Mode.Global() && s.nodes[task.Node] == nil)
	}
	slots := s.group(func(t *slipway.Task) bool { return !forgotten[t] })
	limit := 1 + maxHistory/max(1, len(slots))
	if s.History >= 0 {
		limit = min(limit, max(1, s.History))
	}
	for _, tasks := range slots {
		for _, task := range tasks[:max(0, len(tasks)-limit)] {
			forgotten[task] = !s.alive(task)
		}
	}
	s.tasks = slices.DeleteFunc(s.tasks, func(t *slipway.Task) bool { return forgotten[t] })

	// The previous template keeps its files, for a rollback.
	used := map[string]bool{s.template: true}
	if s.status.Previous != nil {
		used[TemplateOf(s.status.Previous, s.status.Followed).Name] = true
	}
	for _, task := range s.tasks {
		used[task.Template] = true
	}
	s.status.Templates = slices.DeleteFunc(s.status.Templates, func(t slipway.TaskTemplate) bool { return !used[t.Name] })
}
