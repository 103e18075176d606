package controller

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"slipway.dev/slipway/internal/api/slipway"
	"slipway.dev/slipway/internal/service/placement"
	"slipway.dev/slipway/internal/service/pod"
	"slipway.dev/slipway/internal/store"
)

const byOwner = "owner"

type caches struct {
	services, networks, settings, nodes, pods, claims cache.SharedIndexInformer
	children                                          map[schema.GroupVersionResource]cache.SharedIndexInformer
}

func indexers() cache.Indexers {
	return cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc, byOwner: func(item any) ([]string, error) {
		if object, ok := item.(metav1.Object); ok {
			if owner, owned := ownerOf(object); owned {
				return []string{owner.String()}, nil
			}
		}
		return nil, nil
	}}
}

func ownerOf(object metav1.Object) (key, bool) {
	owner := metav1.GetControllerOfNoCopy(object)
	if owner == nil || owner.APIVersion != slipway.GroupVersion.String() {
		return key{}, false
	}
	return key{owner.Kind, object.GetNamespace(), owner.Name}, true
}

func selecting(label string) func(*metav1.ListOptions) {
	return func(options *metav1.ListOptions) { options.LabelSelector = label }
}

func informer(client cache.Getter, resource, label string, example runtime.Object) cache.SharedIndexInformer {
	return cache.NewSharedIndexInformer(cache.NewFilteredListWatchFromClient(client, resource, "", selecting(label)), example, 0, indexers())
}

// start runs an informer. changed gets each object before and after; before is nil for a new one, and after for a deleted one.
func start[T metav1.Object](ctx context.Context, informer cache.SharedIndexInformer, changed func(before, after T)) error {
	typed := func(item any) T {
		if gone, ok := item.(cache.DeletedFinalStateUnknown); ok {
			item = gone.Obj
		}
		object, _ := item.(T)
		return object
	}
	trimErr := informer.SetTransform(trim)
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(item any) { changed(typed(nil), typed(item)) },
		UpdateFunc: func(before, after any) { changed(typed(before), typed(after)) },
		DeleteFunc: func(item any) { changed(typed(item), typed(nil)) },
	})
	go informer.RunWithContext(ctx)
	return errors.Join(trimErr, err)
}

func trim(item any) (any, error) {
	if object, ok := item.(metav1.Object); ok {
		object.SetManagedFields(nil)
	}
	switch object := item.(type) {
	case *corev1.Pod:
		object.Annotations, object.Spec = nil, corev1.PodSpec{NodeName: object.Spec.NodeName, Affinity: object.Spec.Affinity}
	case *corev1.Node:
		object.Status.Images = nil
	}
	return item, nil
}

func ownInformers(own store.Own) (services, networks cache.SharedIndexInformer) {
	return informer(own.REST, "stackservices", "", &slipway.StackService{}), informer(own.REST, "stacknetworks", "", &slipway.StackNetwork{})
}

// Await returns when the first service or network exists, or ctx ends. A cluster with none is spared the controller's watches.
func Await(ctx context.Context, config *rest.Config) error {
	own, err := store.NewOwn(config)
	if err != nil {
		return err
	}
	waiting, found := context.WithCancel(ctx)
	defer found()
	services, networks := ownInformers(own)
	seen := func(_, _ metav1.Object) { found() }
	if err := errors.Join(start(waiting, services, seen), start(waiting, networks, seen)); err != nil {
		return err
	}
	<-waiting.Done()
	return nil
}

