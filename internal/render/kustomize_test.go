package render

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"slipway.dev/slipway/internal/source/sourcetest"
	"slipway.dev/slipway/internal/worker"
)

var overlay = files{
	"base/kustomization.yaml":        "resources: [all.yaml]\nconfigMapGenerator:\n- {name: settings, envs: [a.env], files: [raw=windows.yaml, logo.png]}\n",
	"base/all.yaml":                  "apiVersion: v1\nkind: Service\nmetadata: {name: web}\nspec: {selector: {app: web}}\n---\n" + deployment,
	"base/a.env":                     "A=1\n",
	"base/windows.yaml":              "\ufeffa: 1\r\nb: 2",
	"base/logo.png":                  "\x89PNG\x00\xff",
	"parts/debug/kustomization.yaml": "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\nconfigMapGenerator:\n- {name: settings, behavior: merge, literals: [DEBUG=yes]}\n",
	"prod/kustomization.yaml": `resources: [../base]
namePrefix: old-
commonAnnotations: {owner: me}
images: [{name: web, newName: mirror/web, newTag: "2"}]
replicas: [{name: web, count: 1}]
patches: [path: memory.yaml]
`,
	"prod/memory.yaml": "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\nspec: {template: {spec: {containers: [{name: proxy, args: [-v]}]}}}\n",
}

func TestKustomizeAgreesWithKustomize(t *testing.T) {
	f := newFixture(t, overlay)
	dir := filepath.Join(f.repo.Dir, "prod")
	plain := f.render("path: prod")
	wantSame(t, plain.Objects, sourcetest.Run(t, dir, "kustomize", "build"))
	if o := plain.Objects[2]; o.File != "base/all.yaml" || o.Line != 6 {
		t.Errorf("the Deployment is at %s:%d", o.File, o.Line)
	}
	const patch = `[{"op": "add", "path": "/spec/paused", "value": true}]`
	for options, edits := range map[string][]string{
		"namePrefix: a-, nameSuffix: -z, namespace: ns, replicas: [{name: web, count: '3'}]": {"set nameprefix a-", "set namesuffix -- -z", "set namespace ns", "set replicas web=3"},
		"images: ['web:3', 'localhost:5000/proxy@sha256:abc']":                               {"set image web:3 localhost:5000/proxy@sha256:abc"},
		"images: ['web=*:$ARGOCD_APP_NAME', 'localhost:5000/proxy=localhost:6000/other']":    {"set image web=*:web localhost:5000/proxy=localhost:6000/other"},
		"images: ['web=other:*']": {"set image web=other:*"},
		"commonLabels: {app: $ARGOCD_APP_PROJECT_NAME}, commonAnnotations: {a: $X}":                                          {"add label app:default", "add annotation a:$X"},
		"commonLabels: {a: b}, labelWithoutSelector: true":                                                                   {"add label --without-selector a:b"},
		"commonLabels: {a: b}, labelWithoutSelector: true, labelIncludeTemplates: true":                                      {"add label --without-selector --include-templates a:b"},
		"commonAnnotations: {owner: $ARGOCD_APP_SOURCE_PATH}, forceCommonAnnotations: true, commonAnnotationsEnvsubst: true": {"add annotation --force owner:prod"},
		"components: [../parts/debug, ../parts/absent], ignoreMissingComponents: true":                                       {"add component ../parts/debug"},
		"patches: [{target: {kind: Deployment}, patch: '" + patch + "'}]":                                                    {"add patch --kind Deployment --patch " + strings.ReplaceAll(patch, " ", "")},
	} {
		f.repo.Git("checkout", ".")
		for _, edit := range edits {
			sourcetest.Run(t, dir, "kustomize", strings.Fields("edit "+edit)...)
		}
		wantSame(t, f.render("{path: prod, kustomize: {"+options+"}}").Objects, sourcetest.Run(t, dir, "kustomize", "build"))
	}
	f.fails("{path: prod, kustomize: {commonAnnotations: {owner: you}}}", "set forceCommonAnnotations")
	f.fails("{path: prod, kustomize: {components: [../parts/absent]}}", "parts/absent: does not exist")
	f.fails("{path: prod, kustomize: {images: [web]}}", "kustomize.images")
	if warnings := f.render("{path: prod, kustomize: {version: v3.5.4}}").Warnings; len(warnings) != 1 {
		t.Errorf("warnings: %q", warnings)
	}
}

