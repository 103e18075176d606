// Package placement chooses nodes by Swarm's rules. Its functions are pure.
package placement

import (
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"slipway.dev/slipway/internal/api/slipway"
)

// Availability says whether a node takes new tasks and keeps those it has.
type Availability string

// The availabilities of a node.
const (
	Active Availability = "active"
	Pause  Availability = "pause"
	Drain  Availability = "drain"
)

// The roles of a node.
const (
	RoleManager = "manager"
	RoleWorker  = "worker"
)

// Node is a Kubernetes Node as Swarm's rules see it.
type Node struct {
	// Name is also the hostname.
	Name, ID, Role string
	// OS and Architecture are as Docker reports them, such as linux and x86_64.
	OS, Architecture string
	Address          netip.Addr
	// Labels serve as both node.labels and engine.labels.
	Labels       map[string]string
	Availability Availability
	// Ready says that the node takes pods. Down says that it has stopped reporting.
	Ready, Down bool
	// Tainted says that a taint of the operator's keeps ordinary pods away.
	Tainted bool
	// Capacity is what pods can use.
	Capacity Amount
}

// NodeOf reads a Node.
func NodeOf(node *corev1.Node) Node {
	n := Node{
		Name: node.Name, ID: slipway.ID(node.UID), Role: RoleWorker, Labels: node.Labels, Availability: Active,
		OS: node.Status.NodeInfo.OperatingSystem, Architecture: dockerArchitecture(node.Status.NodeInfo.Architecture),
		Capacity: Amount{},
	}
	if _, ok := node.Labels[slipway.LabelManager]; ok {
		n.Role = RoleManager
	}
	if node.Spec.Unschedulable {
		n.Availability = Pause
		if node.Annotations[slipway.AnnotationAvailability] == string(Drain) {
			n.Availability = Drain
		}
	}
	if i := slices.IndexFunc(node.Status.Addresses, func(a corev1.NodeAddress) bool { return a.Type == corev1.NodeInternalIP }); i >= 0 {
		n.Address, _ = netip.ParseAddr(node.Status.Addresses[i].Address)
	}
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			n.Ready, n.Down = condition.Status == corev1.ConditionTrue, condition.Status == corev1.ConditionUnknown
		}
	}
	n.Tainted = slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool {
		// Kubernetes' own taints repeat the node's conditions, and come and go with them.
		return t.Effect != corev1.TaintEffectPreferNoSchedule && !strings.HasPrefix(t.Key, "node.kubernetes.io/")
	})
	for name, quantity := range node.Status.Allocatable {
		n.Capacity[name] = quantity.Value()
	}
	n.Capacity[corev1.ResourceCPU] = node.Status.Allocatable.Cpu().MilliValue() * 1e6
	return n
}

func dockerArchitecture(name string) string {
	switch name {
	case "amd64":
		return "x86_64"
	case "arm64":
		return "aarch64"
	}
	return name
}
