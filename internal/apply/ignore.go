package apply

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/live"
	"slipway.dev/slipway/internal/pattern"
	"slipway.dev/slipway/internal/script"
	"slipway.dev/slipway/internal/settings"
)

// Ignore holds the ignoreDifferences rules of an application.
type Ignore struct {
	Rules   []v1alpha1.ResourceIgnoreDifferences
	Scripts script.Runner
	// Known returns the fields of a kind whose spelling does not matter.
	Known func(schema.GroupKind) []settings.KnownField
}

// paths returns the ignored places in one state of an object. current is its
// live state, which says which manager owns what.
func (ig Ignore) paths(ctx context.Context, state map[string]any, current *unstructured.Unstructured) ([]path, error) {
	key := live.KeyOf(current)
	var paths []path
	for _, rule := range ig.Rules {
		if !pattern.Match(rule.Group, key.Group) || !pattern.Match(rule.Kind, key.Kind) ||
			rule.Name != "" && rule.Name != key.Name || rule.Namespace != "" && rule.Namespace != key.Namespace {
			continue
		}
		for _, pointer := range rule.JSONPointers {
			paths = append(paths, parsePointer(pointer))
		}
		for _, expression := range rule.JQPathExpressions {
			selected, err := ig.Scripts.Paths(ctx, expression, state)
			if err != nil {
				return nil, err
			}
			for _, steps := range selected {
				paths = append(paths, pathOf(steps))
			}
		}
		live.ManagedFields(current, func(manager, _, _ string, set live.FieldSet) {
			if slices.Contains(rule.ManagedFieldsManagers, manager) {
				paths = append(paths, ownedPaths(set, state, nil)...)
			}
		})
	}
	return paths, nil
}

// strip returns the content of a state without the ignored places.
func (ig Ignore) strip(ctx context.Context, state, current *unstructured.Unstructured) (map[string]any, error) {
	content := live.Content(state)
	paths, err := ig.paths(ctx, content, current)
	if err != nil {
		return nil, err
	}
	content = runtime.DeepCopyJSON(content)
	// That an apply would drop what client-side apply left behind is no reason for one.
	removePaths(content, append(paths, path{"metadata", "annotations", corev1.LastAppliedConfigAnnotation}))
	for _, field := range ig.Known(live.KeyOf(current).GroupKind()) {
		knownField(field).normalise(content)
	}
	return content, nil
}

// keepLive gives each ignored place in wanted its live value, so that applying
// wanted leaves it alone. All else in wanted, even in the same list item, stays.
func (ig Ignore) keepLive(ctx context.Context, wanted, current *unstructured.Unstructured) error {
	paths, err := ig.paths(ctx, wanted.Object, current)
	if err != nil {
		return err
	}
	var absent []path
	for _, p := range paths {
		// These name the object, or are the server's.
		if len(p) == 0 || p[0] == "status" || len(p) == 1 && p[0] == "metadata" {
			continue
		}
		if value, ok := p.counterpart(wanted.Object, current.Object); ok {
			p.replace(wanted.Object, runtime.DeepCopyJSONValue(value))
		} else {
			absent = append(absent, p)
		}
	}
	removePaths(wanted.Object, absent)
	return nil
}

// ownedPaths returns the places beneath a value that a field set holds.
func ownedPaths(set live.FieldSet, value any, at path) []path {
	if set.Leaf() && len(at) > 0 {
		return []path{slices.Clone(at)}
	}
	var paths []path
	switch value := value.(type) {
	case map[string]any:
		for name, field := range value {
			if sub, ok := set.Field(name); ok {
				paths = append(paths, ownedPaths(sub, field, append(at, name))...)
			}
		}
	case []any:
		for i, sub := range set.Items(value) {
			if sub != nil {
				paths = append(paths, ownedPaths(sub, value[i], at.item(i))...)
			}
		}
	}
	return paths
}
