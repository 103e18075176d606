package inspect

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/app/binding"
	"slipway.dev/slipway/internal/app/evidence"
	"slipway.dev/slipway/internal/live"
)

const (
	// manager owns the fields that people change through the API, which are thereby drift.
	manager = "slipway-user"
	// maxAncestors is far more than any chain of owners has.
	maxAncestors = 10
)

// member returns an object if it is the Application's, or is owned by one that is.
// An object that is somebody else's and one that does not exist get the same answer.
func (v *view) member(ctx context.Context, ref v1alpha1.ResourceRef) (*unstructured.Unstructured, live.Kind, error) {
	key := live.Key{Group: ref.Group, Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name}
	kind, served := v.Catalog.Kind(key.GroupKind(), ref.Version)
	if served && kind.Namespaced == (key.Namespace != "") && key.Name != "" && v.permit(key) == nil {
		object, err := v.client().Get(ctx, kind, key)
		if live.Transient(err) {
			return nil, kind, err
		}
		if object != nil && (ref.UID == "" || ref.UID == string(object.GetUID())) && v.descends(ctx, object, v.listed(), maxAncestors) {
			return object, kind, nil
		}
	}
	return nil, kind, fault.Invalid.Errorf("%s not found as part of application %s", key, v.App.Name)
}

func (v *view) descends(ctx context.Context, object *unstructured.Unstructured, roots []live.Key, depth int) bool {
	if slices.Contains(roots, live.KeyOf(object)) {
		return true
	}
	return depth > 0 && slices.ContainsFunc(v.parents(object), func(ref v1alpha1.ResourceRef) bool {
		parent, _ := v.get(ctx, live.Key{Group: ref.Group, Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name})
		return parent != nil && string(parent.GetUID()) == ref.UID && v.descends(ctx, parent, roots, depth-1)
	})
}

func (v *view) parents(object *unstructured.Unstructured) []v1alpha1.ResourceRef {
	var refs []v1alpha1.ResourceRef
	for _, owner := range object.GetOwnerReferences() {
		name := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind)
		ref := v1alpha1.ResourceRef{Group: name.Group, Version: name.Version, Kind: name.Kind, Name: owner.Name, UID: string(owner.UID)}
		if kind, _ := v.Catalog.Kind(name.GroupKind(), ""); kind.Namespaced {
			ref.Namespace = object.GetNamespace()
		}
		refs = append(refs, ref)
	}
	return refs
}

// find opens a view and returns one of the Application's objects.
func (in *Inspector) find(ctx context.Context, app *v1alpha1.Application, ref v1alpha1.ResourceRef) (*view, *unstructured.Unstructured, live.Kind, error) {
	v, err := in.openLive(ctx, app)
	if err != nil {
		return nil, nil, live.Kind{}, err
	}
	object, kind, err := v.member(ctx, ref)
	return v, object, kind, err
}

// Resource returns one of an Application's live objects as JSON.
func (in *Inspector) Resource(ctx context.Context, app *v1alpha1.Application, ref v1alpha1.ResourceRef) (string, error) {
	v, object, _, err := in.find(ctx, app, ref)
	if err != nil {
		return "", err
	}
	v.hidden.Objects(object.Object)
	return document(object.Object), nil
}

// PatchResource patches one of an Application's live objects, and returns the result as JSON.
func (in *Inspector) PatchResource(ctx context.Context, app *v1alpha1.Application, ref v1alpha1.ResourceRef, patchType types.PatchType, patch []byte) (string, error) {
	v, object, kind, err := in.find(ctx, app, ref)
	if err != nil {
		return "", err
	}
	key := live.KeyOf(object)
	if patchType == types.JSONPatchType && (key.GroupKind() == live.KindSecret || key.GroupKind() == live.KindApplication || !v.hidden.Empty()) && readsValues(patch) {
		return "", fault.Invalid.Errorf("a JSON patch of %s may not copy, move or test, since that could reveal a secret value", key)
	}
	patched, err := v.patch(ctx, kind, key, patchType, patch)
	if err != nil && key.GroupKind() == live.KindSecret {
		// The server's error can quote the whole object.
		return "", fault.KindOf(err).Errorf("the cluster refused the patch of %s", key)
	}
	if err != nil {
		return "", v.secret.Error(err)
	}
	v.hidden.Objects(patched.Object, object.Object)
	return document(patched.Object), nil
}

