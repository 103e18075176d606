package render

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"slipway.dev/slipway/internal/source"
	"slipway.dev/slipway/internal/source/sourcetest"
	"slipway.dev/slipway/internal/worker"
)

func TestHelmAgreesWithHelm(t *testing.T) {
	f := newFixture(t, files{
		"chart/Chart.yaml": chartYAML("shop", "1.0.0", "appVersion: '7'", "kubeVersion: '>=1.20.0-0'", "dependencies:",
			"- {name: db, version: 1.x, alias: store, import-values: [shared]}", "- {name: db, version: 1.x, alias: off-db, condition: off-db.enabled}", "- {name: packed, version: 2.0.0}"),
		"chart/values.yaml":            "global: {team: a}\noff-db: {enabled: false}\nbig: 12345678\ngone: here\nnested: {a: 1, b: [1, 2]}\ngreeting: '{{ .Release.Name }}!'\n",
		"chart/prod.yaml":              "gone: null\nnested: {b: [3]}\nwide: 100000000\n---\nsecond: yes\n",
		"chart/values.schema.json":     `{"properties": {"big": {"type": "integer"}, "n": {"type": "integer"}}}`,
		"chart/.helmignore":            "*.bak\nprivate/\n",
		"chart/files/a.txt":            "a\r\nb",
		"chart/files/a.bak":            "ignored",
		"chart/files/private/x":        "ignored",
		"chart/files/linked":           sourcetest.Link + "../../outside",
		"outside/o.txt":                "o",
		"chart/crds/crd.yaml":          "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: '{{ kept }}'}\n",
		"chart/templates/NOTES.txt":    "Thanks: for: installing",
		"chart/templates/_helpers.tpl": `{{ define "name" }}{{ .Release.Name }}-{{ .Chart.Name }}{{ end }}`,
		"chart/templates/empty.yaml":   "{{ if false }}x{{ end }}\n# nothing\n",
		"chart/templates/hook.yaml":    "{{- range list 1 2 }}\n---\n{{- if true -}}\napiVersion: v1\nkind: Pod\nmetadata: {name: p{{ . }}, annotations: {helm.sh/hook: pre-install}}\n{{- end }}{{ end }}",
		"chart/templates/test.yaml":    "apiVersion: v1\nkind: Pod\nmetadata: {name: t, annotations: {helm.sh/hook: test-success}}\n",
		"chart/templates/main.yaml": configMap(`{{ include "name" . }}`,
			"values: {{ toJson .Values | quote }}", "numbers: '{{ .Values.big }} {{ .Values.wide }} {{ .Values.n }}'", "tpl: {{ tpl .Values.greeting . }}",
			"release: {{ toJson .Release | quote }}", `files: {{ (.Files.Glob "files/**").AsSecrets | quote }}`,
			`caps: {{ .Capabilities.KubeVersion }} {{ .Capabilities.APIVersions.Has "example.com/v1" }} {{ .Capabilities.APIVersions.Has "apps/v1" }}`,
			`outside: '{{ lookup "v1" "Secret" "a" "b" }} {{ getHostByName "localhost" }}'`, "last: |", "  text"),
		"chart/charts/db/Chart.yaml":       chartYAML("db", "1.2.0"),
		"chart/charts/db/values.yaml":      "exports: {shared: {port: 5432}}\n",
		"chart/charts/db/templates/a.yaml": configMap("{{ .Chart.Name }}", "team: {{ .Values.global.team }}", "from: {{ .Template.Name }}"),
	})
	packed := files{"Chart.yaml": chartYAML("packed", "2.0.0"), "templates/a.yaml": configMap("packed", "from: {{ .Template.Name }}")}.Write(t, t.TempDir())
	sourcetest.Run(t, f.repo.Dir, "helm", "package", packed, "-d", "chart/charts")
	f.commit(nil)
	req := f.request(`path: chart
helm:
  valueFiles: [prod.yaml]
  parameters: [{name: "n", value: "3"}, {name: s, value: "007", forceString: true}, {name: list, value: "{a,b}"}, {name: commas, value: "a,b"}, {name: "nested.b[1]", value: x}]
  fileParameters: [{name: file, path: files/a.txt}]`)
	req.KubeVersion, req.APIVersions = "v1.31.2+k3s1", []string{"example.com/v1"}
	result := f.do(req)
	wantSame(t, result.Objects, sourcetest.Run(t, f.repo.Dir, "helm", "template", "web", "chart", "-n", "prod", "--include-crds", "-f", "chart/prod.yaml",
		"--set", `n=3,list={a,b},commas=a\,b,nested.b[1]=x`, "--set-string", "s=007", "--set-file", "file=chart/files/a.txt", "--kube-version", "1.31.2", "--api-versions", "example.com/v1"))
	wantNames(t, result.Objects, "{{ kept }} packed store p1 p2 web-shop")
	if o := result.Objects[5]; o.File != "chart/templates/main.yaml" || o.Line != 1 {
		t.Errorf("the last object is at %s:%d", o.File, o.Line)
	}
}

