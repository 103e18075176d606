package expand_test

import (
	"strings"
	"testing"

	"slipway.dev/slipway/internal/service/expand"
)

func TestTemplates(t *testing.T) {
	var c expand.Context
	c.Service.Name, c.Service.Labels, c.Task.Slot = "web", map[string]string{"a.b": "c"}, "2"
	lookup := func(function, name string) (string, error) {
		if name == "large" {
			return strings.Repeat("x", 600<<10), nil
		}
		return function + ":" + name, nil
	}
	for text, want := range map[string]string{
		"plain $x": "plain $x", "{{.Service.Name}}-{{.Task.Slot}}": "web-2", `{{index .Service.Labels "a.b"}}`: "c", `{{secret "key"}}`: "secret:key",
		`{{if eq .Task.Slot "1"}}first{{else}}{{printf "%03s" .Task.Slot}}{{end}}`: "002",
	} {
		if got, err := c.Text(text, lookup); err != nil || got != want {
			t.Errorf("%s: got %q, %v", text, got, err)
		}
	}
	for text, want := range map[string]string{
		"{{.Nope}}": "Nope", "{{": "unclosed", "{{range 9999999999}}{{end}}": "range", `{{define "a"}}{{template "a"}}{{end}}{{template "a"}}`: "template",
		"{{$a := 1}}": "variables", `{{js "a"}}`: "js", `{{printf "%999999d" 1}}`: "plain verbs", `{{printf "%[1]s%[1]s" "a"}}`: "plain verbs",
		`{{print (secret "large") (secret "large")}}`: "larger than",
	} {
		if _, err := c.Text(text, lookup); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: want an error about %q, got %v", text, want, err)
		}
	}
	if _, err := c.Text(`{{secret "key"}}`, nil); err == nil {
		t.Error("a variable could read a secret")
	}
}

func FuzzText(f *testing.F) {
	for _, seed := range []string{"{{.Task.Slot}}", `{{printf "%s" (print .Service.Name .Node.ID) | len}}`, "{{if .Task.ID}}a{{else if 1}}b{{end}}"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if out, _ := new(expand.Context).Text(text, nil); len(out) > max(len(text), 1<<20) {
			t.Errorf("%d bytes came of %d", len(out), len(text))
		}
	})
}