// watch returns once all caches are filled, or when ctx ends.
func (c *controller) watch(ctx context.Context) error {
	client, err := metadata.NewForConfig(c.config)
	if err != nil {
		return err
	}
	core := c.kube.CoreV1().RESTClient()
	metadataOf := func(resource schema.GroupVersionResource, label string) cache.SharedIndexInformer {
		return metadatainformer.NewFilteredMetadataInformer(client, resource, "", 0, indexers(), selecting(label)).Informer()
	}
	c.services, c.networks = ownInformers(c.own)
	c.nodes, c.pods = informer(core, "nodes", "", &corev1.Node{}), informer(core, "pods", slipway.LabelTask, &corev1.Pod{})
	c.claims = metadataOf(corev1.SchemeGroupVersion.WithResource("persistentvolumeclaims"), pod.LabelVolume)
	c.settings = dynamicinformer.NewFilteredDynamicInformer(c.dynamic, slipway.GroupVersion.WithResource("clustersettings"), "", 0, indexers(), nil).Informer()
	c.children = map[schema.GroupVersionResource]cache.SharedIndexInformer{
		kubeServices: informer(core, "services", labelPart, &corev1.Service{}),
		secrets:      metadataOf(secrets, labelPart), endpointSlices: metadataOf(endpointSlices, labelPart), policies: metadataOf(policies, labelPart),
	}
	err = errors.Join(
		start(ctx, c.services, c.serviceChanged),
		start(ctx, c.networks, func(before, after *slipway.StackNetwork) {
			network := cmp.Or(after, before)
			c.queue.Add(key{kindNetwork, network.Namespace, network.Name})
			c.wakeAll(network.Namespace)
		}),
		start(ctx, c.pods, c.podChanged),
		start(ctx, c.claims, func(_, _ metav1.Object) {}),
		start(ctx, c.settings, func(_, _ metav1.Object) { c.wakeAll("") }),
		start(ctx, c.nodes, func(before, after *corev1.Node) {
			if before == nil || after == nil || ownNode(before) != ownNode(after) || !reflect.DeepEqual(placement.NodeOf(before), placement.NodeOf(after)) {
				c.wakeAll("")
			}
		}))
	filled := []cache.SharedIndexInformer{c.services, c.networks, c.settings, c.nodes, c.pods, c.claims}
	for _, child := range c.children {
		filled = append(filled, child)
		err = errors.Join(err, start(ctx, child, func(before, after metav1.Object) { c.wakeOwner(cmp.Or(after, before)) }))
	}
	for _, informer := range filled {
		select {
		case <-ctx.Done():
		case <-informer.HasSyncedChecker().Done():
		}
	}
	return err
}

func (c *controller) wakeOwner(object metav1.Object) {
	if owner, owned := ownerOf(object); owned {
		c.queue.AddAfter(owner, gather)
	}
}

// wakeAll queues the services of a namespace, or for "" all services and networks.
func (c *controller) wakeAll(namespace string) {
	for _, service := range list[*slipway.StackService](c.services, namespace) {
		c.queue.AddAfter(key{kindService, service.Namespace, service.Name}, gather)
	}
	for _, network := range list[*slipway.StackNetwork](c.networks, namespace) {
		c.queue.AddAfter(key{kindNetwork, network.Namespace, network.Name}, gather)
	}
}

// serviceChanged also wakes those that wait for the service, or for room that its tasks may have left.
func (c *controller) serviceChanged(before, after *slipway.StackService) {
	changed := cmp.Or(after, before)
	c.queue.Add(key{kindService, changed.Namespace, changed.Name})
	freed := after == nil || before != nil && (after.Status.Running < before.Status.Running || len(after.Status.Tasks) < len(before.Status.Tasks))
	if !freed && before != nil && before.Status.Phase == after.Status.Phase && before.Status.Running == after.Status.Running {
		return
	}
	scope := changed.Namespace
	if freed {
		scope = ""
	}
	for _, other := range list[*slipway.StackService](c.services, scope) {
		depends := other.Namespace == changed.Namespace && slices.ContainsFunc(other.Spec.DependsOn, func(d slipway.Dependency) bool { return d.Service == changed.Name })
		if depends || freed && other.Status.Phase != slipway.PhaseRunning {
			c.queue.AddAfter(key{kindService, other.Namespace, other.Name}, gather)
		}
	}
}

func typedItems[T any](items []any) []T {
	objects := make([]T, 0, len(items))
	for _, item := range items {
		if object, ok := item.(T); ok {
			objects = append(objects, object)
		}
	}
	return objects
}

// list returns a cache's objects of one namespace, or of all for "".
func list[T any](informer cache.SharedIndexInformer, namespace string) []T {
	if namespace == "" {
		return typedItems[T](informer.GetStore().List())
	}
	items, _ := informer.GetIndexer().ByIndex(cache.NamespaceIndex, namespace) // every informer has the index
	return typedItems[T](items)
}

func ownedBy[T any](informer cache.SharedIndexInformer, owner key) []T {
	items, _ := informer.GetIndexer().ByIndex(byOwner, owner.String()) // every informer has the index
	return typedItems[T](items)
}

func get[T any](informer cache.SharedIndexInformer, namespace, name string) (T, bool) {
	item, _, _ := informer.GetStore().GetByKey(cache.NewObjectName(namespace, name).String())
	object, ok := item.(T)
	return object, ok
}
