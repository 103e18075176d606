package command

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/redact"
)

// Change alters an Application in place. It may be called several times.
type Change func(*v1alpha1.Application) error

// take copies what users own. The status, the operation and the rest of the metadata are the server's.
func take(into, from *v1alpha1.Application) {
	into.Labels, into.Annotations, into.Finalizers = maps.Clone(from.Labels), maps.Clone(from.Annotations), slices.Clone(from.Finalizers)
	into.Spec = *from.Spec.DeepCopy()
	into.Spec.Project = into.Spec.ProjectName()
	if len(into.Spec.Sources) > 0 {
		into.Spec.Source = nil
	}
	if p := into.Spec.SyncPolicy; p != nil && equality.Semantic.DeepEqual(*p, v1alpha1.SyncPolicy{}) {
		into.Spec.SyncPolicy = nil
	}
}

// Create adds an Application. If its name is taken, it returns the holder, with created false.
func (c *Commands) Create(ctx context.Context, wanted *v1alpha1.Application, render bool) (app *v1alpha1.Application, created bool, err error) {
	if wanted.Name == "" && wanted.GenerateName != "" {
		return nil, false, fault.Invalid.Errorf("metadata.generateName is not supported: give metadata.name")
	} else if wanted.Name == "" {
		return nil, false, fault.Invalid.Errorf("the application has no metadata.name")
	}
	app = &v1alpha1.Application{ObjectMeta: metav1.ObjectMeta{Name: wanted.Name, Namespace: c.Store.Namespace}}
	if wanted.Namespace != "" {
		app.Namespace = wanted.Namespace
	}
	take(app, wanted)
	if err := checkWritten(&v1alpha1.ApplicationSpec{}, &app.Spec); err != nil {
		return nil, false, err
	}
	if err := c.check(ctx, app, render); err != nil {
		return nil, false, err
	}
	apps := c.Store.Apps
	app, err = apps.Client.Create(ctx, app, metav1.CreateOptions{})
	if created = err == nil; apierrors.IsAlreadyExists(err) {
		app, err = apps.Client.Get(ctx, wanted.Name, metav1.GetOptions{})
	}
	if err != nil {
		return nil, false, err
	}
	apps.Await(ctx, app)
	app.ManagedFields = nil
	return app, created, nil
}

// Replace is the Change to what users own of wanted.
func Replace(wanted *v1alpha1.Application) Change {
	return func(app *v1alpha1.Application) error {
		take(app, wanted)
		return nil
	}
}

// Merge is Replace, except that labels and annotations which wanted lacks are kept.
func Merge(wanted *v1alpha1.Application) Change {
	return func(app *v1alpha1.Application) error {
		merged := func(old, added map[string]string) map[string]string {
			all := map[string]string{}
			maps.Copy(all, old)
			maps.Copy(all, added)
			return all
		}
		labels, annotations := merged(app.Labels, wanted.Labels), merged(app.Annotations, wanted.Annotations)
		take(app, wanted)
		app.Labels, app.Annotations = labels, annotations
		return nil
	}
}

// ToggleAutomation is the Change that turns automated sync off if it is on, and otherwise on.
func ToggleAutomation(app *v1alpha1.Application) error {
	enabled := app.Spec.Automation() == nil
	policy := cmp.Or(app.Spec.SyncPolicy, &v1alpha1.SyncPolicy{})
	policy.Automated = cmp.Or(policy.Automated, &v1alpha1.SyncPolicyAutomated{})
	app.Spec.SyncPolicy, policy.Automated.Enabled = policy, &enabled
	return nil
}

// Holds reports whether an Application already is as Merge would make it.
func Holds(app, wanted *v1alpha1.Application) bool {
	merged := app.DeepCopy()
	return Merge(wanted)(merged) == nil && equality.Semantic.DeepEqual(merged, app)
}

