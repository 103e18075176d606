package generate

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway.dev/slipway/internal/api/v1alpha1"
)

// maxDepth is Argo CD's: a matrix or merge may hold one more.
const maxDepth = 2

// nested runs a generator within a matrix or merge. Its texts may use the parameters in outer.
func (r *run) nested(g *v1alpha1.NestedGenerator, outer params, depth int) ([]params, error) {
	if depth >= maxDepth {
		return nil, errors.New("a matrix or merge can be nested only once")
	}
	var tree params
	if err := convert(g, &tree); err != nil {
		return nil, err
	}
	filled := any(tree)
	if outer != nil {
		var err error
		if filled, err = r.templates.generator(tree, outer); err != nil {
			return nil, err
		}
	}
	var inner v1alpha1.ApplicationSetGenerator
	if err := convert(filled, &inner); err != nil {
		return nil, err
	}
	outputs, err := r.generate(&inner, depth+1)
	if err != nil {
		return nil, err
	}
	if len(outputs) > 1 {
		return nil, errors.New("one entry holds several generators: start each with its own dash")
	}
	return outputs[0].params, nil
}

func (r *run) matrix(g *v1alpha1.CombiningGenerator, depth int) (all []params, err error) {
	if len(g.Generators) != 2 {
		return nil, fmt.Errorf("it takes exactly two generators, not %d", len(g.Generators))
	}
	firsts, err := r.nested(&g.Generators[0], nil, depth)
	if err != nil {
		return nil, err
	}
	for _, first := range firsts {
		seconds, err := r.nested(&g.Generators[1], first, depth)
		if err != nil {
			return nil, err
		}
		for _, second := range seconds {
			for key, value := range second {
				if other, both := first[key]; both && !r.Spec.GoTemplate && fmt.Sprint(other) != fmt.Sprint(value) {
					return nil, fmt.Errorf("both generators give %s, as %q and as %q", key, other, value)
				}
			}
			if all = append(all, overlay(second, first, false)); len(all) > maxApplications {
				return nil, errTooMany
			}
		}
	}
	return all, nil
}

func (r *run) merge(g *v1alpha1.CombiningGenerator, depth int) (all []params, err error) {
	if len(g.Generators) < 2 || len(g.MergeKeys) == 0 {
		return nil, errors.New("it takes two or more generators, and mergeKeys")
	}
	position := map[string]int{}
	for i := range g.Generators {
		found, err := r.nested(&g.Generators[i], nil, depth)
		if err != nil {
			return nil, err
		}
		seen := map[string]bool{}
		for _, p := range found {
			values := params{}
			for _, name := range g.MergeKeys {
				values[name] = p[name]
			}
			data, err := json.Marshal(values)
			if key := string(data); err != nil || seen[key] {
				return nil, errors.Join(fmt.Errorf("generator %d gives the merge keys %s twice", i+1, key), err)
			}
			seen[string(data)] = true
			if at, known := position[string(data)]; known {
				all[at] = overlay(all[at], p, false)
			} else if i == 0 {
				position[string(data)], all = len(all), append(all, p)
			}
		}
	}
	return all, nil
}

// flatten joins the keys of nested parameters with dots.
func flatten(p params) map[string]string {
	flat := map[string]string{}
	var walk func(key string, value any)
	walk = func(key string, value any) {
		switch v := value.(type) {
		case params:
			for name, inner := range v {
				walk(key+"."+name, inner)
			}
		case []any:
			for i, inner := range v {
				walk(fmt.Sprint(key, ".", i), inner)
			}
		default:
			flat[key] = fmt.Sprint(v)
		}
	}
	for key, value := range p {
		walk(key, value)
	}
	return flat
}

func selected(all []params, selector *metav1.LabelSelector) (kept []params, err error) {
	if selector == nil {
		return all, nil
	}
	for _, p := range all {
		matches, err := selects(selector, flatten(p))
		if err != nil {
			return nil, err
		}
		if matches {
			kept = append(kept, p)
		}
	}
	return kept, nil
}

// selects is a label selector with no rules for the values, which are often paths and URLs.
func selects(selector *metav1.LabelSelector, values map[string]string) (bool, error) {
	matches := true
	for key, want := range selector.MatchLabels {
		value, has := values[key]
		matches = matches && has && value == want
	}
	for _, rule := range selector.MatchExpressions {
		value, has := values[rule.Key]
		switch rule.Operator {
		case metav1.LabelSelectorOpIn, metav1.LabelSelectorOpNotIn:
			matches = matches && (has && slices.Contains(rule.Values, value)) == (rule.Operator == metav1.LabelSelectorOpIn)
		case metav1.LabelSelectorOpExists, metav1.LabelSelectorOpDoesNotExist:
			matches = matches && has == (rule.Operator == metav1.LabelSelectorOpExists)
		default:
			return false, fmt.Errorf("the selector's operator %q is not In, NotIn, Exists or DoesNotExist", rule.Operator)
		}
	}
	return matches, nil
}
