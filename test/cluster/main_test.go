//go:build linux

// Package cluster_test runs the built program's up, down, env, status and image
// commands, and checks the node that they give.
package cluster_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"slipway.dev/slipway/internal/cluster"
	"slipway.dev/slipway/internal/cluster/host"
	"slipway.dev/slipway/internal/testcluster"
)

func TestMain(m *testing.M) { testcluster.Main(m) }

// nodeAddress is the default in a namespace with no routes.
const nodeAddress = "10.212.0.1"

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// pod runs image, answers with its own name, and has the label app=NAME.
func pod(name, image string) string {
	return fmt.Sprintf(`---
apiVersion: v1
kind: Pod
metadata: {name: %[1]s-pod, labels: {app: %[1]s}}
spec:
  containers: [{name: web, image: %[2]q, env: [{name: MESSAGE, value: %[1]s}]}]
`, name, image)
}

func service(name, kind, app string, port int) string {
	return fmt.Sprintf(`---
apiVersion: v1
kind: Service
metadata: {name: %s}
spec: {type: %s, selector: {app: %s}, ports: [{port: %d, targetPort: 8080}]}
`, name, kind, app, port)
}

const podWithVolume = `---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: files}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: Pod
metadata: {name: files-pod, labels: {app: files}}
spec:
  containers: [{name: web, image: "slipway.local/web:1", volumeMounts: [{name: files, mountPath: /data}]}]
  volumes: [{name: files, persistentVolumeClaim: {claimName: files}}]
`

func waitForPods(t testing.TB, m *testcluster.Machine, apps ...string) {
	t.Helper()
	for _, app := range apps {
		if result := m.Run(t, "kubectl", "wait", "--for=condition=Ready", "--timeout=3m", "pod/"+app+"-pod"); result.Code != 0 {
			t.Fatalf("%s\n%s", result, m.Kubectl(t, "describe", "pod", app+"-pod"))
		}
	}
}

// prints waits until a slipway command has want in its output.
func prints(t testing.TB, m *testcluster.Machine, want string, args ...string) {
	t.Helper()
	testcluster.Eventually(t, fmt.Sprintf("%q from %v", want, args), func() error {
		if result := m.Run(t, args...); !strings.Contains(result.Stdout+result.Stderr, want) {
			return fmt.Errorf("%s", result)
		}
		return nil
	})
}

// podGets waits until a request from inside app's pod has want in its answer or its error.
func podGets(t testing.TB, m *testcluster.Machine, app, url, want string) {
	t.Helper()
	prints(t, m, want, "kubectl", "exec", app+"-pod", "--", "/web", "get", url)
}

// direct uses no proxy, and a new connection for each request.
var direct = &http.Client{Timeout: 3 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}

func get(client *http.Client, url string) (string, error) {
	reply, err := client.Get(url)
	if err != nil {
		return "", err
	}
	defer func() { _ = reply.Body.Close() }()
	body, err := io.ReadAll(reply.Body)
	return strings.TrimSpace(string(body)), err
}

func answers(t testing.TB, client *http.Client, url, want string) {
	t.Helper()
	testcluster.Eventually(t, url, func() error {
		if got, err := get(client, url); err != nil || got != want {
			return fmt.Errorf("got %q, want %q: %w", got, want, err)
		}
		return nil
	})
}

func fails(t testing.TB, result testcluster.Result, code int, mentions ...string) {
	t.Helper()
	if result.Code != code {
		t.Errorf("want exit status %d, got %s", code, result)
	}
	for _, text := range mentions {
		if !strings.Contains(result.Stderr, text) {
			t.Errorf("want %q in %s", text, result)
		}
	}
}

func status(t testing.TB, m *testcluster.Machine) (s cluster.Status) {
	t.Helper()
	must(t, json.Unmarshal([]byte(m.Run(t, "status", "-o", "json").Stdout), &s))
	return s
}

func read(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return strings.TrimSpace(string(data))
}

// setSysctl changes a setting of the tests' network namespace until the test ends.
func setSysctl(t testing.TB, name, value string) {
	t.Helper()
	path := "/proc/sys/net/" + name
	before := read(t, path)
	must(t, os.WriteFile(path, []byte(value), 0))
	t.Cleanup(func() { must(t, os.WriteFile(path, []byte(before), 0)) })
}

// addFirewall loads somebody else's rules until the test ends.
func addFirewall(t testing.TB, table, body string) {
	t.Helper()
	_, err := host.Run(t.Context(), "table "+table+" {\n"+body+"\n}\n", "nft", "--file", "-")
	must(t, err)
	t.Cleanup(func() {
		_, err := host.Run(context.Background(), "delete table "+table+"\n", "nft", "--file", "-")
		must(t, err)
	})
}
