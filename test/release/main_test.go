//go:build linux

// Package release_test drives Helm releases through the built program, the
// stock helm commands and Helm 2's client library.
package release_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"slipway.dev/slipway/internal/api/helm"
	"slipway.dev/slipway/internal/source/sourcetest"
	"slipway.dev/slipway/internal/testcluster"
)

func TestMain(m *testing.M) { testcluster.Main(m) }

type files = sourcetest.Files

var must = sourcetest.Must

// TestWithoutPods holds all that a control plane is enough for.
func TestWithoutPods(t *testing.T) {
	m := testcluster.Up(t, "--no-node")
	inParallel(t, m, map[string]func(*site){
		"commands": commands, "values": values, "sources": sources, "refusals": refusals, "rights": rights, "crds": crds,
		"helm3": roundTrip("helm3"), "helm4": roundTrip("helm"), "three-tools": threeTools, "left-pending": leftPending,
		"removed-api": removedAPI, "kept": kept, "failed-upgrades": failedUpgrades, "overlap": overlap,
		"trials": trials, "messages": messages, "audit": audit, "warnings": warnings,
		"tiller-list": tillerList, "tiller-options": tillerOptions, "tiller-access": tillerAccess,
		"app": application, "app-project": applicationProject, "app-failure": applicationFailure, "app-conversion": applicationConversion,
		"kill": killAtEachStep, "kill-tampered": tamperedWhileDown, "kill-replica": anotherReplica,
	})
}

// TestOnPods runs hooks, tests and workloads for real.
func TestOnPods(t *testing.T) {
	m := testcluster.Up(t)
	inParallel(t, m, map[string]func(*site){"tiller": tillerOnPods, "hooks": hooksOnPods, "failing-job": failingJob, "unstarted": unstartedTest, "app-hook": applicationHookFails})
	t.Run("kill", func(t *testing.T) { killDuringHook(newSite(t, m, "kill")) })
}

func inParallel(t *testing.T, m *testcluster.Machine, tests map[string]func(*site)) {
	t.Run("in", func(t *testing.T) {
		for name, test := range tests {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(newSite(t, m, name))
			})
		}
	})
}

// site is one test's namespace, in which every command runs.
type site struct {
	testing.TB
	m    *testcluster.Machine
	kube kubernetes.Interface
	ns   string
	env  []string
}

func newSite(t testing.TB, m *testcluster.Machine, namespace string) *site {
	s := &site{TB: t, m: m, kube: kubernetes.NewForConfigOrDie(m.Config(t)), ns: namespace}
	home := t.TempDir()
	s.env = append(m.ClientEnv(t), "HELM_NAMESPACE="+namespace, "HELM_CONFIG_HOME="+home, "HELM_CACHE_HOME="+home, "HELM_DATA_HOME="+home)
	m.Kubectl(t, "create", "namespace", namespace)
	return s
}

// with returns the site with more variables for its commands.
func (s *site) with(variables ...string) *site {
	other := *s
	other.env = append(append([]string{}, s.env...), variables...)
	return &other
}

// command prepares "slipway release", or with "helm" or "helm3" a stock client.
func (s *site) command(tool string, args ...string) *exec.Cmd {
	cmd := s.m.Command(append([]string{"release"}, args...)...)
	if tool != "slipway" {
		// Helm takes its field manager's name from its own.
		program, err := filepath.EvalSymlinks(sourcetest.Tool(s, tool))
		must(s, err)
		cmd = exec.Command(program, args...)
	}
	cmd.Env = s.env
	return cmd
}

func (s *site) run(tool string, args ...string) string {
	s.Helper()
	result := testcluster.Capture(s, s.command(tool, args...))
	if result.Code != 0 {
		s.Fatalf("%s %s: %s", tool, strings.Join(args, " "), result)
	}
	return result.Stdout + result.Stderr
}

func (s *site) release(args ...string) string {
	s.Helper()
	return s.run("slipway", args...)
}

// refused wants a "slipway release" command to fail, and returns what it printed.
func (s *site) refused(args ...string) string {
	s.Helper()
	result := testcluster.Capture(s, s.command("slipway", args...))
	if result.Code != 1 {
		s.Fatalf("want exit status 1 of %v, got %s", args, result)
	}
	return result.Stdout + result.Stderr
}

func (s *site) kubectl(args ...string) string {
	s.Helper()
	return s.m.Kubectl(s, append(args, "--namespace", s.ns)...)
}

func (s *site) has(text string, parts ...string) {
	s.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			s.Fatalf("want %q in:\n%s", part, text)
		}
	}
}

func (s *site) lacks(text, part string) {
	s.Helper()
	if strings.Contains(text, part) {
		s.Fatalf("want no %q in:\n%s", part, text)
	}
}

