package release

import (
	"context"
	"fmt"
	"maps"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"slipway.dev/slipway/internal/live"
)

// define creates an object of a crds folder, or upgrades it if that loses nothing. It belongs to no release.
func (r *run) define(ctx context.Context, o *object) error {
	kind, err := r.kindOf(ctx, o)
	if err != nil {
		return err
	}
	current, err := r.client.Get(ctx, kind, o.Key)
	if _, served := r.client.Known().Kind(definedBy(o.body), ""); served && apierrors.IsForbidden(err) {
		r.say("warning: %s is left as it is: the caller may not read it", o.Key)
		return nil
	} else if err != nil {
		return err
	}
	if current != nil {
		if risk := riskOf(current, o.body); risk != "" {
			r.say("warning: %s is left as it is: %s", o.Key, risk)
			return nil
		}
	}
	if current != nil && r.inherits(current) && !r.Options.DryRun {
		if err := r.takeFields(ctx, kind, o.Key); err != nil && !apierrors.IsForbidden(err) {
			return err
		}
	}
	written, err := r.send(ctx, kind, o, r.Options.DryRun)
	switch {
	case current != nil && (apierrors.IsForbidden(err) || apierrors.IsInvalid(err)):
		r.say("warning: %s is left as it is: %v", o.Key, err)
		return nil
	case err != nil || r.Options.DryRun:
		r.noteChange(o, current, written)
		return err
	case o.GroupKind() != live.KindCRD || current != nil && current.GetGeneration() == written.GetGeneration():
		return nil
	}
	r.say("writing %s", o.Key)
	return r.awaitHealthy(ctx, kind, written)
}

// riskOf says what replacing one CRD with another could lose or break, or returns "".
func riskOf(current, wanted *unstructured.Unstructured) string {
	if live.KeyOf(current).GroupKind() != live.KindCRD {
		return "only a CRD is upgraded from there"
	}
	if owner := live.Annotation(current, annotationName); owner != "" {
		return "it is among the templates of the release " + owner
	}
	var have, want apiextensionsv1.CustomResourceDefinition
	for object, into := range map[*unstructured.Unstructured]any{current: &have, wanted: &want} {
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, into); err != nil {
			return err.Error()
		}
	}
	if have.Spec.Scope != want.Spec.Scope {
		return "the chart's has another scope"
	}
	for _, version := range have.Spec.Versions {
		at := slices.IndexFunc(want.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return v.Name == version.Name })
		switch {
		case at < 0 && slices.Contains(have.Status.StoredVersions, version.Name):
			return fmt.Sprintf("the chart's lacks the version %s, in which objects may be stored", version.Name)
		case version.Served && (at < 0 || !want.Spec.Versions[at].Served):
			return fmt.Sprintf("the chart's does not serve the version %s", version.Name)
		case at >= 0 && version.Schema != nil && want.Spec.Versions[at].Schema != nil:
			if field := lostField(version.Schema.OpenAPIV3Schema, want.Spec.Versions[at].Schema.OpenAPIV3Schema, version.Name); field != "" {
				return "the chart's drops or changes the field " + field
			}
		}
	}
	return ""
}

// lostField returns a field that one schema keeps and another would prune or reject, or "".
func lostField(have, want *apiextensionsv1.JSONSchemaProps, path string) string {
	open := func(s *apiextensionsv1.JSONSchemaProps) bool {
		return s.XPreserveUnknownFields != nil && *s.XPreserveUnknownFields
	}
	switch {
	case have == nil:
		return ""
	case want == nil, have.Type != want.Type && want.Type != "", open(have) && !open(want):
		return path
	}
	for _, name := range slices.Sorted(maps.Keys(have.Properties)) {
		next, kept := want.Properties[name]
		if !kept && !open(want) {
			return path + "." + name
		}
		if field := lostField(new(have.Properties[name]), &next, path+"."+name); kept && field != "" {
			return field
		}
	}
	if have.Items != nil && want.Items != nil {
		return lostField(have.Items.Schema, want.Items.Schema, path+"[]")
	}
	if have.AdditionalProperties != nil && !open(want) {
		if want.AdditionalProperties == nil {
			return path + ".*"
		}
		return lostField(have.AdditionalProperties.Schema, want.AdditionalProperties.Schema, path+".*")
	}
	return ""
}
