package app_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/source/sourcetest"
)

// folderSet makes an Application of each folder in apps/.
const folderSet = `
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {name: set, namespace: $NS-server}
spec:
  generators: [{git: {repoURL: "$URL", revision: main, directories: [{path: "apps/*"}]}}]
  template:
    metadata: {name: "$NS-{{path.basename}}"}
    spec:
      project: default
      source: {repoURL: "$URL", targetRevision: main, path: "{{path}}"}
      destination: {name: in-cluster, namespace: $NS}
      syncPolicy: {automated: {prune: true}}
`

func (w *world) createSet(overlays ...string) {
	var set v1alpha1.ApplicationSet
	sourcetest.Must(w, yaml.Unmarshal([]byte(w.expand(folderSet)), &set))
	must(w.store.Sets.Client.Create(w.Context(), &set, metav1.CreateOptions{}))
	for _, overlay := range overlays {
		w.patchSet(overlay)
	}
}

func (w *world) patchSet(overlay string) {
	must(w.store.Sets.Client.Patch(w.Context(), "set", types.MergePatchType, must(yaml.YAMLToJSON([]byte(w.expand(overlay)))), metav1.PatchOptions{}))
}

// setHolds returns the set once a condition is true and has some parts in its message.
func (w *world) setHolds(kind string, parts ...string) (set *v1alpha1.ApplicationSet) {
	w.Helper()
	w.until("the set's "+kind, func() error {
		set = must(w.store.Sets.Client.Get(w.Context(), "set", metav1.GetOptions{}))
		if c := set.Status.Holding(kind); c == nil || !containsAll(c.Message, parts) || set.Annotations[v1alpha1.AnnotationSetRefresh] != "" {
			return fmt.Errorf("it has %+v", set.Status.Conditions)
		}
		return nil
	})
	return set
}

// settleSet waits for two passes that began after this call, so that the first has ended.
func (w *world) settleSet(kind string) {
	for range 2 {
		w.patchSet(`metadata: {annotations: {argocd.argoproj.io/application-set-refresh: "true"}}`)
		w.setHolds(kind)
	}
}

func (w *world) awaitApps(folders ...string) {
	w.Helper()
	w.until(fmt.Sprint("the Applications ", folders), func() error {
		var got []string
		for _, app := range must(w.store.Apps.Client.List(w.Context(), listAll)).Items {
			got = append(got, strings.TrimPrefix(app.Name, w.ns+"-"))
		}
		if !slices.Equal(got, folders) {
			return fmt.Errorf("there are %v", got)
		}
		return nil
	})
}

func (w *world) generated(folder string) application { return application{w, w.ns + "-" + folder} }

func TestASetFollowsGitAndAFailureDeletesNothing(t *testing.T) {
	w := newWorld(t)
	revision := w.commit(files{"apps/a/x.yaml": configMap("a", "1"), "apps/b/x.yaml": configMap("b", "1")})
	w.createSet(`spec: {preservedFields: {annotations: [kept]}, ignoreApplicationDifferences: [{jqPathExpressions: [.spec.revisionHistoryLimit]}, {jsonPointers: [/spec/info]}]}`)
	w.awaitApps("a", "b")
	a := w.generated("a")
	a.await(synced(revision))
	w.generated("b").await(synced(revision))

	w.commit(files{"apps/b/x.yaml": gone, "apps/c/x.yaml": configMap("c", "1")})
	w.awaitApps("a", "c")
	w.awaitAbsent("ConfigMap/b")

	a.patch(`{metadata: {annotations: {kept: x, dropped: x}}, spec: {revisionHistoryLimit: 3, info: [{name: a, value: b}], syncPolicy: {automated: null}}}`)
	spec := a.await(func(app *v1alpha1.Application) bool {
		return app.Spec.SyncPolicy.Automated != nil && len(app.Annotations) == 1 && app.Annotations["kept"] == "x"
	}).Spec
	w.want("what is ignored", fmt.Sprint(*spec.RevisionHistoryLimit, spec.Info), "3 [{a b}]")

	for overlay, cause := range map[string]string{
		`spec: {generators: [{git: {repoURL: "$URL", revision: absent, directories: [{path: "apps/*"}]}}]}`: "absent",
		`spec: {generators: [{list: {elements: []}}, {scmProvider: {}}]}`:                                   "scmProvider",
		`spec: {generators: [{list: {elements: [{path.basename: Bad_Name}]}}]}`:                             "Bad_Name",
		`spec: {generators: {list: 1}}`:                                                                     "cannot be read",
	} {
		w.patchSet(overlay)
		w.setHolds(v1alpha1.SetErrorOccurred, cause)
		w.awaitApps("a", "c")
	}
}

