package render

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	commonutil "helm.sh/helm/v4/pkg/chart/common/util"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/strvals"

	"slipway.dev/slipway/internal/api/helm"
)

// Previous is the values of the revision that an upgrade follows.
type Previous struct {
	// Given is what its user gave, and Defaults its chart's own.
	Given, Defaults map[string]any
	// Reuse puts the new values over these. Otherwise these count only if there are no new ones.
	Reuse bool
}

var settingParsers = map[string]func(string, map[string]any) error{
	"set": strvals.ParseInto, "set-string": strvals.ParseIntoString, "set-literal": strvals.ParseLiteralInto, "set-json": strvals.ParseJSON,
	"set-file": func(text string, values map[string]any) error {
		key, content, _ := strings.Cut(text, "=")
		return strvals.ParseIntoFile(key+"=file", values, func([]rune) (any, error) { return content, nil })
	},
}

func applySetting(s helm.Setting, values map[string]any) error {
	parse := settingParsers[s.Flag]
	if parse == nil {
		return fmt.Errorf("%q is no way to set a value: use set, set-string, set-json, set-file or set-literal", s.Flag)
	}
	if err := parse(s.Text, values); err != nil {
		key, _, _ := strings.Cut(s.Text, "=")
		return fmt.Errorf("--%s %s: %w", s.Flag, key, err)
	}
	return nil
}

// releaseValues returns the values that count as the user's, by Helm's rules.
func (b *build) releaseValues(p *Package, previous *Previous, c *chart.Chart) (map[string]any, error) {
	values := map[string]any{}
	for _, file := range p.Values {
		more, err := b.parseValues(file.Name, file.Data)
		if err != nil {
			return nil, err
		}
		values = loader.MergeMaps(values, more)
	}
	if b.masked {
		mask(values)
	}
	for _, s := range p.Settings {
		if err := applySetting(s, values); err != nil {
			return nil, err
		}
	}
	switch {
	case previous == nil:
	case previous.Reuse:
		// Helm forgets the new chart's defaults here, and a template that needs a new one then fails.
		c.Values = loader.MergeMaps(c.Values, previous.Defaults)
		values = commonutil.MergeTables(values, previous.Given)
	case len(values) == 0 && len(previous.Given) > 0:
		values = previous.Given
	}
	return values, nil
}

// origin returns the flag, or the file and line, that last gave the value at some keys.
func (p *Package) origin(keys []string) string {
	if len(keys) == 0 {
		return ""
	}
	for _, s := range slices.Backward(p.Settings) {
		values := map[string]any{}
		if applySetting(s, values) != nil {
			continue
		}
		if document, err := yaml.Marshal(values); err == nil && lineOfKeys(document, keys) > 0 {
			return "--" + s.Flag
		}
	}
	defaults := slices.DeleteFunc(slices.Clone(p.Files), func(f File) bool { return f.Name != "values.yaml" })
	for _, file := range slices.Backward(append(defaults, p.Values...)) {
		if line := lineOfKeys(decodeText(file.Data), keys); line > 0 {
			return file.Name + ":" + strconv.Itoa(line)
		}
	}
	return ""
}

// lineOfKeys returns the line on which the last document to have some keys has them, or 0.
func lineOfKeys(data []byte, keys []string) (found int) {
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		if decoder.Decode(&document) != nil || len(document.Content) == 0 {
			return found
		}
		node, line := document.Content[0], 0
		for _, key := range keys {
			if node, line = childOf(node, key); node == nil {
				break
			}
		}
		found = max(found, line)
	}
}

func childOf(node *yaml.Node, key string) (child *yaml.Node, line int) {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	for i, item := range node.Content {
		if node.Kind == yaml.SequenceNode && strconv.Itoa(i) == key {
			return item, item.Line
		}
		if node.Kind == yaml.MappingNode && i%2 == 0 && item.Value == key {
			child, line = node.Content[i+1], item.Line
		}
	}
	return child, line
}
