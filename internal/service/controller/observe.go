package controller

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway.dev/slipway/internal/api/slipway"
	"slipway.dev/slipway/internal/service/orchestrate"
	"slipway.dev/slipway/internal/service/pod"
)

// slowStart is how long a pod may prepare before its events are read for a reason, and how often they are read then.
const slowStart = 15 * time.Second

// eventLag is how far kubelet's events may trail a pod's status.
const eventLag = 4 * time.Second

// observe reads each task's pod.
func (p *pass) observe(ctx context.Context) (map[string]orchestrate.Observation, error) {
	observed, refusals := map[string]orchestrate.Observation{}, map[string]orchestrate.Observation{}
	// Before the cache: a pod leaves unseen only after it has entered that.
	p.memory.locked(func() {
		maps.DeleteFunc(p.memory.unseen, func(_ string, made *corev1.Pod) bool { return time.Since(made.CreationTimestamp.Time) > unseenFor })
		p.pods, refusals = maps.Clone(p.memory.unseen), maps.Clone(p.memory.refusals)
	})
	if len(p.pods) > 0 {
		p.queue.AddAfter(p.key, unseenFor)
	}
	for _, cached := range ownedBy[*corev1.Pod](p.controller.pods, p.key) {
		if metav1.IsControlledBy(cached, p.service) {
			p.pods[cached.Labels[slipway.LabelTask]] = cached
		}
	}

	explained := map[string]explanation{}
	for i := range p.service.Status.Tasks {
		task := &p.service.Status.Tasks[i]
		found, exists := p.pods[task.ID]
		refusal, refused := refusals[task.ID]
		switch {
		case !exists && refused && orchestrate.Wanted(task):
			observed[task.ID] = refusal
			delete(refusals, task.ID)
		case exists && found.Spec.NodeName == "" && pod.PinnedTo(found) != task.Node:
			// It waits at a node that the task has given up on.
			observed[task.ID] = orchestrate.Observation{State: slipway.TaskPending}
		case exists:
			o := pod.Observe(found)
			if err := p.explain(ctx, task, found, &o, explained); err != nil {
				return nil, err
			}
			observed[task.ID] = o
		}
	}
	p.memory.explained = explained
	p.memory.locked(func() {
		for id := range refusals {
			delete(p.memory.refusals, id)
		}
	})
	return observed, nil
}

// explain reads the events of a pod that is slow to start, or that a health check may have ended.
func (p *pass) explain(ctx context.Context, task *slipway.Task, found *corev1.Pod, o *orchestrate.Observation, explained map[string]explanation) error {
	if !orchestrate.Wanted(task) || o.Deleted {
		return nil
	}
	known, every := p.memory.explained[task.ID], slowStart
	switch {
	case o.ExitCode != nil && pod.Checked(&p.service.Status.Template(task.Template).Spec.Container):
		if every = time.Second; known.ended.IsZero() {
			known = explanation{ended: time.Now()}
		}
	case o.State.After(slipway.TaskPending) && !o.State.After(slipway.TaskStarting):
		p.queue.AddAfter(p.key, slowStart)
		if time.Since(found.CreationTimestamp.Time) < slowStart {
			return nil
		}
	default:
		return nil
	}
	if time.Since(known.at) >= every {
		events, err := p.kube.CoreV1().Events(p.key.namespace).List(ctx, metav1.ListOptions{FieldSelector: "involvedObject.uid=" + string(found.UID)})
		if err != nil {
			return fmt.Errorf("reading the events of pod %s: %w", found.Name, err)
		}
		known.at, known.events = time.Now(), events.Items
	}
	explained[task.ID] = known
	switch {
	case known.ended.IsZero():
		o.Error = pod.LastWarning(known.events)
	case pod.Unhealthy(known.events):
		o.State, o.Error = slipway.TaskFailed, strings.TrimSuffix("unhealthy container: "+pod.LastWarning(known.events), ": ")
	case (*o.ExitCode == 0 || *o.ExitCode > 128) && known.at.Sub(known.ended) < eventLag:
		// It may have been stopped, and the event be late.
		o.State, o.ExitCode, o.Error = task.State, nil, ""
		p.queue.AddAfter(p.key, every)
	}
	return nil
}
