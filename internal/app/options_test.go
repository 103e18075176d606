package app_test

import (
	"strings"
	"testing"

	"slipway.dev/slipway/internal/api/v1alpha1"
)

const firstContainer = "spec template spec containers 0 "

func TestIgnoredFieldsAreNoDrift(t *testing.T) {
	w := newWorld(t)
	w.configure("  resource.customizations.ignoreDifferences.ConfigMap: 'jsonPointers: [/data/value]'")
	revision := w.commit(files{"a/x.yaml": deployment("web", 0, "image: web, workingDir: /git") + configMap("one", "1")})
	a := w.create("a", selfHeal, `spec: {ignoreDifferences: [{group: apps, kind: "*", jsonPointers: [/spec/replicas], managedFieldsManagers: [updater]}]}`)
	a.await(synced(revision))

	w.edit("autoscaler", "Deployment.apps/web", `spec: {replicas: 3}`)
	w.edit("updater", "Deployment.apps/web", `spec: {template: {spec: {containers: [{name: web, image: newer}]}}}`)
	w.edit("person", "ConfigMap/one", `data: {value: mine}`)
	a.await(func(got *v1alpha1.Application) bool { return got.Status.Summary.Images[0] == "newer" })
	w.want("the status", a.settle().Status.Sync.Status, v1alpha1.Synced)
	w.want("the ignored fields", []string{w.field("Deployment.apps/web", "spec replicas"), w.value("one")}, []string{"3", "mine"})

	w.edit("person", "Deployment.apps/web", `spec: {template: {spec: {containers: [{name: web, workingDir: /drift}]}}}`)
	w.awaitField("Deployment.apps/web", firstContainer+"workingDir", "/git")
}

func TestRespectIgnoreDifferencesKeepsOnlyTheIgnoredField(t *testing.T) {
	w := newWorld(t)
	a := w.create("a", selfHeal, `spec:
  syncPolicy: {syncOptions: [RespectIgnoreDifferences=true]}
  ignoreDifferences: [{group: apps, kind: Deployment, jqPathExpressions: ['.spec.template.spec.containers[] | select(.name == "web") | .image']}]`)
	a.await(synced(w.commit(files{"a/x.yaml": deployment("web", 0, "image: git")})))
	w.edit("updater", "Deployment.apps/web", `spec: {template: {spec: {containers: [{name: injected, image: proxy}, {name: web, image: live}]}}}`)

	a.await(synced(w.commit(files{"a/x.yaml": deployment("web", 0, "image: git, env: [{name: ADDED, value: x}]")})))
	containers := w.field("Deployment.apps/web", "spec template spec containers")
	if !containsAll(containers, []string{"name:ADDED", "image:live", "image:proxy"}) || strings.Contains(containers, "image:git") {
		t.Fatalf("the containers are %s", containers)
	}

	a.patch(`spec: {ignoreDifferences: [{group: apps, kind: Deployment, jqPathExpressions: ['.spec | ']}]}`)
	a.await(condition(v1alpha1.ConditionComparison, "jq expression"))
}

func TestKnownTypeFields(t *testing.T) {
	w := newWorld(t)
	w.configure("  resource.customizations.knownTypeFields.$NS.example.com_Widget: '[{field: spec.note, type: core/Quantity}]'")
	a := w.create("a", automated)
	a.await(synced(w.commit(files{"a/x.yaml": widgets + widget("w", "note: 2000m")})))
	for _, step := range []struct{ note, want string }{{"3", "OutOfSync"}, {"2", "Synced"}} {
		w.edit("operator", "Widget.$NS.example.com/w", `spec: {note: "`+step.note+`"}`)
		a.await(status(v1alpha1.SyncStatusCode(step.want)))
	}
}

func TestForceAndReplace(t *testing.T) {
	w := newWorld(t)
	frozen := func(value string, annotations ...string) string {
		return configMap("frozen", value, annotations...) + "immutable: true\n"
	}
	others := configMap("replaced", "1", "sync-options: Replace=true") + configMap("always", "1", "sync-options: Force=true,Replace=true")
	a := w.create("a", manual)
	w.commit(files{"a/x.yaml": frozen("1") + others})
	a.sync(``)
	always, replaced := w.object("ConfigMap/always").GetUID(), w.object("ConfigMap/replaced").GetUID()

	w.edit("person", "ConfigMap/replaced", `data: {value: drift, extra: mine}`)
	w.commit(files{"a/x.yaml": frozen("2") + others})
	state := a.sync(``)
	w.want("a change to an immutable field", []any{state.Phase, containsAll(state.Message, []string{"Nothing was changed", "Force=true"})}, []any{"Failed", true})

	w.want("a forced sync", a.sync(`syncStrategy: {hook: {force: true}}, resources: [{kind: ConfigMap, name: frozen}]`).Phase, "Succeeded")
	w.want("its value", w.value("frozen"), "2")
	a.sync(``)
	w.want("a replaced object", []any{w.field("ConfigMap/replaced", "data"), w.object("ConfigMap/replaced").GetUID()}, []any{"map[value:1]", replaced})
	w.want("that Force with Replace makes it anew on each sync", w.object("ConfigMap/always").GetUID() != always, true)

	// Force is no licence to delete an object for a manifest that is simply wrong.
	w.commit(files{"a/x.yaml": frozen("2") + strings.Replace(configMap("replaced", "1"), "value:", "'bad key':", 1)})
	w.want("a forced sync of a bad manifest", a.sync(`syncStrategy: {hook: {force: true}}`).Phase, "Failed")
	w.want("the object", w.object("ConfigMap/replaced").GetUID(), replaced)
}

