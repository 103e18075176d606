package app_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/source/sourcetest"
)

func (w *world) ref(name string) v1alpha1.ResourceRef {
	_, key := w.locate(name)
	return v1alpha1.ResourceRef{Group: key.Group, Kind: key.Kind, Namespace: key.Namespace, Name: key.Name}
}

func TestTheTreeReachesPodsAndCallsReachNothingElse(t *testing.T) {
	w := newWorld(t)
	const canary = "canary-0123456789"
	w.put("person", configMap("foreign", "1")+pod("foreign"))
	a := w.create("a", automated)
	got := a.await(synced(w.commit(files{"a/x.yaml": deployment("web", 2, "image: web") + "---\n{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {key: " + canary + "}}"})))
	pods, inspect, ctx := w.podsOf("app=web", 2), w.delivery.Inspect, t.Context()

	var shape []string
	for _, node := range must(inspect.Tree(ctx, got)).Nodes {
		parent := "none"
		if len(node.ParentRefs) > 0 {
			parent = node.ParentRefs[0].Kind
		}
		shape = append(shape, node.Kind+" of "+parent)
	}
	w.want("the tree", shape, []string{"Pod of ReplicaSet", "Pod of ReplicaSet", "Secret of none", "Deployment of none", "ReplicaSet of Deployment"})

	for _, name := range []string{"ConfigMap/foreign", "Pod/foreign", "ConfigMap/absent", "Namespace/$NS"} {
		_, err := inspect.Resource(ctx, got, w.ref(name))
		w.wantError(err, "not found as part of application")
		w.wantError(inspect.DeleteResource(ctx, got, w.ref(name), false, false), "not found as part of application")
	}
	sourcetest.Must(t, inspect.DeleteResource(ctx, got, w.ref("Pod/"+pods[0]), true, false))
	w.awaitAbsent("Pod/" + pods[0])

	secret := w.ref("Secret/s")
	_, copying := inspect.PatchResource(ctx, got, secret, types.JSONPatchType, []byte(`[{"op":"copy","from":"/data/key","path":"/metadata/annotations/x"}]`))
	w.wantError(copying, "may not copy")
	_, malformed := inspect.PatchResource(ctx, got, secret, types.MergePatchType, []byte(`{"type": 5}`))
	w.wantError(malformed, "refused")
	w.wantNoTrace(canary, malformed.Error(), must(inspect.Resource(ctx, got, secret)), must(inspect.Diff(ctx, got)), must(inspect.Manifests(ctx, got, nil)),
		must(inspect.PatchResource(ctx, got, secret, types.MergePatchType, []byte(`{"metadata":{"labels":{"a":"b"}}}`))))
}

