// Package bound limits what is read, and says before a decoder runs whether a text would make it take too much memory.
//
// The size of a text is no such bound: two bytes of JSON can ask for a struct of
// hundreds, and two of YAML for another copy of all that came before.
package bound

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"unicode/utf8"

	yaml2 "go.yaml.in/yaml/v2"
	"go.yaml.in/yaml/v3"
)

// JSON refuses a text whose lists and objects hold more than limit values in all. It does not check the syntax.
func JSON(data []byte, limit int) error {
	if JSONValues(data) > limit {
		return fmt.Errorf("it has more values than the limit of %d", limit)
	}
	return nil
}

// JSONValues counts what the lists and objects of a text hold.
func JSONValues(data []byte) int {
	values, _ := measureJSON(data)
	return values
}

// JSONDepth returns how deep the lists and objects of a text are nested.
func JSONDepth(data []byte) int {
	_, deepest := measureJSON(data)
	return deepest
}

func measureJSON(data []byte) (values, deepest int) {
	depth, quoted := 0, false
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case quoted && c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == ',':
			values++
		case c == '[' || c == '{':
			values++ // An empty list or object counts as if it held one.
			depth++
			deepest = max(deepest, depth)
		case c == ']' || c == '}':
			depth--
		}
	}
	return values, deepest
}

// yamlMarks counts the punctuation that can begin an item or an entry, each of which needs one of its own.
// Only a parser knows which of it is within a string, so that counts too.
func yamlMarks(data []byte) (marks int) {
	flow := false
	for i, c := range data {
		switch c {
		case '[', '{':
			flow = true
			marks++
		case ':', '?':
			marks++
		case ',':
			if flow {
				marks++
			}
		case '-':
			// Some of YAML's line breaks are beyond ASCII.
			if i+1 == len(data) || data[i+1] <= ' ' || data[i+1] >= utf8.RuneSelf {
				marks++
			}
		}
	}
	return marks
}

// ErrAliases is wrapped by the error of YAML for a document that expands too far.
var ErrAliases = errors.New("excessive aliasing")

// undecoded has a document parsed, and no more.
type undecoded struct{}

func (*undecoded) UnmarshalYAML(func(any) error) error { return nil }

// YAML refuses a document whose aliases make it larger than limit bytes. It leaves all other faults to the decoder.
func YAML(data []byte, limit int) error { return measureAliases(data, limit, math.MaxInt32/2) }

// ErrValues is wrapped by the error of SmallYAML for a document that holds too much as it is written.
var ErrValues = errors.New("a document has more values than the limit")

// SmallYAML is YAML that also refuses more than so many values, and does so before any parser has seen them.
func SmallYAML(data []byte, limit, values int) error {
	if yamlMarks(data) > values {
		return fmt.Errorf("%w of %d, counted by its punctuation", ErrValues, values)
	}
	return measureAliases(data, limit, values)
}

// MayAlias is false for a text that cannot have an alias.
func MayAlias(data []byte) bool {
	return bytes.ContainsRune(data, '&') && bytes.ContainsRune(data, '*')
}

func measureAliases(data []byte, limit, values int) error {
	if !MayAlias(data) {
		return nil
	}
	var root yaml.Node
	if err := yaml.Unmarshal(data, &root); err != nil {
		// Kubernetes decodes with the older version, which has no nodes to measure and takes a little more.
		if yaml2.Unmarshal(data, new(undecoded)) == nil {
			return err
		}
		return nil
	}
	// An anchor comes before its aliases, unless it holds them, which no decoder takes.
	type extent struct{ size, values int }
	anchors := map[*yaml.Node]extent{}
	var measure func(*yaml.Node) extent
	measure = func(node *yaml.Node) extent {
		if node.Kind == yaml.AliasNode {
			return anchors[node.Alias]
		}
		all := extent{1 + len(node.Value), len(node.Content)}
		if node.Kind == yaml.MappingNode {
			all.values /= 2
		}
		for _, child := range node.Content {
			e := measure(child)
			all = extent{min(all.size+e.size, limit+1), min(all.values+e.values, values+2)}
		}
		if node.Anchor != "" {
			anchors[node] = all
		}
		return all
	}
	switch all := measure(&root); {
	case all.size > limit:
		return fmt.Errorf("%w: written out, the document is larger than the limit of %d MiB", ErrAliases, limit>>20)
	case all.values-1 > values: // The root holds the document as one more.
		return fmt.Errorf("%w: written out, the document has more values than the limit of %d", ErrAliases, values)
	}
	return nil
}
