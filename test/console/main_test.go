//go:build linux

// Package console_test uses the web console in Chromium, on a cluster with real pods.
package console_test

import (
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"slipway.dev/slipway/internal/source/sourcetest"
	"slipway.dev/slipway/internal/testcluster"
)

func TestMain(m *testing.M) { testcluster.Main(m) }

type files = sourcetest.Files

const (
	// markup would show as an element, were it not kept as text.
	markup = `<img src=x onerror=alert(1)><b id="injected">bold</b>`
	// canary is a secret value, which no page may have.
	canary = "hunter2-canary"
)

// site is a cluster, a Git server, and a browser in which admin is signed in.
type site struct {
	*testcluster.Machine
	admin             *browser
	server, root, git string
}

var linkForm = regexp.MustCompile(`(https://\S+)(/login#\w+)`)

// newSite starts a cluster, and signs in by the link that "slipway up" prints.
func newSite(t testing.TB, flags ...string) (s *site, usedLink string) {
	s = &site{Machine: testcluster.NewMachine(t), root: t.TempDir()}
	s.git = sourcetest.Daemon(t, s.root).URL
	up := s.Run(t, append([]string{"up", "--detach"}, flags...)...)
	link := linkForm.FindStringSubmatch(up.Stderr)
	if up.Code != 0 || link == nil {
		t.Fatalf("slipway up printed no link: %s", up)
	}
	s.server, s.admin = link[1], newBrowser(t, link[1])
	s.admin.open(link[2])
	s.admin.sees(".user", "admin")
	return s, link[2]
}

func TestConsole(t *testing.T) {
	testcluster.NeedRoot(t)
	s, usedLink := newSite(t, "--build")
	t.Run("empty pages say what to do", s.emptyPages)
	if !t.Run("an application from its creation to a rollback", s.delivery) {
		return
	}
	t.Run("a failing application says why", s.failure)
	t.Run("the list", s.list)
	t.Run("services and nodes", s.services)
	t.Run("a read-only user", s.readOnly)
	t.Run("actions, approval and deletion", s.changes)
	t.Run("releases", s.releases)
	t.Run("the build fleet", s.fleet)
	t.Run("sets", s.sets)
	t.Run("a stack with a bad image", s.stack)
	t.Run("a link works once", func(t *testing.T) { s.links(t, usedLink) })
	t.Run("OIDC", s.oidc)
	t.Run("forged and malformed requests", s.guards)
	t.Run("a lost connection", s.outage)
}

// commit makes a commit with a message.
func commit(repo *sourcetest.Repo, message string, changed files) string {
	repo.Commit(changed)
	repo.Git("commit", "-q", "--amend", "--author", "Release Team <team@example.com>", "-m", message)
	return repo.Git("rev-parse", "HEAD")
}

// web is a Deployment of the example image and its Service. more is further fields of its container.
func web(name, message, more string) string {
	return fmt.Sprintf(`---
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s}
spec:
  replicas: 2
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec:
      containers:
      - {name: web, image: "slipway.local/web:1", env: [{name: MESSAGE, value: %[2]s}], readinessProbe: {httpGet: {port: 8080}, periodSeconds: 1}, %[3]s}
---
{apiVersion: v1, kind: Service, metadata: {name: %[1]s}, spec: {selector: {app: %[1]s}, ports: [{port: 80, targetPort: 8080}]}}
`, name, message, more)
}

// application is an Application of a folder of a repository. policy is further fields of its syncPolicy.
func (s *site) application(name, repo, path, policy string) string {
	return fmt.Sprintf(`---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: %[1]s, namespace: slipway}
spec:
  project: default
  source: {repoURL: "%[2]s/%[3]s", path: %[4]s}
  destination: {name: in-cluster, namespace: %[3]s}
  syncPolicy: {syncOptions: [CreateNamespace=true], %[5]s}
`, name, s.git, repo, path, policy)
}

// configure sets keys of one of the server's ConfigMaps.
func (s *site) configure(t testing.TB, name string, data map[string]string) {
	t.Helper()
	s.Run(t, "kubectl", "create", "configmap", name, "-n", "slipway")
	patch, _ := json.Marshal(map[string]map[string]string{"data": data})
	s.Kubectl(t, "patch", "configmap", name, "-n", "slipway", "--type", "merge", "-p", string(patch))
}

// prints waits until a slipway command has want in its output.
func (s *site) prints(t testing.TB, want string, args ...string) {
	t.Helper()
	testcluster.Eventually(t, fmt.Sprintf("%q from %v", want, args), func() error {
		if result := s.Run(t, args...); !strings.Contains(result.Stdout+result.Stderr, want) {
			return fmt.Errorf("%s", result)
		}
		return nil
	})
}

// post sends a form as the page's own script would, and returns the status.
func (b *browser) post(path string, form url.Values) int {
	b.Helper()
	return evaluate[int](b, `fetch(%q, {method: "POST", headers: {Accept: "application/json"}, body: new URLSearchParams(%q)}).then((r) => r.status)`, path, form.Encode())
}

func (s *site) emptyPages(t *testing.T) {
	b := s.admin.in(t)
	for name, advice := range map[string]string{"applications": "slipway deploy", "releases": "slipway release install", "services": "slipway deploy"} {
		b.open("/" + name)
		b.sees(".empty", advice)
		b.looks(name + "-empty")
	}
	b.open("/applications/absent")
	b.sees(".empty", "does not exist, or you may not see it")
	b.looks("absent")
}
