package compose

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"slipway.dev/slipway/internal/bound/boundtest"
)

func nested(depth int) string {
	return strings.Repeat("${A:-", depth) + "a" + strings.Repeat("}", depth)
}

func TestAStackJustUnderTheLimits(t *testing.T) {
	boundtest.Capped(t, 128, func() {
		stack, err := Render(folder{"compose.yaml": fmt.Sprintf("services: {a: {image: '%s', command: ['%s', '%s'], ports: ['10001-14000:10001-14000/udp']}}",
			nested(maxReferenceDepth), strings.Repeat(nested(1), maxReferences), strings.Repeat("$${A", 1000))}.input(""))
		boundtest.Must(t, err)
		data, err := json.Marshal(stack.Objects)
		boundtest.Must(t, err)
		if ports := strings.Count(string(data), `"published"`); ports != maxPorts || len(data) > 512<<10 {
			t.Errorf("there are %d ports, in %d bytes", ports, len(data))
		}
	})
}

func TestStackLimits(t *testing.T) {
	render := func(content folder) error {
		_, err := Render(content.input(""))
		return err
	}
	boundtest.Refuses(t, map[string]boundtest.Refusal{
		"includes": {Says: "limit of 500", MiB: 96, Slow: true, Try: func(*testing.T) error {
			content := folder{"compose.yaml": "include: [0.yaml]", "30.yaml": "services: {a: {image: a}}"}
			for i := range 30 {
				content[fmt.Sprint(i, ".yaml")] = fmt.Sprintf("include: [%d.yaml, %[1]d.yaml]", i+1)
			}
			return render(content)
		}},
		"replicas": {Says: "limit of 1000", MiB: 64, Try: func(*testing.T) error {
			return render(folder{"compose.yaml": "services: {a: {image: a, deploy: {replicas: 2000000000}}}"})
		}},
		"nested variables": {Says: "services.a.image: variables are nested deeper than the limit of 32", MiB: 32, Try: func(*testing.T) error {
			return render(folder{"compose.yaml": "services: {a: {image: '" + nested(50_000) + "'}}"})
		}},
		"nested variables in a file": {Says: ".env: variables are nested deeper than the limit of 32", MiB: 32, Try: func(*testing.T) error {
			return render(folder{"compose.yaml": "services: {a: {image: a}}", ".env": "B=" + nested(50_000)})
		}},
		"nested variables that are given": {Says: "limit of 32", MiB: 32, Try: func(*testing.T) error {
			_, err := ParseVariables("B=" + nested(33))
			return err
		}},
		"variables in a row": {Says: "more variables than the limit of 500", MiB: 32, Try: func(*testing.T) error {
			return render(folder{"compose.yaml": "services: {a: {image: '" + strings.Repeat(nested(1), 50_000) + "'}}"})
		}},
		"a range of ports": {Says: "services.a.ports: a service has more ports than the limit of 4000", MiB: 32, Try: func(*testing.T) error {
			return render(folder{"compose.yaml": "x-p: &p ['[::1]:${P}:${P}/udp']\nservices: {a: {image: a, ports: *p}}", ".env": "P=1-65535"})
		}},
		"the ports of a service": {Says: "limit of 4000", MiB: 128, Slow: true, Try: func(*testing.T) error {
			return render(folder{"compose.yaml": "services: {a: {image: a, ports: [1-4000, '4001']}}"})
		}},
		"the ranges of a stack": {Says: "limit of 16000", MiB: 32, Try: func(*testing.T) error {
			return render(folder{"compose.yaml": "services:\n" + boundtest.Times(100, func(i int) string { return fmt.Sprintf("  a%d: {image: a, ports: [1-4000]}\n", i) })})
		}},
		"a secret": {Says: "limit of 1000 KiB", MiB: 64, Try: func(*testing.T) error {
			return render(folder{"compose.yaml": "services: {a: {image: a, secrets: [s]}}\nsecrets: {s: {file: s}}", "s": strings.Repeat("x", 1000<<10+1)})
		}},
		"a copy": {Says: "300 files and 1000 KiB", MiB: 32, Try: func(*testing.T) error {
			content := folder{}
			for i := range 301 {
				content[fmt.Sprint("conf/", i)] = ""
			}
			return (&loading{Input: content.input("")}).readTree(&tree{files: map[string][]byte{}}, "conf", ".")
		}},
	})
}
