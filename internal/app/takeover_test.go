package app_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"slipway.dev/slipway/internal/fielddiff"
	"slipway.dev/slipway/internal/source/sourcetest"
	"slipway.dev/slipway/internal/takeover"
	"slipway.dev/slipway/internal/testcluster"
)

const argoController = `{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: argocd-application-controller, namespace: $NS-server}, spec: {
  selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: argocd}]}}}}`

func TestNothingIsReconciledBesideArgoCDsController(t *testing.T) {
	w := newWorld(t)
	w.put("person", argoController)
	w.until("the refusal", func() error {
		if !strings.Contains(w.logged(), "scale statefulset/argocd-application-controller to 0") {
			return errNotYet
		}
		return nil
	})
	revision := w.commit(files{"a/x.yaml": configMap("one", "1")})
	a := w.create("a", automated)
	w.restart()
	w.until("the refusal of a new server", func() error {
		if strings.Count(w.logged(), "reconciles nothing") < 2 {
			return errNotYet
		}
		return nil
	})
	w.want("the status", a.get().Status.Sync.Status, "")
	must(w.kube.AppsV1().StatefulSets(w.store.Namespace).Patch(t.Context(), "argocd-application-controller", types.MergePatchType, []byte(`{"spec": {"replicas": 0}}`), metav1.PatchOptions{}))
	a.await(synced(revision))
}

func TestAfterAHandBackArgoCDCanRemoveAField(t *testing.T) {
	w := newWorld(t)
	const two = "{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {a: '1', b: '2'}}"
	w.create("a", automated).await(synced(w.commit(files{"a/x.yaml": two})))
	w.stop()
	sourcetest.Must(t, takeover.Back(t.Context(), testcluster.Shared(t), w.store.Namespace, "slipway", func(_ string, objects int) { w.want("the objects", objects, 1) }))
	if record := w.object("ConfigMap/c").GetAnnotations()[corev1.LastAppliedConfigAnnotation]; !strings.Contains(record, `"data":{"a":"1","b":"2"}`) {
		t.Errorf("the record of what was applied is %s", record)
	}
	kind, key := w.locate("ConfigMap/c")
	must(w.client.ApplyAs(t.Context(), "argocd-controller", kind, key, []byte(strings.Replace(two, ", b: '2'", "", 1)), false))
	w.want("the data", w.field("ConfigMap/c", "data"), "map[a:1]")
}