func TestKustomizeHelmCharts(t *testing.T) {
	f := newFixture(t, files{
		"base/kustomization.yaml": `commonAnnotations: {a: b}
helmCharts:
- {name: echo, releaseName: one, namespace: inner, valuesFile: v.yaml, valuesInline: {b: inline}, additionalValuesFiles: [more.yaml], kubeVersion: 1.30.0}
- {name: echo, releaseName: two, valuesMerge: merge, valuesInline: {a: loses}, apiVersions: [x/v1], kubeVersion: 1.30.0, includeCRDs: true}
`,
		"base/v.yaml": "{a: file, b: file}", "base/more.yaml": "c: more", "base/charts/echo/crds/a.yaml": configMap("crd", "a: b"),
		"base/charts/echo/Chart.yaml": echoChart["chart/Chart.yaml"], "base/charts/echo/values.yaml": echoChart["chart/values.yaml"],
		"base/charts/echo/templates/a.yaml": echoChart["chart/templates/a.yaml"],
	})
	f.commit(files{"prod/kustomization.yaml": "namespace: outer\nresources: [../base]"})
	for _, path := range []string{"base", "prod"} {
		wantSame(t, f.render("path: "+path).Objects, sourcetest.Run(t, f.repo.Dir, "kustomize", "build", "--enable-helm", path))
	}
}

func TestKustomizeRemotes(t *testing.T) {
	f := newFixture(t, files{"secret.yaml": configMap("private")})
	lib := sourcetest.NewRepo(t, f.root, "lib.git")
	lib.Commit(overlay)
	lib.Git("tag", "v1")
	lib.Commit(files{"thief/kustomization.yaml": "configMapGenerator: [{name: a, files: [../../remote-0/secret.yaml]}]"})
	charts := files{"plain.yaml": configMap("plain"), "no-extension": configMap("bare")}.Write(t, t.TempDir())
	sourcetest.PackChart(t, charts, files{"Chart.yaml": chartYAML("db", "1.0.0"), "templates/a.yaml": configMap("{{ .Release.Name }}")})
	web, ca := sourcetest.HTTPS(t, http.FileServer(http.Dir(charts)))
	f.ca = ca
	url := f.host + "/lib.git"
	f.commit(files{
		"pinned/kustomization.yaml": "resources: ['" + url + "//prod?ref=v1']\ncomponents: ['" + url + "/parts/debug?ref=v1']",
		"moving/kustomization.yaml": "bases:\n- " + url + "//base",
		"absent/kustomization.yaml": "resources:\n- " + url + "//nope",
		"thief/kustomization.yaml":  "resources:\n- " + url + "//thief",
		"web/kustomization.yaml":    fmt.Sprintf("resources: [%[1]s/plain.yaml, %[1]s/no-extension]\nhelmCharts: [{name: db, repo: %[1]s, version: 1.0.0, releaseName: chart}]", web),
	})
	pinned := f.render("path: pinned").Objects
	if wantFields(t, pinned[0], "data.DEBUG", "yes"); pinned[2].File != url+"//base/all.yaml" {
		t.Errorf("the Deployment is in %s", pinned[2].File)
	}
	f.fails("path: absent", "absent/kustomization.yaml:2:", "//nope: does not exist")
	f.fails("path: thief", "leads outside")

	req := f.request("path: moving")
	result := f.do(req)
	lib.Commit(files{"base/a.env": "A=2"})
	must(t, f.sources.Refresh(t.Context(), result.Refs...))
	wantFields(t, f.do(req).Objects[0], "data.A", "2")
	req.Permit = only(f.url)
	f.refuses(req, "moving/kustomization.yaml:2:", url+" is not permitted")

	req = f.request("path: web")
	wantNames(t, f.do(req).Objects, "bare chart plain")
	req.Permit = only(f.url)
	f.refuses(req, "plain.yaml is not permitted")
}

func TestSlowBaseHoldsNoWorker(t *testing.T) {
	root := t.TempDir()
	sourcetest.NewRepo(t, root, "lib").Commit(overlay)
	backend := sourcetest.HTTPBackend(t, root)
	asked, answer := make(chan struct{}), make(chan struct{})
	arrive, release := sync.OnceFunc(func() { close(asked) }), sync.OnceFunc(func() { close(answer) })
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		arrive()
		<-answer
		backend.ServeHTTP(w, r)
	}))
	defer server.Close()
	defer release()
	f := newFixture(t, files{"slow/kustomization.yaml": "resources: [" + server.URL + "/lib//base]", "quick/a.yaml": configMap("a")})
	f.pool = worker.NewPool(worker.Options{Size: 1, MaxSize: 1})
	defer f.pool.Close()

	slow, done := f.request("path: slow"), make(chan error, 1)
	slow.Name = "slow"
	go func() {
		_, err := f.Render(t.Context(), slow)
		done <- err
	}()
	<-asked
	wantNames(t, f.render("path: quick").Objects, "a")
	release()
	must(t, <-done)
	if result := f.do(slow); len(result.Objects) != 3 || len(result.Refs) != 2 {
		t.Errorf("%d objects from %v", len(result.Objects), result.Refs)
	}
}

