//go:build linux

package service_test

import (
	"fmt"
	"syscall"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"slipway.dev/slipway/internal/api/slipway"
	"slipway.dev/slipway/internal/testcluster"
)

func removal(s space) {
	s.network("net", false)
	s.create("web", "", `{ports: [{target: 8080}], task: {restart: {delay: "0"}, networks: [{network: net}]}}`)
	s.kubectl("delete", "pod", s.podOf("web"))
	s.await("web", "a successor", func(status *slipway.ServiceStatus) bool {
		return status.Running == 1 && len(status.Tasks) == 2 && status.Tasks[0].Error == "its pod was deleted"
	})
	s.kubectl("delete", "stackservices,stacknetworks", "--all")
	testcluster.Eventually(s.t, "an empty namespace", func() error {
		if left := s.kubectl("get", "pods,services,endpointslices,networkpolicies", "--output", "name"); left != "" {
			return fmt.Errorf("%s", left)
		}
		return nil
	})
}

// updateSurvivesServer kills the server at each slot, and watches the pods themselves for a slot with two.
func updateSurvivesServer(s space) {
	const replicas = 3
	pods, err := s.kube.CoreV1().Pods(s.namespace).Watch(s.t.Context(), metav1.ListOptions{})
	must(s.t, err)
	made := make(chan int)
	go func() {
		live, all := map[string]string{}, map[string]bool{}
		for event := range pods.ResultChan() {
			pod, ok := event.Object.(*corev1.Pod)
			if !ok {
				continue
			}
			all[pod.Name] = true
			slot := pod.Labels[slipway.LabelSlot]
			if statuses := pod.Status.ContainerStatuses; event.Type == watch.Deleted || len(statuses) > 0 && statuses[0].State.Terminated != nil {
				if live[slot] == pod.Name {
					delete(live, slot)
				}
			} else if other := live[slot]; other != "" && other != pod.Name {
				s.t.Errorf("slot %s has both %s and %s", slot, other, pod.Name)
			} else {
				live[slot] = pod.Name
			}
		}
		made <- len(all)
	}()

	s.create("web", "", fmt.Sprintf(`{replicas: %d, update: {delay: 1s, monitor: 1s}}`, replicas))
	s.reaches("web", slipway.PhaseRunning)
	s.change("web", `{task: {container: {env: [MESSAGE=second]}}}`)
	for slot := range int64(2) {
		s.await("web", "the next slot", func(status *slipway.ServiceStatus) bool { return status.TasksMade > replicas+slot })
		must(s.t, syscall.Kill(s.machine.PID("server"), syscall.SIGKILL))
	}
	status := s.reaches("web", slipway.PhaseRunning).Status
	pods.Stop()
	if count := <-made; count != 2*replicas || status.TasksMade != 2*replicas || status.Update.State != slipway.UpdateCompleted {
		s.t.Errorf("want each slot replaced once, got %d pods and %+v", count, status)
	}
}
