package render

import (
	"context"
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"time"

	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/bound/boundtest"
	"slipway.dev/slipway/internal/source"
	"slipway.dev/slipway/internal/worker"
)

// flat is a ConfigMap of so many values, most of them one item in a list.
func flat(name, item string, values int) string {
	each := 1 + strings.Count(item, ":")
	return configMap(name, "b: ["+strings.Repeat(item+",", (values-6)/each-1)+item+"]")
}

// laughs is a map that grows ninefold with each level.
func laughs(levels int) string {
	return "a0: &a0 [x,x,x,x,x,x,x,x,x]\n" + boundtest.Times(levels, func(i int) string {
		return fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 9))
	})
}

// releaseOf does in this process what a worker does for a chart of one template.
func releaseOf(template, values string) error {
	_, err := newBuild(&server{}, task{}, false).release(ReleaseRequest{KubeVersion: "1.30.0", Package: &Package{
		Files:  []File{{Name: "Chart.yaml", Data: []byte(chartYAML("a", "1.0.0"))}, {Name: "templates/a.yaml", Data: []byte(template)}},
		Values: []File{{Name: "values.json", Data: []byte(values)}},
	}})
	return err
}

func TestRenderLimits(t *testing.T) {
	render := func(t *testing.T, content files) error {
		return buildOf(t, snapshotOf(t, content), v1alpha1.ApplicationSource{}).run()
	}
	parse := func(text string) error {
		_, err := Parse("f", []byte(text))
		return err
	}
	stored := func(text string) error {
		_, err := ParseManifest("f", text)
		return err
	}
	// keepAsking is a build that never has enough.
	keepAsking := func(t *testing.T, content files, most int, about topic, text string) error {
		s := sessionOn(t, snapshotOf(t, content))
		s.req.Sources[0].Ref = "self"
		for range most + 1 {
			if _, err := (&server{inProcess{s}, map[string][]byte{}}).ask(about, 0, text); err != nil {
				return err
			}
		}
		return nil
	}
	boundtest.Refuses(t, map[string]boundtest.Refusal{
		"objects": {Says: "limit of 20000", MiB: 96, Slow: true, Try: func(*testing.T) error {
			return parse(strings.Repeat("---\n{apiVersion: v1, kind: A, metadata: {name: a}}\n", 200_000))
		}},
		"output": {Says: "limit of 64 MiB", MiB: 256, Slow: true, Try: func(*testing.T) error {
			return parse(strings.Repeat("---\n"+configMap("a", "a: &a "+strings.Repeat("x", 20_000), "b: ["+strings.Repeat("*a,", 50)+"]"), 200))
		}},
		"aliases": {Says: "limit of 64 MiB", MiB: 64, Try: func(t *testing.T) error { return render(t, files{"a.yaml": configMap("a") + boundtest.AliasBomb()}) }},
		"aliases outside a worker": {Says: "limit of 4 MiB", MiB: 64, Try: func(*testing.T) error {
			return stored(configMap("a", "a: &a "+strings.Repeat("<", 60_000), "b: ["+strings.Repeat("*a,", 1000)+"]"))
		}},
		"nesting": {Says: "limit of 200", MiB: 64, Try: func(*testing.T) error {
			return parse("a: " + strings.Repeat("[", 5000) + strings.Repeat("]", 5000))
		}},
		"a document of a release": {Says: "limit of 4 MiB", MiB: 128, Try: func(*testing.T) error {
			return stored(configMap("a", "b: ["+strings.Repeat("a,", 8<<20)+"]"))
		}},
		"nesting past YAML's own limit": {Says: "f:1: maps and lists are nested deeper than the limit of 200", MiB: 64, Try: func(*testing.T) error {
			return parse("a: " + strings.Repeat("[", 100_000) + strings.Repeat("]", 100_000))
		}},
		"nesting past JSON's own limit": {Says: "a.json:1: maps and lists are nested deeper than the limit of 200", MiB: 64, Try: func(t *testing.T) error {
			return render(t, files{"a.json": strings.Repeat("[", 100_000) + strings.Repeat("]", 100_000)})
		}},
		"values in a stored document": {Says: "limit of 250000", MiB: 64, Try: func(*testing.T) error { return stored(flat("a", "a", 2_000_000)) }},
		"values sent with a sync":     {Says: "limit of 250000", MiB: 64, Try: func(*testing.T) error { return parse(flat("a", "a", 2_000_000)) }},
		"values by aliases": {Says: "more values than the limit of 250000", MiB: 32, Try: func(*testing.T) error {
			return stored(configMap("a", "a: &a ["+strings.Repeat("a,", 10_000)+"]", "b: ["+strings.Repeat("*a,", 30)+"]"))
		}},
		"values in a template's output": {Says: "a/templates/a.yaml: line 1 of its output: a document has more values than the limit of 250000", MiB: 64, Try: func(*testing.T) error {
			return releaseOf(configMap("a", `b: [{{ repeat 2000000 "a," }}]`), "")
		}},
		"values in an object": {Says: "a.yaml:1: the ConfigMap has more values than the limit of 100000", MiB: 96, Try: func(t *testing.T) error {
			return render(t, files{"a.yaml": flat("a", "a", maxObjectValues+1)})
		}},
		"values in a release's objects": {Says: "limit of 500000", MiB: 128, Slow: true, Try: func(*testing.T) error {
			return stored(strings.Repeat("---\n"+flat("a", "a", maxObjectValues), 50))
		}},
		"values given to a release": {Says: "the values given have more values than the limit of 500000", MiB: 256, Slow: true, Try: func(*testing.T) error {
			return releaseOf(configMap("a"), `{"a": [`+strings.Repeat("1,", maxReleaseValues)+"1]}")
		}},
		"a release's notes": {Says: "with its chart and values, is larger than the limit of 64 MiB", MiB: 512, Slow: true, Try: func(*testing.T) error {
			return (&Release{Notes: strings.Repeat("x", maxOutput)}).checkSize()
		}},
		"values in a source": {Says: "limit of 2000000", MiB: 128, Slow: true, Try: func(t *testing.T) error {
			content := files{}
			for i := range 30 {
				content[fmt.Sprint(i, ".json")] = `{"apiVersion": "v1", "kind": "A", "metadata": {"name": "a"}, "a": [` + strings.Repeat("1,", 90_000) + "1]}"
			}
			return render(t, content)
		}},
		"aliases in a resource": {Says: "a.yaml:8: excessive aliasing", MiB: 64, Try: func(t *testing.T) error {
			return render(t, files{"kustomization.yaml": "resources: [a.yaml]", "a.yaml": configMap("b") + "---\n" + configMap("a") + laughs(11)})
		}},
		"fewer aliases in a resource": {Says: "a.yaml:1: document contains excessive aliasing", MiB: 64, Try: func(t *testing.T) error {
			return render(t, files{"kustomization.yaml": "resources: [a.yaml]", "a.yaml": configMap("a") + laughs(6)})
		}},
		"an alias within itself": {Says: "a.yaml:1: anchor 'x' value contains itself", MiB: 64, Try: func(t *testing.T) error {
			return render(t, files{"kustomization.yaml": "resources: [a.yaml]", "a.yaml": configMap("a") + "x: &x [*x]"})
		}},
		"aliases in a patch": {Says: "patch:1: excessive aliasing", MiB: 64, Try: func(t *testing.T) error {
			return render(t, files{"kustomization.yaml": "resources: [a.yaml]\npatches: [path: patch]", "a.yaml": configMap("a"), "patch": configMap("a") + laughs(11)})
		}},
		"aliases in a patch in place": {Says: "kustomization.yaml: in a patch or plugin that is written in place: excessive aliasing", MiB: 64, Try: func(t *testing.T) error {
			return render(t, files{"kustomization.yaml": fmt.Sprintf("resources: [a.yaml]\npatches: [patch: %q]", configMap("a")+laughs(11)), "a.yaml": configMap("a")})
		}},
		"aliases in a kustomization": {Says: "kustomization.yaml:1: excessive aliasing", MiB: 64, Try: func(t *testing.T) error {
			return render(t, files{"kustomization.yaml": boundtest.AliasBomb()})
		}},
		"a build's context": {Says: "more than 200000 files", MiB: 256, Slow: true, Try: func(t *testing.T) error {
			content := files{}
			for i := range 200_001 {
				content[fmt.Sprintf("%d/%d", i%500, i)] = ""
			}
			return Image{Files: snapshotOf(t, content), Context: "."}.Walk(func(string, string, fs.FileMode) error { return nil })
		}},
		"bytes read": {Says: "limit of 256 MiB", MiB: 64, Try: func(t *testing.T) error {
			return keepAsking(t, files{"a": strings.Repeat("x", 1<<20)}, 256, askRead, "a")
		}},
		"look-ups":     {Says: "limit of 100000", MiB: 64, Try: func(t *testing.T) error { return keepAsking(t, files{"a": ""}, 100_000, askStat, "a") }},
		"repositories": {Says: "limit of 200", MiB: 32, Try: func(t *testing.T) error { return keepAsking(t, nil, 200, askRef, "self") }},
		"subcharts": {Says: "limit of 16", MiB: 32, Try: func(t *testing.T) error {
			return render(t, files{"Chart.yaml": chartYAML("a", "1.0.0", "dependencies: [{name: a, repository: 'file://.'}]")})
		}},
		"lookup": {Says: "limit of 2000", MiB: 64, Try: func(t *testing.T) error {
			pool := worker.NewPool(worker.Options{Timeout: time.Hour, Memory: 128 << 20})
			defer pool.Close()
			req := ReleaseRequest{KubeVersion: "1.30.0", Package: &Package{Files: []File{
				{Name: "Chart.yaml", Data: []byte(chartYAML("a", "1.0.0"))},
				{Name: "templates/a.yaml", Data: []byte(`{{ range until 100000 }}{{ $_ := lookup "v1" "Pod" "a" (print .) }}{{ end }}`)},
			}}}
			_, err := RenderRelease(t.Context(), pool, "", req, func(context.Context, Lookup) ([]byte, error) { return []byte("{}"), nil })
			return err
		}},
	})
}

