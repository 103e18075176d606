//go:build linux

package service_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	"slipway.dev/slipway/internal/api/slipway"
	"slipway.dev/slipway/internal/testcluster"
)

// on waits until the service's running tasks are on exactly these nodes, given by their numbers.
func (s space) on(name, nodes string) *slipway.StackService {
	s.t.Helper()
	return s.await(name, "tasks on the nodes "+nodes, func(status *slipway.ServiceStatus) bool {
		var got []string
		for _, task := range runningTasks(status) {
			got = append(got, strings.TrimPrefix(task.Node, "node-"))
		}
		slices.Sort(got)
		return strings.Join(got, "") == nodes
	})
}

func TestPlacementOnThreeNodes(t *testing.T) {
	group := testcluster.StartGroup(t, 1, 2)
	config, err := clientcmd.BuildConfigFromFlags("", group.Kubeconfig)
	must(t, err)
	config.QPS = -1
	s := newSpaceAt(t, group.Nodes[0].Machine, config)
	for _, node := range group.Nodes {
		node.AwaitReady(t)
	}
	s.kubectl("label", "node", "node-1", "node-2", "zone=west")
	s.kubectl("label", "node", "node-3", "zone=east", "disk=SSD")
	s.kubectl("label", "node", "node-2", "disk=ssd")
	s.kubectl("patch", "node", "node-2", "--subresource=status", "--patch", `{"status": {"capacity": {"slipway.dev/gpu": "1"}}}`)
	s.network("net", false)

	s.create("everywhere", "", `{mode: global, task: {container: {hostname: "{{.Node.Hostname}}", env: ["MESSAGE={{.Node.Hostname}}"]}, networks: [{network: net}]}}`)
	s.create("spread", "", `{replicas: 4, task: {placement: {spread: [node.labels.zone]}}}`)
	s.create("capped", "", `{replicas: 3, task: {placement: {maxReplicasPerNode: 1, constraints: ["node.role == worker", "node.labels.disk == ssd"]}}}`)
	s.create("gpu", "", `{task: {reservations: {generic: [{kind: gpu, count: 1}]}}}`)
	s.create("once", "", `{mode: global-job, task: {container: {args: [exit, "0"]}}}`)
	s.on("spread", "1233")
	s.on("gpu", "2")
	s.on("capped", "23")
	s.reaches("capped", slipway.PhaseProgressing, "max replicas per node limit exceeded on 2 nodes; scheduling constraints not satisfied on 1 node")
	if done := s.reaches("once", slipway.PhaseComplete).Status; done.Completed != 3 {
		t.Errorf("the job ran on %d nodes", done.Completed)
	}
	s.on("everywhere", "123")
	for i := range 3 {
		s.gets(s.podOf("everywhere"), fmt.Sprint("node-", i+1), fmt.Sprint("node-", i+1))
	}

	// A task leaves a node that stops meeting its constraints.
	s.kubectl("label", "node", "node-2", "disk-")
	s.on("capped", "3")

	s.kubectl("annotate", "node", "node-2", slipway.AnnotationAvailability+"=drain")
	s.kubectl("cordon", "node-2")
	s.on("everywhere", "13")
	s.on("spread", "1133")
	s.reaches("gpu", slipway.PhaseProgressing, "no suitable node")
	s.kubectl("uncordon", "node-2")
	s.on("everywhere", "123")

	mend := group.Nodes[2].Cut(t)
	defer mend()
	s.on("everywhere", "12")
	lost := s.on("spread", "1122").Status.Tasks
	if !slices.ContainsFunc(lost, func(task slipway.Task) bool {
		return task.State == slipway.TaskOrphaned && task.Error == "node node-3 is down"
	}) {
		t.Errorf("no task says that its node is down: %+v", lost)
	}
	if made := s.reaches("once", slipway.PhaseComplete).Status.TasksMade; made != 3 {
		t.Errorf("the job has had %d tasks", made)
	}
}
