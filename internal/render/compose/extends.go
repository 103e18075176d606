package compose

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/template"
	"go.yaml.in/yaml/v3"
)

// borrowed begins the name of a service that was copied in from another file to be extended.
const borrowed = "extended.from."

// prepare returns a file for compose-go, which would open the files that services extend
// by itself. Each such base is copied into the file instead, and extended there.
func (l *loading) prepare(u unit, file string) ([]byte, error) {
	text, err := l.text(file)
	if err != nil {
		return nil, err
	}
	var rewritten bytes.Buffer
	encoder, changed, empty := yaml.NewEncoder(&rewritten), false, true
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, fmt.Errorf("%s: %s", file, strings.TrimPrefix(err.Error(), "yaml: "))
		}
		if document.Content[0].Tag == "!!null" {
			changed = true
			continue
		}
		empty = false
		services := field(document.Content[0], "services")
		for i := 1; services != nil && i < len(services.Content); i += 2 {
			did, err := l.borrow(u, file, services, field(services.Content[i], "extends"))
			if err != nil {
				return nil, fmt.Errorf("%s: services.%s.extends: %w", file, services.Content[i-1].Value, err)
			}
			changed = changed || did
		}
		if err := encoder.Encode(&document); err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
	}
	switch {
	case empty && file == u.files[0]:
		return nil, fmt.Errorf("%s is empty", file)
	case empty:
		return []byte("{}"), nil
	case !changed:
		return text, nil
	}
	err = encoder.Close()
	return rewritten.Bytes(), err
}

// borrow adds to services the one that extends names in another file, and points extends at the copy.
func (l *loading) borrow(u unit, file string, services, extends *yaml.Node) (bool, error) {
	from, service := field(extends, "file"), field(extends, "service")
	if from == nil || service == nil {
		return false, nil
	}
	other, otherErr := l.substitute(from.Value, template.Mapping(u.vars))
	name, nameErr := l.substitute(service.Value, template.Mapping(u.vars))
	if err := errors.Join(otherErr, nameErr); err != nil {
		return false, err
	}
	if other = resolve(u.dir, other); other != file {
		m, err := l.loadUnit(unit{files: []string{other}, dir: path.Dir(other), vars: u.vars, partial: true, outer: append(slices.Clone(u.outer), file)})
		if err != nil {
			return false, err
		}
		base := m.section("services").section(name)
		if base == nil {
			return false, fmt.Errorf("%s has no service %s", other, name)
		}
		// Its variables are filled in already.
		var copied yaml.Node
		if err := copied.Encode(mapText(map[string]any(base), strings.NewReplacer("$", "$$").Replace)); err != nil {
			return false, err
		}
		name = fmt.Sprint(borrowed, l.loads, ".", name)
		services.Content = append(services.Content, scalar(name), &copied)
	}
	extends.Content = []*yaml.Node{scalar("service"), scalar(name)}
	return true, nil
}

func scalar(text string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
}

// field returns the value of a key in a mapping, through aliases and merge keys, or nil.
func field(node *yaml.Node, key string) *yaml.Node {
	seen := map[*yaml.Node]bool{}
	var find func(node *yaml.Node) *yaml.Node
	find = func(node *yaml.Node) *yaml.Node {
		if node == nil || seen[node] {
			return nil
		}
		seen[node] = true
		merged := []*yaml.Node{node.Alias}
		if node.Kind == yaml.SequenceNode {
			merged = node.Content
		}
		for i := 1; node.Kind == yaml.MappingNode && i < len(node.Content); i += 2 {
			switch value := node.Content[i]; node.Content[i-1].Value {
			case key:
				if value.Alias != nil {
					return value.Alias
				}
				return value
			case "<<":
				merged = append(merged, value)
			}
		}
		for _, other := range merged {
			if found := find(other); found != nil {
				return found
			}
		}
		return nil
	}
	return find(node)
}
