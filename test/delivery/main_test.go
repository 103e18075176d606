//go:build linux

// Package delivery_test deploys from Git through the built program, onto real pods.
package delivery_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/source/sourcetest"
	"slipway.dev/slipway/internal/testcluster"
)

func TestMain(m *testing.M) { testcluster.Main(m) }

type files = sourcetest.Files

// web is a workload of the example image and its Service. more is further fields of its container.
func web(kind, name, message, more string) string {
	return fmt.Sprintf(`---
apiVersion: apps/v1
kind: %[1]s
metadata: {name: %[2]s}
spec:
  selector: {matchLabels: {app: %[2]s}}
  template:
    metadata: {labels: {app: %[2]s}}
    spec:
      containers:
      - {name: web, image: "slipway.local/web:1", env: [{name: MESSAGE, value: %[3]s}], %[5]s%[4]s}
---
apiVersion: v1
kind: Service
metadata: {name: %[2]s}
spec: {selector: {app: %[2]s}, ports: [{port: 80, targetPort: 8080}]}
`, kind, name, message, more, probe)
}

const probe = "readinessProbe: {httpGet: {port: 8080}, periodSeconds: 1}, "

const client = `{apiVersion: v1, kind: Pod, metadata: {name: client}, spec: {containers: [{name: web, image: "slipway.local/web:1"}]}}`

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

// answers waits until a Service, asked by its DNS name from a pod, gives an answer.
func answers(t testing.TB, m *testcluster.Machine, host, want string) {
	t.Helper()
	prints(t, m, want, "kubectl", "exec", "client", "--", "/web", "get", "http://"+host+".svc.cluster.local")
}

func application(t testing.TB, m *testcluster.Machine, name string) (app v1alpha1.Application) {
	t.Helper()
	sourcetest.Must(t, json.Unmarshal([]byte(m.Kubectl(t, "get", "application", name, "-n", "slipway", "-o", "json")), &app))
	return app
}

func fails(t testing.TB, result testcluster.Result, mentions ...string) {
	t.Helper()
	for _, text := range mentions {
		if result.Code != 1 || !strings.Contains(result.Stderr, text) {
			t.Fatalf("want exit status 1 and %q, got %s", text, result)
		}
	}
}
