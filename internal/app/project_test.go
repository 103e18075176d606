package app_test

import (
	"encoding/json"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/source/sourcetest"
	"slipway.dev/slipway/internal/testcluster"
)

const team = "AppProject.argoproj.io/$NS-server/team"

func TestAProjectLimitsSourcesDestinationsAndKinds(t *testing.T) {
	w := newWorld(t)
	ok := configMap("ok", "1")
	w.commit(files{"a/x.yaml": ok})
	// An operation written straight into the object gets no further than one asked of the API.
	a := w.create("a", selfHeal, noRetries, inProject, `operation: {sync: {}}`)
	a.await(condition(v1alpha1.ConditionInvalidSpec, "project team does not exist"), phase(v1alpha1.OperationError))
	w.project(`{sourceRepos: ["https://elsewhere.example.com/*"], destinations: [{server: "*", namespace: other}], namespaceResourceBlacklist: [{group: "", kind: Secret}]}`)
	a.await(condition(v1alpha1.ConditionInvalidSpec, "destinations"))
	w.edit("admin", team, `spec: {destinations: [{name: in-cluster, namespace: $NS}]}`)
	a.await(condition(v1alpha1.ConditionInvalidSpec, "sourceRepos"))
	w.want("the writes", w.takeWrites(), []string(nil))
	w.edit("admin", team, `spec: {sourceRepos: ["git://127.0.0.1:*/*"]}`)
	a.await(status(v1alpha1.Synced), noConditions)
	w.takeWrites()

	w.put("admin", "{apiVersion: v1, kind: ConfigMap, metadata: {name: private, namespace: $NS-server}, data: {value: canary-0123456789}}")
	for manifest, refusal := range map[string]string{
		"{apiVersion: v1, kind: Secret, metadata: {name: s}}":                                                               "kind Secret is not permitted",
		"{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS, namespace: $NS}}":              "kind ClusterRole.rbac.authorization.k8s.io is not permitted",
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: private, namespace: $NS-server}}":                               "-server\" of cluster",
		"{apiVersion: v1, kind: Secret, metadata: {generateName: hook-, annotations: {argocd.argoproj.io/hook: PostSync}}}": "kind Secret is not permitted",
	} {
		revision := w.commit(files{"a/x.yaml": configMap("ok", "2"), "a/y.yaml": manifest})
		got := a.await(at(revision), idle, condition(v1alpha1.ConditionSync, "Nothing was changed", refusal))
		w.wantNoTrace("canary-0123456789", must(w.delivery.Inspect.Diff(t.Context(), got)))
	}
	a.patch(`spec: {syncPolicy: null}`)
	w.want("an operation with a source of its own", a.sync(`source: {repoURL: "https://elsewhere.example.com/x", path: a}`).Phase, v1alpha1.OperationError)
	w.want("the writes", w.takeWrites(), []string(nil))

	w.edit("admin", team, `spec: {signatureKeys: [{keyID: ABCD}]}`)
	a.await(condition(v1alpha1.ConditionInvalidSpec, "signed commits"))
}

func TestSyncWindows(t *testing.T) {
	w := newWorld(t)
	// A window that opened within the last hour in Tokyo. Read as UTC, it is closed.
	hour := time.Now().In(must(time.LoadLocation("Asia/Tokyo"))).Hour()
	window := func(more string) string {
		return fmt.Sprintf(`syncWindows: [{kind: deny, schedule: "0 %d * * *", duration: 2h, applications: ["*"], %s}]`, hour, more)
	}
	w.project(`{sourceRepos: ["*"], destinations: [{server: "*", namespace: "*"}], ` + window("timeZone: Asia/Tokyo") + `}`)
	w.commit(files{"a/x.yaml": configMap("one", "1")})
	a := w.create("a", automated, inProject)
	a.await(condition(v1alpha1.ConditionWaiting, "sync window", "Asia/Tokyo"))
	a.patch(`operation: {sync: {}}`)
	a.await(phase(v1alpha1.OperationRunning, "sync window"))
	w.wantPresent("ConfigMap/one", false)

	w.edit("admin", team, `spec: {`+window("timeZone: Asia/Tokyo, manualSync: true")+`}`)
	w.awaitValue("one", "1")
	second := w.commit(files{"a/x.yaml": configMap("one", "2")})
	a.await(at(second), idle, condition(v1alpha1.ConditionWaiting))
	w.edit("admin", team, `spec: {`+window("")+`}`)
	a.await(synced(second), noConditions)
}

