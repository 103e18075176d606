package render

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/source/sourcetest"
)

func TestDirectory(t *testing.T) {
	f := newFixture(t, files{
		"app/a.yaml": configMap("a"), "app/b.yml": "# header\n" + configMap("b"), "app/empty.yaml": "", "app/README.md": "# not read",
		"app/sub/c.yaml": configMap("c"), "app/sub/deep/d.yaml": configMap("d"),
		"app/link.yaml": sourcetest.Link + "../shared.yaml", "shared.yaml": configMap("shared"),
		"app/skipped.yaml": "# +argocd:skip-file-rendering\n{{ broken", "app/values.yaml": "replicas: 2",
	})
	result := f.render("path: ./app/")
	wantNames(t, result.Objects, "a b shared")
	if o := result.Objects[1]; o.File != "app/b.yml" || o.Line != 2 || result.Types[0] != v1alpha1.SourceTypeDirectory {
		t.Errorf("b is at %s:%d, of type %s", o.File, o.Line, result.Types[0])
	}
	if len(result.Warnings) != 2 || result.Warnings[0] != "app/empty.yaml is empty" || !strings.Contains(result.Warnings[1], "app/values.yaml") {
		t.Errorf("warnings: %q", result.Warnings)
	}
	for options, want := range map[string]string{
		"{recurse: true}":                                      "a b shared c d",
		"{recurse: true, exclude: 'sub/deep/*'}":               "a b shared c",
		"{recurse: true, include: '{*.yml,sub/*}'}":            "b c d",
		"{recurse: true, include: '*.yaml', exclude: 'sub/*'}": "a shared",
	} {
		wantNames(t, f.render("{path: app, directory: "+options+"}").Objects, want)
	}
	wantNames(t, f.render("{path: '', helm: {}, kustomize: {}}").Objects, "shared")
}

func TestAnErrorIsNeverAnEmptySet(t *testing.T) {
	f := newFixture(t, files{
		"syntax/a.yaml": configMap("a"), "syntax/b.yaml": "foo: [unclosed\n", "prose/a.yaml": "oops\n",
		"partial/a.yaml": configMap("a") + "---\nspec: {}\n", "typo/a.yaml": "apiversion: v1\nKind: Pod\n",
		"dangling/a.yaml": sourcetest.Link + "gone.yaml", "escape/a.yaml": sourcetest.Link + "../../shop/.git/config",
		"foreign/values.yaml": "a: 1", "ok/a.yaml": configMap("a"),
	})
	f.fails("path: syntax", "syntax/b.yaml:1:")
	f.fails("path: prose", "prose/a.yaml:1: this is not a Kubernetes object")
	f.fails("path: partial", "partial/a.yaml:8: the object has no apiVersion")
	f.fails("path: typo", "typo/a.yaml:1: the object has no apiVersion")
	f.fails("path: foreign", "foreign/values.yaml:1: there is neither apiVersion nor kind")
	f.fails("path: dangling", "dangling/a.yaml", "does not exist")
	f.fails("path: escape", "escape/a.yaml", "leads outside")
	f.fails("path: absent", `"absent" does not exist`)
	f.fails("path: ok/a.yaml", "is not a folder")
	f.fails("path: ../shop", "leads outside")
	f.fails("path: /ok", "must be relative")
	f.fails("{path: ok, plugin: {name: tanka}}", "plugins are not supported", "tanka")
	f.fails("{path: ok, helm: {releaseName: a}, directory: {recurse: true}}", "both Helm and Directory")
	f.fails("{path: ok, helm: {releaseName: a}}", "ok/Chart.yaml: does not exist")
	f.fails("{path: ok, kustomize: {namePrefix: a}}", "no kustomization.yaml")
	f.fails("{path: ok, directory: {include: '[a'}}", "directory.include")
	f.refuses(f.request(), "no source")
	f.refuses(f.request("ref: a", "ref: b"), "no source has a path")
	f.refuses(f.request("path: ok", "path: syntax"), "sources[1]: syntax/b.yaml")

	result, err := f.Render(t.Context(), f.request("repoURL: "+f.host+"/absent", "path: ok"))
	if wantError(t, err, "sources[0]", "/absent"); len(result.Refs) != 2 || result.Revisions[1] == "" {
		t.Errorf("a failed render has the refs %v and revisions %q", result.Refs, result.Revisions)
	}
}

