package release

import (
	"context"
	"net/http"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"slipway.dev/slipway/internal/api/helm"
	"slipway.dev/slipway/internal/live"
)

var kindPod = schema.GroupKind{Kind: "Pod"}

// prune deletes what earlier revisions had and this one has not. An Application
// prunes for itself afterwards, by its own policy and with its own safeguards.
func (r *run) prune(ctx context.Context) error {
	if r.App != nil && r.Action != helm.Uninstall {
		return nil
	}
	return r.removeAll(ctx, r.leaving())
}

// leaving returns the objects to prune. An upgrade or rollback never deletes a CRD,
// which would take all objects of its kind along and may only have moved to a crds folder.
func (r *run) leaving() []*object {
	objects := without(r.earlier, r.objects)
	if r.Action == helm.Uninstall {
		return objects
	}
	return slices.DeleteFunc(objects, func(o *object) bool { return o.GroupKind() == live.KindCRD })
}

func (r *run) removeAll(ctx context.Context, objects []*object) error {
	objects = slices.Clone(objects)
	slices.Reverse(objects)
	return byKind(objects, func(o *object) error {
		kind, current, err := r.find(ctx, o.Key)
		if current == nil || !r.deletable(o, current) {
			return err
		}
		r.say("deleting %s", o.Key)
		if err := r.delete(ctx, kind, current); err != nil || r.Action != helm.Uninstall || !r.Options.Wait {
			return err
		}
		return r.awaitGone(ctx, kind, current)
	})
}

// Keeps reports whether an object's annotations ask that it outlive its release.
func Keeps(annotations map[string]string) bool {
	return strings.EqualFold(strings.TrimSpace(annotations[annotationPolicy]), "keep")
}

// deletable reports whether a live object is the release's to delete, and notes one that is kept.
func (r *run) deletable(o *object, current *unstructured.Unstructured) bool {
	if !r.owns(current) || r.App != nil && !r.App.mayDelete(current) {
		return false
	}
	for _, state := range []*unstructured.Unstructured{current, o.body} {
		if Keeps(state.GetAnnotations()) {
			r.say("keeping %s because of its resource policy", o.Key)
			r.mu.Lock()
			defer r.mu.Unlock()
			r.kept = append(r.kept, o.String())
			return false
		}
	}
	return true
}

func (r *run) delete(ctx context.Context, kind live.Kind, current *unstructured.Unstructured) error {
	return r.client.Delete(ctx, kind, live.KeyOf(current), current.GetUID(), metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})
}

// discard deletes an object, if it exists, and waits until its name is free.
func (r *run) discard(ctx context.Context, kind live.Kind, key live.Key) error {
	current, err := r.client.Get(ctx, kind, key)
	if current == nil {
		return err
	}
	if err := r.delete(ctx, kind, current); err != nil {
		return err
	}
	return r.awaitGone(ctx, kind, current)
}

// recreatePods deletes the pods that the release's workloads had before this operation.
func (r *run) recreatePods(ctx context.Context) error {
	pods, _ := r.client.Known().Kind(kindPod, "")
	return each(r.objects, func(o *object) error {
		written, _, _ := unstructured.NestedMap(o.body.Object, "spec", "selector")
		if o.GroupKind() == (schema.GroupKind{Kind: "ReplicationController"}) {
			written = map[string]any{"matchLabels": written}
		} else if o.Group != "apps" {
			return nil
		}
		var wanted metav1.LabelSelector
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(written, &wanted); err != nil {
			return err
		}
		selector, err := metav1.LabelSelectorAsSelector(&wanted)
		if err != nil || selector.Empty() {
			return err
		}
		var list metav1.PartialObjectMetadataList
		if err := live.Do(ctx, r.client.Request(http.MethodGet, pods, o.Namespace).Param("labelSelector", selector.String()), &list); err != nil {
			return err
		}
		for _, pod := range list.Items {
			if pod.CreationTimestamp.After(r.revision.Info.LastDeployed) {
				continue
			}
			key := live.Key{Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name}
			r.say("deleting %s", key)
			if err := r.client.Delete(ctx, pods, key, pod.UID, metav1.DeleteOptions{}); err != nil {
				return err
			}
		}
		return nil
	})
}