func TestChangingAJobSaysWhatToDo(t *testing.T) {
	w := newWorld(t)
	const job = "{apiVersion: batch/v1, kind: Job, metadata: {name: once}, spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: old}]}}}}"
	a := w.create("a", automated, noRetries)
	a.await(synced(w.commit(files{"a/x.yaml": job})))
	revision := w.commit(files{"a/x.yaml": strings.Replace(job, "old", "new", 1)})
	a.await(phase(v1alpha1.OperationFailed, "spec.template: field is immutable (the sync option Force=true"))
	a.patch(`spec: {syncPolicy: {syncOptions: [Force=true]}}`)
	a.await(synced(revision))
}

func TestValidateFalseDropsUnknownFields(t *testing.T) {
	w := newWorld(t)
	revision := w.commit(files{"a/x.yaml": deployment("web", 0, "image: web, colour: red") + "  flavour: mint\n"})
	w.create("a", automated, `spec: {syncPolicy: {syncOptions: [Validate=false]}}`).await(synced(revision))
}

func TestCreateNamespaceAndItsMetadata(t *testing.T) {
	w := newWorld(t)
	revision := w.commit(files{"a/x.yaml": configMap("one", "1")})
	a := w.create("a", automated, cascades, `spec: {destination: {namespace: $NS-new}, syncPolicy: {syncOptions: [CreateNamespace=true], managedNamespaceMetadata: {labels: {team: red}}}}`)
	a.await(synced(revision))
	w.want("the label", w.field("Namespace/$NS-new", "metadata labels team"), "red")
	a.patch(`spec: {syncPolicy: {managedNamespaceMetadata: {labels: {team: blue}}}}`)
	w.awaitField("Namespace/$NS-new", "metadata labels team", "blue")
	a.delete()
	a.awaitGone()
	w.wantPresent("Namespace/$NS-new", true)
}

func TestPruneOptions(t *testing.T) {
	w := newWorld(t)
	kept := configMap("kept", "1")
	a := w.create("a", automated, `spec: {syncPolicy: {syncOptions: [ApplyOutOfSyncOnly=true, PrunePropagationPolicy=orphan]}}`)
	a.await(synced(w.commit(files{"a/x.yaml": kept + deployment("web", 0, "image: web") + configMap("asks", "1", "sync-options: Prune=confirm") +
		configMap("never", "1", "sync-options: Prune=false", "compare-options: IgnoreExtraneous")})))
	sets := func() int {
		return len(must(w.kube.AppsV1().ReplicaSets(w.ns).List(t.Context(), listAll)).Items)
	}
	a.await(healthIs(v1alpha1.HealthHealthy))

	revision := w.commit(files{"a/x.yaml": kept})
	a.await(phase(v1alpha1.OperationRunning, "pruning confirmation", "asks"), condition(v1alpha1.ConditionApproval))
	w.wantPresent("ConfigMap/asks", true)
	a.approve()
	results := a.await(synced(revision)).Status.OperationState.SyncResult.Resources
	w.want("the results, without the unchanged object", len(results), 3)
	w.awaitAbsent("ConfigMap/asks")
	w.awaitAbsent("Deployment.apps/web")
	w.wantPresent("ConfigMap/never", true)
	w.want("the orphaned ReplicaSets", sets(), 1)
}

func TestValuesFromAreWatchedAndKeptSecret(t *testing.T) {
	w := newWorld(t)
	const canary = "canary-0123456789"
	revision := w.commit(files{
		"a/Chart.yaml":       "apiVersion: v2\nname: a\nversion: 1.0.0\n",
		"a/templates/x.yaml": configMap("one", "{{ .Values.colour }}") + deployment("web", 0, "image: web, workingDir: '{{ .Values.password }}', ports: [{containerPort: 80, name: '{{ .Values.port }}'}]"),
	})
	a := w.create("a", automated, noRetries, `metadata: {annotations: {slipway.dev/values-from: "configmap/plain, secret/hidden:private.yaml"}}`)
	a.await(condition(v1alpha1.ConditionComparison, "plain", "does not exist"))
	w.put("person", `{apiVersion: v1, kind: ConfigMap, metadata: {name: plain}, data: {values.yaml: "{colour: red, port: http}"}}`)
	w.put("person", `{apiVersion: v1, kind: Secret, metadata: {name: hidden}, stringData: {private.yaml: "password: `+canary+`-old"}}`)
	a.await(synced(revision))
	w.want("the secret value in the cluster", w.field("Deployment.apps/web", firstContainer+"workingDir"), canary+"-old")

	w.edit("person", "ConfigMap/plain", `data: {values.yaml: "{colour: blue, port: http}"}`)
	w.awaitValue("one", "blue")

	// The API server refuses this port name, and quotes it.
	w.edit("person", "Secret/hidden", `stringData: {private.yaml: "{password: `+canary+`-new, port: `+canary+`}"}`)
	got := a.await(phase(v1alpha1.OperationFailed, "ports[0].name", "++++++++"))
	web := v1alpha1.ResourceRef{Group: "apps", Kind: "Deployment", Namespace: w.ns, Name: "web"}
	w.wantNoTrace(canary, got, w.logged(), must(w.delivery.Inspect.Diff(t.Context(), got)), must(w.delivery.Inspect.Manifests(t.Context(), got, nil)),
		must(w.delivery.Inspect.Tree(t.Context(), got)), must(w.delivery.Inspect.Events(t.Context(), got, v1alpha1.ResourceRef{})),
		must(w.delivery.Inspect.Resource(t.Context(), got, web)))
}
