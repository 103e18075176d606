//go:build linux

package controller_test

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/yaml"

	"slipway.dev/slipway/internal/api/slipway"
	"slipway.dev/slipway/internal/service/controller"
	"slipway.dev/slipway/internal/store"
	"slipway.dev/slipway/internal/testcluster"
)

func TestMain(m *testing.M) { testcluster.Main(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A control plane with no node of Slipway's is any other cluster to the controller.
func TestAnotherClusterReportsByFieldWhatItCannotHonour(t *testing.T) {
	config, ctx := testcluster.Shared(t), t.Context()
	must(store.Open(ctx, config, "slipway"))
	own, kube := must(store.NewOwn(config)), must(kubernetes.NewForConfig(config))
	stopped := make(chan error)
	go func() { stopped <- controller.Run(ctx, config, slog.Default()) }()
	t.Cleanup(func() { must(0, <-stopped) })
	testcluster.Eventually(t, "the kind", func() error {
		_, err := own.Networks("default").Create(ctx, &slipway.StackNetwork{ObjectMeta: metav1.ObjectMeta{Name: "net"}}, metav1.CreateOptions{})
		return err
	})
	warns := func(name, spec string, parts ...string) {
		t.Helper()
		service := &slipway.StackService{ObjectMeta: metav1.ObjectMeta{Name: name}}
		must(0, yaml.UnmarshalStrict([]byte(spec), &service.Spec))
		must(own.Services("default").Create(ctx, service, metav1.CreateOptions{}))
		testcluster.Eventually(t, "the warnings of "+name, func() error {
			warnings := strings.Join(must(own.Services("default").Get(ctx, name, metav1.GetOptions{})).Status.Warnings, "\n")
			if i := slices.IndexFunc(parts, func(part string) bool { return !strings.Contains(warnings, part) }); i >= 0 {
				return fmt.Errorf("%q is not in:\n%s", parts[i], warnings)
			}
			return nil
		})
	}

	warns("a-db", `{name: a_db, ports: [{target: 80}], task: {limits: {pids: 9}, networks: [{network: net, aliases: [db, my_db]}], container: {
  image: db, user: app, stopSignal: INT, ulimits: [{name: nofile, soft: 1, hard: 1}], mounts: [{type: volume, source: data, target: /data}]}}}`,
		"my_db resolves only on Slipway's own clusters; here, use my-db", "stop_signal", "ulimits", "limits.pids", "by name", "nocopy", "no load balancer")
	testcluster.Eventually(t, "the Service behind tasks.db", func() error {
		_, err := kube.CoreV1().Services("default").Get(ctx, "db", metav1.GetOptions{})
		return err
	})
	warns("b-db", `{name: b_db, task: {networks: [{network: net, aliases: [db]}], container: {image: db, secrets: [{object: s, target: s, uid: 5}]}}}`,
		"tasks.db does not lead to this service", "uid or gid")
	if owner := metav1.GetControllerOf(must(kube.CoreV1().Services("default").Get(ctx, "db", metav1.GetOptions{}))); owner.Name != "a-db" {
		t.Errorf("the Service has passed to %s", owner.Name)
	}
}
