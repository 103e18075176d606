//go:build linux

package release_test

import (
	"crypto/rand"
	"encoding/base64"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"

	"slipway.dev/slipway/internal/source/sourcetest"
	"slipway.dev/slipway/internal/testcluster"
)

func commands(s *site) {
	chart := s.chart(files{
		"templates/secret.yaml": secret, "templates/NOTES.txt": "Enjoy {{ .Release.Name }}",
		"templates/hooks.yaml": marks("pre-install", "post-install", "pre-upgrade", "post-upgrade", "pre-rollback", "post-rollback", "pre-delete", "post-delete"),
		"templates/extra.yaml": "{{ if .Values.extra }}\n" + configMap("extra", "") + "{{ end }}",
	})
	s.has(s.release("install", "shop", chart, "--set", "data.a=1", "--dry-run"), "pending-install", `a: "1"`)
	s.equal(s.statuses("shop"), "[]")
	s.has(s.release("install", "shop", chart, "--set", "data.a=first,extra=true"), "deployed", "Enjoy shop")
	s.equal(s.data("pre-install")+s.data("post-install")+s.data("pre-upgrade"), "[revision:1][revision:1]absent")
	s.has(s.refused("install", "shop", chart), "already exists")

	diff := s.refused("diff", "shop", chart, "--set", "data.a=second")
	s.has(diff, "update ConfigMap commands/shop", "second", "update Secret commands/shop", "delete ConfigMap commands/extra")
	s.lacks(diff, "hidden-")
	s.lacks(diff, base64.StdEncoding.EncodeToString([]byte("hidden-second")))

	s.release("upgrade", "shop", chart, "--set", "data.a=second")
	s.equal(s.data("shop")+s.data("extra")+s.data("post-upgrade"), "[a:second]absent[revision:2]")
	s.has(s.release("diff", "shop", chart), "Nothing of shop would change")
	s.release("rollback", "shop")
	s.equal(s.data("shop")+s.data("extra")+s.data("post-rollback"), "[a:first][revision:1][revision:1]")
	s.equal(s.statuses("shop"), "[superseded superseded deployed]")
	s.has(s.refused("rollback", "shop", "9"), "no revision 9")

	s.has(s.release("list"), "shop-1.0.0")
	s.lacks(s.release("list", "-A", "--filter", "^nothing$"), "shop")
	s.has(s.release("history", "shop"), "Install complete", "Upgrade complete", "Rollback to 1")
	s.has(s.release("status", "shop"), "ConfigMap commands/extra", "Healthy", "Succeeded")
	s.lacks(s.release("status", "shop", "-o", "json"), "hidden-")
	s.equal(s.release("get", "values", "shop", "--revision", "2"), "data:\n  a: second\n")
	s.has(s.release("get", "manifest", "shop"), "# Source: shop/templates/settings.yaml")
	s.has(s.release("get", "hooks", "shop"), "helm.sh/hook: pre-delete")
	s.has(s.release("test", "shop"), "No Tests Found")

	s.release("uninstall", "shop", "--keep-history")
	s.equal(s.data("shop")+s.data("pre-delete")+s.data("post-delete"), "absent[revision:1][revision:1]")
	s.lacks(s.release("list"), "shop")
	s.has(s.release("list", "--all"), "uninstalled")
	s.release("upgrade", "--install", "shop", chart, "--history-max", "2")
	s.equal(s.statuses("shop"), "[uninstalled deployed]")
	s.release("uninstall", "shop", "--wait")
	s.equal(s.statuses("shop"), "[]")
	s.has(s.refused("status", "shop"), "not found")
	s.has(s.release("install", "--generate-name", chart, "--no-hooks", "-n", "commands-new", "--create-namespace"), "Name:         shop-")
}

func values(s *site) {
	chart := s.chart(files{"values.yaml": "data: {own: chart}\n"})
	dir := files{"a.yaml": "\ufeffdata:\r\n  a: file\r\n  b: file\r\n  own: null", "b.yaml": "data: {b: later}", "text": "from,file"}.Write(s, s.TempDir())
	s.release("install", "shop", chart, "-f", dir+"/a.yaml,"+dir+"/b.yaml", "--set", "data.big=10000000,data.list={x,y}", "--set-string", "data.c=007",
		"--set-json", `data.d=[1]`, "--set-file", "data.e="+dir+"/text", "--set-literal", `data.f=a,b\c`)
	s.equal(s.data("shop"), `[a:file b:later big:10000000 c:007 d:[1] e:from,file f:a,b\c list:[x y]]`)

	piped := s.command("slipway", "upgrade", "shop", chart, "-f", "-")
	piped.Stdin = strings.NewReader("data: {a: piped}")
	s.equal(testcluster.Capture(s, piped).Code, "0")
	for _, step := range [][2]string{
		{"", "[a:piped own:chart]"},
		{"--reuse-values --set data.b=2", "[a:piped b:2 own:chart]"},
		{"--set data.c=3", "[c:3 own:chart]"},
		{"--reset-values --reuse-values", "[own:chart]"},
	} {
		s.release(append([]string{"upgrade", "shop", chart}, strings.Fields(step[0])...)...)
		s.equal(s.data("shop"), step[1])
	}
}