func TestTheCheckReportsEachApplicationAndWritesNothing(t *testing.T) {
	w := newWorld(t)
	w.configure("  dex.config: 'connectors: []'")
	w.stop()
	w.put("person", argoController)
	tracked := func(app, name, value string) string {
		return fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, annotations: {argocd.argoproj.io/tracking-id: "$NS-%s:/ConfigMap:$NS/%[1]s"}}, data: {value: "%[3]s"}}`, name, app, value)
	}
	w.put("argocd-controller", tracked("same", "same", "1"))
	w.put("argocd-controller", tracked("changed", "changed", "old"))
	w.commit(files{
		"same/x.yaml": configMap("same", "1"), "changed/x.yaml": configMap("changed", "new"), "apps/a/x.yaml": configMap("a", "1"),
		"rejected/x.yaml": deployment("web", 0, "image: web, env: [{name: A}, {name: A}]"),
	})
	w.create("same", `spec: {syncPolicy: {syncOptions: [Fast=true]}}`)
	w.create("changed", automated)
	w.create("rejected")
	w.create("plugin", `spec: {source: {path: same, plugin: {name: cdk8s}}}`)
	w.createSet()

	config := rest.CopyConfig(testcluster.Shared(t))
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return recorder{w, next} })
	w.takeWrites()
	report := must(takeover.Check(t.Context(), config, w.store.Namespace, t.TempDir()))
	w.want("the writes", len(w.writes), 0)
	w.want("the controllers", report.Controllers, []string{"statefulset/argocd-application-controller"})
	if !strings.Contains(fmt.Sprint(report.Unsupported), "dex.config") {
		t.Errorf("the setting is not among %q", report.Unsupported)
	}
	for _, f := range report.Findings {
		got := fmt.Sprint(f.Err, f.Unsupported, f.Rejected)
		for _, diff := range f.Diffs {
			if diff.Modified {
				got += " changes " + diff.Kind + "/" + diff.Name
			}
		}
		want := map[string][]string{
			"set": {"<nil> [] [] changes Application/" + w.ns + "-a"}, "same": {"Fast=true"}, "changed": {"<nil> [] [] changes ConfigMap/changed"},
			"rejected": {"Deployment", "duplicate entries"}, "plugin": {"plugin"},
		}[strings.TrimPrefix(f.Name, w.ns+"-")]
		if !containsAll(got, want) || f.Name == w.ns+"-same" && strings.Contains(got, "changes") {
			t.Errorf("%s: want %q, got %s", f.Name, want, got)
		}
	}
	w.want("the number of findings", len(report.Findings), 5)
	_, err := takeover.Check(t.Context(), config, w.ns, t.TempDir())
	w.wantError(err, "Argo CD is not installed there")
}

func TestTheCheckForeseesWhatTheTakeoverRemoves(t *testing.T) {
	w := newWorld(t)
	w.configure("  application.resourceTrackingMethod: label")
	w.stop()
	labels := "labels: {app.kubernetes.io/instance: $NS-a}"
	workload := func(name, metadata, container string) string {
		return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s, %s}, spec: {replicas: 0, selector: {matchLabels: {a: b}},
  template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: "web:1", %s}]}}}}`, name, metadata, container)
	}
	// On the client side, Argo CD comes to own the defaults too.
	w.put("argocd-controller", workload("same", labels, ""))
	w.put("argocd-controller", workload("more", labels, "env: [{name: OLD, value: x}]"))
	w.put("argocd-controller", "{apiVersion: v1, kind: ConfigMap, metadata: {name: c, "+labels+"}, data: {value: '1', old: x}}")
	kind, key := w.locate("ConfigMap/c")
	must(w.client.ApplyAs(t.Context(), "person", kind, key, []byte("{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {added: x}}"), false))
	w.put("argocd-controller", "{apiVersion: v1, kind: ConfigMap, metadata: {name: stray, "+labels+"}}")
	w.put("argocd-controller", "{apiVersion: v1, kind: ConfigMap, metadata: {name: unmarked, labels: {other/instance: $NS-a}}}")
	const unchanged = `{apiVersion: v1, kind: Service, metadata: {name: web, LABELS}, spec: {selector: {a: b}, ports: [{port: 80}]}}
---
{apiVersion: v1, kind: Secret, metadata: {name: web, LABELS}, stringData: {key: value}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: once, LABELS}, spec: {suspend: true, template: {spec: {restartPolicy: Never, containers: [{name: c, image: "web:1"}]}}}}`
	w.put("argocd-controller", strings.ReplaceAll(unchanged, "LABELS", labels))
	revision := w.commit(files{"a/rest.yaml": strings.ReplaceAll(unchanged, "LABELS", ""), "a/c.yaml": configMap("c", "1"), "a/same.yaml": workload("same", "", ""), "a/more.yaml": workload("more", "", "")})
	a := w.create("a", `spec: {syncPolicy: {automated: {prune: true}}}`)
	listed := w.expand(`{"status": {"resources": [{"version": "v1", "kind": "ConfigMap", "namespace": "$NS", "name": "unmarked", "requiresPruning": true}]}}`)
	must(w.store.Apps.Client.Patch(t.Context(), a.name, types.MergePatchType, []byte(listed), metav1.PatchOptions{}))

	finding := must(takeover.Check(t.Context(), testcluster.Shared(t), w.store.Namespace, t.TempDir())).Findings[0]
	var changes []string
	for _, diff := range finding.Diffs {
		if diff.TargetState == "null" {
			changes = append(changes, diff.Name+" goes")
		} else if diff.Modified {
			changes = append(changes, fmt.Sprint(diff.Name, must(fielddiff.Compare(diff.NormalizedLiveState, diff.PredictedLiveState))))
		}
	}
	const env = "- spec.template.spec.containers[name=c].env[name=OLD]"
	w.want("the changes", changes, []string{`c[- data.old: "x"]`, "stray goes", `more[` + env + `.name: "OLD" ` + env + `.value: "x"]`})
	if finding.Err != nil || !containsAll(fmt.Sprint(finding.Unsupported), []string{"unmarked", "never be pruned"}) {
		t.Errorf("the finding has %v and %q", finding.Err, finding.Unsupported)
	}

	w.start()
	a.await(synced(revision))
	w.awaitAbsent("ConfigMap/stray")
	w.wantPresent("ConfigMap/unmarked", true)
	w.want("the data", w.field("ConfigMap/c", "data"), "map[added:x value:1]")
	w.want("the generations", fmt.Sprint(w.object("Deployment.apps/same").GetGeneration(), w.object("Deployment.apps/more").GetGeneration()), "1 2")
}
