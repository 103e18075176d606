package docker

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/moby/moby/api/types/swarm"
	corev1 "k8s.io/api/core/v1"

	"slipway.dev/slipway/internal/api/clusterapi"
	"slipway.dev/slipway/internal/api/slipway"
	"slipway.dev/slipway/internal/cluster/roster"
	"slipway.dev/slipway/internal/service/manage"
	"slipway.dev/slipway/internal/service/placement"
)

// self is the node that clients are told they talk to, and that leads: the first manager that is ready, or else the first node.
func self(nodes []manage.Node) (node manage.Node) {
	node.Object = &corev1.Node{}
	if i := max(slices.IndexFunc(nodes, func(n manage.Node) bool { return n.Role == placement.RoleManager && n.Ready }), 0); i < len(nodes) {
		node = nodes[i]
	}
	return node
}

func nodeOut(n manage.Node, leader string) swarm.Node {
	out := swarm.Node{
		ID: n.ID, Meta: metaOf(n.Object, n.Version()),
		Spec: swarm.NodeSpec{Annotations: swarm.Annotations{Labels: orEmpty(n.Labels)}, Role: swarm.NodeRole(n.Role), Availability: swarm.NodeAvailability(n.Availability)},
		Description: swarm.NodeDescription{
			Hostname: n.Name, Platform: swarm.Platform{OS: n.OS, Architecture: n.Architecture},
			Resources: swarm.Resources{NanoCPUs: n.Capacity[corev1.ResourceCPU], MemoryBytes: n.Capacity[corev1.ResourceMemory]},
			Engine:    swarm.EngineDescription{EngineVersion: n.Object.Status.NodeInfo.KubeletVersion},
		},
		Status: swarm.NodeStatus{State: swarm.NodeStateReady},
	}
	for _, name := range slices.Sorted(maps.Keys(n.Capacity)) {
		if strings.Contains(string(name), "/") {
			generic := slipway.GenericResource{Kind: strings.TrimPrefix(string(name), "slipway.dev/"), Count: n.Capacity[name]}
			out.Description.Resources.GenericResources = append(out.Description.Resources.GenericResources, genericOut(generic))
		}
	}
	if n.Address.IsValid() {
		out.Status.Addr = n.Address.String()
	}
	reachability := swarm.ReachabilityReachable
	if n.Down {
		out.Status.State, out.Status.Message, reachability = swarm.NodeStateDown, "heartbeat failure", swarm.ReachabilityUnreachable
	} else if !n.Ready {
		out.Status.State = swarm.NodeStateUnknown
	}
	if n.Role == placement.RoleManager {
		out.ManagerStatus = &swarm.ManagerStatus{Leader: n.ID == leader && n.Ready, Reachability: reachability, Addr: out.Status.Addr}
	}
	if n.Machine.Key != "" {
		addMachine(&out, n.Machine)
	}
	return out
}

// addMachine puts what the managers know in place of what was guessed from the Node.
func addMachine(out *swarm.Node, m roster.Node) {
	out.Spec.Role, out.Status.Addr, out.ManagerStatus = swarm.NodeRole(m.Role), m.Address, nil
	out.Description.Engine.Labels = map[string]string{"slipway.dev/attestation": string(m.Attestation.State)}
	if m.Raft != nil {
		out.ManagerStatus = &swarm.ManagerStatus{Leader: m.Raft.Leader, Reachability: swarm.ReachabilityUnreachable, Addr: cmp.Or(m.Endpoint, m.Address)}
		if m.Raft.Reachable {
			out.ManagerStatus.Reachability = swarm.ReachabilityReachable
		}
	}
}

func listNodes(c *call) error {
	all, _, err := c.session.Machines(c)
	if err != nil {
		return err
	}
	labelled := func(n manage.Node, label string) bool { return hasLabel(n.Labels, label) }
	nodes, err := filtered(c, all, tests[manage.Node]{
		"id":         func(n manage.Node, id string) bool { return strings.HasPrefix(n.ID, id) },
		"name":       func(n manage.Node, name string) bool { return strings.HasPrefix(n.Name, name) },
		"role":       func(n manage.Node, role string) bool { return n.Role == role },
		"membership": func(_ manage.Node, membership string) bool { return membership == "accepted" },
		"label":      labelled, "node.label": labelled,
	})
	if err != nil {
		return err
	}
	return replyList(c, nodes, c.withRoots(self(all).ID))
}

func inspectNode(c *call) error {
	node, err := c.session.Node(c, c.id())
	if err != nil {
		return err
	}
	all, _, err := c.session.Machines(c)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(all, func(n manage.Node) bool { return n.ID == node.ID }); i >= 0 {
		node = all[i]
	}
	return c.reply(c.withRoots(self(all).ID)(node))
}

func updateNode(c *call) error {
	version, err := c.version()
	if err != nil {
		return err
	}
	var spec swarm.NodeSpec
	if err := c.decode(&spec); err != nil {
		return err
	}
	node, err := c.session.Node(c, c.id())
	if err != nil {
		return err
	}
	c.Notef("updated node %s, a %s whose availability is %s", node.Name, spec.Role, spec.Availability)
	_, err = c.session.UpdateNode(c, node.ID, version, manage.NodeSpec{
		Labels: spec.Labels, Availability: placement.Availability(spec.Availability), Role: clusterapi.Role(spec.Role),
	})
	return err
}

func removeNode(c *call) error {
	node, err := c.session.Node(c, c.id())
	if err != nil {
		return err
	}
	c.Notef("removed node %s", node.Name)
	return c.session.Roster.Remove(c, node.Name, c.flag("force"))
}