func TestAProjectsServiceAccountDoesTheWriting(t *testing.T) {
	w := newWorld(t)
	w.project(`{sourceRepos: ["*"], destinations: [{server: "*", namespace: "*"}], destinationServiceAccounts: [{server: "*", namespace: $NS, defaultServiceAccount: deployer}]}`)
	w.put("admin", `{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r}, rules: [{apiGroups: [""], resources: [configmaps], verbs: ["*"]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: r}, roleRef: {kind: Role, name: r}, subjects: [{kind: ServiceAccount, name: deployer, namespace: $NS}]}`)
	first := w.commit(files{"a/x.yaml": configMap("one", "1")})
	a := w.create("a", automated, inProject)
	a.await(synced(first))
	w.commit(files{"a/y.yaml": deployment("web", 0, "image: web")})
	a.await(condition(v1alpha1.ConditionSync, "forbidden", "system:serviceaccount:"+w.ns+":deployer"))
	w.wantPresent("Deployment.apps/web", false)
	w.create("a", inProject, `{metadata: {name: $NS-b}, spec: {destination: {namespace: default}}}`).await(condition(v1alpha1.ConditionInvalidSpec, "names no service account"))
}

func (w *world) addCluster(name, server, config string) {
	w.put("admin", fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: %s, namespace: $NS-server, labels: {argocd.argoproj.io/secret-type: cluster}},
  stringData: {name: %[1]s, server: %q, config: %q}}`, name, server, config))
}

func TestSeveralClustersOfWhichOneHangs(t *testing.T) {
	w := newWorld(t)
	second := testcluster.New(t)
	config := rest.CopyConfig(second.Config)
	sourcetest.Must(t, rest.LoadTLSFiles(config))
	w.addCluster("second", config.Host, string(must(json.Marshal(map[string]map[string][]byte{
		"tlsClientConfig": {"caData": config.CAData, "certData": config.CertData, "keyData": config.KeyData},
	}))))
	// It takes connections and never answers.
	hanging := must(net.Listen("tcp", "127.0.0.1:0"))
	defer func() { _ = hanging.Close() }()
	w.addCluster("hanging", "https://"+hanging.Addr().String(), `{}`)
	w.addCluster("exec", "https://127.0.0.1:1", `{"execProviderConfig": {"command": "true"}}`)

	revision := w.commit(files{"a/x.yaml": configMap("one", "1")})
	to := func(name, cluster string) application {
		return w.create("a", selfHeal, `{metadata: {name: $NS-`+name+`}, spec: {destination: {server: "", name: `+cluster+`, namespace: default}}}`)
	}
	var stuck application
	for i := range 40 {
		stuck = to(fmt.Sprint("stuck", i), "hanging")
	}
	remote := to("remote", "second")
	remote.await(synced(revision))
	w.create("a", automated).await(synced(revision))
	got := must(must(kubernetes.NewForConfig(second.Config)).CoreV1().ConfigMaps("default").Get(t.Context(), "one", metav1.GetOptions{}))
	w.want("the value in the second cluster", got.Data["value"], "1")
	stuck.await(condition(v1alpha1.ConditionComparison, "cluster hanging"))
	to("exec", "exec").await(condition(v1alpha1.ConditionInvalidSpec, "execProviderConfig is not supported"))

	second.Stop()
	remote.await(condition(v1alpha1.ConditionComparison, "cluster second"), status(v1alpha1.SyncUnknown))
	revision = w.commit(files{"a/x.yaml": configMap("one", "2")})
	w.awaitValue("one", "2")
	second.Restart(t)
	remote.await(synced(revision), noConditions)
	w.want("that no credential is logged", strings.Contains(w.logged(), "PRIVATE KEY"), false)
}
