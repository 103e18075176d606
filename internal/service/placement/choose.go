package placement

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"slipway.dev/slipway/internal/api/slipway"
)

// Load is what tasks already take of one node.
type Load struct {
	// Own counts the active tasks of the service being placed, and All those of every service.
	Own, All int
	// Failures counts the service's recent failures on the node.
	Failures int
	Reserved Amount
	// Ports holds the host ports in use, as PortKey writes them.
	Ports []string
	// HasVolumes says that the node already holds the service's named volumes.
	HasVolumes bool
}

// Loads is the load of each node, by name.
type Loads map[string]*Load

// Of returns a node's load, which the caller may change.
func (l Loads) Of(node string) *Load {
	if l[node] == nil {
		l[node] = &Load{Reserved: Amount{}}
	}
	return l[node]
}

// Add counts a task of the template.
func (l *Load) Add(template *slipway.TaskTemplate) {
	l.All++
	for name, amount := range AmountOf(template.Spec.Reservations) {
		l.Reserved[name] += amount
	}
	for _, port := range template.HostPorts {
		l.Ports = append(l.Ports, PortKey(port))
	}
}

// PortKey names a published port, such as 8080/tcp.
func PortKey(port slipway.Port) string {
	return fmt.Sprintf("%d/%s", port.Published, cmp.Or(port.Protocol, "tcp"))
}

// failuresToRankLast is Swarm's number.
const failuresToRankLast = 5

// Matches reports whether the node meets the constraints and platforms. It is what keeps a task on its node.
func Matches(placement *slipway.Placement, node *Node) bool {
	return constraintsHold(placement, node) && platformFits(placement, node)
}

func constraintsHold(placement *slipway.Placement, node *Node) bool {
	return placement == nil || !slices.ContainsFunc(placement.Constraints, func(text string) bool {
		constraint, err := ParseConstraint(text)
		return err != nil || !constraint.Holds(node)
	})
}

func platformFits(placement *slipway.Placement, node *Node) bool {
	return placement == nil || len(placement.Platforms) == 0 || slices.ContainsFunc(placement.Platforms, func(p slipway.Platform) bool {
		return (p.OS == "" || p.OS == node.OS) && (p.Architecture == "" || dockerArchitecture(p.Architecture) == node.Architecture)
	})
}

// Takes reports whether the node accepts new tasks.
func (n *Node) Takes() bool { return n.Ready && n.Availability == Active && !n.Tainted }

// refusal says, in Swarm's words, why a node cannot take a task. %s stands for the nodes.
func refusal(template *slipway.TaskTemplate, node *Node, load *Load) string {
	placement := template.Spec.Placement
	switch {
	case !node.Takes():
		return "%s not available for new tasks"
	case !constraintsHold(placement, node):
		return "scheduling constraints not satisfied on %s"
	case !platformFits(placement, node):
		return "unsupported platform on %s"
	case placement != nil && placement.MaxReplicasPerNode > 0 && load.Own >= int(placement.MaxReplicasPerNode):
		return "max replicas per node limit exceeded on %s"
	case slices.ContainsFunc(template.HostPorts, func(p slipway.Port) bool { return p.Published != 0 && slices.Contains(load.Ports, PortKey(p)) }):
		return "host-mode port already in use on %s"
	}
	for name, amount := range AmountOf(template.Spec.Reservations) {
		if load.Reserved[name]+amount > node.Capacity[name] {
			return "insufficient resources on %s"
		}
	}
	return ""
}

// Choose picks the node for one more task, leaving out those in avoid. If there is none, it says why.
func Choose(template *slipway.TaskTemplate, nodes []Node, loads Loads, avoid []string) (node, why string) {
	var fit []*Node
	refusals := map[string]int{}
	for i := range nodes {
		if reason := refusal(template, &nodes[i], loads.Of(nodes[i].Name)); reason != "" {
			refusals[reason]++
		} else if !slices.Contains(avoid, nodes[i].Name) {
			fit = append(fit, &nodes[i])
		}
	}
	if len(fit) == 0 {
		return "", explain(refusals)
	}
	if placement := template.Spec.Placement; placement != nil {
		fit = spread(placement.Spread, nodes, fit, loads)
	}
	return slices.MinFunc(fit, func(a, b *Node) int { return rank(a, b, loads) }).Name, ""
}

func rank(a, b *Node, loads Loads) int {
	x, y := loads.Of(a.Name), loads.Of(b.Name)
	return cmp.Or(
		falseFirst(x.Failures >= failuresToRankLast, y.Failures >= failuresToRankLast),
		cmp.Compare(x.Own, y.Own),
		// Swarm ignores volumes, and so starts a database on an empty one.
		falseFirst(y.HasVolumes, x.HasVolumes),
		cmp.Compare(x.All, y.All),
		cmp.Compare(a.Name, b.Name))
}

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}

// spread narrows fit, label by label, to the value that has the fewest of the
// service's tasks. Tasks count on all nodes, also on those that take no more.
func spread(descriptors []string, nodes []Node, fit []*Node, loads Loads) []*Node {
	nodes = slices.Clone(nodes)
	for _, descriptor := range descriptors {
		label, ok := labelOf(descriptor)
		if !ok {
			continue
		}
		tasks := map[string]int{}
		for _, node := range nodes {
			tasks[node.Labels[label]] += loads.Of(node.Name).Own
		}
		value := slices.MinFunc(fit, func(a, b *Node) int {
			return cmp.Or(cmp.Compare(tasks[a.Labels[label]], tasks[b.Labels[label]]), rank(a, b, loads))
		}).Labels[label]
		fit = slices.DeleteFunc(fit, func(n *Node) bool { return n.Labels[label] != value })
		nodes = slices.DeleteFunc(nodes, func(n Node) bool { return n.Labels[label] != value })
	}
	return fit
}

func explain(refusals map[string]int) string {
	if len(refusals) == 0 {
		return "no suitable node (the cluster has no nodes)"
	}
	reasons := slices.SortedFunc(maps.Keys(refusals), func(a, b string) int {
		return cmp.Or(cmp.Compare(refusals[b], refusals[a]), cmp.Compare(a, b))
	})
	for i, reason := range reasons {
		nodes := "1 node"
		if refusals[reason] > 1 {
			nodes = fmt.Sprint(refusals[reason], " nodes")
		}
		reasons[i] = fmt.Sprintf(reason, nodes)
	}
	return "no suitable node (" + strings.Join(reasons, "; ") + ")"
}

// Pinned reports whether tasks need their node chosen here. The others are left to Kubernetes' scheduler.
func Pinned(mode slipway.Mode, task *slipway.TaskSpec) bool {
	if p := task.Placement; mode.Global() || p != nil && len(p.Constraints)+len(p.Spread)+len(p.Platforms)+int(p.MaxReplicasPerNode) > 0 {
		return true
	}
	c := &task.Container
	namesNode := func(text string) bool { return strings.Contains(text, "{{") && strings.Contains(text, "Node") }
	templated := func(file slipway.File) bool { return file.Template }
	gateway := func(line string) bool { return strings.HasPrefix(line, slipway.HostGateway+" ") }
	return slices.ContainsFunc(c.Hosts, gateway) || namesNode(c.Hostname) || slices.ContainsFunc(c.Env, namesNode) ||
		slices.ContainsFunc(c.Secrets, templated) || slices.ContainsFunc(c.Configs, templated) ||
		slices.ContainsFunc(c.Mounts, func(m slipway.Mount) bool { return m.Claimed() || namesNode(m.Source) || namesNode(m.Target) })
}
