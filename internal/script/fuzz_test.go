package script

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// FuzzValues checks that an object comes back from Lua as it went in, but for its nulls, which no table can hold.
func FuzzValues(f *testing.F) {
	f.Add([]byte(`{"a": [1, 2.5e30, "\u0000é", true, null, [], {}], "1": {"1": "a", "2": "b"}, "": false, "n": null}`))
	f.Add([]byte(`[null, false, [null]]`))
	f.Add([]byte(strings.Repeat("[", maxDepth+2) + strings.Repeat("]", maxDepth+2)))
	f.Fuzz(func(t *testing.T, object []byte) {
		var want, got any
		if json.Unmarshal(object, &want) != nil {
			return
		}
		want, depth := withoutNulls(want)
		answer, err := runLua(request{Script: "return obj", Object: object})
		if (err != nil) != (depth > maxDepth+1) {
			t.Fatalf("at a depth of %d: %v", depth, err)
		}
		if err == nil && (json.Unmarshal(answer, &got) != nil || !reflect.DeepEqual(got, want)) {
			t.Fatalf("it came back as %s", answer)
		}
	})
}

// withoutNulls also returns how many maps and lists deep a value is.
func withoutNulls(value any) (_ any, depth int) {
	clean := func(item any) any {
		item, inner := withoutNulls(item)
		depth = max(depth, inner)
		return item
	}
	switch v := value.(type) {
	case []any:
		for i, item := range v {
			v[i] = clean(item)
		}
		return slices.DeleteFunc(v, func(item any) bool { return item == nil }), depth + 1
	case map[string]any:
		for key, item := range v {
			v[key] = clean(item)
		}
		maps.DeleteFunc(v, func(_ string, item any) bool { return item == nil })
		return v, depth + 1
	}
	return value, 0
}
