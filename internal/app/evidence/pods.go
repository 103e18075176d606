// Package evidence finds out why an object is not healthy, from its pods, its
// events and its logs.
//
// Pods are not watched: there are many, they change often, and they matter only
// while something is wrong. They are read on demand instead.
package evidence

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway.dev/slipway/internal/api/slipway"
	"slipway.dev/slipway/internal/health"
	"slipway.dev/slipway/internal/live"
)

var (
	pods        = live.Kind{Version: "v1", Kind: "Pod", Resource: "pods", Namespaced: true}
	nodes       = live.Kind{Version: "v1", Kind: "Node", Resource: "nodes"}
	events      = live.Kind{Version: "v1", Kind: "Event", Resource: "events", Namespaced: true}
	replicaSets = live.Kind{Group: "apps", Version: "v1", Kind: "ReplicaSet", Resource: "replicasets", Namespaced: true}
)

// maxPods bounds the cost of a look at a large workload.
const maxPods = "200"

// Reader reads evidence from one cluster.
type Reader struct {
	Client  *live.Client
	Catalog *live.Catalog
}

// workload is what the kinds that run pods have in common.
type workload struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Selector *metav1.LabelSelector `json:"selector"`
	} `json:"spec"`
	Status struct {
		ObservedGeneration int64  `json:"observedGeneration"`
		UpdatedReplicas    int32  `json:"updatedReplicas"`
		UpdateRevision     string `json:"updateRevision"`
	} `json:"status"`
}

// Pods returns the pods of an object that are not ready: those of its present
// template, and those left from earlier ones.
func (r Reader) Pods(ctx context.Context, key live.Key) (current, outdated []*corev1.Pod, err error) {
	if key.Group == "" && key.Kind == "Pod" {
		pod := &corev1.Pod{}
		err := live.Do(ctx, r.Client.Request(http.MethodGet, pods, key.Namespace).Name(key.Name), pod)
		return []*corev1.Pod{pod}, nil, err
	}
	if isService(key) {
		current, err = r.taskPods(ctx, key)
		return current, nil, err
	}
	kind, served := r.Catalog.Kind(key.GroupKind(), "")
	if !served || key.Group != "apps" && key.Group != "batch" {
		return nil, nil, nil
	}
	var w workload
	if err := live.Do(ctx, r.Client.Request(http.MethodGet, kind, key.Namespace).Name(key.Name), &w); err != nil || w.Spec.Selector == nil {
		return nil, nil, err
	}
	// A workload names its earlier revision until its controller has seen the spec, and a
	// Deployment that is paused or recreates its pods does so until it makes a new one.
	if key.Group == "apps" && w.Status.ObservedGeneration < w.Generation || key.Kind == "Deployment" && w.Status.UpdatedReplicas == 0 {
		return nil, nil, nil
	}
	selector, err := metav1.LabelSelectorAsSelector(w.Spec.Selector)
	if err != nil {
		return nil, nil, err
	}
	var list corev1.PodList
	request := r.Client.Request(http.MethodGet, pods, key.Namespace).Param("labelSelector", selector.String()).Param("limit", maxPods)
	if err := live.Do(ctx, request, &list); err != nil {
		return nil, nil, err
	}
	list.Items = slices.DeleteFunc(list.Items, func(p corev1.Pod) bool {
		return health.Ready(&p) || p.DeletionTimestamp != nil || p.Status.Phase == corev1.PodSucceeded
	})
	if len(list.Items) == 0 {
		return nil, nil, nil
	}

	controller, label, revision := &w.ObjectMeta, "", ""
	switch key.Kind {
	case "Deployment":
		if controller, err = r.newestReplicaSet(ctx, &w, selector.String()); controller == nil {
			return nil, nil, err
		}
	case "StatefulSet":
		label, revision = appsv1.StatefulSetRevisionLabel, w.Status.UpdateRevision
	case "DaemonSet":
		label, revision = "pod-template-generation", w.Annotations[appsv1.DeprecatedTemplateGeneration]
	}
	for i := range list.Items {
		switch pod := &list.Items[i]; {
		case !metav1.IsControlledBy(pod, controller):
		case pod.Labels[label] == revision:
			current = append(current, pod)
		default:
			outdated = append(outdated, pod)
		}
	}
	return current, outdated, nil
}

