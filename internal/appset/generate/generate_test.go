package generate_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/appset/generate"
	"slipway.dev/slipway/internal/source"
	"slipway.dev/slipway/internal/worker"
)

func TestMain(m *testing.M) {
	worker.MaybeServe()
	os.Exit(m.Run())
}

var repository = fstest.MapFS{
	"apps/Shop_1/a.yaml":        {},
	"apps/blog/deep/b.yaml":     {},
	"apps/old/c.yaml":           {},
	"apps/.hidden/d.yaml":       {},
	"envs/eu/prod/config.json":  {Data: []byte(`{"cluster": {"name": "east", "size": 3}, "zones": ["a", "b"]}`)},
	"envs/test/config.json":     {Data: []byte("\xef\xbb\xbf- cluster: {name: t1}\r\n- cluster:\r\n    name: t2")},
	"envs/skipped/config.json":  {Data: []byte(`{"cluster": {"name": "no"}}`)},
	"elements.yaml":             {Data: []byte("parts: [{part: x}, {part: z}]\n")},
	"broken/config.yaml":        {Data: []byte("a: [")},
	"clusters/east/values.yaml": {Data: []byte("size: large\n")},
}

func clusterSecret(name, tier string) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Labels:      map[string]string{"argocd.argoproj.io/secret-type": "cluster", "tier": tier},
			Annotations: map[string]string{corev1.LastAppliedConfigAnnotation: "a token"},
		},
		Data: map[string][]byte{"name": []byte(name), "server": []byte("https://" + tier + ".example.com")},
	}
}

// run generates a set whose Applications have the templates name, and more in their spec.
func run(t *testing.T, pool *worker.Pool, name, spec string) ([]v1alpha1.Application, error) {
	t.Helper()
	var set v1alpha1.ApplicationSet
	if err := yaml.Unmarshal([]byte("spec:\n "+strings.ReplaceAll(strings.TrimSpace(spec), "\n", "\n ")), &set); err != nil {
		t.Fatal(err)
	}
	set.Spec.Template.Metadata.Name = name
	apps, _, err := generate.Generator{
		Pool: pool,
		Secrets: func() []*corev1.Secret {
			return []*corev1.Secret{clusterSecret("east", "prod"), clusterSecret("West Coast", "test")}
		},
		Open: func(_ context.Context, ref source.Ref) (fs.FS, error) {
			if ref.URL != "repo" {
				return nil, errors.New("no such repository")
			}
			return repository, nil
		},
	}.Applications(t.Context(), &set)
	return apps, err
}

func TestGenerators(t *testing.T) {
	pool := worker.NewPool(worker.Options{})
	defer pool.Close()
	const (
		folders = `{git: {repoURL: repo, directories: [{path: "apps/*"}, {path: apps/old, exclude: true}]}}`
		files   = `{git: {repoURL: repo, files: [{path: "envs/**/config.json"}, {path: envs/skipped, exclude: true}]}}`
	)
	for title, c := range map[string]struct{ name, generator, want string }{
		"list":                {"{{ a }}-{{values.b}}-{{other}}", `{list: {elements: [{a: "1", values: {b: x}}, {a: "2"}]}}`, "1-x-{{other}} 2-{{values.b}}-{{other}}"},
		"Go list":             {"{{.a.b | upper}}", `{list: {elements: [{a: {b: x}}], elementsYaml: "[{a: {b: z}}]"}}`, "X Z"},
		"folders":             {"{{path}}/{{path.basenameNormalized}}/{{path[0]}}", folders, "apps/Shop_1/shop-1/apps apps/blog/blog/apps"},
		"Go folders":          {"{{.path.basename}}/{{index .path.segments 0}}", folders, "Shop_1/apps blog/apps"},
		"files":               {"{{cluster.name}}:{{path}}:{{path.filename}}", files, "east:envs/eu/prod:config.json t1:envs/test:config.json t2:envs/test:config.json"},
		"a file's list":       {"{{zones.1}}{{cluster.size}}", `{git: {repoURL: repo, files: [{path: "envs/eu/*.json"}]}}`, "b3"},
		"Go files":            {"{{.cluster.name}}:{{.path.basename}}", files, "east:prod t1:test t2:test"},
		"a prefix and values": {"{{values.v}}", `{git: {repoURL: repo, pathParamPrefix: p, directories: [{path: apps/old}], values: {v: "is-{{p.path.basename}}"}}}`, "is-old"},
		"all clusters":        {"{{nameNormalized}}", `{clusters: {}}`, "east west-coast in-cluster"},
		"some clusters":       {"{{server}}/{{metadata.labels.tier}}", `{clusters: {selector: {matchLabels: {tier: prod}}}}`, "https://prod.example.com/prod"},
		"Go flat clusters":    {"{{range .clusters}}{{.values.v}}{{.metadata.annotations}},{{end}}", `{clusters: {flatList: true, values: {v: "{{.metadata.labels.tier}}"}, selector: {matchExpressions: [{key: tier, operator: Exists}]}}}`, "prod<no value>,test<no value>,"},
		"a selector":          {"{{path.basename}}", `{git: {repoURL: repo, directories: [{path: "apps/*"}]}, selector: {matchExpressions: [{key: path, operator: NotIn, values: [apps/blog]}]}}`, "Shop_1 old"},
		"matrix":              {"{{e}}-{{path.basename}}", `{matrix: {generators: [{list: {elements: [{e: a}, {e: b}]}}, ` + folders + `]}}`, "a-Shop_1 a-blog b-Shop_1 b-blog"},
		"Go dependent matrix": {"{{.name}}-{{.size}}-{{.values.v}}", `{matrix: {generators: [{clusters: {}}, {git: {repoURL: repo, files: [{path: "clusters/{{.name}}/values.yaml"}], values: {v: "{{.size}}"}}}]}}`, "east-large-large"},
		"Go dynamic list":     {"{{.part}}", `{matrix: {generators: [{git: {repoURL: repo, files: [{path: elements.yaml}]}}, {list: {elements: [], elementsYaml: "{{.parts | toJson}}"}}]}}`, "x z"},
		"merge":               {"{{nameNormalized}}-{{values.v}}", `{merge: {mergeKeys: [name], generators: [{clusters: {values: {v: base}}}, {list: {elements: [{name: east, values.v: own}, {name: absent}]}}]}}`, "east-own west-coast-base in-cluster-base"},
		"Go nested merge":     {"{{.k}}{{.m.a}}{{.m.b}}{{.e}}", `{matrix: {generators: [{merge: {mergeKeys: [k], generators: [{list: {elements: [{k: 1, m: {a: x, b: x}}]}}, {list: {elements: [{k: 1, m: {b: z}}]}}]}}, {list: {elements: [{e: e}]}}]}}`, "1xze"},
		"Go functions":        {`{{slugify 12 .a}},{{slugify 12 false .a}},{{normalize .a}},{{(fromYaml "k: v").k}},{{fromYamlArray "[1]" | toYaml}}`, `{list: {elements: [{a: "Feature/My_long.name"}]}}`, "feature-my,feature-my-l,feature-my-long.name,v,- 1"},
		"its own template":    {"{{a}}", `{list: {elements: [{a: x}], template: {metadata: {name: "own-{{a}}"}, spec: {project: ""}}}}`, "own-x"},
	} {
		apps, err := run(t, pool, c.name, fmt.Sprintf("goTemplate: %t\ngenerators: [%s]", strings.HasPrefix(title, "Go"), c.generator))
		var names []string
		for _, app := range apps {
			names = append(names, app.Name)
		}
		if got := strings.Join(names, " "); err != nil || got != c.want {
			t.Errorf("%s: got %q, want %q: %v", title, got, c.want, err)
		}
	}
}