// patch first tries a service's patch, so that the project can judge its outcome,
// and a JSON patch, whose outcome can be nested deeper than itself.
func (v *view) patch(ctx context.Context, kind live.Kind, key live.Key, patchType types.PatchType, patch []byte) (*unstructured.Unstructured, error) {
	if err := live.CheckNesting(patch); err != nil {
		return nil, fault.Invalid.Errorf("%w", err)
	}
	if service := key.GroupKind() == binding.KindService; service || patchType == types.JSONPatchType {
		outcome, err := live.Read(ctx, v.client().Request(http.MethodPatch, kind, key.Namespace).Name(key.Name).SetHeader("Content-Type", string(patchType)).
			Param("fieldManager", manager).Param("dryRun", metav1.DryRunAll).Body(patch))
		if err != nil {
			return nil, err
		}
		if err := live.CheckNesting(outcome); err != nil {
			return nil, fault.Invalid.Errorf("%w", err)
		}
		if service {
			if err := v.PermitContent(outcome); err != nil {
				return nil, fault.Denied.Errorf("%w", err)
			}
		}
	}
	return v.client().Patch(ctx, manager, kind, key, patchType, patch)
}

// readsValues reports whether a JSON patch does more than write what it carries.
func readsValues(patch []byte) bool {
	var operations []map[string]any
	return json.Unmarshal(patch, &operations) != nil || slices.ContainsFunc(operations, func(o map[string]any) bool {
		return o["op"] != "add" && o["op"] != "replace" && o["op"] != "remove"
	})
}

// DeleteResource deletes one of an Application's live objects. force skips the
// grace period, and orphan leaves the object's dependents.
func (in *Inspector) DeleteResource(ctx context.Context, app *v1alpha1.Application, ref v1alpha1.ResourceRef, force, orphan bool) error {
	v, object, kind, err := in.find(ctx, app, ref)
	if err != nil {
		return err
	}
	options := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationForeground)}
	if force {
		options.PropagationPolicy, options.GracePeriodSeconds = new(metav1.DeletePropagationBackground), new(int64(0))
	}
	if orphan {
		options.PropagationPolicy = new(metav1.DeletePropagationOrphan)
	}
	return v.secret.Error(v.client().Delete(ctx, kind, live.KeyOf(object), object.GetUID(), options))
}

// Events returns the events of one of an Application's objects, which ref may
// name by its UID alone. With an empty ref it returns the Application's own.
func (in *Inspector) Events(ctx context.Context, app *v1alpha1.Application, ref v1alpha1.ResourceRef) ([]corev1.Event, error) {
	if ref == (v1alpha1.ResourceRef{}) {
		list, err := in.binder.Store.Kube.CoreV1().Events(app.Namespace).List(ctx, metav1.ListOptions{FieldSelector: "involvedObject.uid=" + string(app.UID)})
		if err != nil {
			return nil, err
		}
		return list.Items, nil
	}
	v, err := in.openLive(ctx, app)
	if err != nil {
		return nil, err
	}
	nodes, err := v.tree(ctx)
	if err != nil {
		return nil, err
	}
	at := slices.IndexFunc(nodes, func(n v1alpha1.ResourceNode) bool { return n.UID != "" && matches(ref, n.ResourceRef) })
	if at < 0 {
		return nil, fault.Invalid.Errorf("%s not found as part of application %s", ref.Name, app.Name)
	}
	node := nodes[at]
	events, err := evidence.Reader{Client: v.client(), Catalog: v.Catalog}.Events(ctx, live.Key{Kind: node.Kind, Namespace: node.Namespace, Name: node.Name})
	events = slices.DeleteFunc(events, func(e corev1.Event) bool { return string(e.InvolvedObject.UID) != node.UID })
	for i := range events {
		events[i].Message, events[i].ManagedFields, events[i].Annotations = v.secret.Text(events[i].Message), nil, nil
	}
	return events, err
}

// matches reports whether an object has every field that a query sets.
func matches(query, object v1alpha1.ResourceRef) bool {
	same := func(wanted, value string) bool { return wanted == "" || wanted == value }
	return same(query.Group, object.Group) && same(query.Kind, object.Kind) && same(query.Namespace, object.Namespace) &&
		same(query.Name, object.Name) && same(query.UID, object.UID)
}
