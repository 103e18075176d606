package docker

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"slipway.dev/slipway/internal/api/fault"
)

// filters holds, for each key of a listing's query, the values of which one must match.
type filters map[string][]string

// tests says how each key of a filter is tried on a T.
type tests[T any] map[string]func(item T, value string) bool

func (c *call) filters() (filters, error) {
	text := c.r.URL.Query().Get("filters")
	f := filters{}
	if text == "" || json.Unmarshal([]byte(text), &f) == nil {
		return f, nil
	}
	var sets map[string]map[string]bool
	if err := json.Unmarshal([]byte(text), &sets); err != nil {
		return nil, fault.Invalid.Errorf("invalid filter: it must be a JSON object of lists")
	}
	f = filters{}
	for key, set := range sets {
		f[key] = slices.Sorted(maps.Keys(set))
	}
	return f, nil
}

// filtered returns the items that pass every key. Of labels all values must match, and of the other keys one.
func filtered[T any](c *call, items []T, known tests[T]) ([]T, error) {
	f, err := c.filters()
	if err != nil {
		return nil, err
	}
	kept := slices.Clone(items)
	for key, values := range f {
		test := known[key]
		if test == nil {
			return nil, fault.Invalid.Errorf("invalid filter %.40q: use %s", key, strings.Join(slices.Sorted(maps.Keys(known)), ", "))
		}
		kept = slices.DeleteFunc(kept, func(item T) bool {
			if strings.Contains(key, "label") {
				return slices.ContainsFunc(values, func(value string) bool { return !test(item, value) })
			}
			return len(values) > 0 && !slices.ContainsFunc(values, func(value string) bool { return test(item, value) })
		})
	}
	return kept, nil
}

// replyList answers with a list, which is never null.
func replyList[T, R any](c *call, items []T, convert func(T) R) error {
	return c.reply(append([]R{}, mapped(items, convert)...))
}

// hasLabel tries KEY or KEY=VALUE.
func hasLabel(labels map[string]string, filter string) bool {
	key, want, valued := strings.Cut(filter, "=")
	value, ok := labels[key]
	return ok && (!valued || value == want)
}