func TestATemplatePatchSetsWhatATextCannotButNotTheProject(t *testing.T) {
	pool := worker.NewPool(worker.Options{})
	defer pool.Close()
	apps, err := run(t, pool, "{{.name}}", `
goTemplate: true
syncPolicy: {preserveResourcesOnDeletion: true}
generators: [{list: {elements: [{name: a, auto: true}, {name: "b\"\nc", auto: false}]}}]
template: {metadata: {labels: {"{{.auto}}": x}}, spec: {project: shop}}
templatePatch: |
  {{if .auto}}spec: {project: other, syncPolicy: {automated: {prune: {{.auto}} } } }{{end}}`)
	if err != nil {
		t.Fatal(err)
	}
	if a, b := apps[0], apps[1]; !*a.Spec.SyncPolicy.Automated.Prune || a.Spec.Project != "shop" || a.Labels["true"] != "x" || len(a.Finalizers) > 0 ||
		b.Spec.SyncPolicy != nil || b.Name != "b\"\nc" {
		t.Errorf("got %+v", apps)
	}
}

func TestAnyFailureFailsTheWholeSet(t *testing.T) {
	pool := worker.NewPool(worker.Options{Timeout: 5 * time.Second})
	defer pool.Close()
	const one, three = `{list: {elements: [{a: "1"}]}}`, `{list: {elements: [], elementsYaml: "[{{range until 6000}}{},{{end}}]"}}`
	for spec, want := range map[string]string{
		`generators: [` + one + `, {pullRequest: {github: {}}}]`:                        "generator 2: the pullRequest generator is not supported",
		`generators: [{matrix: {generators: [` + one + `, {plugin: {}}]}}]`:             "the plugin generator is not supported",
		`generators: [` + one + `, {git: {repoURL: absent, directories: [{path: a}]}}]`: "no such repository",
		`generators: [{git: {repoURL: repo, files: [{path: "broken/*"}]}}]`:             "broken/config.yaml",
		`generators: [{git: {repoURL: repo, directories: [{path: "["}]}}]`:              "the pattern",
		`generators: [{gti: {}}]`: `unknown field "generators[0].gti"`,
		`generators: many`:        "cannot be read",
		`generators: []`:          "no generators",
		`generators: [{matrix: {generators: [` + one + `, {list: {elements: [{a: "2"}]}}]}}]`:            "both generators give a",
		`generators: [{merge: {mergeKeys: [b], generators: [{clusters: {}}, ` + one + `]}}]`:             "twice",
		`{goTemplate: true, generators: [{matrix: {generators: [` + one + `, ` + three + `]}}]}`:         "more than 5000",
		`{goTemplate: true, goTemplateOptions: [missingkey=error], generators: [{clusters: {}}]}`:        `no entry for key "a"`,
		`{goTemplate: true, goTemplateOptions: [fast], generators: [` + one + `]}`:                       "goTemplateOptions",
		`{goTemplate: true, generators: [` + one + `], templatePatch: '{{env "HOME"}}'}`:                 `"env" not defined`,
		`{goTemplate: true, generators: [` + one + `], templatePatch: 'spec: {sorce: {}}'}`:              "sorce",
		`{goTemplate: true, generators: [` + one + `], templatePatch: '{{range 1000000000000}}{{end}}'}`: "limit exceeded",
	} {
		if apps, err := run(t, pool, "{{.a}}", spec); err == nil || !strings.Contains(err.Error(), want) || len(apps) > 0 {
			t.Errorf("%s: want only an error with %q, got %v", spec, want, err)
		}
	}
}
