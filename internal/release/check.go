package release

import (
	"context"
	"errors"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/api/helm"
	"slipway.dev/slipway/internal/apply"
	"slipway.dev/slipway/internal/live"
)

// check finds what would make the operation fail half way, before anything is written.
func (r *run) check(ctx context.Context) error {
	pre, post := r.events()
	var hooks []*object
	for _, i := range slices.Concat(r.hooksOf(pre), r.hooksOf(post)) {
		hooks = append(hooks, r.hooks[i]...)
	}
	for _, o := range slices.Concat(r.crds, r.objects, hooks) {
		if err := r.permit(o.Key); err != nil {
			return o.wrap(fault.Denied.Errorf("%w", err))
		}
	}
	if r.Action == helm.Uninstall || r.Action == helm.Test {
		return nil
	}
	seen := map[live.Key]*object{}
	for _, o := range r.objects {
		if o.Name == "" {
			return o.wrap(fault.Invalid.Errorf("it has a generateName and no name, which only a hook may"))
		}
		if first := seen[o.Key]; first != nil && live.DigestOf(first.body.Object) != live.DigestOf(o.body.Object) {
			return o.wrap(fault.Invalid.Errorf("it is also in %s, with other content", first.file))
		} else if first != nil {
			r.say("warning: %s is in both %s and %s", o.Key, first.file, o.file)
		}
		seen[o.Key] = o
	}
	for _, o := range slices.Concat(r.crds, r.objects, hooks) {
		if _, defined := r.defined[o.GroupKind()]; !defined {
			if _, err := r.kindOf(ctx, o); err != nil {
				return o.wrap(err)
			}
		}
	}
	if err := each(r.objects, func(o *object) error { return r.try(ctx, o, len(r.hooksOf(pre)) > 0) }); err != nil {
		return err
	}
	if err := each(hooks, func(o *object) error { return r.tryNew(ctx, r.instance(o, pre)) }); err != nil || !r.Options.Diff {
		return err
	}
	return r.diffRemovals(ctx)
}

// try checks who owns an object, and has the API server judge it. hooked says that hooks will run first.
func (r *run) try(ctx context.Context, o *object, hooked bool) error {
	kind, served := r.client.Known().Kind(o.GroupKind(), o.version)
	if !served {
		r.noteChange(o, nil, o.body)
		return nil
	}
	current, err := r.client.Get(ctx, kind, o.Key)
	if err != nil {
		return err
	}
	if err := r.mayTake(o, current); err != nil {
		return err
	}
	o.plain = current == nil || !r.inherits(current)
	predicted, err := r.send(ctx, kind, o, true)
	_, redefined := r.defined[o.GroupKind()]
	switch {
	case err == nil:
		r.noteChange(o, current, predicted)
		return nil
	case apierrors.IsForbidden(err) && strings.Contains(err.Error(), " cannot "):
		return err
	case redefined:
		// The schema that judged it is about to change.
	case malformed(err):
		return fault.Invalid.Errorf("%w", err)
	case apply.NeedsNewObject(err):
		if !hooked && !r.Options.Force && o.plain {
			return fault.Invalid.Errorf("%w; --force deletes it and creates it again", err)
		}
		if r.Options.Diff {
			r.say("warning: %s cannot be changed in place; --force deletes it and creates it again", o.Key)
		}
	case apierrors.IsInvalid(err) && o.plain && (current == nil || !hooked):
		return err
	case lacksNamespace(err):
		if err := r.tryElsewhere(ctx, kind, o); err != nil {
			return err
		}
	}
	// Anything else may pass once the namespace, a hook or an earlier object is there.
	r.noteChange(o, current, overlaid(current, o.body))
	return nil
}

// malformed reports whether an object does not fit its kind's schema.
func malformed(err error) bool {
	var status apierrors.APIStatus
	return errors.As(err, &status) && (strings.Contains(err.Error(), "failed to create typed patch object") ||
		apierrors.IsBadRequest(err) && !strings.Contains(err.Error(), "admission webhook"))
}

// mayTake says why an existing object must be left alone, or returns nil.
func (r *run) mayTake(o *object, current *unstructured.Unstructured) error {
	if current == nil || r.owns(current) || r.Options.TakeOwnership {
		return nil
	}
	if other := live.Annotation(current, annotationName); other != "" {
		return fault.Exists.Errorf("it belongs to the release %s in %s; --take-ownership moves it to this one", other, live.Annotation(current, annotationNamespace))
	}
	// An Application adopts what it finds, as it does without a release.
	if r.previous(o) != nil || r.App != nil {
		return nil
	}
	return fault.Exists.Errorf("it already exists and belongs to no release; --take-ownership adopts it")
}
