package roster

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway.dev/slipway/internal/api/clusterapi"
	"slipway.dev/slipway/internal/api/fault"
)

const (
	// ManagerLabel is on the Node of each manager.
	ManagerLabel = "node-role.kubernetes.io/control-plane"
	// AvailabilityAnnotation tells a drained Node from one that is only unschedulable.
	AvailabilityAnnotation = "slipway.dev/availability"
)

// State says whether a machine can run pods.
type State string

// The states of a machine.
const (
	Pending State = "pending" // it waits for approval
	Joining State = "joining" // it has not reported yet
	Ready   State = "ready"
	Down    State = "down"
)

// Availability says whether a machine is to run pods.
type Availability string

// The availabilities, which are Swarm's.
const (
	Active  Availability = "active"
	Paused  Availability = "pause" // it gets no new pods
	Drained Availability = "drain" // and has given up those that it had
)

// Node is all that is known of one machine.
type Node struct {
	Name         string                       `json:"name"`
	Role         clusterapi.Role              `json:"role"`
	State        State                        `json:"state"`
	Message      string                       `json:"message,omitempty"` // why it is down
	Availability Availability                 `json:"availability"`
	Address      string                       `json:"address,omitempty"`
	Endpoint     string                       `json:"endpoint,omitempty"` // HOST:PORT of a manager's node API
	API          string                       `json:"api,omitempty"`      // a manager's URL for Kubernetes
	Subnet       string                       `json:"subnet,omitempty"`
	Key          clusterapi.Fingerprint       `json:"key,omitempty"`
	Raft         *clusterapi.RaftStatus       `json:"raft,omitempty"`
	Attestation  clusterapi.AttestationStatus `json:"attestation"`
	Expires      time.Time                    `json:"certificatesExpireAt,omitzero"`
	KeysRevision int64                        `json:"keysRevision,omitempty"`
	Lock         *clusterapi.LockStatus       `json:"lock,omitempty"`
	Version      string                       `json:"version,omitempty"` // of kubelet
	Labels       map[string]string            `json:"labels,omitempty"`
	Created      time.Time                    `json:"createdAt"`
}

// Votes reports whether the machine is a manager that answers, and counts towards the quorum.
func (n Node) Votes() bool {
	return n.Role == clusterapi.Manager && n.Raft != nil && n.Raft.Reachable && !n.Raft.Learner
}

// ManagerStatus is a word for the machine's place in etcd, or "" for a worker that has none.
func (n Node) ManagerStatus() string {
	switch {
	case n.Raft == nil && n.Role == clusterapi.Manager && n.Key != "" && n.State != Pending:
		return "joining"
	case n.Raft == nil:
		return ""
	case n.Role != clusterapi.Manager:
		return "leaving"
	case n.Raft.Learner:
		return "learner"
	case n.Raft.Leader:
		return "leader"
	case n.Raft.Reachable:
		return "reachable"
	}
	return "unreachable"
}

// List returns every machine, by name.
func (r *Roster) List(ctx context.Context) ([]Node, error) {
	nodes, err := r.Kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("list the nodes: %w", err)
	}
	members, err := r.Members.List(ctx, metav1.ListOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("list the cluster's members: %w", err)
	}
	all := map[string]Node{}
	for _, node := range nodes.Items {
		all[node.Name] = fromNode(&node)
	}
	for _, member := range members.Items {
		n, ok := all[member.Name]
		if !ok {
			n = Node{Name: member.Name, State: Joining, Availability: Active, Created: member.CreationTimestamp.Time}
		}
		if member.Spec.Pending {
			n.State = Pending
		}
		n.Role, n.Address, n.Subnet, n.Key = member.Spec.Role, cmp.Or(member.Spec.Address, n.Address), member.Spec.Subnet, member.Spec.Key
		if member.Status.Raft != nil && member.Spec.Address != "" {
			n.Endpoint = fmt.Sprintf("%s:%d", member.Spec.Address, member.Spec.Port)
			n.API = fmt.Sprintf("https://%s:%d", member.Spec.Address, member.Spec.APIPort)
		}
		n.Raft, n.Attestation = member.Status.Raft, member.Status.Attestation
		n.KeysRevision = member.Status.Certificates.KeysRevision
		if n.Expires = member.Status.Certificates.Expires.Time; member.Status.Raft != nil {
			n.Lock = member.Status.Lock
		}
		n.Attestation.State = cmp.Or(n.Attestation.State, clusterapi.Unattested)
		all[n.Name] = n
	}
	list := slices.AppendSeq([]Node{}, maps.Values(all))
	slices.SortFunc(list, func(a, b Node) int { return cmp.Compare(a.Name, b.Name) })
	return list, nil
}

// Get returns one machine.
func (r *Roster) Get(ctx context.Context, name string) (Node, error) {
	all, err := r.List(ctx)
	if err != nil {
		return Node{}, err
	}
	return find(all, name)
}

func find(all []Node, name string) (Node, error) {
	if i := slices.IndexFunc(all, func(n Node) bool { return n.Name == name }); i >= 0 {
		return all[i], nil
	}
	return Node{}, fault.NotFound.Errorf("there is no node %q; 'slipway node ls' shows those that there are", name)
}

func fromNode(node *corev1.Node) Node {
	n := Node{
		Name: node.Name, Role: clusterapi.Worker, State: Down, Availability: Active, Labels: node.Labels,
		Attestation: clusterapi.AttestationStatus{State: clusterapi.Unattested},
		Version:     node.Status.NodeInfo.KubeletVersion, Created: node.CreationTimestamp.Time,
	}
	if _, ok := node.Labels[ManagerLabel]; ok {
		n.Role = clusterapi.Manager
	}
	if node.Spec.Unschedulable {
		if n.Availability = Paused; node.Annotations[AvailabilityAnnotation] == string(Drained) {
			n.Availability = Drained
		}
	}
	for _, address := range node.Status.Addresses {
		if address.Type == corev1.NodeInternalIP {
			n.Address = cmp.Or(n.Address, address.Address)
		}
	}
	for _, condition := range node.Status.Conditions {
		switch {
		case condition.Type != corev1.NodeReady:
		case condition.Status == corev1.ConditionTrue:
			n.State = Ready
		default:
			n.Message = condition.Message
		}
	}
	return n
}
