package inspect

import (
	"context"
	"encoding/json"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/apply"
	"slipway.dev/slipway/internal/live"
	"slipway.dev/slipway/internal/source"
)

// Manifests is what an Application's sources render to.
type Manifests struct {
	// Objects are JSON documents.
	Objects   []string
	Revisions []string
	Types     []v1alpha1.ApplicationSourceType
}

// Manifests renders an Application's sources at some revisions; an empty one is the source's target.
func (in *Inspector) Manifests(ctx context.Context, app *v1alpha1.Application, revisions []string) (*Manifests, error) {
	v, err := in.open(ctx, app)
	if err != nil {
		return nil, err
	}
	manifests, desired, err := v.wanted(ctx, revisions)
	if err != nil {
		return nil, err
	}
	for _, t := range desired.Targets {
		object := desired.Object(t).Object
		v.hidden.Objects(object)
		manifests.Objects = append(manifests.Objects, document(object))
	}
	return manifests, nil
}

func (v *view) wanted(ctx context.Context, revisions []string) (*Manifests, *apply.Desired, error) {
	if err := v.readValues(ctx); err != nil {
		return nil, nil, fault.Precondition.Errorf("%w", err)
	}
	result, prepared, err := v.render(ctx, v.App.Spec.AllSources(), revisions)
	if err != nil {
		return nil, nil, fault.Precondition.Errorf("%w", err)
	}
	return &Manifests{Revisions: result.Revisions, Types: result.Types}, prepared.Desired, nil
}

// Diff sets what an Application's spec renders to beside the cluster. The spec
// may be a changed copy, to see what that change would do. Nothing is written.
func (in *Inspector) Diff(ctx context.Context, app *v1alpha1.Application) ([]v1alpha1.ResourceDiff, error) {
	v, err := in.open(ctx, app)
	if err != nil {
		return nil, err
	}
	// A folder stands in for a repository here even in a project that deploys no uploads.
	v.Rules.Repositories = append(slices.Clip(v.Rules.Repositories), source.UploadScheme+app.Name)
	_, desired, err := v.wanted(ctx, nil)
	if err != nil {
		return nil, err
	}
	return v.diffs(ctx, desired, v.listed())
}

// diffs compares the desired objects, and those of keys that the Application owns.
func (v *view) diffs(ctx context.Context, desired *apply.Desired, keys []live.Key) ([]v1alpha1.ResourceDiff, error) {
	v.learnSynced(ctx)

	targets := map[live.Key]*apply.Target{}
	for _, t := range desired.Targets {
		if !t.Directives.Hook() {
			targets[t.Key], keys = t, append(keys, t.Key)
		}
	}
	slices.SortFunc(keys, live.Key.Compare)
	keys = slices.Compact(keys)

	diffs := make([]v1alpha1.ResourceDiff, len(keys))
	var group errgroup.Group
	group.SetLimit(parallel)
	for i, key := range keys {
		group.Go(func() (err error) {
			diffs[i], err = v.diff(ctx, desired, key, targets[key])
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, v.secret.Error(err)
	}
	return slices.DeleteFunc(diffs, func(d v1alpha1.ResourceDiff) bool { return d.Name == "" }), nil
}

// diff returns the zero value for an object that is neither wanted nor the Application's any more.
func (v *view) diff(ctx context.Context, desired *apply.Desired, key live.Key, t *apply.Target) (v1alpha1.ResourceDiff, error) {
	d := v1alpha1.ResourceDiff{Group: key.Group, Kind: key.Kind, Namespace: key.Namespace, Name: key.Name, Modified: true}
	var current *unstructured.Unstructured
	var err error
	if t == nil {
		current, err = v.get(ctx, key)
	} else if kind, served := v.Catalog.Kind(key.GroupKind(), t.Version); served && v.permit(key) == nil {
		current, err = v.client().Get(ctx, kind, key)
	}
	if err != nil || t == nil && (current == nil || desired.Tracking.Owner(current) != desired.Tracking.Name(desired.App)) {
		return v1alpha1.ResourceDiff{}, err
	}

	var target, whole, before, after, applied map[string]any
	if t != nil {
		target, after = desired.Object(t).Object, desired.Object(t).Object
	}
	if current != nil {
		before = live.Content(current)
		d.Hook = t == nil && apply.Directives(current.GetAnnotations()).Hook()
		d.Modified = !d.Hook
	}
	if t != nil && current != nil {
		predict := v.Predict
		if v.adopting {
			predict = v.PredictAdoption
		}
		p, err := predict(ctx, desired, t, current)
		if err != nil {
			return d, err
		}
		if before, d.Modified = p.Before, p.Differs; p.Refusal == nil {
			after = p.After
		} else {
			after = overlay(runtime.DeepCopyJSON(before), after)
		}
		if d.Modified {
			applied = live.OwnedPart(current)
		}
	}
	if current != nil {
		d.ResourceVersion = current.GetResourceVersion()
		whole = current.DeepCopy().Object
		unstructured.RemoveNestedField(whole, "metadata", "managedFields")
	}
	before, applied = runtime.DeepCopyJSON(before), runtime.DeepCopyJSON(applied)
	v.hidden.Objects(target, whole, before, after, applied)
	if applied != nil {
		// The argocd client makes its own diff, and sees a removed field only through this annotation.
		applied["apiVersion"], applied["kind"] = target["apiVersion"], target["kind"]
		for _, state := range []map[string]any{before, after} {
			live.SetMetadata(&unstructured.Unstructured{Object: state}, "annotations", corev1.LastAppliedConfigAnnotation, document(applied))
		}
	}
	d.TargetState, d.LiveState, d.NormalizedLiveState, d.PredictedLiveState = document(target), document(whole), document(before), document(after)
	return d, nil
}

// overlay stands in for the server's answer when it refuses a target: the live state with the target's fields on top.
func overlay(base, top map[string]any) map[string]any {
	for name, value := range top {
		lower, lowerIsMap := base[name].(map[string]any)
		if upper, ok := value.(map[string]any); ok && lowerIsMap {
			value = overlay(lower, upper)
		}
		base[name] = value
	}
	return base
}

func document(object map[string]any) string {
	// It was decoded from JSON, so it encodes.
	text, _ := json.Marshal(object)
	return string(text)
}
