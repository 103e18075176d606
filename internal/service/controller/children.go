package controller

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"slipway.dev/slipway/internal/api/slipway"
	"slipway.dev/slipway/internal/service/expose"
)

const (
	fieldManager = "slipway-services"
	// labelPart marks the objects that the controller makes, pods apart, so that it watches no others.
	labelPart        = "slipway.dev/stack-part"
	annotationDigest = "slipway.dev/digest"
	// retryTaken is how often to look whether a name that is somebody else's has become free.
	retryTaken = time.Minute
)

var (
	kubeServices   = corev1.SchemeGroupVersion.WithResource("services")
	secrets        = corev1.SchemeGroupVersion.WithResource("secrets")
	endpointSlices = discoveryv1.SchemeGroupVersion.WithResource("endpointslices")
	policies       = networkingv1.SchemeGroupVersion.WithResource("networkpolicies")
	kinds          = map[schema.GroupVersionResource]string{kubeServices: "Service", endpointSlices: "EndpointSlice", policies: "NetworkPolicy"}

	errTaken = errors.New("the name belongs to an object of somebody else's")
)

// put writes a child, unless it was last written the same. It never takes over another's object.
func (c *controller) put(ctx context.Context, resource schema.GroupVersionResource, wanted metav1.Object) error {
	wanted.GetLabels()[labelPart] = "true"
	data, err := json.Marshal(wanted)
	if err != nil {
		return err
	}
	digest, client := slipway.ID(string(data)), c.dynamic.Resource(resource).Namespace(wanted.GetNamespace())
	existing, exists := get[metav1.Object](c.children[resource], wanted.GetNamespace(), wanted.GetName())
	if exists && existing.GetAnnotations()[annotationDigest] == digest {
		return nil
	}
	if !exists {
		if existing, err = client.Get(ctx, wanted.GetName(), metav1.GetOptions{}); err != nil && !apierrors.IsNotFound(err) {
			return err
		}
		exists = err == nil
	}
	describe := func(err error) error { return fmt.Errorf("writing %s %s: %w", kinds[resource], wanted.GetName(), err) }
	if exists && !slices.ContainsFunc(existing.GetOwnerReferences(), func(o metav1.OwnerReference) bool {
		return o.Kind == wanted.GetOwnerReferences()[0].Kind && o.Name == wanted.GetOwnerReferences()[0].Name
	}) {
		return describe(errTaken)
	}
	var object unstructured.Unstructured
	if object.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(wanted); err != nil {
		return err
	}
	object.SetGroupVersionKind(resource.GroupVersion().WithKind(kinds[resource]))
	object.SetAnnotations(map[string]string{annotationDigest: digest})
	if _, err := client.Apply(ctx, wanted.GetName(), &object, metav1.ApplyOptions{FieldManager: fieldManager, Force: true}); err != nil {
		return describe(err)
	}
	return nil
}

// keep makes an owner's children of one kind exactly those wanted.
func keep[T metav1.Object](ctx context.Context, c *controller, owner key, resource schema.GroupVersionResource, wanted ...T) (err error) {
	for _, object := range wanted {
		err = errors.Join(err, c.put(ctx, resource, object))
	}
	return errors.Join(err, c.prune(ctx, owner, resource, func(existing metav1.Object) bool {
		return slices.ContainsFunc(wanted, func(object T) bool { return object.GetName() == existing.GetName() })
	}))
}

func (c *controller) prune(ctx context.Context, owner key, resource schema.GroupVersionResource, stays func(metav1.Object) bool) (err error) {
	informer := c.children[resource]
	if informer == nil {
		informer = c.pods
	}
	for _, object := range ownedBy[metav1.Object](informer, owner) {
		if object.GetDeletionTimestamp() == nil && !stays(object) {
			options := metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(object.GetUID()))}
			err = errors.Join(err, ignoreNotFound(c.dynamic.Resource(resource).Namespace(owner.namespace).Delete(ctx, object.GetName(), options)))
		}
	}
	return err
}

// sweep deletes what belonged to an earlier owner of the name. The garbage
// collector would too, but it learns of a new kind only after half a minute.
func (c *controller) sweep(ctx context.Context, owner key, present types.UID) (err error) {
	for _, resource := range []schema.GroupVersionResource{corev1.SchemeGroupVersion.WithResource("pods"), kubeServices, endpointSlices, policies, secrets} {
		err = errors.Join(err, c.prune(ctx, owner, resource, func(object metav1.Object) bool { return metav1.GetControllerOfNoCopy(object).UID == present }))
	}
	return err
}

func (c *controller) reconcileNetwork(ctx context.Context, k key) error {
	network, exists := get[*slipway.StackNetwork](c.networks, k.namespace, k.name)
	if !exists {
		return c.sweep(ctx, k, "")
	}
	if network.DeletionTimestamp != nil {
		return nil
	}
	names, rules := expose.Network(network, c.ownCluster())
	return errors.Join(keep(ctx, c, k, policies, rules...), keep(ctx, c, k, kubeServices, names))
}

// expose writes the service's names and load balancer.
func (p *pass) expose(ctx context.Context, names expose.Names) (err error) {
	var services []*corev1.Service
	for _, short := range names.Services {
		// Two stacks of a namespace may want one short name. The first keeps it.
		if time.Since(p.memory.taken[short.Name]) > retryTaken {
			delete(p.memory.taken, short.Name)
			putErr := p.put(ctx, kubeServices, short)
			if !errors.Is(putErr, errTaken) {
				services, err = append(services, short), errors.Join(err, putErr)
				continue
			}
			p.memory.taken[short.Name] = time.Now()
			p.queue.Add(p.key)
		}
		p.queue.AddAfter(p.key, retryTaken)
		names.Slices = slices.DeleteFunc(names.Slices, func(s *discoveryv1.EndpointSlice) bool { return s.Labels[discoveryv1.LabelServiceName] == short.Name })
	}
	if balancer := expose.LoadBalancer(p.service); balancer != nil {
		services = append(services, balancer)
	}
	return errors.Join(err, keep(ctx, p.controller, p.key, kubeServices, services...), keep(ctx, p.controller, p.key, endpointSlices, names.Slices...))
}

func (p *pass) takenNames() (warnings []string) {
	for name := range p.memory.taken {
		warnings = append(warnings, fmt.Sprintf("tasks.%s does not lead to this service: the namespace has another Service %[1]s", name))
	}
	return warnings
}
