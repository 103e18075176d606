package apply

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"slipway.dev/slipway/internal/live"
)

// withoutLeftovers takes from the result of a dry run the fields that only some managers own, as
// an apply after adopt would. A dry run cannot adopt, so they are removed here, and another
// dry run puts back the defaults among them.
func (s *Scope) withoutLeftovers(ctx context.Context, kind live.Kind, applied *unstructured.Unstructured, managers []string) (*unstructured.Unstructured, error) {
	var theirs, others []live.FieldSet
	live.ManagedFields(applied, func(manager, _, _ string, set live.FieldSet) {
		sets := []live.FieldSet{set}
		if text, ok := set.Field("stringData"); ok && live.KeyOf(applied).GroupKind() == live.KindSecret {
			sets = append(sets, live.FieldSet{"f:data": map[string]any(text)})
		}
		if !slices.Contains(managers, manager) {
			others = append(others, sets...)
			return
		}
		for _, set := range sets {
			set = maps.Clone(set)
			delete(set, "f:status")
			delete(set, "f:operation")
			theirs = append(theirs, set)
		}
	})
	rest := dropOwned(applied.Object, theirs, others)
	if live.DigestOf(rest) == live.DigestOf(applied.Object) {
		return applied, nil
	}
	body, err := json.Marshal(rest)
	if err != nil {
		return nil, err
	}
	defaulted := &unstructured.Unstructured{}
	request := s.Client.Request(http.MethodPut, kind, applied.GetNamespace()).Name(applied.GetName()).Param("dryRun", metav1.DryRunAll)
	return defaulted, live.Do(ctx, request.SetHeader("Content-Type", "application/json").Body(body), defaulted)
}

// dropOwned returns a value without the parts that theirs hold and others do not.
func dropOwned(value any, theirs, others []live.FieldSet) any {
	if len(theirs) == 0 {
		return value
	}
	// A part goes whole if it is theirs as a whole, and otherwise once nothing is left of it.
	part := func(value any, theirs, others []live.FieldSet) (rest any, stays bool) {
		if len(theirs) == 0 || len(others) > 0 {
			return dropOwned(value, theirs, others), true
		}
		rest = dropOwned(value, theirs, nil)
		fields, _ := rest.(map[string]any)
		return rest, len(fields) > 0 && !slices.ContainsFunc(theirs, func(set live.FieldSet) bool { return set.Leaf() || set["."] != nil })
	}
	switch value := value.(type) {
	case map[string]any:
		rest := map[string]any{}
		for name, field := range value {
			if kept, stays := part(field, fieldOf(theirs, name), fieldOf(others, name)); stays {
				rest[name] = kept
			}
		}
		return rest
	case []any:
		rest, theirItems, otherItems := []any{}, itemsOf(theirs, value), itemsOf(others, value)
		for i, item := range value {
			if kept, stays := part(item, theirItems[i], otherItems[i]); stays {
				rest = append(rest, kept)
			}
		}
		return rest
	}
	return value
}

func fieldOf(sets []live.FieldSet, name string) (beneath []live.FieldSet) {
	for _, set := range sets {
		if sub, ok := set.Field(name); ok {
			beneath = append(beneath, sub)
		}
	}
	return beneath
}

func itemsOf(sets []live.FieldSet, list []any) [][]live.FieldSet {
	beneath := make([][]live.FieldSet, len(list))
	for _, set := range sets {
		for i, sub := range set.Items(list) {
			if sub != nil {
				beneath[i] = append(beneath[i], sub)
			}
		}
	}
	return beneath
}
