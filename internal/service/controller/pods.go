package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway.dev/slipway/internal/api/slipway"
	"slipway.dev/slipway/internal/service/orchestrate"
	"slipway.dev/slipway/internal/service/placement"
	"slipway.dev/slipway/internal/service/pod"
)

const podRequestsAtOnce = 16

// rejection is a reason for which a task can never get a pod.
type rejection struct{ error }

// runPods makes the pods agree with the status that was just written. A pod that ended by itself stays while its task does, for its log.
func (p *pass) runPods(ctx context.Context, mayCreate bool) error {
	var group errgroup.Group
	group.SetLimit(podRequestsAtOnce)
	tasks := map[string]*slipway.Task{}
	for i := range p.service.Status.Tasks {
		task := &p.service.Status.Tasks[i]
		tasks[task.ID] = task
		if mayCreate && p.pods[task.ID] == nil && orchestrate.NeedsPod(p.service, task) {
			group.Go(func() error { return p.create(ctx, task) })
		}
	}
	for id, found := range p.pods {
		task, options := tasks[id], metav1.DeleteOptions{}
		switch {
		case found.DeletionTimestamp != nil:
			continue
		case task == nil || task.Desired == slipway.TaskRemove:
		case !orchestrate.Wanted(task):
			if o := pod.Observe(found); o.ExitCode != nil || found.Status.Phase == corev1.PodFailed {
				continue
			}
		case found.Spec.NodeName == "" && pod.PinnedTo(found) != task.Node && found.ResourceVersion != "":
			// The scheduler may bind it meanwhile, and then it stays.
			options.Preconditions = &metav1.Preconditions{ResourceVersion: &found.ResourceVersion}
		default:
			continue
		}
		group.Go(func() error {
			return ignoreNotFound(p.kube.CoreV1().Pods(found.Namespace).Delete(ctx, found.Name, options))
		})
	}
	return group.Wait()
}

func (p *pass) podTask(task *slipway.Task, template *slipway.TaskTemplate) pod.Task {
	t := pod.Task{Cluster: p.cluster, Service: p.service, Task: task, Template: template}
	if i := slices.IndexFunc(p.nodes, func(n placement.Node) bool { return n.Name == task.Node }); i >= 0 {
		t.Node = &p.nodes[i]
	}
	t.Internal = len(template.Spec.Networks) > 0 && !slices.ContainsFunc(template.Spec.Networks, func(attachment slipway.NetworkAttachment) bool {
		network, exists := get[*slipway.StackNetwork](p.networks, p.key.namespace, attachment.Network)
		return !exists || !network.Spec.Internal
	})
	return t
}

// create makes a task's pod. The next pass tells the task of a failure.
func (p *pass) create(ctx context.Context, task *slipway.Task) error {
	err := p.tryCreate(ctx, p.podTask(task, p.service.Status.Template(task.Template)))
	refusal := orchestrate.Observation{State: slipway.TaskPending}
	if apierrors.IsInvalid(err) || errors.As(err, new(rejection)) || apierrors.IsForbidden(err) && strings.Contains(err.Error(), "violates PodSecurity") {
		refusal.State = slipway.TaskRejected
	}
	p.memory.locked(func() {
		if delete(p.memory.refusals, task.ID); err != nil {
			refusal.Error = err.Error()
			p.memory.refusals[task.ID] = refusal
		}
	})
	if refusal.State == slipway.TaskRejected {
		p.queue.Add(p.key)
		return nil
	}
	return err
}

func (p *pass) tryCreate(ctx context.Context, t pod.Task) error {
	plan, err := pod.Build(t)
	if err != nil {
		return rejection{err}
	}
	if err := p.fillTemplates(ctx, t, plan.Pod.Spec.Containers[0].Env); err != nil {
		return err
	}
	options := metav1.CreateOptions{FieldManager: fieldManager}
	for _, claim := range plan.Claims {
		if _, exists := get[metav1.Object](p.claims, claim.Namespace, claim.Name); !exists {
			if _, err := p.kube.CoreV1().PersistentVolumeClaims(claim.Namespace).Create(ctx, claim, options); err != nil && !apierrors.IsAlreadyExists(err) {
				return fmt.Errorf("creating the claim %s: %w", claim.Name, err)
			}
		}
	}
	if name := plan.Pod.Spec.RuntimeClassName; name != nil && *name == pod.RuntimeClass && !p.hasClass.Load() {
		class := &nodev1.RuntimeClass{ObjectMeta: metav1.ObjectMeta{Name: *name}, Handler: *name}
		if _, err := p.kube.NodeV1().RuntimeClasses().Create(ctx, class, options); err != nil && !apierrors.IsAlreadyExists(err) {
			return fmt.Errorf("creating the RuntimeClass %s: %w", *name, err)
		}
		p.hasClass.Store(true)
	}

	unseen := plan.Pod.DeepCopy()
	unseen.CreationTimestamp = metav1.Now()
	p.memory.locked(func() { p.memory.unseen[t.Task.ID] = unseen })
	_, err = p.kube.CoreV1().Pods(p.key.namespace).Create(ctx, plan.Pod, options)
	if err == nil || apierrors.IsAlreadyExists(err) {
		return nil
	}
	p.memory.locked(func() { delete(p.memory.unseen, t.Task.ID) })
	// Somebody may have deleted the class.
	p.hasClass.Store(false)
	return err
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
