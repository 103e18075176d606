package release

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func decoded(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	var object unstructured.Unstructured
	if err := yaml.Unmarshal([]byte(text), &object.Object); err != nil {
		t.Fatal(err)
	}
	return &object
}

func TestOnlyACRDThatLosesNothingIsUpgraded(t *testing.T) {
	const installed = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, status: {storedVersions: [v1, v0]}, spec: {scope: Namespaced, versions: [
  {name: v0, served: false}, {name: unused, served: false},
  {name: v1, served: true, schema: {openAPIV3Schema: {type: object, properties: {
    size: {type: integer}, free: {type: object, x-kubernetes-preserve-unknown-fields: true},
    ports: {type: array, items: {type: object, properties: {port: {type: integer}}}},
    labels: {type: object, additionalProperties: {type: string}}}}}}]}}`
	for _, c := range []struct{ from, to, risk string }{
		{"size: {type: integer}", "size: {type: integer}, colour: {type: string}", ""},
		{"{name: unused, served: false}", "{name: v2, served: true}", ""},
		{"size: {type: integer}", "size: {x-kubernetes-int-or-string: true}", ""},
		{"scope: Namespaced", "scope: Cluster", "scope"},
		{"{name: v0, served: false}, ", "", "version v0"},
		{"served: true", "served: false", "does not serve the version v1"},
		{"size: {type: integer}, ", "", "v1.size"},
		{"size: {type: integer}", "size: {type: string}", "v1.size"},
		{", x-kubernetes-preserve-unknown-fields: true", "", "v1.free"},
		{"port: {type", "number: {type", "v1.ports[].port"},
		{", additionalProperties: {type: string}", "", "v1.labels.*"},
	} {
		got := riskOf(decoded(t, installed), decoded(t, strings.Replace(installed, c.from, c.to, 1)))
		if (got == "") != (c.risk == "") || !strings.Contains(got, c.risk) {
			t.Errorf("from %q to %q: got the risk %q, want %q", c.from, c.to, got, c.risk)
		}
	}
}
