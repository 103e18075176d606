//go:build linux

// Package service_test runs StackServices on real pods, through the built programs.
package service_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"slipway.dev/slipway/internal/api/slipway"
	"slipway.dev/slipway/internal/service/orchestrate"
	"slipway.dev/slipway/internal/store"
	"slipway.dev/slipway/internal/testcluster"
)

func TestMain(m *testing.M) {
	if os.Getenv(echoVariable) != "" {
		echo()
	}
	testcluster.Main(m)
}

const stay = "trap exit TERM; sleep 9999 & wait"

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// space is a namespace of one test's own.
type space struct {
	t         testing.TB
	machine   *testcluster.Machine
	kube      kubernetes.Interface
	own       store.Own
	namespace string
}

func newSpace(t testing.TB, m *testcluster.Machine) space { return newSpaceAt(t, m, m.Config(t)) }

func newSpaceAt(t testing.TB, m *testcluster.Machine, config *rest.Config) space {
	own, err := store.NewOwn(config)
	must(t, err)
	s := space{t: t, machine: m, kube: kubernetes.NewForConfigOrDie(config), own: own}
	made, err := s.kube.CoreV1().Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}, metav1.CreateOptions{})
	must(t, err)
	s.namespace = made.Name
	return s
}

func (s space) kubectl(args ...string) string {
	s.t.Helper()
	return s.machine.Kubectl(s.t, append([]string{"--namespace", s.namespace}, args...)...)
}

func (s space) network(name string, internal bool) {
	_, err := s.own.Networks(s.namespace).Create(s.t.Context(), &slipway.StackNetwork{
		ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: slipway.NetworkSpec{Name: name, Internal: internal},
	}, metav1.CreateOptions{})
	must(s.t, err)
}

// create makes a service from a spec in YAML. With a script, it runs that in busybox, and otherwise the web image.
func (s space) create(name, script, spec string) {
	s.t.Helper()
	service := &slipway.StackService{ObjectMeta: metav1.ObjectMeta{Name: slipway.ObjectName(name)}}
	must(s.t, yaml.UnmarshalStrict([]byte(spec), &service.Spec))
	service.Spec.Name = name
	container := &service.Spec.Task.Container
	if script != "" {
		container.Image, container.Command = testcluster.Busybox, []string{"sh", "-c", script}
	} else if container.Image == "" {
		container.Image = "slipway.local/web:1"
	}
	_, err := s.own.Services(s.namespace).Create(s.t.Context(), service, metav1.CreateOptions{})
	must(s.t, err)
}

// change merges YAML into a service's spec.
func (s space) change(name, spec string) {
	s.t.Helper()
	patch, err := yaml.YAMLToJSON([]byte("spec: " + spec))
	must(s.t, err)
	_, err = s.own.Services(s.namespace).Patch(s.t.Context(), slipway.ObjectName(name), types.MergePatchType, patch, metav1.PatchOptions{})
	must(s.t, err)
}

func (s space) await(name, what string, holds func(*slipway.ServiceStatus) bool) (service *slipway.StackService) {
	s.t.Helper()
	testcluster.Eventually(s.t, name+": "+what, func() (err error) {
		if service, err = s.own.Services(s.namespace).Get(s.t.Context(), slipway.ObjectName(name), metav1.GetOptions{}); err != nil {
			return err
		}
		if status := service.Status; status.ObservedGeneration != service.Generation || !holds(&status) {
			status.Current, status.Previous, status.Templates = nil, nil, nil
			text, _ := yaml.Marshal(status)
			return fmt.Errorf("its status is:\n%s", text)
		}
		return nil
	})
	return service
}

// reaches waits for a phase whose message has each of mentions.
func (s space) reaches(name string, phase slipway.Phase, mentions ...string) *slipway.StackService {
	s.t.Helper()
	return s.await(name, fmt.Sprint(phase, mentions), func(status *slipway.ServiceStatus) bool {
		return status.Phase == phase && !slices.ContainsFunc(mentions, func(text string) bool { return !strings.Contains(status.Message, text) })
	})
}

func runningTasks(status *slipway.ServiceStatus) []slipway.Task {
	return slices.DeleteFunc(slices.Clone(status.Tasks), func(t slipway.Task) bool { return t.State != slipway.TaskRunning || !orchestrate.Wanted(&t) })
}

// podOf waits until the service runs, and returns its first task's pod.
func (s space) podOf(name string) string {
	s.t.Helper()
	service := s.reaches(name, slipway.PhaseRunning)
	return service.PodName(&runningTasks(&service.Status)[0])
}

func (s space) exec(pod string, command ...string) testcluster.Result {
	return s.machine.Run(s.t, append([]string{"kubectl", "--namespace", s.namespace, "exec", pod, "--"}, command...)...)
}

// shell wants each script, run in the pod, to print its value.
func (s space) shell(pod string, wanted map[string]string) {
	s.t.Helper()
	for script, want := range wanted {
		if got := s.exec(pod, "sh", "-c", script); strings.TrimSpace(got.Stdout) != want {
			s.t.Errorf("%s: want %q, got %s", script, want, got)
		}
	}
}

// logs waits until a pod's log is want.
func (s space) logs(pod, want string) {
	s.t.Helper()
	testcluster.Eventually(s.t, "the log of "+pod, func() error {
		log, err := s.kube.CoreV1().Pods(s.namespace).GetLogs(pod, &corev1.PodLogOptions{}).DoRaw(s.t.Context())
		if err == nil && strings.TrimSpace(string(log)) != want {
			err = fmt.Errorf("want %q, got %q", want, log)
		}
		return err
	})
}

func TestOnOneNode(t *testing.T) {
	m := testcluster.Up(t)
	m.ImportBusybox(t)
	t.Run("together", func(t *testing.T) {
		for name, test := range map[string]func(space){
			"settings of the container": containerSettings, "files": files, "volumes": volumes, "health checks": healthChecks,
			"names and isolation": namesAndIsolation, "published ports": publishedPorts, "reasons": reasons, "dependencies": dependencies,
			"removal": removal,
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(newSpace(t, m))
			})
		}
	})
	t.Run("an update survives the server", func(t *testing.T) { updateSurvivesServer(newSpace(t, m)) })
}
