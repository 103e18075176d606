package compose

import (
	"encoding/json"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/compose-spec/compose-go/v2/schema"
)

// schemaNode is as much of JSON Schema as leads to keys.
type schemaNode struct {
	Ref                           string                `json:"$ref"`
	Defs                          map[string]schemaNode `json:"$defs"`
	Properties, PatternProperties map[string]schemaNode
	AllOf, OneOf, AnyOf           []schemaNode
	Items                         *schemaNode
}

// leaves returns the keys beneath a node that have none beneath them. The names that a user chooses are left out.
func (n schemaNode) leaves(defs map[string]schemaNode) (keys []string) {
	through := slices.Concat(n.AllOf, n.OneOf, n.AnyOf, slices.Collect(maps.Values(n.PatternProperties)), []schemaNode{defs[path.Base(n.Ref)]})
	if n.Ref == "" {
		through = through[:len(through)-1]
	}
	if n.Items != nil {
		through = append(through, *n.Items)
	}
	for _, inner := range through {
		keys = append(keys, inner.leaves(defs)...)
	}
	for name, inner := range n.Properties {
		beneath := inner.leaves(defs)
		if len(beneath) == 0 {
			keys = append(keys, name)
		}
		for _, key := range beneath {
			keys = append(keys, name+"."+key)
		}
	}
	return keys
}

func TestTheManualHasEveryKeyOfTheSchema(t *testing.T) {
	var root schemaNode
	must(t, json.Unmarshal([]byte(schema.Schema), &root))
	manual, err := os.ReadFile("../../../docs/stacks.md")
	must(t, err)
	_, table, _ := strings.Cut(string(manual), "## Every Compose key")
	results := map[string]string{}
	for _, row := range regexp.MustCompile(`(?m)^\| ([a-z]+) \| (.+?) \| (.+) \|$`).FindAllStringSubmatch(table, -1) {
		for key := range strings.SplitSeq(strings.ReplaceAll(row[2], "`", ""), ", ") {
			results[strings.TrimPrefix(row[1]+"."+key, "top.")] = row[3]
		}
	}
	var reported []string
	for _, g := range gaps {
		reported = append(reported, strings.Fields(strings.ReplaceAll(g.keys, ".*", ""))...)
	}

	keys, used := root.leaves(root.Defs), map[string]bool{}
	if len(keys) < 300 {
		t.Fatalf("only %d keys were found in the schema", len(keys))
	}
	for _, key := range keys {
		entry := key
		for parent := key; results[entry] == "" && parent != ""; parent = strings.TrimSuffix(parent, path.Ext("." + parent)[1:]) {
			parent = strings.TrimSuffix(parent, ".")
			entry = parent + ".*"
		}
		result := results[entry]
		used[entry] = true
		warns := slices.ContainsFunc(reported, func(gap string) bool { return strings.HasPrefix(key+".", gap+".") })
		switch {
		case result == "":
			t.Errorf("%s is not in the table", key)
		case warns && !strings.Contains(strings.ToLower(result), "reported"), !warns && strings.HasPrefix(result, "Reported"):
			t.Errorf("%s is reported: %t, and the table says %q", key, warns, result)
		}
	}
	for entry := range results {
		if !used[entry] {
			t.Errorf("the table has %s, which the schema has not", entry)
		}
	}
}
