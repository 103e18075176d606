//go:build linux

package fleet_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/fleet/local"
	"slipway.dev/slipway/internal/source/sourcetest"
	"slipway.dev/slipway/internal/testcluster"
)

func webDockerfile(step string) string {
	return "FROM scratch\nCOPY busybox /bin/sh\nCOPY busybox /bin/httpd\nARG WHO\nRUN " + step + "\nCMD [\"httpd\", \"-f\", \"-p\", \"8080\"]\n"
}

func stackFile(label string) string {
	return "services:\n  web:\n    build: {context: web, args: {WHO: fleet}}\n    ports: ['8097:8080']\n    stop_grace_period: 1s\n    deploy: {labels: {note: " + label + "}}\n"
}

func TestOnOneMachine(t *testing.T) {
	testcluster.NeedRoot(t)
	m, root := testcluster.NewMachine(t), t.TempDir()
	repo := sourcetest.NewRepo(t, root, "shop.git")
	manual := testcluster.ManualSteps(t, "fleet.md", "On one machine", "https://git.example.com", sourcetest.Daemon(t, root).URL)
	m.Slipway(t, manual.Args("slipway up")...)
	t.Run("from a commit to a pod", func(t *testing.T) { testCommitToPod(t, m, repo, manual.Args("deploy")) })
	t.Run("by hand", func(t *testing.T) {
		r := newRig(t)
		r.env = append(r.env, "SLIPWAY_DATA_DIR="+m.Dir.Path())
		r.write("tool/Dockerfile", "FROM scratch\nCOPY Dockerfile /\n")
		r.pushed(r.sh("cd tool\n"+manual.Line("slipway build")), local.Registry+"/tool", "dev")
		if status := r.sh(manual.Line("status")); !strings.Contains(status, "Ready") {
			t.Errorf("the status is:\n%s", status)
		}
	})
	t.Run("install", func(t *testing.T) { testInstallInCluster(t, m) })
	t.Run("a crash during a build leaves nothing", func(t *testing.T) {
		r := newRig(t)
		r.write("app/Dockerfile", dockerfile)
		r.write("app/busybox", busybox())
		r.start("slipway", "build", "app", "--data-dir", string(m.Dir), "--build-arg", "STEP=eval echo sleeping $((6*7)); sleep 999").prints("sleeping 42")
		recorded := func() bool {
			return slices.ContainsFunc(must(filepath.Glob("/run/runc/*/state.json")), func(path string) bool {
				record, _ := os.ReadFile(path) // Another test's build may have ended.
				return strings.Contains(string(record), m.Dir.Path())
			})
		}
		if !recorded() {
			t.Error("runc has no record of the step that runs")
		}
		sourcetest.Must(t, syscall.Kill(m.PID("supervisor"), syscall.SIGKILL))
		if m.Down(t); recorded() {
			t.Error("runc's record of the step is left")
		}
	})
}

func testCommitToPod(t *testing.T, m *testcluster.Machine, repo *sourcetest.Repo, deploy []string) {
	r := newRig(t)
	sourcetest.Files{"web/busybox": busybox()}.Write(t, repo.Dir)
	sourcetest.Must(t, os.Chmod(filepath.Join(repo.Dir, "web/busybox"), 0o755))
	repo.Commit(sourcetest.Files{"compose.yaml": stackFile("a"), "web/Dockerfile": webDockerfile("echo first $WHO >index.html"), "web/.dockerignore": "*.md\r\n"})
	answers := func(want string) {
		t.Helper()
		r.until("the answer "+want, func() bool {
			reply, err := (&http.Client{Timeout: 2 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}).Get("http://127.0.0.1:8097/")
			if err != nil {
				return false
			}
			defer func() { _ = reply.Body.Close() }()
			body, _ := io.ReadAll(reply.Body)
			return string(body) == want+"\n"
		})
	}
	ends := func(revision string, phase v1alpha1.OperationPhase) (message string) {
		t.Helper()
		testcluster.Eventually(t, "the sync", func() error {
			var app v1alpha1.Application
			sourcetest.Must(t, json.Unmarshal([]byte(m.Kubectl(t, "get", "application", "shop", "-n", "slipway", "-o", "json")), &app))
			state := app.Status.OperationState
			if message = state.Message; state.SyncResult == nil || state.SyncResult.Revision != revision || phase == v1alpha1.OperationSucceeded && state.Phase != phase || state.FinishedAt == nil {
				return fmt.Errorf("%+v", state)
			}
			return nil
		})
		return message
	}
	builds := func() string {
		_, metrics := get(local.DaemonAddress, "/metrics", m.Slipway(t, "fleet", "credentials", "metrics"))
		_, count, _ := strings.Cut(metrics, `wait_seconds_count{workspace="slipway"} `)
		return strings.TrimSpace(count)
	}

	m.Slipway(t, append(deploy, "--timeout", "3m")...)
	answers("first fleet")
	if images := m.Kubectl(t, "get", "pods", "-A", "-o", "jsonpath={..spec.containers[*].image}"); !strings.Contains(images, local.Registry+"/shop/shop-web@sha256:") {
		t.Errorf("the pods run %s", images)
	}
	began := time.Now()
	repo.Commit(sourcetest.Files{"web/Dockerfile": webDockerfile("echo second $WHO >index.html")})
	answers("second fleet")
	t.Logf("%.1f s from the commit to the new pod's answer", time.Since(began).Seconds())

	ends(repo.Commit(sourcetest.Files{"compose.yaml": stackFile("b"), "web/notes.md": "ignored"}), v1alpha1.OperationSucceeded)
	if count := builds(); count != "2" {
		t.Errorf("%s builds, although the context changed once", count)
	}
	if message := ends(repo.Commit(sourcetest.Files{"web/Dockerfile": webDockerfile("exit 7")}), v1alpha1.OperationFailed); !strings.Contains(message, "exit code: 7") {
		t.Errorf("the failure is reported as %q", message)
	}
	answers("second fleet")
	r.fails("credential", "oras", "push", "--plain-http", local.Registry+"/shop/shop-web:forged", "fleet-nkey")

	sourcetest.Files{"compose.yaml": strings.Replace(stackFile("c"), "fleet", "folder", 1)}.Write(t, repo.Dir)
	sourcetest.Files{"web/Dockerfile": strings.Replace(webDockerfile("echo $(cat link) $WHO >index.html"), "ARG", "COPY . /\nARG", 1), "web/word": "uploaded"}.Write(t, repo.Dir)
	sourcetest.Must(t, os.Symlink("word", filepath.Join(repo.Dir, "web/link")))
	m.Slipway(t, "deploy", repo.Dir, "--name", "shop", "--timeout", "3m")
	answers("uploaded folder")
	if offline := m.Run(t, "render", repo.Dir); !strings.Contains(offline.Stderr, "slipway up --build") {
		t.Errorf("with no fleet: %v", offline)
	}
}
