package rpc

import (
	"bytes"
	"encoding/json"
	"strings"

	"slipway.dev/slipway/internal/api/v1alpha1"
)

// selection is the query parameter "fields": the dotted paths of an answer to keep
// or, after one leading minus, to leave out. A path passes through lists.
type selection struct {
	paths   pathSet
	exclude bool
}

// pathSet maps a field's name to the paths beneath it, or to nil for the whole field.
type pathSet map[string]pathSet

// maxFields bounds the length of the parameter.
const maxFields = 8 << 10

func parseSelection(text string) selection {
	var s selection
	if text, s.exclude = strings.CutPrefix(text, "-"); text != "" {
		s.paths = pathSet{}
		for path := range strings.SplitSeq(text, ",") {
			s.paths.add(strings.TrimSpace(path))
		}
	}
	return s
}

func (set pathSet) add(path string) {
	name, rest, deeper := strings.Cut(path, ".")
	beneath, known := set[name]
	switch {
	case !deeper:
		set[name] = nil
	case !known:
		set[name] = pathSet{}
		set[name].add(rest)
	case beneath != nil:
		beneath.add(rest)
	}
}

// apply returns what is selected of a message.
func (s selection) apply(message any) (any, error) {
	if s.paths == nil {
		return message, nil
	}
	data, err := json.Marshal(message)
	if err != nil {
		return nil, err
	}
	var document map[string]any
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(&document); err != nil {
		return nil, err
	}
	s.trim(document, s.paths)
	// As in Argo CD, a list of applications keeps the version to watch from.
	if list, ok := message.(*v1alpha1.ApplicationList); ok {
		document["metadata"] = list.ListMeta
	}
	return document, nil
}

func (s selection) trim(value any, paths pathSet) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			s.trim(item, paths)
		}
	case map[string]any:
		for name, field := range value {
			if beneath, named := paths[name]; beneath != nil {
				s.trim(field, beneath)
			} else if named == s.exclude {
				delete(value, name)
			}
		}
	}
}