var echoChart = files{
	"chart/Chart.yaml":  chartYAML("echo", "1.0.0"),
	"chart/values.yaml": "{a: chart, b: chart, c: chart, d: chart, e: chart}",
	"chart/templates/a.yaml": configMap("{{ .Release.Name }}", "all: {{ .Values.a }} {{ .Values.b }} {{ .Values.c }} {{ .Values.d }} {{ .Values.e }}",
		"at: {{ .Release.Namespace }} {{ .Capabilities.KubeVersion }} {{ .Capabilities.APIVersions.Has `x/v1` }}"),
}

func TestHelmOptions(t *testing.T) {
	f := newFixture(t, echoChart)
	commit := f.commit(files{
		"chart/prod.yaml": "{b: file, c: file, d: file, e: file}", "top.yaml": "a: top",
		"chart/env/1.yaml": "{a: one, b: one}", "chart/env/2.yaml": "a: two", "chart/env/0/deep.yaml": "{a: deep, c: deep}",
		"chart/crds/a.yaml":      configMap("crd"),
		"chart/templates/b.yaml": "apiVersion: v1\nkind: Pod\nmetadata: {name: both, annotations: {helm.sh/hook: 'test,post-install'}}",
	})
	req := f.request("{path: chart, helm: {valueFiles: [$ARGOCD_APP_NAMESPACE.yaml], values: '{d: inline, e: inline}', parameters: [{name: e, value: $ARGOCD_APP_REVISION_SHORT}]}}")
	req.Values = [][]byte{[]byte("c: first"), []byte("{c: cluster, d: cluster}")}
	objects := f.do(req).Objects
	wantNames(t, objects, "crd web both")
	wantFields(t, objects[1], "data.all", "chart file cluster inline "+commit[:7])

	base, ca := sourcetest.HTTPS(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "a: web") }))
	f.ca = ca
	for options, want := range map[string]string{
		"values: 'a: text', valuesObject: {b: object}":                                    "chart object chart",
		"valueFiles: [/top.yaml]":                                                         "top chart chart",
		"valueFiles: [../top.yaml, absent.yaml, 'none/*'], ignoreMissingValueFiles: true": "top chart chart",
		"valueFiles: ['env/*.yaml']":                                                      "two one chart",
		"valueFiles: ['env/**/*.yaml']":                                                   "deep one deep",
		"valueFiles: ['env/*.yaml', env/1.yaml]":                                          "one one chart",
		"valueFiles: ['" + base + "/v.yaml']":                                             "web chart chart",
	} {
		wantFields(t, f.render("{path: chart, helm: {" + options + "}}").Objects[1], "data.all", want+" chart chart")
	}

	result := f.render("{path: chart, helm: {releaseName: r, namespace: other, kubeVersion: 1.25.0, apiVersions: [x/v1], skipCrds: true, skipTests: true, version: v2}}")
	wantNames(t, result.Objects, "r")
	if wantFields(t, result.Objects[0], "data.at", "other v1.25.0 true"); len(result.Warnings) != 1 || !strings.Contains(result.Warnings[0], "helm.version") {
		t.Errorf("warnings: %q", result.Warnings)
	}

	f.commit(files{"chart/.argocd-source.yaml": "path: elsewhere\nhelm: {values: 'a: all', skipCrds: true}", "chart/.argocd-source-web.yaml": "helm: {parameters: [{name: b, value: mine}]}"})
	wantFields(t, f.render("{path: chart, helm: {values: 'a: spec', valueFiles: [prod.yaml]}}").Objects[0], "data.all", "all mine file file file")
}