func sources(s *site) {
	dir := s.TempDir()
	sourcetest.PackChart(s, dir, chartFiles(files{"values.yaml": "data: {from: old}\n"}))
	sourcetest.PackChart(s, dir, chartFiles(files{"Chart.yaml": strings.Replace(chartYAML, "1.0.0", "1.1.0", 1), "values.yaml": "data: {from: new}\n"}))
	repository := httptest.NewServer(sourcetest.Password("ann", "open", http.FileServer(http.Dir(dir))))
	defer repository.Close()
	registry, archive := sourcetest.Registry(s, "ann", "open"), filepath.Join(dir, "shop-1.0.0.tgz")
	s.run("helm", "repo", "add", "team", repository.URL, "--username", "ann", "--password", "open")
	s.run("helm", "registry", "login", registry, "--plain-http", "--username", "ann", "--password", "open")
	s.run("helm", "push", archive, "oci://"+registry+"/charts", "--plain-http")

	for name, c := range map[string][2]string{
		"archive": {archive, "old"},
		"url":     {repository.URL + "/shop-1.1.0.tgz --username ann --password-stdin", "new"},
		"repo":    {"shop --repo " + repository.URL + " --version ~1.0 --username ann --password-stdin", "old"},
		"alias":   {"team/shop", "new"},
		"oci":     {"oci://" + registry + "/charts/shop --plain-http", "old"},
		"tag":     {"oci://" + registry + "/charts/shop:1.0.0 --plain-http", "old"},
	} {
		install := s.command("slipway", append([]string{"install", name}, strings.Fields(c[0])...)...)
		install.Stdin = strings.NewReader("open\n")
		if result := testcluster.Capture(s, install); result.Code != 0 {
			s.Fatalf("%s: %s", name, result)
		}
		s.equal(s.data(name), "[from:"+c[1]+"]")
	}
	parent := files{"Chart.yaml": "apiVersion: v2\nname: parent\nversion: 1.0.0\ndependencies: [{name: shop, version: 1.1.0, repository: '@team'}]\n"}.Write(s, s.TempDir())
	s.release("install", "parent", parent, "--set", "shop.data.to=sub")
	s.equal(s.data("parent"), "[from:new to:sub]")
	s.has(s.refused("install", "none", "nowhere/shop"), "not a folder or archive")
	for _, values := range []string{"--values=-", "--set-file=a=-"} {
		both := testcluster.Capture(s, s.command("slipway", "install", "none", "team/shop", "--password-stdin", values))
		s.has(both.String(), "exit status 2", "both the password and values")
	}
}

func refusals(s *site) {
	noise := make([]byte, 900<<10)
	_, _ = rand.Read(noise)
	schema := `{"properties": {"data": {"properties": {"port": {"type": "integer"}}}}}`
	given := files{"bad.yaml": "data:\n  a: 1\n b: 2\n", "port.yaml": "# ours\ndata:\n  port: eighty\n"}.Write(s, s.TempDir())
	s.kubectl("create", "configmap", "foreign")
	for _, c := range []struct {
		more files
		args string
		want []string
	}{
		{files{"templates/x.yaml": "a: 1\nb: {{ .Values.no.such }}\n"}, "", []string{"shop/templates/x.yaml:2", ".Values.no.such"}},
		{files{"templates/x.yaml": "a: 1\n\n{{ if }}\n"}, "", []string{"shop/templates/x.yaml:3"}},
		{files{"templates/x.yaml": "kind: [\n"}, "", []string{"shop/templates/x.yaml:"}},
		{files{"templates/x.yaml": `{{ define "x" }}{{ include "x" . }}{{ end }}{{ include "x" . }}`}, "", []string{"shop/templates/x.yaml:1", `"x" includes itself`}},
		{files{"templates/x.yaml": `x: [{{ repeat 2000000 "a," }}]`}, "", []string{"shop/templates/x.yaml", "more values than the limit of 250000"}},
		{files{"values.yaml": "a: 1\n\tb: 2\n"}, "", []string{"values.yaml:2"}},
		{nil, "-f " + given + "/bad.yaml", []string{"bad.yaml:"}},
		{nil, "--set data", []string{"--set data", "has no value"}},
		{files{"values.schema.json": schema}, "-f " + given + "/port.yaml", []string{"values.schema.json", "data.port", "port.yaml:3"}},
		{files{"values.schema.json": schema}, "--set data.port=x", []string{"data.port, from --set"}},
		{files{"templates/web.yaml": deployment}, "--set replicas=many", []string{"shop/templates/web.yaml", "Deployment refusals/shop", ".spec.replicas"}},
		{files{"templates/web.yaml": deployment}, "--set replicas=-1", []string{"shop/templates/web.yaml", "spec.replicas"}},
		{files{"templates/x.yaml": "{apiVersion: extensions/v1beta1, kind: Ingress, metadata: {name: x}}"}, "", []string{"does not serve Ingress in extensions/v1beta1"}},
		{files{"templates/x.yaml": configMap("foreign", "")}, "", []string{"ConfigMap refusals/foreign", "--take-ownership"}},
		{files{"files/video.bin": string(noise)}, "", []string{"too large", "in base64", "the limit is 1016 KiB", "largest files are shop/files/video.bin"}},
	} {
		more := files{"templates/hook.yaml": marks("pre-install"), "crds/crd.yaml": crd("refused.example.com", "")}
		for name, content := range c.more {
			more[name] = content
		}
		s.has(s.refused(append([]string{"install", "shop", s.chart(more)}, strings.Fields(c.args)...)...), c.want...)
		s.equal(s.statuses("shop"), "[]")
		s.equal(s.data("shop")+s.data("pre-install"), "absentabsent")
	}
	s.lacks(s.kubectl("get", "crds"), "refused.example.com")
	s.has(s.refused("install", "Not_A_Name", s.chart(nil)), "invalid release name")
	s.release("install", "shop", s.chart(files{"templates/x.yaml": configMap("foreign", "")}), "--take-ownership")
	s.has(s.refused("install", "other", s.chart(files{"templates/x.yaml": configMap("foreign", "")})), "belongs to the release shop")
}