// Patch is the Change that a JSON patch (kind "json" or "") or a merge patch ("merge") makes.
func Patch(kind, patch string) Change {
	return func(app *v1alpha1.Application) error {
		// A patch can copy from anywhere in the document to where its sender reads it.
		document, err := json.Marshal(redact.Application(app))
		if err != nil {
			return err
		}
		switch kind {
		case "", "json":
			var steps jsonpatch.Patch
			if steps, err = jsonpatch.DecodePatch([]byte(patch)); err == nil {
				options := jsonpatch.NewApplyOptions()
				// Each copy of the document into itself doubles it.
				options.AccumulatedCopySizeLimit = 4 << 20
				document, err = steps.ApplyWithOptions(document, options)
			}
		case "merge":
			document, err = jsonpatch.MergePatch(document, []byte(patch))
		default:
			return fault.Invalid.Errorf("the patch type %q is not supported: use json or merge", kind)
		}
		var patched v1alpha1.Application
		if err == nil {
			err = json.Unmarshal(document, &patched)
		}
		if err != nil {
			return fault.Invalid.Errorf("the patch cannot be applied: %w", err)
		}
		if patched.Name != app.Name || patched.Namespace != app.Namespace {
			return fault.Invalid.Errorf("a patch cannot change an application's name or namespace")
		}
		take(app, &patched)
		return nil
	}
}

// Update applies a change. admit is asked first whether the result may be written.
func (c *Commands) Update(ctx context.Context, app *v1alpha1.Application, change, admit Change, render bool) (*v1alpha1.Application, error) {
	var checked *v1alpha1.ApplicationSpec
	return c.edit(ctx, app, func(next *v1alpha1.Application) error {
		before := next.Spec.DeepCopy()
		if err := change(next); err != nil {
			return err
		}
		if err := admit(next); err != nil {
			return err
		}
		// An Application whose source is broken can still be given a label or lose a finalizer.
		if equality.Semantic.DeepEqual(before, &next.Spec) || equality.Semantic.DeepEqual(checked, &next.Spec) {
			return nil
		}
		if err := checkWritten(before, &next.Spec); err != nil {
			return err
		}
		checked = next.Spec.DeepCopy()
		return c.check(ctx, next, render)
	})
}

// hookFinalizers run the delete hooks. Those that clean up after them have a suffix.
var hookFinalizers = []string{v1alpha1.FinalizerPreDelete, v1alpha1.FinalizerPostDelete}

// Delete removes an Application. With cascade its objects go too, by a propagation policy: foreground or background.
// Without cascade, a deletion that has already failed also gives up its hooks.
func (c *Commands) Delete(ctx context.Context, app *v1alpha1.Application, cascade bool, policy string) error {
	finalizer, ok := map[string]string{
		"": v1alpha1.FinalizerResources, "foreground": v1alpha1.FinalizerResourcesForeground, "background": v1alpha1.FinalizerResourcesBackground,
	}[strings.ToLower(policy)]
	if !ok {
		return fault.Invalid.Errorf("invalid propagation policy: %s; use foreground or background", policy)
	}
	if !cascade && policy != "" {
		return fault.Invalid.Errorf("cannot set propagation policy when cascading is disabled")
	}
	cascades := func(name string) bool { return strings.HasPrefix(name, v1alpha1.FinalizerResources) }
	app, err := c.editThen(ctx, app, func(app *v1alpha1.Application) error {
		if cascade && (app.DeletionTimestamp != nil || policy == "" && slices.ContainsFunc(app.Finalizers, cascades)) {
			return nil
		}
		if app.Finalizers = slices.DeleteFunc(app.Finalizers, cascades); cascade {
			app.Finalizers = append(app.Finalizers, finalizer)
		} else if slices.ContainsFunc(app.Status.Conditions, func(c v1alpha1.ApplicationCondition) bool { return c.Type == v1alpha1.ConditionDeletion }) {
			app.Finalizers = slices.DeleteFunc(app.Finalizers, func(name string) bool { return slices.Contains(hookFinalizers, name) })
		}
		return nil
	}, func(app *v1alpha1.Application) error {
		exactly := metav1.Preconditions{UID: &app.UID}
		if !cascade {
			// A set or a parent puts the finalizer back at once, and the objects would go after all.
			exactly.ResourceVersion = &app.ResourceVersion
		}
		if err := c.Store.Apps.Client.Delete(ctx, app.Name, metav1.DeleteOptions{Preconditions: &exactly}); !apierrors.IsNotFound(err) {
			return err
		}
		return nil
	})
	if err != nil {
		return err
	}
	c.Store.Apps.AwaitDeletion(ctx, app)
	return nil
}
