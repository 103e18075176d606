package apply

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// path is a place in a JSON value. As in a JSON pointer, a step is a field's name
// or a position in a list, depending on what it meets.
type path []string

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

func parsePointer(pointer string) path {
	var p path
	for step := range strings.SplitSeq(strings.TrimPrefix(pointer, "/"), "/") {
		p = append(p, pointerEscapes.Replace(step))
	}
	return p
}

func pathOf(steps []any) path {
	p := make(path, len(steps))
	for i, step := range steps {
		p[i] = fmt.Sprint(step)
	}
	return p
}

func (p path) item(i int) path { return append(p, strconv.Itoa(i)) }

func child(value any, step string) (any, bool) {
	switch value := value.(type) {
	case map[string]any:
		field, ok := value[step]
		return field, ok
	case []any:
		if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(value) {
			return value[i], true
		}
	}
	return nil, false
}

// counterpart returns the value in other at the place that the path names in
// root. A list item with a name is found by that name, since others may have
// put items before it.
func (p path) counterpart(root, other any) (any, bool) {
	for _, step := range p {
		var ok bool
		if root, ok = child(root, step); !ok {
			return nil, false
		}
		name, _ := child(root, "name")
		if list, isList := other.([]any); isList && name != nil {
			named := func(item any) bool { n, _ := child(item, "name"); return fmt.Sprint(n) == fmt.Sprint(name) }
			if same, _ := child(list, step); !named(same) {
				step = strconv.Itoa(slices.IndexFunc(list, named))
			}
		}
		if other, ok = child(other, step); !ok {
			return nil, false
		}
	}
	return other, true
}

// replace sets the value at a place that exists.
func (p path) replace(root, value any) {
	if len(p) == 0 {
		return
	}
	for _, step := range p[:len(p)-1] {
		root, _ = child(root, step)
	}
	last := p[len(p)-1]
	if _, ok := child(root, last); !ok {
		return
	}
	switch root := root.(type) {
	case map[string]any:
		root[last] = value
	case []any:
		i, _ := strconv.Atoi(last)
		root[i] = value
	}
}

// removed stands in for a value until all paths are resolved, since taking an item out moves the others.
type removed struct{}

// removePaths removes places from an object, and the maps that this leaves empty.
func removePaths(root map[string]any, paths []path) {
	for _, p := range paths {
		p.replace(root, removed{})
	}
	if len(paths) > 0 {
		sweep(root)
	}
}

func sweep(value any) any {
	switch value := value.(type) {
	case map[string]any:
		hadFields := len(value) > 0
		for name, field := range value {
			if value[name] = sweep(field); value[name] == (removed{}) {
				delete(value, name)
			}
		}
		if hadFields && len(value) == 0 {
			return removed{}
		}
	case []any:
		for i, item := range value {
			value[i] = sweep(item)
		}
		kept := slices.DeleteFunc(value, func(item any) bool { return item == removed{} })
		if len(value) > 0 && len(kept) == 0 {
			return removed{}
		}
		return kept
	}
	return value
}