// tenant returns a token whose holder may administer only this namespace.
func (s *site) tenant() string {
	s.m.Apply(s, `{apiVersion: argoproj.io/v1alpha1, kind: AppProject, metadata: {name: `+s.ns+`, namespace: slipway}, spec: {roles: [{name: ci}]}}`)
	s.kubectl("create", "rolebinding", "ci", "--clusterrole", "admin", "--user", "slipway:proj:"+s.ns+":ci")
	var token testcluster.Result
	s.await("0", func() any {
		token = s.m.Run(s, "token", "create", "ci", "--project", s.ns, "--role", "ci")
		return token.Code
	})
	s.await("0", func() any {
		return s.m.Run(s, "kubectl", "auth", "can-i", "update", "secrets", "-n", s.ns, "--as", "slipway:proj:"+s.ns+":ci").Code
	})
	return strings.TrimSpace(token.Stdout)
}

func rights(s *site) {
	tenant := s.with("SLIPWAY_TOKEN=" + s.tenant())
	peek := func(namespace, name string) string {
		return s.chart(files{"templates/peek.yaml": `{apiVersion: v1, kind: ConfigMap, metadata: {name: peek}, data: {saw: "{{ (lookup "v1" "ConfigMap" "` +
			namespace + `" "` + name + `").data.a }}"}}`})
	}
	s.release("install", "elsewhere", s.chart(nil), "-n", "rights-other", "--create-namespace", "--set", "data.a=theirs")
	tenant.release("install", "own", s.chart(nil), "--set", "data.a=mine")
	tenant.release("install", "peeker", peek(s.ns, "own"))
	s.equal(s.data("peek"), "[saw:mine]")

	s.has(tenant.refused("upgrade", "peeker", peek("rights-other", "elsewhere")), "forbidden", "slipway:proj:rights:ci")
	s.has(tenant.refused("uninstall", "elsewhere", "-n", "rights-other"), "permission denied")
	s.has(tenant.refused("get", "values", "elsewhere", "-n", "rights-other"), "forbidden", "RoleBinding")
	s.has(tenant.refused("upgrade", "own", s.chart(files{"templates/x.yaml": "{apiVersion: v1, kind: Namespace, metadata: {name: grabbed}}"})), "forbidden")
	s.equal(s.statuses("own"), "[deployed]")
	listed := tenant.release("list", "--all-namespaces")
	s.has(listed, "own", "peeker")
	s.lacks(listed, "elsewhere")
}

func crds(s *site) {
	version := func(fields, spec string) string {
		return s.chart(files{
			"crds/widget.yaml": crd("crds.example.com", fields),
			"templates/widget.yaml": `{{ if .Capabilities.APIVersions.Has "crds.example.com/v1/Widget" }}
{apiVersion: crds.example.com/v1, kind: Widget, metadata: {name: w}, spec: {` + spec + `}}{{ end }}`,
		})
	}
	first := version("size: {type: integer}", "size: 1")
	s.release("install", "shop", first)
	s.release("upgrade", "shop", version("size: {type: integer}, colour: {type: string}", "size: 1, colour: red"))
	s.equal(s.kubectl("get", "widgets.crds.example.com", "w", "-o", "jsonpath={.spec.colour}"), "red")
	s.has(s.release("upgrade", "shop", first), "is left as it is", "v1.spec.colour")
	s.release("upgrade", "shop", s.chart(nil))
	s.release("uninstall", "shop")
	s.has(s.kubectl("get", "crd", "widgets.crds.example.com", "-o", "json"), "colour")
}
