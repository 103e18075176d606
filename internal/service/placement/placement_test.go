package placement_test

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	"slipway.dev/slipway/internal/api/slipway"
	"slipway.dev/slipway/internal/service/placement"
)

func node(name string, labels ...string) placement.Node {
	n := placement.Node{
		Name: name, ID: "id-" + name, Role: placement.RoleWorker, OS: "linux", Architecture: "x86_64", Address: netip.MustParseAddr("10.1.2.3"),
		Ready: true, Availability: placement.Active, Labels: map[string]string{}, Capacity: placement.Amount{"cpu": 2e9, "slipway.dev/gpu": 1},
	}
	for pair := range slices.Chunk(labels, 2) {
		n.Labels[pair[0]] = pair[1]
	}
	return n
}

func TestConstraints(t *testing.T) {
	n := node("one", "Zone", "East")
	for text, want := range map[string]bool{
		"node.hostname==ONE": true, " node.id != id-one ": false, "Node.Role == worker": true, "node.role == manager": false,
		"node.labels.Zone == east": true, "node.labels.zone == east": false, "engine.labels.Zone == east": true,
		"node.labels.absent != x": true, "node.labels.Zone == e*": false,
		"node.platform.arch == x86_64": true, "node.platform.arch == amd64": true, "node.platform.os != linux": false,
		"node.ip == 10.1.2.3": true, "node.ip == 10.1.0.0/16": true, "node.ip != 10.2.0.0/16": true, "node.ip != nonsense": false,
		"unknown.key != x": false,
	} {
		if c, err := placement.ParseConstraint(text); err != nil || c.Holds(&n) != want {
			t.Errorf("%q: want %t, got %v", text, want, err)
		}
	}
	for _, text := range []string{"node.role", "node.role = worker", "node.role ==", "a == b", "node.labels.a/b == c", "node.id == a==b"} {
		if _, err := placement.ParseConstraint(text); err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("%q: want an error that quotes it, got %v", text, err)
		}
	}
}

// fill places tasks until there are count or no node is left.
func fill(template slipway.TaskTemplate, nodes []placement.Node, loads placement.Loads, count int) (chosen, why string) {
	for range count {
		name, why := placement.Choose(&template, nodes, loads, nil)
		if name == "" {
			return chosen, why
		}
		chosen += name
		loads.Of(name).Own++
		loads.Of(name).Add(&template)
	}
	return chosen, ""
}

func TestChoose(t *testing.T) {
	nodes := []placement.Node{node("a", "zone", "1", "rack", "x"), node("b", "zone", "1", "rack", "x"), node("c", "zone", "1", "rack", "y"), node("d", "zone", "2"), node("e")}
	placed := func(p slipway.Placement) slipway.TaskTemplate {
		return slipway.TaskTemplate{Spec: slipway.TaskSpec{Placement: &p}}
	}
	reserving := func(r slipway.Resources) slipway.TaskTemplate {
		return slipway.TaskTemplate{Spec: slipway.TaskSpec{Reservations: &r}}
	}
	for name, c := range map[string]struct {
		template  slipway.TaskTemplate
		loads     placement.Loads
		count     int
		want, why string
	}{
		"fewest tasks first": {loads: placement.Loads{"a": {All: 3, Reserved: placement.Amount{}}}, count: 6, want: "bcdeab"},
		"failures rank last": {loads: placement.Loads{"a": {Failures: 5}}, count: 5, want: "bcdeb"},
		"the volume's node":  {loads: placement.Loads{"c": {All: 9, HasVolumes: true}}, count: 1, want: "c"},
		"spread by value":    {template: placed(slipway.Placement{Spread: []string{"node.labels.zone"}}), count: 6, want: "adebde"},
		"spread in order":    {template: placed(slipway.Placement{Spread: []string{"node.id", "node.labels.zone", "node.labels.rack"}}), count: 9, want: "adecdebde"},
		"a cap":              {template: placed(slipway.Placement{MaxReplicasPerNode: 2, Constraints: []string{"node.labels.zone == 2"}}), count: 3, want: "dd", why: "scheduling constraints not satisfied on 4 nodes; max replicas per node limit exceeded on 1 node"},
		"a platform":         {template: placed(slipway.Placement{Platforms: []slipway.Platform{{Architecture: "arm64"}}}), count: 1, why: "unsupported platform on 5 nodes"},
		"CPU":                {template: reserving(slipway.Resources{NanoCPUs: 15e8}), count: 6, want: "abcde", why: "insufficient resources on 5 nodes"},
		"a generic resource": {template: reserving(slipway.Resources{Generic: []slipway.GenericResource{{Kind: "gpu", Count: 2}}}), count: 1, why: "insufficient resources"},
		"one host port each": {template: slipway.TaskTemplate{HostPorts: []slipway.Port{{Published: 80}}}, count: 6, want: "abcde", why: "host-mode port already in use"},
	} {
		if c.loads == nil {
			c.loads = placement.Loads{}
		}
		if got, why := fill(c.template, nodes, c.loads, c.count); got != c.want || !strings.Contains(why, c.why) {
			t.Errorf("%s: got %q (%s), want %q (%s)", name, got, why, c.want, c.why)
		}
	}
}
