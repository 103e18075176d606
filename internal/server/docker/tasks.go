package docker

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/moby/moby/api/types/swarm"

	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/api/slipway"
	"slipway.dev/slipway/internal/service/expose"
	"slipway.dev/slipway/internal/service/manage"
	"slipway.dev/slipway/internal/service/orchestrate"
)

// surroundings are what tasks name, and Docker knows by ID.
type surroundings struct {
	networks
	nodes []manage.Node
}

func (c *call) surroundings() (s surroundings, err error) {
	if s.networks, err = c.session.Networks(c); err == nil {
		s.nodes, err = c.session.Nodes(c)
	}
	return s, err
}

// nodeID is the name itself for a node that has been removed.
func (s surroundings) nodeID(name string) string {
	if i := slices.IndexFunc(s.nodes, func(n manage.Node) bool { return n.Name == name }); i >= 0 {
		return s.nodes[i].ID
	}
	return name
}

var taskMessages = map[slipway.TaskState]string{
	slipway.TaskNew: "created", slipway.TaskPending: "pending task scheduling", slipway.TaskAssigned: "scheduler assigned task to node",
	slipway.TaskReady: "prepared", slipway.TaskRunning: "started", slipway.TaskFailed: "started", slipway.TaskComplete: "finished",
}

func (s surroundings) task(t manage.Task) swarm.Task {
	changed, spec := t.ChangedAt.UTC(), t.Spec()
	out := swarm.Task{
		ID: t.ID, Meta: swarm.Meta{Version: swarm.Version{Index: uint64(changed.UnixMilli())}, CreatedAt: t.CreatedAt.UTC(), UpdatedAt: changed},
		Annotations: swarm.Annotations{Labels: map[string]string{}}, Spec: s.writing(t.Service.Namespace).task(spec),
		ServiceID: t.Service.ID, Slot: int(t.Slot), NodeID: s.nodeID(t.Node), DesiredState: swarm.TaskState(t.Desired),
		Status: swarm.TaskStatus{Timestamp: changed, State: swarm.TaskState(t.State), Message: cmp.Or(taskMessages[t.State], string(t.State)), Err: t.Error},
	}
	if t.ContainerID != "" || t.ExitCode != nil {
		out.Status.ContainerStatus = &swarm.ContainerStatus{ContainerID: t.ContainerID, ExitCode: int(value(t.ExitCode))}
	}
	if t.Service.Spec.Mode.Job() {
		out.JobIteration = &swarm.Version{Index: uint64(t.Iteration)}
	}
	if template := t.Service.Status.Template(t.Template); template != nil && t.State == slipway.TaskRunning {
		chosen := t.HostPorts
		for _, port := range template.HostPorts {
			if port.Published == 0 && len(chosen) > 0 {
				port.Published, chosen = chosen[0], chosen[1:]
			}
			out.Status.PortStatus.Ports = append(out.Status.PortStatus.Ports, portOut(port))
		}
	}
	for _, n := range s.networks {
		if n.Namespace == t.Service.Namespace && slices.ContainsFunc(spec.Networks, func(a slipway.NetworkAttachment) bool { return a.Network == n.Name }) {
			attachment := swarm.NetworkAttachment{Network: swarm.Network{ID: n.ID, Spec: swarm.NetworkSpec{Annotations: swarm.Annotations{Name: n.Spec.Name, Labels: n.Spec.Labels}}}}
			if address, err := netip.ParseAddr(t.Address); err == nil {
				attachment.Addresses = []netip.Prefix{netip.PrefixFrom(address, address.BitLen())}
			}
			out.NetworksAttachments = append(out.NetworksAttachments, attachment)
		}
	}
	return out
}

// progressFilter is sent by nothing but the client's progress display.
const progressFilter = "_up-to-date"

func listTasks(c *call) error {
	f, err := c.filters()
	if err != nil {
		return err
	}
	services, err := c.session.Services(c)
	if err != nil {
		return err
	}
	around, err := c.surroundings()
	if err != nil {
		return err
	}
	var tasks []manage.Task
	for _, s := range services {
		if named := f["service"]; named != nil && !slices.ContainsFunc(named, func(ref string) bool { return ref == s.Spec.Name || strings.HasPrefix(s.ID, ref) }) {
			continue
		}
		shown := s.Tasks()
		if f[progressFilter] != nil {
			if shown, err = progressOf(s); err != nil {
				return err
			}
		}
		tasks = append(tasks, shown...)
	}
	done := func(manage.Task, string) bool { return true }
	tasks, err = filtered(c, tasks, tests[manage.Task]{
		"service": done, progressFilter: done,
		"runtime":       func(_ manage.Task, runtime string) bool { return runtime == string(swarm.RuntimeContainer) },
		"id":            func(t manage.Task, id string) bool { return strings.HasPrefix(t.ID, id) },
		"desired-state": func(t manage.Task, state string) bool { return strings.EqualFold(string(t.Desired), state) },
		"label":         func(t manage.Task, label string) bool { return hasLabel(t.Service.Spec.Labels, label) },
		"node": func(t manage.Task, ref string) bool {
			return t.Node == ref || strings.HasPrefix(around.nodeID(t.Node), ref)
		},
		"name": func(t manage.Task, name string) bool {
			slot := fmt.Sprint(t.Slot)
			if t.Service.Spec.Mode.Global() {
				slot = around.nodeID(t.Node)
			}
			return strings.HasPrefix(t.Service.Spec.Name+"."+slot+"."+t.ID, name)
		},
	})
	if err != nil {
		return err
	}
	return replyList(c, tasks, around.task)
}

// progressOf returns a service's tasks for the progress display, which takes
// nothing but running tasks for success, and any running tasks for it. So a task
// that has completed for good counts as running, one whose ports are closed does not,
// and an automatic rollback or a slot that has given up ends in an error.
func progressOf(s manage.Service) ([]manage.Task, error) {
	update, rolledBack := value(s.Status.Update), s.Observed() && s.Status.RolledBack
	if rolledBack && update.State == slipway.UpdateRollbackCompleted {
		return nil, fault.Precondition.Errorf("the update of %s was rolled back because %s", s.Spec.Name, cmp.Or(update.Cause, "it failed"))
	}
	if s.Observed() && orchestrate.GaveUp(&s.Status) {
		return nil, fault.Precondition.Errorf("%s", s.Status.Message)
	}
	current, _ := s.Specs()
	endsForGood := !current.Mode.Job() && cmp.Or(value(current.Task.Restart).Condition, slipway.RestartAny) != slipway.RestartAny
	return mapped(s.Current(), func(t manage.Task) manage.Task {
		t.Task = new(*t.Task)
		if endsForGood && t.State == slipway.TaskComplete && t.Desired != slipway.TaskRemove {
			t.State, t.Desired = slipway.TaskRunning, slipway.TaskRunning
		}
		if rolledBack && t.State == slipway.TaskRunning {
			t.State = slipway.TaskStarting
		}
		if t.State == slipway.TaskRunning && strings.HasPrefix(s.Status.Message, expose.PortsClosed) {
			t.State, t.Error = slipway.TaskStarting, s.Status.Message
		}
		return t
	}), nil
}

func inspectTask(c *call) error {
	task, err := c.session.Task(c, c.id())
	if err != nil {
		return err
	}
	around, err := c.surroundings()
	if err != nil {
		return err
	}
	return c.reply(around.task(task))
}
