// Package render_test runs `slipway render` as a user does.
package render_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"filippo.io/age"

	"slipway.dev/slipway/internal/cli"
	"slipway.dev/slipway/internal/source/sourcetest"
	"slipway.dev/slipway/internal/worker"
)

func TestMain(m *testing.M) {
	worker.MaybeServe()
	os.Exit(m.Run())
}

func run(t *testing.T, command string, wantStatus int, want ...string) string {
	t.Helper()
	var stdout, stderr strings.Builder
	if status := cli.Main(strings.Fields("render "+command), nil, &stdout, &stderr); status != wantStatus {
		t.Fatalf("render %s: status %d, want %d: %s", command, status, wantStatus, &stderr)
	}
	if wantStatus != 0 && stdout.Len() > 0 {
		t.Errorf("render %s failed, and still printed %s", command, &stdout)
	}
	for _, part := range want {
		if !strings.Contains(stdout.String()+stderr.String(), part) {
			t.Errorf("render %s lacks %q:\n%s%s", command, part, &stdout, &stderr)
		}
	}
	return stdout.String()
}

func configMap(name string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: " + name + "\n"
}

func TestRender(t *testing.T) {
	t.Chdir(sourcetest.Files{
		"plain/a.yaml": configMap("a"), "plain/b.yaml": configMap("b"), "plain/sub/c.yaml": configMap("c"),
		"My Chart/Chart.yaml":       "apiVersion: v2\nname: c\nversion: 1.0.0",
		"My Chart/templates/a.yaml": configMap("{{ .Release.Name }}-{{ .Release.Namespace }}-{{ .Values.a }}-{{ kindOf .Values.b }}"),
		"chart":                     sourcetest.Link + "My Chart",
		"values.yaml":               "a: file", "broken.yaml": "a: 1\nb: c: d", "manifest": configMap("m"),
		"base/kustomization.yaml": "resources: [a.yaml]", "base/a.yaml": configMap("base"),
		"env/prod/kustomization.yaml": "namePrefix: prod-\nresources: [../../base]",
		"leak/a.yaml":                 sourcetest.Link + "../manifest",
		"empty/README.md":             "",
	}.Write(t, t.TempDir()))

	if got, want := run(t, "plain", 0), configMap("a")+"---\n"+configMap("b"); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
	var list struct{ Items []json.RawMessage }
	if err := json.Unmarshal([]byte(run(t, "plain --recurse -o json", 0)), &list); err != nil || len(list.Items) != 3 {
		t.Errorf("%d items: %v", len(list.Items), err)
	}
	run(t, "manifest", 0, "name: m")
	run(t, "env/prod", 0, "name: prod-base")
	run(t, "env/prod/kustomization.yaml", 0, "name: prod-base")
	run(t, "chart -f values.yaml --set b=1", 0, "name: chart-default-file-int64")
	run(t, "chart --name web --namespace shop --set a=$x --set-string b=1", 0, "name: web-shop-$x-string")
	run(t, "empty", 0, "has no objects")
	run(t, "leak --root .", 0, "name: m")

	run(t, "leak", 1, "leads outside", "--root")
	run(t, "broken.yaml", 1, "broken.yaml:2:")
	run(t, "chart -f broken.yaml", 1, "broken.yaml:2:")
	run(t, "values.yaml", 1, "values.yaml", "no Kubernetes object")
	run(t, "absent", 1, "no such file")
	run(t, "", 2)
	run(t, "chart --set a", 2, "NAME=VALUE")
	run(t, "plain --root base", 2, "not within")

	sourcetest.Run(t, ".", "helm", "package", "My Chart")
	run(t, "c-1.0.0.tgz --name web --set a=1 --set b=true", 0, "name: web-default-1-bool")
}

func TestRenderIsOfflineUnlessAsked(t *testing.T) {
	root := t.TempDir()
	sourcetest.NewRepo(t, root, "lib").Commit(sourcetest.Files{"base/kustomization.yaml": "resources: [a.yaml]", "base/a.yaml": configMap("remote")})
	daemon := sourcetest.Daemon(t, root)
	t.Chdir(sourcetest.Files{"kustomization.yaml": "resources: [" + daemon.URL + "/lib//base]"}.Write(t, t.TempDir()))
	if run(t, ".", 1, "--fetch"); daemon.Connections.Load() > 0 {
		t.Error("the host was asked")
	}
	run(t, ". --fetch", 0, "name: remote")
}

func TestRenderDecrypts(t *testing.T) {
	key, err := age.GenerateX25519Identity()
	sourcetest.Must(t, err)
	t.Chdir(sourcetest.Files{"s.yaml": configMap("hidden"), "key": key.String()}.Write(t, t.TempDir()))
	sourcetest.Run(t, ".", "sops", "--encrypt", "--in-place", "--age", key.Recipient().String(), "s.yaml")
	t.Setenv("SOPS_AGE_KEY", "")
	t.Setenv("SOPS_AGE_KEY_FILE", "")
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	run(t, "s.yaml", 1, "set SOPS_AGE_KEY")
	t.Setenv("SOPS_AGE_KEY_FILE", "key")
	run(t, "s.yaml", 0, "name: hidden")
	t.Setenv("SOPS_AGE_KEY_FILE", "")
	t.Setenv("SOPS_AGE_KEY", key.String())
	run(t, "s.yaml", 0, "name: hidden")
}
