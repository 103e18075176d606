package inspect

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/health"
	"slipway.dev/slipway/internal/live"
)

// offspring lists the kinds that a built-in kind's controller makes, directly or not.
var offspring = map[string][]string{
	"Deployment":            {"ReplicaSet.apps", "Pod"},
	"ReplicaSet":            {"Pod"},
	"ReplicationController": {"Pod"},
	"StatefulSet":           {"Pod", "ControllerRevision.apps", "PersistentVolumeClaim"},
	"DaemonSet":             {"Pod", "ControllerRevision.apps"},
	"Job":                   {"Pod"},
	"StackService":          {"Pod", "Service"},
	"CronJob":               {"Job.batch", "Pod"},
	"Service":               {"EndpointSlice.discovery.k8s.io"},
}

// Tree returns an Application's objects and all that they own, down to the pods.
func (in *Inspector) Tree(ctx context.Context, app *v1alpha1.Application) (*v1alpha1.ApplicationTree, error) {
	v, err := in.openLive(ctx, app)
	if err != nil {
		return nil, err
	}
	nodes, err := v.tree(ctx)
	return &v1alpha1.ApplicationTree{Nodes: nodes}, err
}

type listing struct {
	kind      live.Kind
	namespace string
}

func (v *view) tree(ctx context.Context) ([]v1alpha1.ResourceNode, error) {
	var mu sync.Mutex
	var objects []*unstructured.Unstructured
	var nodes []v1alpha1.ResourceNode
	children := map[string][]*unstructured.Unstructured{}
	var group errgroup.Group
	group.SetLimit(parallel)

	roots := v.listed()
	for _, key := range roots {
		group.Go(func() error {
			object, err := v.get(ctx, key)
			mu.Lock()
			defer mu.Unlock()
			if object != nil {
				objects = append(objects, object)
			} else if kind, served := v.Catalog.Kind(key.GroupKind(), ""); served {
				nodes = append(nodes, v1alpha1.ResourceNode{
					ResourceRef: v1alpha1.ResourceRef{Group: key.Group, Version: kind.Version, Kind: key.Kind, Namespace: key.Namespace, Name: key.Name},
					Health:      &v1alpha1.HealthStatus{Status: v1alpha1.HealthMissing},
				})
			}
			return err
		})
	}
	for l := range v.listings(roots) {
		group.Go(func() error {
			err := v.client().Dependents(ctx, l.kind, l.namespace, func(object *unstructured.Unstructured) {
				object.SetManagedFields(nil)
				mu.Lock()
				defer mu.Unlock()
				for _, owner := range object.GetOwnerReferences() {
					children[string(owner.UID)] = append(children[string(owner.UID)], object)
				}
			})
			// The project's account need not be able to list every kind.
			if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) || apierrors.IsMethodNotSupported(err) {
				return nil
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}

	judge, seen := v.binder.Health(ctx, v.Settings), map[live.Key]bool{}
	for i := 0; i < len(objects); i++ {
		if key := live.KeyOf(objects[i]); !seen[key] && v.permit(key) == nil {
			seen[key], nodes = true, append(nodes, v.node(objects[i], judge(objects[i])))
			objects = append(objects, children[string(objects[i].GetUID())]...)
		}
	}
	slices.SortFunc(nodes, func(a, b v1alpha1.ResourceNode) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return nodes, nil
}

// listings returns where the dependents of some objects can be. A custom resource may own anything.
func (v *view) listings(roots []live.Key) map[listing]bool {
	listings := map[listing]bool{}
	for _, key := range roots {
		var kinds []live.Kind
		if health.Custom(key.GroupKind()) && key.GroupKind() != live.KindApplication {
			kinds = v.Catalog.Kinds()
		}
		for _, name := range offspring[key.Kind] {
			kind, _ := v.Catalog.Kind(schema.ParseGroupKind(name), "")
			kinds = append(kinds, kind)
		}
		for _, kind := range kinds {
			if namespace := cmp.Or(key.Namespace, v.App.Spec.Destination.Namespace); kind.Watchable && kind.Namespaced && kind.Kind != "Event" && namespace != "" {
				listings[listing{kind, namespace}] = true
			}
		}
	}
	return listings
}

func (v *view) node(object *unstructured.Unstructured, state health.Result) v1alpha1.ResourceNode {
	v.hidden.Objects(object.Object)
	name := object.GroupVersionKind()
	node := v1alpha1.ResourceNode{
		ResourceRef: v1alpha1.ResourceRef{
			Group: name.Group, Version: name.Version, Kind: name.Kind, Namespace: object.GetNamespace(), Name: object.GetName(), UID: string(object.GetUID()),
		},
		ParentRefs: v.parents(object), ResourceVersion: object.GetResourceVersion(), CreatedAt: new(object.GetCreationTimestamp()),
	}
	if state.Status != "" {
		node.Health = &v1alpha1.HealthStatus{Status: state.Status, Message: v.secret.Text(state.Message)}
	}
	if revision := live.Annotation(object, "deployment.kubernetes.io/revision"); revision != "" {
		node.Info = append(node.Info, v1alpha1.Info{Name: "Revision", Value: "Rev:" + revision})
	}
	network := &v1alpha1.ResourceNetworkingInfo{ExternalURLs: live.URLs(object)}
	switch name.GroupKind().String() {
	case "Pod":
		node.Images, node.Info, network.Labels = live.Images(object), podInfo(object), object.GetLabels()
	case "Service", "Ingress.networking.k8s.io":
		var exposed struct {
			Spec   corev1.ServiceSpec   `json:"spec"`
			Status corev1.ServiceStatus `json:"status"`
		}
		// A field that does not convert is only left out of the picture.
		_ = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &exposed)
		network.TargetLabels, network.Ingress = exposed.Spec.Selector, exposed.Status.LoadBalancer.Ingress
	default:
		if len(network.ExternalURLs) == 0 {
			return node
		}
	}
	node.NetworkingInfo = network
	return node
}

func podInfo(object *unstructured.Unstructured) []v1alpha1.Info {
	var pod corev1.Pod
	if runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &pod) != nil {
		return nil
	}
	reason, ready, restarts := cmp.Or(pod.Status.Reason, string(pod.Status.Phase)), 0, int32(0)
	for _, c := range pod.Status.ContainerStatuses {
		switch restarts += c.RestartCount; {
		case c.Ready:
			ready++
		case c.State.Waiting != nil:
			reason = cmp.Or(c.State.Waiting.Reason, reason)
		case c.State.Terminated != nil:
			reason = cmp.Or(c.State.Terminated.Reason, reason)
		}
	}
	if pod.DeletionTimestamp != nil {
		reason = "Terminating"
	}
	info := []v1alpha1.Info{
		{Name: "Status Reason", Value: reason}, {Name: "Node", Value: pod.Spec.NodeName},
		{Name: "Containers", Value: fmt.Sprintf("%d/%d", ready, len(pod.Spec.Containers))},
	}
	if restarts > 0 {
		info = append(info, v1alpha1.Info{Name: "Restart Count", Value: fmt.Sprint(restarts)})
	}
	return info
}
