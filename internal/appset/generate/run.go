package generate

import (
	"encoding/json"
	"errors"
	"fmt"

	jsonpatch "github.com/evanphx/json-patch/v5"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	strict "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/worker"
)

// params are one Application's parameters. Their shape is the user's.
type params = map[string]any

// run is one generation, in a worker.
type run struct {
	request
	host      *worker.Host
	templates *templates
}

// convert copies a value into another shape by its JSON. A field that the target lacks is an error.
func convert(from, to any) error {
	data, err := json.Marshal(from)
	if err != nil {
		return err
	}
	unknown, err := strict.UnmarshalStrict(data, to, strict.DisallowUnknownFields)
	return errors.Join(append(unknown, err)...)
}

func (r *run) applications() (apps []v1alpha1.Application, err error) {
	if len(r.Spec.Generators) == 0 {
		return nil, errors.New("it has no generators")
	}
	for i := range r.Spec.Generators {
		outputs, err := r.generate(&r.Spec.Generators[i], 0)
		if err != nil {
			return nil, fmt.Errorf("generator %d: %w", i+1, err)
		}
		for _, output := range outputs {
			var template, own params
			if err := errors.Join(convert(r.Spec.Template, &template), convert(output.template, &own)); err != nil {
				return nil, err
			}
			template = overlay(template, own, true)
			for _, p := range output.params {
				app, err := r.application(template, p)
				if err != nil {
					return nil, fmt.Errorf("generator %d: %w", i+1, err)
				}
				if apps = append(apps, app); len(apps) > maxApplications {
					return nil, errTooMany
				}
			}
		}
	}
	return apps, nil
}

var errTooMany = fmt.Errorf("it would make more than %d Applications", maxApplications)

func (r *run) application(template, p params) (app v1alpha1.Application, err error) {
	filled, err := r.templates.tree(template, p)
	if err == nil {
		err = convert(filled, &app)
	}
	if err != nil {
		return app, fmt.Errorf("template: %w", err)
	}
	if policy := r.Spec.SyncPolicy; len(app.Finalizers) == 0 && (policy == nil || !policy.PreserveResourcesOnDeletion) {
		app.Finalizers = []string{v1alpha1.FinalizerResources}
	}
	if r.Spec.TemplatePatch != nil {
		if app, err = r.patch(app, p); err != nil {
			return app, fmt.Errorf("templatePatch: %w", err)
		}
	}
	return app, nil
}

// patch cannot change the project, which decides what the Application may do.
func (r *run) patch(app v1alpha1.Application, p params) (patched v1alpha1.Application, err error) {
	text, err := r.templates.text(*r.Spec.TemplatePatch, p)
	if err != nil {
		return app, err
	}
	patch, err := yaml.YAMLToJSON([]byte(text))
	if err != nil || string(patch) == "null" {
		return app, err
	}
	data, err := json.Marshal(app)
	if err == nil {
		data, err = jsonpatch.MergePatch(data, patch)
	}
	if err == nil {
		err = convert(json.RawMessage(data), &patched)
	}
	meta := metav1.ObjectMeta{Name: patched.Name, Labels: patched.Labels, Annotations: patched.Annotations, Finalizers: patched.Finalizers}
	patched.Spec.Project = app.Spec.Project
	return v1alpha1.Application{ObjectMeta: meta, Spec: patched.Spec}, err
}

// overlay returns base with top laid over it, at every depth. Neither is changed.
func overlay(base, top params, skipEmpty bool) params {
	merged := make(params, len(base)+len(top))
	for key, value := range base {
		merged[key] = value
	}
	for key, value := range top {
		lower, isMap := merged[key].(params)
		if upper, ok := value.(params); ok && isMap {
			merged[key] = overlay(lower, upper, skipEmpty)
		} else if text, isText := value.(string); !skipEmpty || !isText || text != "" {
			merged[key] = value
		}
	}
	return merged
}
