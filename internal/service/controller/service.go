package controller

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"slipway.dev/slipway/internal/api/slipway"
	"slipway.dev/slipway/internal/service/expose"
	"slipway.dev/slipway/internal/service/orchestrate"
	"slipway.dev/slipway/internal/service/placement"
	"slipway.dev/slipway/internal/service/pod"
)

// lookAgain is how often to look for what has no watch, such as a missing Secret.
const lookAgain = 3 * time.Second

// pass is one look at one service.
type pass struct {
	*controller
	key     key
	memory  *memory
	service *slipway.StackService
	cluster pod.Cluster
	nodes   []placement.Node
	// pods are the service's, by task ID.
	pods map[string]*corev1.Pod
}

func (c *controller) reconcileService(ctx context.Context, k key) error {
	stored, exists := get[*slipway.StackService](c.services, k.namespace, k.name)
	if !exists {
		c.forget(k)
		return c.sweep(ctx, k, "")
	}
	p := &pass{controller: c, key: k, memory: c.memoryOf(k, stored.UID), service: stored.DeepCopy()}
	if order, err := resourceversion.CompareResourceVersion(stored.ResourceVersion, p.memory.written); err == nil && order < 0 || stored.DeletionTimestamp != nil {
		return nil
	}
	if err := errors.Join(c.sweep(ctx, k, stored.UID), p.survey(ctx)); err != nil {
		return err
	}

	world := orchestrate.World{Now: time.Now(), Nodes: p.nodes, Loads: p.loads, History: c.history()}
	var err error
	if world.Pods, err = p.observe(ctx); err != nil {
		return err
	}
	orchestrate.Adopt(p.service, world, p.followed())
	if p.service.Status.Current == nil {
		return p.write(ctx, stored)
	}
	if world.Missing, err = p.missing(ctx); err != nil {
		return err
	}
	if world.Missing != "" {
		c.queue.AddAfter(k, lookAgain)
	}
	world.Awaited = p.awaited()
	if wake := orchestrate.Step(p.service, world); !wake.IsZero() {
		c.queue.AddAfter(k, time.Until(wake))
	}
	status := &p.service.Status
	status.Ports = expose.Publish(status.Current.Ports, status.Ports, p.claimPort)
	names := expose.NamesOf(p.service, p.cluster.Own, p.hostname)
	p.report(names.Warnings)
	if err := p.write(ctx, stored); err != nil {
		return err
	}

	// The policy comes first, so that no task is open for want of it.
	policyErr := keep(ctx, c, k, policies, expose.Policy(p.service))
	err = errors.Join(policyErr, p.expose(ctx, names))
	if p.memory.obstacle != "" && err == nil {
		c.queue.Add(k)
	}
	if p.memory.obstacle = ""; err != nil {
		p.memory.obstacle = err.Error()
	}
	return errors.Join(err, p.runPods(ctx, policyErr == nil), p.dropCopies(ctx))
}

func (p *pass) write(ctx context.Context, stored *slipway.StackService) error {
	if equality.Semantic.DeepEqual(stored.Status, p.service.Status) {
		return nil
	}
	written, err := p.own.Services(p.key.namespace).UpdateStatus(ctx, p.service, metav1.UpdateOptions{FieldManager: fieldManager})
	if err == nil {
		p.memory.written = written.ResourceVersion
	}
	return err
}

// report adds to the status what only the controller knows.
func (p *pass) report(warnings []string) {
	status := &p.service.Status
	template := orchestrate.TemplateOf(status.Current, status.Followed)
	// An error here shows as the task's.
	plan, _ := pod.Build(p.podTask(&slipway.Task{ID: slipway.ID(""), Slot: 1}, &template))
	warnings = slices.Concat(warnings, plan.Warnings, p.takenNames())
	obstacle := p.memory.obstacle
	if wanted := expose.LoadBalancer(p.service); wanted != nil && obstacle == "" {
		if balancer, ok := get[*corev1.Service](p.children[kubeServices], p.key.namespace, wanted.Name); !ok || len(balancer.Status.LoadBalancer.Ingress) == 0 {
			if p.cluster.Own {
				obstacle = expose.PortsClosed + " (see the events of Service " + wanted.Name + ")"
			} else {
				warnings = append(warnings, "ports: the cluster has given Service "+wanted.Name+" no load balancer")
			}
		}
	}
	if obstacle != "" && status.Phase != slipway.PhaseFailed && (status.Phase != slipway.PhaseProgressing || p.memory.obstacle != "") {
		status.Phase, status.Message = slipway.PhaseProgressing, obstacle
	}
	slices.Sort(warnings)
	status.Warnings = slices.Compact(warnings)
}

func (p *pass) claimPort(number int32) bool {
	for _, other := range list[*slipway.StackService](p.services, "") {
		has := func(port slipway.Port) bool { return port.Published == number }
		if other.UID != p.service.UID && (slices.ContainsFunc(other.Status.Ports, has) || slices.ContainsFunc(other.Spec.Ports, has)) {
			return false
		}
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if owner, chosen := p.chosenPorts[number]; chosen && owner != p.key {
		return false
	}
	p.chosenPorts[number] = p.key
	return true
}

func (p *pass) hostname(task *slipway.Task) string {
	template := p.service.Status.Template(task.Template)
	if template.Spec.Container.Hostname == "" {
		return ""
	}
	// A template that fails has kept the task from running.
	name, _ := p.podTask(task, template).Context().Text(template.Spec.Container.Hostname, nil)
	return name
}