func TestDeletingMostOfALargeSetWaitsForApproval(t *testing.T) {
	w := newWorld(t)
	folders, removal, names := files{}, files{}, strings.Fields("a b c d e f g h i j k l")
	for _, name := range names {
		folders["apps/"+name+"/README"], removal["apps/"+name+"/README"] = name, gone
	}
	delete(removal, "apps/a/README")
	w.commit(folders)
	w.createSet()
	w.awaitApps(names...)
	// An approval given beforehand is for no list.
	w.patchSet(`metadata: {annotations: {argocd.argoproj.io/deletion-approved: "2999-01-01T00:00:00Z"}}`)
	w.commit(removal)
	w.setHolds(string(v1alpha1.ConditionApproval), w.ns+"-b", w.ns+"-l")
	w.restart()
	w.settleSet(string(v1alpha1.ConditionApproval))
	w.awaitApps(names...)
	w.until("the approval", func() error {
		_, err := w.delivery.Sets.Approve(t.Context(), w.setHolds(string(v1alpha1.ConditionApproval)))
		return err
	})
	w.awaitApps("a")
	w.want("the annotations", len(w.setHolds(v1alpha1.SetResourcesUpToDate).Annotations), 0)
}

func TestPoliciesProtectApplicationsAndTheirObjects(t *testing.T) {
	w := newWorld(t)
	w.commit(files{"README": "x"})
	w.createSet(`spec: {syncPolicy: {preserveResourcesOnDeletion: true}}`)
	w.settleSet(v1alpha1.SetResourcesUpToDate)
	revision := w.commit(files{"apps/a/x.yaml": configMap("a", "1"), "apps/b/x.yaml": configMap("b", "1")})
	w.awaitApps("a", "b")
	w.generated("b").await(synced(revision))
	w.patchSet(`spec: {generators: [{list: {elements: [{path: apps/a, path.basename: a}]}}]}`)
	w.awaitApps("a")
	w.wantPresent("ConfigMap/b", true)

	w.patchSet(`spec: {syncPolicy: {applicationsSync: create-only}, template: {metadata: {labels: {new: x}}}}`)
	w.settleSet(v1alpha1.SetResourcesUpToDate)
	w.patchSet(`spec: {generators: [{list: {elements: [{path: apps/b, path.basename: b}]}}]}`)
	w.settleSet(v1alpha1.SetResourcesUpToDate)
	w.awaitApps("a", "b")
	w.want("the labels of the older Application", len(w.generated("a").get().Labels), 0)

	sourcetest.Must(w, w.store.Sets.Client.Delete(t.Context(), "set", metav1.DeleteOptions{}))
	for _, folder := range []string{"a", "b"} {
		w.generated(folder).await(func(app *v1alpha1.Application) bool {
			return len(app.OwnerReferences) == 0 && app.DeletionTimestamp == nil
		})
	}
}

func TestAnAppOfASetOfAppsAndAnotherProjectsNameIsLeftAlone(t *testing.T) {
	w := newWorld(t)
	revision := w.commit(files{"root/set.yaml": folderSet, "apps/a/x.yaml": configMap("a", "1")})
	root := w.create("root", automated)
	root.await(synced(revision), healthIs(v1alpha1.HealthHealthy))
	w.awaitApps("a", "root")
	w.generated("a").await(synced(revision))

	w.create("theirs", inProject)
	w.commit(files{"apps/theirs/x.yaml": configMap("b", "1")})
	root.await(healthIs(v1alpha1.HealthDegraded, "exists in another project"))
	w.want("its project", w.generated("theirs").get().Spec.Project, "team")
}