func TestHelmErrors(t *testing.T) {
	var asked atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { asked.Store(true) }))
	defer server.Close()
	cases := map[string]struct {
		files   files
		options string
		want    []string
	}{
		"parse":      {files{"templates/a.yaml": "a\n{{ if }}"}, "", []string{"parse/templates/a.yaml:2"}},
		"required":   {files{"templates/a.yaml": "\n\n{{ required `set x` .Values.x }}"}, "", []string{"required/templates/a.yaml:3", "set x"}},
		"nil":        {files{"templates/a.yaml": "{{ .Values.a.b }}"}, "", []string{"nil/templates/a.yaml:1", "nil pointer"}},
		"output":     {files{"templates/a.yaml": "a: b\nc: {{ `d: e` }}"}, "", []string{"output/templates/a.yaml: line 2 of its output"}},
		"env":        {files{"templates/a.yaml": "{{ env `HOME` }}"}, "", []string{`"env" not defined`}},
		"values":     {files{"values.yaml": "a: 1\nb: c: d"}, "", []string{"values/values.yaml:2:"}},
		"subvalues":  {files{"charts/s/Chart.yaml": chartYAML("s", "1.0.0"), "charts/s/values.yaml": "\n- a"}, "", []string{"subvalues/charts/s/values.yaml:2:"}},
		"definition": {files{"Chart.yaml": "name: a\nversion: 1: 2"}, "", []string{"definition/Chart.yaml:2:"}},
		"library":    {files{"Chart.yaml": chartYAML("a", "1.0.0", "type: library")}, "", []string{"library chart"}},
		"kube":       {files{"Chart.yaml": chartYAML("a", "1.0.0", "kubeVersion: <1.0.0")}, "", []string{"needs Kubernetes <1.0.0"}},
		"missing":    {nil, "valueFiles: [absent.yaml]", []string{"helm.valueFiles: missing/absent.yaml: does not exist"}},
		"glob":       {nil, "valueFiles: ['x/*.yaml']", []string{"matches no file"}},
		"inline":     {nil, `values: "a: 1\n b: 2"`, []string{"helm.values:2:"}},
		"traversal":  {nil, "valueFiles: [../../shop/.git/config], ignoreMissingValueFiles: true", []string{"leads outside"}},
		"setfile":    {nil, "fileParameters: [{name: a, path: /../x}]", []string{"leads outside"}},
		"link":       {files{"files/x": sourcetest.Link + "../../../shop/.git/config"}, "", []string{"link/files/x", "leads outside"}},
		"loop":       {files{"files/x": sourcetest.Link + ".."}, "", []string{"form a loop"}},
		"noref":      {nil, "valueFiles: [$values/a.yaml]", []string{`no source has the ref "values"`}},
		"schema":     {files{"values.schema.json": `{"$ref": "defs.json"}`, "defs.json": `{"required": ["image"]}`}, "", []string{"schema/values.schema.json", "image"}},
		"schemaref":  {files{"values.schema.json": `{"$ref": "` + server.URL + `"}`}, "", []string{"only a file of the chart"}},
		"itself":     {files{"Chart.yaml": chartYAML("a", "1.0.0", "dependencies: [{name: a, repository: 'file://.'}]")}, "", []string{"nested deeper"}},
		"unvendored": {files{"Chart.yaml": chartYAML("a", "1.0.0", "dependencies:\n- name: b\n")}, "", []string{"unvendored/Chart.yaml:5: the dependency b"}},
	}
	content := files{}
	for dir, c := range cases {
		content[dir+"/Chart.yaml"] = chartYAML("a", "1.0.0")
		for name, text := range c.files {
			content[dir+"/"+name] = text
		}
	}
	f := newFixture(t, content)
	for dir, c := range cases {
		t.Log(f.fails("{path: "+dir+", helm: {"+c.options+"}}", c.want...))
	}
	f.render("{path: schemaref, helm: {skipSchemaValidation: true}}")
	if asked.Load() {
		t.Error("a schema reached the network")
	}
}