func TestActions(t *testing.T) {
	w := newWorld(t)
	w.configure(`  resource.customizations.actions.ConfigMap: |
    discovery.lua: 'return {shout = {}, copy = {}, escape = {}, off = {disabled = true}}'
    definitions:
    - {name: shout, action.lua: 'obj.data.value = string.upper(obj.data.value) .. actionParams.mark; return obj'}
    - {name: copy, action.lua: 'return {{operation = "create", resource = {apiVersion = "v1", kind = "ConfigMap", metadata = {name = "copy", namespace = obj.metadata.namespace}, data = obj.data}}}'}
    - {name: escape, action.lua: 'return {{operation = "create", resource = {apiVersion = "v1", kind = "ConfigMap", metadata = {name = "copy", namespace = "default"}}}}'}
    - {name: "off", action.lua: 'return obj'}`)
	w.project(`{sourceRepos: ["*"], destinations: [{server: "*", namespace: $NS}]}`)
	got := w.create("a", automated, inProject).await(synced(w.commit(files{"a/x.yaml": deployment("web", 0, "image: web") + configMap("one", "hi") + `---
{apiVersion: batch/v1, kind: CronJob, metadata: {name: nightly}, spec: {schedule: "0 0 29 2 *", jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: c}]}}}}}}`})))
	run := func(object, action string, parameters ...string) error {
		values := map[string]string{}
		for pair := range slices.Chunk(parameters, 2) {
			values[pair[0]] = pair[1]
		}
		return w.delivery.Inspect.RunAction(t.Context(), got, w.ref(object), action, values)
	}
	const web = "Deployment.apps/web"
	var offered []string
	for _, action := range must(w.delivery.Inspect.Actions(t.Context(), got, w.ref(web))) {
		offered = append(offered, fmt.Sprint(action.Name, " ", action.Disabled))
	}
	w.want("a Deployment's actions", offered, []string{"pause false", "restart false", "resume true", "scale false"})

	sourcetest.Must(t, run(web, "restart"))
	w.want("that it restarted", w.field(web, "spec template metadata annotations kubectl.kubernetes.io/restartedAt") != "<nil>", true)
	sourcetest.Must(t, run(web, "scale", "replicas", "2"))
	sourcetest.Must(t, run(web, "pause"))
	w.want("its spec", []string{w.field(web, "spec replicas"), w.field(web, "spec paused")}, []string{"2", "true"})
	sourcetest.Must(t, run(web, "resume"))
	w.want("that it is paused", w.field(web, "spec paused"), "<nil>")
	w.wantError(run(web, "scale", "replicas", "many"), "not a whole number")
	w.wantError(run(web, "dance"), "it has: pause, restart")
	sourcetest.Must(t, run("CronJob.batch/nightly", "create-job"))
	w.podsOf("job-name", 1)

	sourcetest.Must(t, run("ConfigMap/one", "shout", "mark", "!"))
	sourcetest.Must(t, run("ConfigMap/one", "copy"))
	w.want("what the scripts wrote", []string{w.value("one"), w.value("copy")}, []string{"HI!", "HI!"})
	w.wantError(run("ConfigMap/one", "escape"), "not permitted in project team")
	w.wantError(run("ConfigMap/one", "off"), "cannot be run")
}

func TestHealthScripts(t *testing.T) {
	w := newWorld(t)
	revision := w.commit(files{"a/x.yaml": configMap("one", "Progressing"), "b/x.yaml": deployment("web", 0, "image: web")})
	a, b := w.create("a", automated), w.create("b", automated)
	a.await(synced(revision), healthIs(v1alpha1.HealthHealthy))
	w.configure(`  resource.customizations.health.ConfigMap: |
    if obj.metadata.namespace ~= "` + w.ns + `" then return nil end
    while obj.data.value == "loop" do end
    return {status = obj.data.value, message = "says " .. obj.metadata.name}`)
	a.await(healthIs(v1alpha1.HealthProgressing, "says one"))
	for value, message := range map[string]string{"Splendid": "not a state of health", "loop": "limit"} {
		w.commit(files{"a/x.yaml": configMap("one", value)})
		a.await(healthIs(v1alpha1.HealthUnknown, message))
	}
	b.await(healthIs(v1alpha1.HealthHealthy))
}

func TestADiffOfAnotherRevisionWritesNothing(t *testing.T) {
	w := newWorld(t)
	got := w.create("a", automated).await(synced(w.commit(files{"a/x.yaml": configMap("same", "1") + configMap("changed", "1") + configMap("dropped", "1")})))
	w.repo.Git("checkout", "-qb", "proposal")
	w.commit(files{"a/x.yaml": configMap("same", "1") + configMap("changed", "2") + configMap("added", "1")})
	w.takeWrites()

	got.Spec.Source.TargetRevision = "proposal"
	var diffs []v1alpha1.ResourceDiff
	w.until("the branch to be seen", func() (err error) {
		diffs, err = w.delivery.Inspect.Diff(t.Context(), got)
		return err
	})
	var summary []string
	for _, d := range diffs {
		summary = append(summary, fmt.Sprint(d.Name, " ", d.Modified, " ", d.NormalizedLiveState != "null", " ", strings.Contains(d.PredictedLiveState, `"value":"2"`)))
	}
	w.want("the diff", summary, []string{"added true false false", "changed true true true", "dropped true true false", "same false true false"})
	w.want("the writes", w.takeWrites(), []string(nil))
}
