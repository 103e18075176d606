package app_test

import (
	"fmt"
	"net/http"
	"testing"

	"filippo.io/age"

	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/source/sourcetest"
)

func chart(name, version string) files {
	return files{
		"Chart.yaml":       fmt.Sprintf("apiVersion: v2\nname: %s\nversion: %s\n", name, version),
		"values.yaml":      "colour: plain\n",
		"templates/x.yaml": configMap(name, "{{ .Chart.Version }} {{ .Values.colour }} {{ .Capabilities.KubeVersion.Major }}"),
	}
}

func (w *world) repositorySecret(name, data string) {
	w.put("admin", `{apiVersion: v1, kind: Secret, metadata: {name: `+name+`, namespace: $NS-server, labels: {argocd.argoproj.io/secret-type: repository}}, stringData: {`+data+`}}`)
}

func TestEveryKindOfSourceInOneApplication(t *testing.T) {
	w := newWorld(t)
	charts, packed := t.TempDir(), t.TempDir()
	sourcetest.PackChart(t, charts, chart("indexed", "1.2.0"))
	index, ca := sourcetest.HTTPS(t, sourcetest.Password("me", "pw", http.FileServer(http.Dir(charts))))
	registry, login := sourcetest.Registry(t, "me", "pw"), []string{"--plain-http", "--username", "me", "--password", "pw"}
	sourcetest.PackChart(t, packed, chart("pushed", "2.0.0"))
	sourcetest.Run(t, packed, "helm", append([]string{"push", "pushed-2.0.0.tgz", "oci://" + registry + "/charts"}, login...)...)
	sourcetest.Run(t, files{"x.yaml": configMap("artifact", "1")}.Write(t, t.TempDir()), "oras", append([]string{"push", registry + "/manifests:v1", "x.yaml"}, login...)...)

	w.commit(files{
		"values/prod.yaml":           "colour: red\n",
		"code/x.jsonnet":             `function(size) {apiVersion: "v1", kind: "ConfigMap", metadata: {name: "jsonnet"}, data: {value: size}}`,
		"base/kustomization.yaml":    "resources: [x.yaml]\n",
		"base/x.yaml":                configMap("base", "1"),
		"overlay/kustomization.yaml": "resources: ['$URL//base?ref=main']\n",
	})
	w.repo.Git("tag", "v1.0.0")
	a := w.create("a", automated, `spec:
  source: null
  sources:
  - {repoURL: "`+index+`", chart: indexed, targetRevision: 1.x, helm: {valueFiles: [$values/values/prod.yaml]}}
  - {repoURL: $URL, targetRevision: main, ref: values}
  - {repoURL: "`+registry+`/charts", chart: pushed, targetRevision: 2.0.0, helm: {parameters: [{name: colour, value: green}]}}
  - {repoURL: "oci://`+registry+`/manifests", targetRevision: v1, path: .}
  - {repoURL: $URL, targetRevision: "1.*", path: code, directory: {jsonnet: {tlas: [{name: size, value: large}]}}}
  - {repoURL: $URL, targetRevision: main, path: overlay, kustomize: {namePrefix: prod-}}`)

	// Trust and credentials take effect as they appear.
	a.await(condition(v1alpha1.ConditionComparison, "certificate"))
	w.put("admin", fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: argocd-tls-certs-cm, namespace: $NS-server}, data: {127.0.0.1: %q}}`, ca))
	a.await(condition(v1alpha1.ConditionComparison, "authentication"))
	w.repositorySecret("index", `url: "`+index+`", type: helm, username: me, password: pw`)
	w.repositorySecret("registry", `url: "oci://`+registry+`", type: oci, username: me, password: pw`)
	got := a.await(status(v1alpha1.Synced), idle, noConditions)
	w.want("the values", []string{w.value("indexed"), w.value("pushed"), w.value("artifact"), w.value("jsonnet"), w.value("prod-base")},
		[]string{"1.2.0 red 1", "2.0.0 green 1", "1", "large", "1"})
	w.want("the history's revisions", []any{len(got.Status.History[0].Revisions), got.Status.History[0].Revisions[0]}, []any{6, "1.2.0"})

	w.commit(files{"values/prod.yaml": "colour: blue\n", "base/x.yaml": configMap("base", "2"), "code/x.jsonnet": `function(size) []`})
	w.awaitValue("indexed", "1.2.0 blue 1")
	w.awaitValue("prod-base", "2")
	w.wantPresent("ConfigMap/jsonnet", true)
	w.repo.Git("tag", "v1.1.0")
	w.awaitAbsent("ConfigMap/jsonnet")
}

func TestSOPSValuesReachTheClusterAndNothingElse(t *testing.T) {
	w := newWorld(t)
	const canary = "canary-0123456789"
	key := must(age.GenerateX25519Identity())
	encrypt := func(name, content string) string {
		return sourcetest.Run(t, files{name: content}.Write(t, t.TempDir()), "sops", "--encrypt", "--age", key.Recipient().String(), name)
	}
	first := w.commit(files{
		"a/kustomization.yaml":      "resources: [hidden.yaml]\ncomponents: [part]\ngeneratorOptions: {disableNameSuffixHash: true}\n",
		"a/hidden.yaml":             encrypt("x.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: hidden}, data: {value: "+canary+"-old}}"),
		"a/part/kustomization.yaml": "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\nsecretGenerator: [{name: db, envs: [db.env], options: {disableNameSuffixHash: true}}]\n",
		"a/part/db.env":             encrypt("db.env", "PASSWORD="+canary+"\n"),
	})
	a := w.create("a", automated, noRetries)
	a.await(condition(v1alpha1.ConditionComparison, "age"))
	w.wantPresent("Secret/db", false)
	w.put("admin", `{apiVersion: v1, kind: Secret, metadata: {name: slipway-age, namespace: $NS-server}, stringData: {keys.txt: `+key.String()+`}}`)
	a.await(synced(first))
	w.want("the decrypted values", []any{must(w.kube.CoreV1().Secrets(w.ns).Get(t.Context(), "db", getOne)).Data, w.value("hidden")},
		[]any{map[string][]byte{"PASSWORD": []byte(canary)}, canary + "-old"})

	// The API server refuses this label, and quotes it.
	w.commit(files{"a/hidden.yaml": encrypt("x.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: hidden, labels: {a: "+canary+"!}}, data: {value: "+canary+"-new}}")})
	got := a.await(phase(v1alpha1.OperationFailed, "ConfigMap "+w.ns+"/hidden", "metadata.labels", "++++++++"))
	inspect := w.delivery.Inspect
	w.wantNoTrace(canary, got, w.logged(), must(inspect.Diff(t.Context(), got)), must(inspect.Manifests(t.Context(), got, nil)),
		must(inspect.Resource(t.Context(), got, w.ref("ConfigMap/hidden"))))
}
