package release

import (
	"context"
	"slices"

	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"

	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/live"
)

// noteChange adds to a diff what would become of an object. Either state may be nil.
func (r *run) noteChange(o *object, current, predicted *unstructured.Unstructured) {
	if !r.Options.Diff {
		return
	}
	if current == nil {
		predicted = o.body
	}
	before, after := content(current), content(predicted)
	// A trial cannot remove the fields that Helm 3 set, as they are not ours yet.
	if earlier := r.previous(o); earlier != nil && !o.plain && after != nil {
		dropRemoved(after, earlier.body.Object, o.body.Object)
	}
	change := v1alpha1.ResourceDiff{Group: o.Group, Kind: o.Kind, Namespace: o.Namespace, Name: o.Name, Modified: live.DigestOf(before) != live.DigestOf(after)}
	r.secret.Objects(before, after)
	// Both were decoded from JSON.
	from, _ := json.Marshal(before)
	to, _ := json.Marshal(after)
	change.LiveState, change.TargetState, change.PredictedLiveState = string(from), string(to), string(to)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.changes = append(r.changes, change)
}

// content is a copy of an object without what the cluster keeps for itself.
func content(object *unstructured.Unstructured) map[string]any {
	if object == nil {
		return nil
	}
	state := object.DeepCopy().Object
	delete(state, "status")
	for _, field := range []string{"managedFields", "resourceVersion", "generation", "uid", "creationTimestamp"} {
		unstructured.RemoveNestedField(state, "metadata", field)
	}
	return state
}

// overlaid stands in for a trial that the API server would not make.
func overlaid(current, wanted *unstructured.Unstructured) *unstructured.Unstructured {
	if current == nil {
		return wanted
	}
	return &unstructured.Unstructured{Object: loader.MergeMaps(current.Object, wanted.Object)}
}

// dropRemoved takes out of a state what one manifest had and the next has not. List items are matched by name.
func dropRemoved(state, before, after map[string]any) {
	for key, was := range before {
		now, kept := after[key]
		if !kept {
			delete(state, key)
			continue
		}
		switch present := state[key].(type) {
		case map[string]any:
			wasMap, _ := was.(map[string]any)
			nowMap, _ := now.(map[string]any)
			dropRemoved(present, wasMap, nowMap)
		case []any:
			state[key] = slices.DeleteFunc(present, func(item any) bool {
				fields, _ := item.(map[string]any)
				wasItem, nowItem := named(was, fields["name"]), named(now, fields["name"])
				if nowItem != nil {
					dropRemoved(fields, wasItem, nowItem)
				}
				return wasItem != nil && nowItem == nil
			})
		}
	}
}

func named(list, name any) map[string]any {
	items, _ := list.([]any)
	wanted, _ := name.(string)
	for _, item := range items {
		if fields, _ := item.(map[string]any); wanted != "" && fields["name"] == wanted {
			return fields
		}
	}
	return nil
}

// diffRemovals adds the objects that would be deleted, and the CRDs that would be written.
func (r *run) diffRemovals(ctx context.Context) error {
	err := each(r.leaving(), func(o *object) error {
		_, current, err := r.find(ctx, o.Key)
		if current != nil && r.deletable(o, current) {
			r.noteChange(o, current, nil)
		}
		return err
	})
	if err == nil {
		err = each(r.crds, func(o *object) error { return r.define(ctx, o) })
	}
	slices.SortFunc(r.changes, func(a, b v1alpha1.ResourceDiff) int {
		return live.Key{Kind: a.Kind, Namespace: a.Namespace, Name: a.Name}.Compare(live.Key{Kind: b.Kind, Namespace: b.Namespace, Name: b.Name})
	})
	return err
}