// taskPods returns a StackService's pods that have failed lately. A task's successor has no log yet.
func (r Reader) taskPods(ctx context.Context, key live.Key) (failed []*corev1.Pod, err error) {
	var list corev1.PodList
	err = live.Do(ctx, r.Client.Request(http.MethodGet, pods, key.Namespace).
		Param("labelSelector", slipway.LabelService+"="+key.Name).Param("fieldSelector", "status.phase!=Succeeded").Param("limit", maxPods), &list)
	for i := range list.Items {
		if slices.ContainsFunc(list.Items[i].Status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
			return c.State.Terminated != nil && time.Since(c.State.Terminated.FinishedAt.Time) < 10*time.Minute
		}) {
			failed = append(failed, &list.Items[i])
		}
	}
	return failed, err
}

func (r Reader) newestReplicaSet(ctx context.Context, deployment *workload, selector string) (*metav1.ObjectMeta, error) {
	const revision = "deployment.kubernetes.io/revision"
	var list metav1.PartialObjectMetadataList
	if err := live.Do(ctx, r.Client.Request(http.MethodGet, replicaSets, deployment.Namespace).Param("labelSelector", selector), &list); err != nil {
		return nil, err
	}
	for _, set := range list.Items {
		if metav1.IsControlledBy(&set, deployment) && set.Annotations[revision] == deployment.Annotations[revision] {
			return &set.ObjectMeta, nil
		}
	}
	return nil, nil
}

// Obstacle returns what keeps an object's pods from running. It is zero if that
// cannot be told, since a missing explanation must not fail a sync.
func (r Reader) Obstacle(ctx context.Context, key live.Key) health.Obstacle {
	// A service's own status says all else.
	if isService(key) {
		return r.withoutNodes(ctx, health.Obstacle{})
	}
	current, _, err := r.Pods(ctx, key)
	var worst health.Obstacle
	for _, pod := range current {
		if obstacle, found := health.ObstacleOf(pod, time.Now()); err == nil && found && (worst.Message == "" || obstacle.Final && !worst.Final) {
			worst = obstacle
		}
	}
	if worst.Unscheduled {
		return r.withoutNodes(ctx, worst)
	}
	if i := slices.IndexFunc(current, slowToStart); err == nil && worst.Message == "" && i >= 0 {
		return r.lastWarning(ctx, current[i])
	}
	return worst
}

func slowToStart(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodPending && pod.Status.StartTime != nil && time.Since(pod.Status.StartTime.Time) > 10*time.Second
}

// lastWarning finds what kubelet tells only in events, such as a volume or a sandbox that it cannot set up.
func (r Reader) lastWarning(ctx context.Context, pod *corev1.Pod) health.Obstacle {
	found, _ := r.Events(ctx, live.Key{Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name})
	found = slices.DeleteFunc(found, func(e corev1.Event) bool { return e.InvolvedObject.UID != pod.UID })
	if len(found) == 0 || found[len(found)-1].Type != corev1.EventTypeWarning {
		return health.Obstacle{}
	}
	last := found[len(found)-1]
	return health.Obstacle{Message: fmt.Sprintf("pod %s cannot start: %s: %s", pod.Name, last.Reason, strings.TrimSpace(last.Message))}
}

// withoutNodes puts the plainer cause in an obstacle's place, if the cluster has no node.
func (r Reader) withoutNodes(ctx context.Context, otherwise health.Obstacle) health.Obstacle {
	var list metav1.PartialObjectMetadataList
	if live.Do(ctx, r.Client.As("").Request(http.MethodGet, nodes, "").Param("limit", "1"), &list) == nil && len(list.Items) == 0 {
		return health.Obstacle{Message: health.NoNodes + ", since the cluster has none", Unscheduled: true}
	}
	return otherwise
}

func isService(key live.Key) bool {
	return key.Group == slipway.GroupVersion.Group && key.Kind == "StackService"
}