// TestJustUnderTheLimits has the costliest manifests that the server will parse.
func TestJustUnderTheLimits(t *testing.T) {
	boundtest.Slow(t)
	times := func(n int, document string) string { return strings.Repeat("---\n"+document, n) }
	for name, test := range map[string]struct {
		mib      uint64
		objects  int
		manifest func() string
	}{
		"an object":  {96, 1, func() string { return flat("a", "a", maxObjectValues) }},
		"a release":  {128, 5, func() string { return times(5, flat("a", "a", maxObjectValues)) }},
		"small maps": {192, 5, func() string { return times(5, flat("a", "{a: {a: {a: {a: a}}}}", maxObjectValues)) }},
		// Equal keys become one, so that only the count of punctuation bounds these.
		"a document": {256, 1, func() string { return configMap("a", "b: {"+strings.Repeat("a,", maxDocumentValues-10)+"}") }},
		"maps in a document": {256, 1, func() string {
			return configMap("a", "b: {"+strings.Repeat("a: {a},", maxDocumentValues/3-10)+"}")
		}},
		"commas in text": {32, 1, func() string { return configMap("a", "b: "+strings.Repeat("1,", 500_000)) }},
	} {
		t.Run(name, func(t *testing.T) {
			boundtest.Capped(t, test.mib, func() {
				if objects, err := ParseManifest("f", test.manifest()); len(objects) != test.objects {
					t.Errorf("got %d objects, %.300v", len(objects), err)
				}
			})
		})
	}
}

