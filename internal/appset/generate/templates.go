package generate

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"github.com/Masterminds/sprig/v3"
	"sigs.k8s.io/yaml"

	"slipway.dev/slipway/internal/api/v1alpha1"
)

var (
	placeholder = regexp.MustCompile(`(?s){{(.*?)}}`)
	notInName   = regexp.MustCompile(`[^-a-z0-9.]`)
	notInSlug   = regexp.MustCompile(`[-.]+`)
	missingKey  = []string{"missingkey=default", "missingkey=invalid", "missingkey=zero", "missingkey=error"}
)

// templates fills in texts, in the set's style.
type templates struct {
	goStyle   bool
	options   []string
	functions template.FuncMap
	parsed    map[string]*template.Template
	// demanding fails on a missing key.
	demanding *templates
}

func newTemplates(spec *v1alpha1.ApplicationSetSpec) *templates {
	functions := sprig.TxtFuncMap()
	for _, name := range []string{"env", "expandenv", "getHostByName"} {
		delete(functions, name)
	}
	functions["normalize"], functions["slugify"] = normalize, slugify
	functions["toYaml"] = func(value any) (string, error) {
		data, err := yaml.Marshal(value)
		return strings.TrimSuffix(string(data), "\n"), err
	}
	functions["fromYaml"] = func(text string) (value params, err error) { return value, yaml.Unmarshal([]byte(text), &value) }
	functions["fromYamlArray"] = func(text string) (value []any, err error) { return value, yaml.Unmarshal([]byte(text), &value) }
	with := func(options []string) *templates {
		return &templates{goStyle: spec.GoTemplate, options: options, functions: functions, parsed: map[string]*template.Template{}}
	}
	t := with(spec.GoTemplateOptions)
	t.demanding = with([]string{"missingkey=error"})
	return t
}

func (t *templates) text(text string, p params) (string, error) {
	if !Templated(text) {
		return text, nil
	}
	if !t.goStyle {
		// A name that is no parameter stays, since it may be a chart's own template.
		return placeholder.ReplaceAllStringFunc(text, func(whole string) string {
			if value, ok := p[strings.TrimSpace(whole[2:len(whole)-2])].(string); ok {
				return value
			}
			return whole
		}), nil
	}
	if t.parsed[text] == nil {
		if i := slices.IndexFunc(t.options, func(o string) bool { return !slices.Contains(missingKey, o) }); i >= 0 {
			return "", fmt.Errorf("goTemplateOptions: %q is not one of %s", t.options[i], strings.Join(missingKey, ", "))
		}
		parsed, err := template.New("").Funcs(t.functions).Option(t.options...).Parse(text)
		if err != nil {
			return "", fmt.Errorf("%.80q: %w", text, err)
		}
		t.parsed[text] = parsed
	}
	var out strings.Builder
	if err := t.parsed[text].Execute(&out, p); err != nil {
		return "", fmt.Errorf("%.80q: %w", text, err)
	}
	return out.String(), nil
}

// tree fills in every key and text of a JSON value.
func (t *templates) tree(value any, p params) (any, error) {
	return walk(value, nil, func(_ []string, text string) (string, error) { return t.text(text, p) })
}

// generator fills in a matrix's second generator from the first's parameters.
// What its values cannot get from those is left for the generator's own.
func (t *templates) generator(tree, p params) (any, error) {
	return walk(tree, nil, func(at []string, text string) (string, error) {
		if n := len(at); n < 3 || at[n-2] != "values" || at[n-3] != "git" && at[n-3] != "clusters" {
			return t.text(text, p)
		}
		if filled, err := t.demanding.text(text, p); err == nil {
			return filled, nil
		}
		return text, nil
	})
}

func walk(value any, at []string, fill func(at []string, text string) (string, error)) (_ any, err error) {
	switch v := value.(type) {
	case string:
		return fill(at, v)
	case []any:
		list := make([]any, len(v))
		for i, inner := range v {
			if list[i], err = walk(inner, at, fill); err != nil {
				return nil, err
			}
		}
		return list, nil
	case params:
		filled := make(params, len(v))
		for key, inner := range v {
			name, keyErr := fill(nil, key)
			if filled[name], err = walk(inner, append(at, key), fill); err != nil || keyErr != nil {
				return nil, cmp.Or(keyErr, err)
			}
		}
		return filled, nil
	}
	return value, nil
}

func normalize(name string) string {
	name = notInName.ReplaceAllString(strings.ToLower(name), "-")
	return strings.Trim(name[:min(len(name), 253)], "-.")
}

// slugify takes an optional length, then whether to cut between words, and last the name.
func slugify(args ...any) (string, error) {
	limit, atWord, name, ok := 50, true, "", false
	if len(args) > 0 {
		name, ok = args[len(args)-1].(string)
	}
	if ok && len(args) > 1 {
		limit, ok = args[0].(int)
	}
	if ok && len(args) > 2 {
		atWord, ok = args[1].(bool)
	}
	if !ok {
		return "", errors.New("it takes [LENGTH [AT_WORD]] NAME")
	}
	slug := notInSlug.ReplaceAllString(normalize(name), "-")
	if limit <= 0 || len(slug) <= limit {
		return slug, nil
	}
	if cut := strings.LastIndexByte(slug[:limit+1], '-'); atWord && cut > 0 {
		limit = cut
	}
	return slug[:limit], nil
}
