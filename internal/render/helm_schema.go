package render

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	chart "helm.sh/helm/v4/pkg/chart/v2"
)

// checkSchemas validates values against the values.schema.json of a chart and of its enabled dependencies.
// above is the keys that lead to the chart's values.
func (x execution) checkSchemas(c *chart.Chart, values map[string]any, above []string) error {
	if len(bytes.TrimSpace(c.Schema)) > 0 {
		if err := x.checkSchema(c, values, above); err != nil {
			return &fileError{file: x.rename(c.ChartFullPath() + "/values.schema.json"), err: err}
		}
	}
	for _, sub := range c.Dependencies() {
		if own, ok := values[sub.Name()].(map[string]any); ok {
			if err := x.checkSchemas(sub, own, append(slices.Clip(above), sub.Name())); err != nil {
				return err
			}
		}
	}
	return nil
}

const schemaRoot = "chart:///"

var faultPointer = regexp.MustCompile(`^at '([^']*)': (?:additional properties '([^']*)')?`)

func (x execution) checkSchema(c *chart.Chart, values map[string]any, above []string) error {
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(chartSchemas{c})
	schema, err := compiler.Compile(schemaRoot + "values.schema.json")
	if err != nil {
		return errors.New(strings.ReplaceAll(err.Error(), schemaRoot, ""))
	}
	if err = schema.Validate(values); err == nil {
		return nil
	}
	// The first line only names the schema, and the rest come in no fixed order.
	faults := strings.Split(err.Error(), "\n")[1:]
	for i, fault := range faults {
		faults[i] = strings.TrimLeft(fault, " -")
		if m := faultPointer.FindStringSubmatch(faults[i]); m != nil && x.origin != nil {
			keys := slices.Clone(above)
			for key := range strings.FieldsFuncSeq(m[1]+"/"+m[2], func(r rune) bool { return r == '/' }) {
				keys = append(keys, strings.NewReplacer("~1", "/", "~0", "~").Replace(key))
			}
			if place := x.origin(keys); place != "" {
				faults[i] += fmt.Sprintf(" (%s, from %s)", strings.Join(keys, "."), place)
			}
		}
	}
	slices.Sort(faults)
	return fmt.Errorf("the values do not fit: %s", strings.Join(faults, "; "))
}

// chartSchemas lets a $ref reach the chart's own files and nothing else.
type chartSchemas struct{ chart *chart.Chart }

func (s chartSchemas) Load(url string) (any, error) {
	if strings.HasPrefix(url, "urn:") {
		return true, nil // Helm, too, lets anything pass for a name that it cannot look up.
	}
	for _, file := range s.chart.Raw {
		if url == schemaRoot+file.Name {
			return jsonschema.UnmarshalJSON(bytes.NewReader(decodeText(file.Data)))
		}
	}
	return nil, errors.New("a $ref may name only a file of the chart; set helm.skipSchemaValidation to do without the schema")
}