func TestKustomizeTakesOrdinaryAliases(t *testing.T) {
	b := buildOf(t, snapshotOf(t, files{
		"kustomization.yaml": "resources: [a.yaml]\nconfigMapGenerator: [{name: b, files: [b.yaml], options: {disableNameSuffixHash: true}}]",
		"a.yaml":             configMap("a", "a: &a text", "b: *a"),
		"b.yaml":             laughs(11), // Nothing parses it.
	}), v1alpha1.ApplicationSource{})
	must(t, b.run())
	wantNames(t, b.objects, "a b")
	wantFields(t, b.objects[0], "data.b", "text")
}

func TestFoldersOnDiskHaveTheLimitOfDepth(t *testing.T) {
	render := func(depth int) error {
		content := files{strings.Repeat("d/", depth) + "a.yaml": configMap("a")}
		return buildOf(t, snapshotOf(t, content), v1alpha1.ApplicationSource{Directory: &v1alpha1.ApplicationSourceDirectory{Recurse: true}}).run()
	}
	must(t, render(source.MaxDepth))
	wantError(t, render(source.MaxDepth+1), "d/d: folders are nested deeper than the limit of 64")
}

func TestATemplateThatIncludesItselfIsNamedOnce(t *testing.T) {
	err := releaseOf(`{{ define "x" }}{{ include "x" . }}{{ end }}{{ include "x" . }}`, "")
	if want := `a/templates/a.yaml:1:47: the template "x" includes itself deeper than Helm's limit of 1000`; err == nil || err.Error() != want {
		t.Errorf("got %.300v, want %s", err, want)
	}
}