func TestChartDependenciesAndRefs(t *testing.T) {
	dir := t.TempDir()
	publish := func(version string) {
		sourcetest.PackChart(t, dir, files{"Chart.yaml": chartYAML("db", version), "templates/a.yaml": configMap("{{ .Chart.Name }}-{{ .Chart.Version }}", "size: '{{ .Values.size }}'")})
	}
	publish("1.0.0")
	publish("1.1.0")
	charts := httptest.NewServer(http.FileServer(http.Dir(dir)))
	defer charts.Close()
	registry := sourcetest.Registry(t, "me", "pw")
	sourcetest.Run(t, dir, "helm", "push", "db-1.0.0.tgz", "oci://"+registry+"/charts", "--plain-http", "--username", "me", "--password", "pw")

	dependent := func(dependency string) string {
		return chartYAML("app", "1.0.0", "dependencies: [{name: "+dependency+"}]")
	}
	ranged := dependent("db, version: 1.x, repository: " + charts.URL)
	f := newFixture(t, files{
		"ranged/Chart.yaml": ranged,
		"locked/Chart.yaml": ranged, "locked/Chart.lock": "dependencies: [{name: db, version: 1.0.0, repository: " + charts.URL + "}]",
		"named/Chart.yaml":  dependent("db, version: 1.0.0, alias: store, repository: '@stable'"),
		"oci/Chart.yaml":    dependent("db, version: ~1.0, repository: 'oci://" + registry + "/charts'"),
		"nested/Chart.yaml": chartYAML("outer", "1.0.0", "dependencies: [{name: app, version: 1.0.0, repository: 'file://../locked'}]"),
		"env/prod.yaml":     "size: 5",
	})
	f.secrets = append(f.secrets,
		sourcetest.Secret("a", "repository", "name", "stable", "type", "helm", "url", charts.URL),
		sourcetest.Secret("b", "repository", "type", "helm", "enableOCI", "true", "url", registry, "username", "me", "password", "pw"))
	for path, want := range map[string]string{"locked": "db-1.0.0", "named": "store-1.0.0", "oci": "db-1.0.0", "nested": "db-1.0.0"} {
		wantNames(t, f.render("path: "+path).Objects, want)
	}

	req := f.request("path: ranged")
	result := f.do(req)
	wantNames(t, result.Objects, "db-1.1.0")
	publish("1.2.0")
	must(t, f.sources.Refresh(t.Context(), result.Refs...))
	wantNames(t, f.do(req).Objects, "db-1.2.0")
	req.Permit = only(f.url)
	f.refuses(req, "ranged/Chart.yaml", charts.URL+" is not permitted")

	req = f.request("{repoURL: "+charts.URL+", chart: db, targetRevision: 1.0.x, helm: {valueFiles: [$config/env/prod.yaml]}}", "ref: config")
	wantFields(t, f.do(req).Objects[0], "data.size", "5")
	before := f.repo.Git("rev-parse", "HEAD")
	after := f.commit(files{"env/prod.yaml": "size: 6"})
	result = f.do(req)
	if wantFields(t, result.Objects[0], "data.size", "6"); fmt.Sprint(result.Revisions) != "[1.0.0 "+after+"]" {
		t.Errorf("the revisions are %q", result.Revisions)
	}
	req.Revisions = []string{"1.1.0", before}
	wantFields(t, f.do(req).Objects[0], "data.size", "5", "metadata.name", "db-1.1.0")
}

func TestRunawayTemplatesFailAlone(t *testing.T) {
	f := newFixture(t, files{
		"loop/Chart.yaml": chartYAML("a", "1.0.0"), "loop/templates/a.yaml": "{{ $l := until 10000 }}{{ range $l }}{{ range $l }}{{ range $l }}{{ end }}{{ end }}{{ end }}",
		"hoard/Chart.yaml": chartYAML("a", "1.0.0"), "hoard/templates/a.yaml": "{{ $s := `x` }}{{ range until 60 }}{{ $s = cat $s $s }}{{ end }}",
		"flood/Chart.yaml": chartYAML("a", "1.0.0"), "flood/templates/a.yaml": "{{ range until 20001 }}\n---\n" + configMap("m{{ . }}") + "{{ end }}",
		"ok/a.yaml": configMap("a"),
	})
	patient := f.pool
	limit := func(options worker.Options) {
		f.pool = worker.NewPool(options)
		t.Cleanup(f.pool.Close)
	}
	f.fails("path: flood", "more objects than the limit of 20000")
	limit(worker.Options{Memory: 128 << 20, Timeout: time.Hour})
	f.fails("path: hoard", "rendering hoard: memory limit exceeded")
	wantNames(t, f.render("path: ok").Objects, "a")
	limit(worker.Options{Timeout: 2 * time.Second})
	f.fails("path: loop", "rendering loop: time limit exceeded")

	// The failure is remembered, so the next reconcile does not spend the time again. A fix is taken at once.
	f.pool.Close()
	f.fails("path: loop", "time limit exceeded")
	f.pool = patient
	f.commit(files{"loop/templates/a.yaml": configMap("fixed")})
	wantNames(t, f.render("path: loop").Objects, "fixed")
}

func TestNestedArchivesShareABudget(t *testing.T) {
	dir := t.TempDir()
	sourcetest.PackChart(t, dir, files{"Chart.yaml": chartYAML("big", "1.0.0"), "zeros": strings.Repeat("0", 4<<20)})
	archive, err := os.ReadFile(filepath.Join(dir, "big-1.0.0.tgz"))
	must(t, err)
	content := files{"Chart.yaml": chartYAML("a", "1.0.0")}
	for i := range maxInput/(4<<20) + 1 {
		content[fmt.Sprintf("charts/%d.tgz", i)] = string(archive)
	}
	newFixture(t, content).fails("path: .", "larger than the limit of 256 MiB")
	newFixture(t, files{"a.yaml": strings.Repeat("#", source.MaxFileSize+1)}).fails("path: .", "a.yaml: the file is larger than the limit of 32 MiB")
}
