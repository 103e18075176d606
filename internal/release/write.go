package release

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/csaupgrade"

	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/api/helm"
	"slipway.dev/slipway/internal/apply"
	"slipway.dev/slipway/internal/live"
)

// irreplaceable are the kinds whose deletion takes data with it.
var irreplaceable = []schema.GroupKind{live.KindCRD, live.KindNamespace, live.KindClaim, {Kind: "PersistentVolume"}}

func (r *run) applyObjects(ctx context.Context) error {
	r.op.applied.Store(true)
	if len(r.objects) > 0 {
		r.say("applying the objects")
	}
	return byKind(r.objects, func(o *object) error { return r.write(ctx, o) })
}

func (r *run) write(ctx context.Context, o *object) error {
	kind, err := r.kindOf(ctx, o)
	if err != nil {
		return err
	}
	if !o.plain {
		if err := r.takeFields(ctx, kind, o.Key); err != nil {
			return err
		}
	}
	written, err := r.send(ctx, kind, o, false)
	if r.Options.Force && apply.NeedsNewObject(err) {
		if slices.Contains(irreplaceable, o.GroupKind()) {
			return fmt.Errorf("%w; not even --force deletes a %s, since its data would go too", err, o.Kind)
		}
		r.say("replacing %s", o.Key)
		if err = r.discard(ctx, kind, o.Key); err == nil {
			written, err = r.send(ctx, kind, o, false)
		}
	}
	if err == nil && written.GetDeletionTimestamp() != nil {
		// What an uninstall has just deleted would otherwise vanish from under the new release.
		if err = r.awaitGone(ctx, kind, written); err == nil {
			written, err = r.send(ctx, kind, o, false)
		}
	}
	if err != nil || o.GroupKind() != live.KindSecret {
		return err
	}
	return r.dropSecretKeys(ctx, kind, o, written)
}

func (r *run) send(ctx context.Context, kind live.Kind, o *object, dryRun bool) (*unstructured.Unstructured, error) {
	body, err := json.Marshal(o.body.Object)
	if err != nil {
		return nil, err
	}
	return r.client.ApplyAs(ctx, FieldManager, kind, o.Key, body, dryRun)
}

// predecessor reports whether an entry's fields are the release's in all but name: those
// that Helm set by patching, or that the release's Application set before it was one.
func (r *run) predecessor(entry metav1.ManagedFieldsEntry) bool {
	patched := entry.Manager == FieldManager && entry.Operation == metav1.ManagedFieldsOperationUpdate
	return entry.Subresource == "" && (patched || r.App != nil && entry.Manager == live.FieldManager)
}

func (r *run) inherits(current *unstructured.Unstructured) bool {
	return slices.ContainsFunc(current.GetManagedFields(), r.predecessor)
}

// takeFields makes a predecessor's fields ours, so that one which the chart no longer sets goes away.
func (r *run) takeFields(ctx context.Context, kind live.Kind, key live.Key) error {
	current, err := r.client.Get(ctx, kind, key)
	if current == nil || !r.inherits(current) {
		return err
	}
	entries, managers := current.GetManagedFields(), sets.New[string]()
	for i, entry := range entries {
		if r.predecessor(entry) {
			entries[i].Operation = metav1.ManagedFieldsOperationUpdate // The only kind that csaupgrade takes.
			managers.Insert(entry.Manager)
		}
	}
	current.SetManagedFields(entries)
	patch, err := csaupgrade.UpgradeManagedFieldsPatch(current, managers, FieldManager)
	if err == nil && patch != nil {
		_, err = r.client.Patch(ctx, FieldManager, kind, key, types.JSONPatchType, patch)
	}
	return err
}

// dropSecretKeys removes the keys that Helm 4 wrote as stringData and the chart has dropped. Nobody owns those.
func (r *run) dropSecretKeys(ctx context.Context, kind live.Kind, o *object, written *unstructured.Unstructured) error {
	earlier := r.previous(o)
	if earlier == nil {
		return nil
	}
	keys := func(secret *unstructured.Unstructured) sets.Set[string] {
		data, _ := secret.Object["data"].(map[string]any)
		return sets.KeySet(data)
	}
	dropped := map[string]*string{}
	for key := range keys(earlier.body).Difference(keys(o.body)).Intersection(keys(written)) {
		dropped[key] = nil
	}
	if len(dropped) == 0 {
		return nil
	}
	patch, err := json.Marshal(map[string]any{"data": dropped})
	if err == nil {
		_, err = r.client.Patch(ctx, FieldManager, kind, o.Key, types.MergePatchType, patch)
	}
	return err
}

// prepareCluster makes what the revision's Secret and objects need: the namespace and the CRDs.
func (r *run) prepareCluster(ctx context.Context) error {
	if r.Options.CreateNamespace {
		namespace := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "Namespace"}}
		namespace.SetName(r.Namespace)
		// The server looks, since a tenant of a namespace often may not.
		kind, _ := r.client.Known().Kind(live.KindNamespace, "")
		found, err := r.client.As("").Get(ctx, kind, live.KeyOf(namespace))
		if err == nil && found == nil {
			_, err = r.client.Write(ctx, http.MethodPost, FieldManager, kind, namespace)
		}
		if err != nil && !apierrors.IsAlreadyExists(err) {
			return fmt.Errorf("creating the namespace %s: %w", r.Namespace, err)
		}
	} else if r.App == nil && len(r.history) == 0 && r.Action == helm.Install {
		kind, _ := r.client.Known().Kind(live.KindNamespace, "")
		key := live.Key{Kind: live.KindNamespace.Kind, Name: r.Namespace}
		brought := slices.ContainsFunc(r.crds, func(o *object) bool { return o.Key == key })
		if found, err := r.client.As("").Get(ctx, kind, key); err == nil && found == nil && !brought {
			return fault.NotFound.Errorf("the namespace %s does not exist; --create-namespace creates it", r.Namespace)
		}
	}
	return each(r.crds, func(o *object) error { return r.define(ctx, o) })
}