func TestJsonnet(t *testing.T) {
	f := newFixture(t, files{
		"app/main.jsonnet": `local lib = import 'map.libsonnet';
function(name, count) [lib(name + i, {app: std.extVar('app'), n: '' + std.extVar('n'), text: importstr 'text'}) for i in std.range(1, count)]`,
		"app/text":             "hello",
		"vendor/map.libsonnet": "function(name, data) {apiVersion: 'v1', kind: 'ConfigMap', metadata: {name: name}, data: data}",
		"broken/a.jsonnet":     "{\n a: nope }",
		"escape/a.jsonnet":     "importstr '../../shop/.git/config'",
		"endless/a.jsonnet":    "local f(n) = f(n + 1) + 1; f(0)",
	})
	objects := f.render(`path: app
directory:
  jsonnet:
    libs: [vendor]
    tlas: [{name: name, value: m}, {name: count, value: "1 + 1", code: true}]
    extVars: [{name: app, value: "$ARGOCD_APP_NAME in ${ARGOCD_APP_NAMESPACE} for $$5"}, {name: "n", value: "2 * 3", code: true}]`).Objects
	wantNames(t, objects, "m1 m2")
	wantFields(t, objects[0], "data.app", "web in prod for $5", "data.n", "6", "data.text", "hello")
	f.fails("path: broken", "broken/a.jsonnet:2:", "nope")
	f.fails("path: escape", "leads outside")
	f.fails("path: endless", "max stack frames")
}

func TestSubmodules(t *testing.T) {
	f := newFixture(t, files{"plain/a.yaml": configMap("a"), "linked/lib.yaml": sourcetest.Link + "../app/lib/lib.yaml", "app/a.yaml": configMap("a")})
	link := func(repo *sourcetest.Repo, path, url, commit string) {
		repo.Git("config", "-f", ".gitmodules", "submodule.x.path", path)
		repo.Git("config", "-f", ".gitmodules", "submodule.x.url", url)
		repo.Git("update-index", "--add", "--cacheinfo", "160000,"+commit+","+path)
		repo.Git("add", ".gitmodules")
		repo.Git("commit", "-m", "Pin the submodule")
		must(t, f.sources.Refresh(t.Context(), f.ref()))
	}
	inner, lib := sourcetest.NewRepo(t, f.root, "inner"), sourcetest.NewRepo(t, f.root, "lib")
	lib.Commit(files{"lib.yaml": configMap("lib")})
	link(lib, "inner", f.host+"/inner", inner.Commit(files{"inner.yaml": configMap("inner")}))
	link(f.repo, "app/lib", "../lib", lib.Git("rev-parse", "HEAD"))
	newer := lib.Commit(files{"lib.yaml": configMap("newer")})

	req := f.request("{path: app, directory: {recurse: true}}")
	result := f.do(req)
	wantNames(t, result.Objects, "a inner lib")
	if hit := f.do(req); !same(hit, result) || len(hit.Refs) != 3 || !slices.Equal(hit.Refs, result.Refs) {
		t.Errorf("the refs are %v, and from the cache %v", result.Refs, hit.Refs)
	}
	wantNames(t, f.render("path: linked").Objects, "lib")

	f.do(req)
	req.Permit = only(f.url)
	f.refuses(req, "submodule app/lib", "/lib is not permitted")
	req.Sources[0].Path = "plain"
	wantNames(t, f.do(req).Objects, "a")

	link(f.repo, "app/lib", "../lib", newer)
	wantNames(t, f.render("path: app/lib").Objects, "newer")
}

func only(urls ...string) func(string) error {
	return func(url string) error {
		if !slices.Contains(urls, url) {
			return errors.New(url + " is not permitted")
		}
		return nil
	}
}
