package render

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"slipway.dev/slipway/internal/render/sops"
)

// Parse reads literal manifests, in YAML or JSON. name stands for the file in errors.
// It may run outside a worker, so it takes only the documents that the server can afford.
func Parse(name string, data []byte) ([]Object, error) { return parse(name, data, true) }

func parse(name string, data []byte, small bool) ([]Object, error) {
	text, err := CleanText(name, data)
	if err != nil {
		return nil, err
	}
	var c collector
	if err := eachDocument(name, text, false, small, func(d document) error { return c.add(name, d.line, d.value) }); err != nil {
		return nil, err
	}
	return c.objects, nil
}

// collector checks manifests and gathers them as objects.
type collector struct {
	objects []Object
	weight  Weight
	// release is set for the objects of a release, whose manifest the server itself parses. They include Helm's tests.
	release bool
	// skip, if set, leaves out more of the objects that are Helm hooks.
	skip func(hooks []string) bool
	// place, if set, knows better where an object is written.
	place func(kind, name string) (file string, line int)
}

func (c *collector) addAll(file string, documents []document) error {
	for _, d := range documents {
		if err := c.add(file, d.line, d.value); err != nil {
			return err
		}
	}
	return nil
}

func (c *collector) add(file string, line int, value any) error {
	if items, ok := listItems(value); ok {
		for _, item := range items {
			if err := c.add(file, line, item); item != nil && err != nil {
				return err
			}
		}
		return nil
	}
	object, ok := value.(map[string]any)
	if !ok {
		return errorAt(file, line, "this is not a Kubernetes object: expected a map with apiVersion, kind and metadata")
	}
	kind, _ := object["kind"].(string)
	metadata, _ := object["metadata"].(map[string]any)
	if name, _ := metadata["name"].(string); c.place != nil {
		file, line = c.place(kind, name)
	}
	if err := validate(object, metadata); err != nil {
		return &fileError{file, line, err}
	}
	if c.leavesOut(metadata) {
		return nil
	}
	data, err := json.Marshal(object)
	if err != nil {
		return &fileError{file, line, err}
	}
	if err := c.count(kind, data); err != nil {
		return &fileError{file, line, err}
	}
	c.objects = append(c.objects, Object{data, file, line})
	return nil
}

// count refuses an object that is past a limit, by itself or with those before it.
func (c *collector) count(kind string, object []byte) error {
	weight := Weigh(object)
	switch {
	case weight.values > maxObjectValues:
		return fmt.Errorf("the %s has more values than the limit of %d", kind, maxObjectValues)
	case c.release:
		return c.weight.AddToRelease(weight)
	}
	return c.weight.add(weight, maxSourceValues)
}

// listItems unpacks an array, a List, or a typed list whose items may leave their kind unsaid.
func listItems(value any) ([]any, bool) {
	object, ok := value.(map[string]any)
	if !ok {
		items, ok := value.([]any)
		return items, ok
	}
	kind, _ := object["kind"].(string)
	items, isArray := object["items"].([]any)
	itemKind, isList := strings.CutSuffix(kind, "List")
	if raw, has := object["items"]; !isList || !isArray && (!has || raw != nil) {
		return nil, false
	}
	for _, item := range items {
		if item, ok := item.(map[string]any); ok && itemKind != "" && item["kind"] == nil && item["apiVersion"] == nil {
			item["kind"], item["apiVersion"] = itemKind, object["apiVersion"]
		}
	}
	return items, true
}

func validate(object, metadata map[string]any) error {
	for _, field := range []string{"apiVersion", "kind"} {
		if text, _ := object[field].(string); text == "" {
			return fmt.Errorf("the object has no %s", field)
		}
	}
	kind := object["kind"]
	for _, field := range []string{"name", "generateName", "namespace"} {
		if _, ok := metadata[field].(string); !ok && metadata[field] != nil {
			return fmt.Errorf("metadata.%s of the %s must be text: put it in quotes", field, kind)
		}
	}
	name, _ := metadata["name"].(string)
	// A hook is given a name if it has none.
	annotations, _ := metadata["annotations"].(map[string]any)
	if prefix, _ := metadata["generateName"].(string); name == "" && prefix == "" && annotations["argocd.argoproj.io/hook"] == nil {
		if kind == "Kustomization" || kind == "Component" {
			return errors.New("this is a kustomization, not an object: set path to its folder and remove the directory options")
		}
		return fmt.Errorf("the %s has no metadata.name", kind)
	}
	// The Kubernetes libraries answer one value of the wrong type by dropping all labels, hooks and waves included.
	for _, field := range []string{"labels", "annotations"} {
		pairs, ok := metadata[field].(map[string]any)
		if !ok && metadata[field] != nil {
			return fmt.Errorf("metadata.%s of %s %s must be a map", field, kind, name)
		}
		var wrong []string
		for key, value := range pairs {
			if _, ok := value.(string); !ok && value != nil {
				wrong = append(wrong, key)
			}
		}
		if len(wrong) > 0 {
			return fmt.Errorf("the value of %s in metadata.%s of %s %s must be text: put it in quotes", slices.Min(wrong), field, kind, name)
		}
	}
	if stillEncrypted(object) {
		return fmt.Errorf("%s %s is still encrypted with SOPS: its file must be whole, with its sops metadata", kind, name)
	}
	return nil
}

func stillEncrypted(object map[string]any) bool {
	if metadata, ok := object["sops"].(map[string]any); ok && metadata["mac"] != nil {
		return object["kind"] != "SopsSecret"
	}
	if object["kind"] != "Secret" {
		return false
	}
	for _, field := range []string{"data", "stringData"} {
		values, _ := object[field].(map[string]any)
		for _, value := range values {
			// The second is how every ciphertext begins in base64.
			if text, _ := value.(string); sops.IsCiphertext(text) || strings.HasPrefix(text, "RU5DW0FFUzI1Nl9HQ00s") {
				return true
			}
		}
	}
	return false
}

// leavesOut drops Helm's tests, which no sync runs, unless they are also Argo CD hooks.
func (c *collector) leavesOut(metadata map[string]any) bool {
	annotations, _ := metadata["annotations"].(map[string]any)
	list, _ := annotations["helm.sh/hook"].(string)
	hooks := strings.FieldsFunc(strings.ToLower(list), func(r rune) bool { return r == ',' || r == ' ' })
	if len(hooks) == 0 || c.release {
		return false
	}
	onlyTests := !slices.ContainsFunc(hooks, func(hook string) bool { return !isTest(hook) })
	return onlyTests && annotations["argocd.argoproj.io/hook"] == nil || c.skip != nil && c.skip(hooks)
}

func isTest(hook string) bool {
	return hook == "test" || hook == "test-success" || hook == "test-failure"
}
