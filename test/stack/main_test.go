//go:build linux

// Package stack_test runs stack files and the stock docker client against real pods.
package stack_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/moby/moby/api/types/swarm"

	"slipway.dev/slipway/internal/source/sourcetest"
	"slipway.dev/slipway/internal/testcluster"
)

func TestMain(m *testing.M) { testcluster.Main(m) }

const (
	busybox = testcluster.Busybox
	// stay is a script that runs until it is stopped.
	stay = "trap exit TERM; sleep 9999 & wait"
)

var must = sourcetest.Must

type files = map[string]string

// privateBusybox is an image of its own, because once a node has pulled one with a login, it asks for that under any name.
func privateBusybox(t *testing.T) v1.Image {
	image, err := mutate.Config(testcluster.BusyboxImage(t), v1.Config{Env: []string{"PATH=/bin", "PRIVATE=1"}})
	must(t, err)
	return image
}

// bench is a cluster, and one docker client that points at it.
type bench struct {
	*testcluster.Machine
	program string
	env     []string
}

func newBench(t *testing.T) bench {
	m := testcluster.Up(t)
	m.ImportBusybox(t)
	m.Env = slices.DeleteFunc(m.Env, func(entry string) bool {
		return strings.HasPrefix(entry, "DOCKER_") || strings.HasPrefix(entry, "COMPOSE_")
	})
	return bench{m, "docker", append(m.ClientEnv(t, "docker"), "DOCKER_CONFIG="+t.TempDir())}
}

func (b bench) with(env ...string) bench {
	b.env = slices.Concat(b.env, env)
	return b
}

func (b bench) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, b.program, args...)
	cmd.Env = b.env
	return cmd
}

// try runs docker. Its progress display can wait for ever, so it has a deadline.
func (b bench) try(t *testing.T, args ...string) testcluster.Result {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 4*time.Minute)
	defer cancel()
	return testcluster.Capture(t, b.command(ctx, args...))
}

func (b bench) docker(t *testing.T, args ...string) string {
	t.Helper()
	result := b.try(t, args...)
	if result.Code != 0 {
		t.Fatalf("docker %s: %s", strings.Join(args, " "), result)
	}
	return result.Stdout
}

func (b bench) service(t *testing.T, name string) swarm.Service {
	t.Helper()
	var found []swarm.Service
	must(t, json.Unmarshal([]byte(b.docker(t, "service", "inspect", name)), &found))
	return found[0]
}

// running returns the IDs of a service's tasks that are meant to run.
func (b bench) running(t *testing.T, service string) []string {
	t.Helper()
	return slices.Sorted(slices.Values(strings.Fields(b.docker(t, "service", "ps", "-q", "--no-trunc", "--filter", "desired-state=running", service))))
}

// logs waits until a service has printed each of lines.
func (b bench) logs(t *testing.T, service string, lines ...string) {
	t.Helper()
	testcluster.Eventually(t, fmt.Sprintf("%s to print %q", service, lines), func() error {
		result := b.try(t, "service", "logs", "--raw", service)
		for _, line := range lines {
			if !slices.Contains(strings.Split(result.Stdout, "\n"), line) {
				return fmt.Errorf("%s%s", result, b.try(t, "service", "ps", "--no-trunc", service).Stdout)
			}
		}
		return nil
	})
}

// write puts files into dir, with IMAGE and STAY filled in.
func write(t *testing.T, dir string, all files) string {
	t.Helper()
	for name, text := range all {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(filled(text)), 0o644))
	}
	return dir
}

var filled = strings.NewReplacer("IMAGE", busybox, "STAY", stay).Replace

func has(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in:\n%s", part, text)
		}
	}
}

func fails(t *testing.T, result testcluster.Result, mentions ...string) {
	t.Helper()
	if result.Code == 0 {
		t.Errorf("want a failure that mentions %q, got %s", mentions, result)
	}
	has(t, result.Stdout+result.Stderr, mentions...)
}

func TestStacks(t *testing.T) {
	b := newBench(t)
	// These change the node or the default project, so they have the cluster to themselves.
	t.Run("nodes", func(t *testing.T) { testNodes(t, b) })
	t.Run("host access", func(t *testing.T) { testHostAccess(t, b) })
	for name, test := range map[string]func(*testing.T, bench){
		"current client":        testClient,
		"client 20.10":          testOldClient,
		"edited config":         testEditedConfig,
		"waiting":               testWaiting,
		"refusals":              testRefusals,
		"held port":             testHeldPort,
		"over TCP":              testOverTCP,
		"projects":              testProjects,
		"private registry":      testPrivateRegistry,
		"slipway service":       testServiceCommand,
		"deploy a file":         testDeployFile,
		"deploy from Git":       testDeployFromGit,
		"a build with no fleet": testBuildWithoutFleet,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, b)
		})
	}
}