func TestRemoteBaseNotation(t *testing.T) {
	for entry, want := range map[string]string{
		"https://github.com/org/repo//a/b?ref=v1&timeout=9": "https://github.com/org/repo a/b v1 true",
		"github.com/org/repo/a/b?version=v1":                "https://github.com/org/repo a/b v1 true",
		"git@host:group/sub/repo.git/a":                     "git@host:group/sub/repo.git a  true",
		"ssh://git@host:22/org/repo":                        "ssh://git@host:22/org/repo   true",
		"git::https://host/org/repo/a":                      "https://host/org/repo a  true",
		"https://dev.azure.com/o/p/_git/repo/a":             "https://dev.azure.com/o/p/_git/repo a  true",
		"https://host/org/repo/releases/install.yaml":       "https://host/org/repo releases/install.yaml  false",
		"../base": "   false",
	} {
		base, certain, _ := parseRemoteBase(entry)
		if got := fmt.Sprint(base.URL, " ", base.dir, " ", base.Revision, " ", certain); got != want {
			t.Errorf("%s is %q, want %q", entry, got, want)
		}
	}
}

func TestKustomizeErrors(t *testing.T) {
	cases := map[string]struct {
		kustomization, file string
		want                []string
	}{
		"syntax":    {"resources:\n- a.yaml\nb: c: d", "", []string{"syntax/kustomization.yaml:3:"}},
		"field":     {"\nresorces: []", "", []string{"field/kustomization.yaml:2:", "resorces"}},
		"type":      {"\nresources: a.yaml", "", []string{"type/kustomization.yaml:2:"}},
		"empty":     {"", "", []string{"empty/kustomization.yaml", "is empty"}},
		"missing":   {"resources:\n- b.yaml", "", []string{"missing/kustomization.yaml:2: missing/b.yaml: does not exist"}},
		"resource":  {"resources: [a.yaml]", configMap("a") + "---\na: b\nc: d: e", []string{"resource/a.yaml:9:"}},
		"nameless":  {"resources: [a.yaml]", "\napiVersion: v1\nkind: Pod", []string{"nameless/a.yaml:2: the Pod has no metadata.name"}},
		"patch":     {"patches: [path: a.yaml]", configMap("a"), []string{"patch/kustomization.yaml", "no matches"}},
		"nopatch":   {"patches: [path: b.yaml]", "", []string{"nopatch/b.yaml: does not exist"}},
		"cycle":     {"resources: [../cycle]", "", []string{"cycle detected"}},
		"up":        {"resources: [../../shop/up]", "", []string{"leads outside"}},
		"absolute":  {"configMapGenerator: [{name: a, files: [/shop/.git/config]}]", "", []string{"leads outside"}},
		"link":      {"configMapGenerator: [{name: a, files: [a.yaml]}]", sourcetest.Link + "../../shop/.git/config", []string{"leads outside"}},
		"plugin":    {"generators: [a.yaml]", "apiVersion: viaduct.ai/v1\nkind: ksops\nmetadata: {name: s}", []string{"plugins are not supported"}},
		"function":  {"generators: [a.yaml]", "apiVersion: a/v1\nkind: B\nmetadata: {name: s, annotations: {config.kubernetes.io/function: 'exec: {path: ./x}'}}", []string{"plugins are not supported"}},
		"plainhttp": {"resources: ['http://example.invalid/a.yaml']", "", []string{"must have an https address"}},
	}
	content := files{}
	for dir, c := range cases {
		content[dir+"/kustomization.yaml"], content[dir+"/a.yaml"] = c.kustomization, c.file
	}
	f := newFixture(t, content)
	for dir, c := range cases {
		first := f.fails("path: "+dir, c.want...)
		f.Forget("web")
		if again := f.fails("path: " + dir); again != first {
			t.Errorf("the message changes from\n%v\nto\n%v", first, again)
		}
		t.Log(first)
	}
}

func TestRoot(t *testing.T) {
	top := t.TempDir()
	overlay.Write(t, top+"/loose")
	files{"a/b/kustomization.yaml": "resources: [../../../loose/base, ../x.yaml]", "a/x.yaml": "", ".git/HEAD": ""}.Write(t, top+"/tree")
	files{"kustomization.yaml": "configMapGenerator: [{name: a, files: [../private]}]", "../private": ""}.Write(t, top+"/stray")
	for dir, want := range map[string]string{"loose/prod": "loose prod", "loose/base": "loose/base .", "tree/a/b": "tree/a b", "stray": "stray ."} {
		root, path, err := Root(filepath.Join(top, dir))
		if got := strings.TrimPrefix(root, top+"/") + " " + path; err != nil || got != want {
			t.Errorf("%s: got %q, %v, want %q", dir, got, err, want)
		}
	}
}