func (s *site) equal(got any, want string) {
	s.Helper()
	if fmt.Sprint(got) != want {
		s.Fatalf("got %v, want %s", got, want)
	}
}

// await waits until something prints as want.
func (s *site) await(want string, get func() any) {
	s.Helper()
	testcluster.Eventually(s, want, func() error {
		if got := fmt.Sprint(get()); got != want {
			return fmt.Errorf("got %s", got)
		}
		return nil
	})
}

// data returns a ConfigMap's data as text, or "absent".
func (s *site) data(name string) string {
	s.Helper()
	found, err := s.kube.CoreV1().ConfigMaps(s.ns).Get(s.Context(), name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return "absent"
	}
	must(s, err)
	return strings.TrimPrefix(fmt.Sprint(found.Data), "map")
}

// statuses returns the status of each revision, as the labels of Helm's Secrets have it.
func (s *site) statuses(name string) []string {
	s.Helper()
	list, err := s.kube.CoreV1().Secrets(s.ns).List(s.Context(), metav1.ListOptions{LabelSelector: "owner=helm,name=" + name})
	must(s, err)
	var found []string
	for version := 1; len(found) < len(list.Items); version++ {
		for _, secret := range list.Items {
			if secret.Labels["version"] == fmt.Sprint(version) {
				found = append(found, secret.Labels["status"])
			}
		}
	}
	return found
}

func (s *site) awaitStatuses(name, want string) {
	s.Helper()
	s.await(want, func() any { return s.statuses(name) })
}

func (s *site) status(name string) (r helm.Release) {
	s.Helper()
	must(s, json.Unmarshal([]byte(s.release("status", name, "-o", "json")), &r))
	return r
}

const (
	chartYAML = "apiVersion: v2\nname: shop\nversion: 1.0.0\n"
	// settings is a ConfigMap of the value "data".
	settings = `apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}}
data:
{{- range $key, $value := .Values.data }}
  {{ $key }}: {{ $value | toString | quote }}
{{- end }}
`
	deployment = `apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }}}
spec:
  replicas: {{ .Values.replicas | default 1 }}
  selector: {matchLabels: {app: {{ .Release.Name }}}}
  template:
    metadata: {labels: {app: {{ .Release.Name }}}}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
      - name: web
        image: slipway.local/web:1
        env:
        {{- range $key, $value := .Values.data }}
        - {name: {{ $key }}, value: {{ $value | toString | quote }}}
        {{- end }}
`
	secret = `apiVersion: v1
kind: Secret
metadata: {name: {{ .Release.Name }}}
stringData:
{{- range $key, $value := .Values.data }}
  {{ $key }}: "hidden-{{ $value }}"
{{- end }}
`
)

func chartFiles(more files) files {
	all := files{"Chart.yaml": chartYAML, "values.yaml": "data: {}\n", "templates/settings.yaml": settings}
	maps.Copy(all, more)
	return all
}

// chart writes a chart that has settings, and more.
func (s *site) chart(more files) string { return chartFiles(more).Write(s, s.TempDir()) }

func configMap(name, annotations string) string {
	return fmt.Sprintf("---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s, annotations: {%s}}\ndata: {revision: \"{{ .Release.Revision }}\"}\n", name, annotations)
}

// marks has a hook for each event, which leaves a ConfigMap of that name with the revision that rendered it.
func marks(events ...string) (hooks string) {
	for _, event := range events {
		hooks += configMap(event, "helm.sh/hook: "+event)
	}
	return hooks
}

func pod(name, annotations, exit string) string {
	return fmt.Sprintf(`---
apiVersion: v1
kind: Pod
metadata: {name: %s, annotations: {%s}}
spec: {restartPolicy: Never, containers: [{name: web, image: "slipway.local/web:1", args: [exit, "%s", "said by %[1]s"]}]}
`, name, annotations, exit)
}

// job has more as further fields of its spec.
func job(name, annotations, exit, more string) string {
	return fmt.Sprintf(`---
apiVersion: batch/v1
kind: Job
metadata: {name: %s, annotations: {%s}}
spec:
  backoffLimit: 0
  template: {spec: {restartPolicy: Never, containers: [{name: web, image: "slipway.local/web:1", args: [exit, "%s", "said by %[1]s"]}]}}
  %[4]s
`, name, annotations, exit, more)
}

// stall is a hook that never ends, and is there only with the value "stall".
func stall(events string) string {
	return "{{ if .Values.stall }}\n" + job("stall", `helm.sh/hook: "`+events+`"`, "0", "suspend: true") + "{{ end }}\n"
}

func crd(group, fields string) string {
	return fmt.Sprintf(`apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: widgets.%s
spec:
  group: %[1]s
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {%s}}}}}}
`, group, fields)
}
