package docker

import (
	"net/http"
	"strings"

	"github.com/moby/moby/api/types/network"

	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/api/slipway"
	"slipway.dev/slipway/internal/service/manage"
)

const overlay = "overlay"

// hostNetwork is no object, but clients look it up before they attach a service to it.
var hostNetwork = network.Network{Name: slipway.HostNetwork, ID: slipway.HostNetwork, Scope: "swarm", Driver: "host"}

func networkOut(n manage.Network) network.Network {
	return network.Network{
		Name: n.Spec.Name, ID: n.ID, Created: n.CreationTimestamp.UTC(), Scope: "swarm", Driver: overlay, EnableIPv4: true, IPAM: network.IPAM{Driver: "default"},
		Internal: n.Spec.Internal, Attachable: n.Spec.Attachable, Options: orEmpty(value(n.Spec.Driver).Options), Labels: orEmpty(n.Spec.Labels),
	}
}

func (c *call) networks() ([]manage.Network, error) {
	all, err := c.session.Networks(c)
	if err != nil {
		return nil, err
	}
	return filtered(c, all, tests[manage.Network]{
		"id":     func(n manage.Network, id string) bool { return strings.HasPrefix(n.ID, id) },
		"name":   func(n manage.Network, name string) bool { return strings.Contains(n.Spec.Name, name) },
		"label":  func(n manage.Network, label string) bool { return hasLabel(n.Spec.Labels, label) },
		"label!": func(n manage.Network, label string) bool { return !hasLabel(n.Spec.Labels, label) },
		"driver": func(_ manage.Network, driver string) bool { return driver == overlay },
		"scope":  func(_ manage.Network, scope string) bool { return scope == "swarm" },
		"type":   func(_ manage.Network, kind string) bool { return kind == "custom" },
	})
}

func listNetworks(c *call) error {
	all, err := c.networks()
	if err != nil {
		return err
	}
	return replyList(c, all, networkOut)
}

func inspectNetwork(c *call) error {
	if c.id() == hostNetwork.ID {
		return c.reply(network.Inspect{Network: hostNetwork})
	}
	found, err := c.session.Network(c, c.id())
	if err != nil {
		return err
	}
	return c.reply(network.Inspect{Network: networkOut(found)})
}

func createNetwork(c *call) error {
	var in network.CreateRequest
	if err := c.decode(&in); err != nil {
		return err
	}
	if in.Ingress || in.ConfigOnly || value(in.ConfigFrom).Network != "" {
		return fault.Invalid.Errorf("a network cannot be made with --ingress, --config-only or --config-from: the cluster has the only such settings")
	}
	var r reading
	r.ignore(in.Driver != "" && in.Driver != overlay && in.Driver != "bridge" || len(in.Options) > 0, "Driver or Options", "every network is the cluster's own")
	r.ignore(len(value(in.IPAM).Config) > 0 || value(in.EnableIPv6), "IPAM or EnableIPv6", "each task has one address, from the cluster's range")
	created, err := c.session.CreateNetwork(c, slipway.NetworkSpec{
		Name: in.Name, Labels: in.Labels, Internal: in.Internal, Attachable: in.Attachable, Driver: unlessEmpty(&slipway.Driver{Options: in.Options}),
	})
	if err != nil {
		return err
	}
	c.Notef("created network %s", in.Name)
	return c.created(network.CreateResponse{ID: created.ID, Warning: strings.Join(r.warnings, "; ")})
}

func removeNetwork(c *call) error {
	removed, err := c.session.RemoveNetwork(c, c.id())
	if err != nil {
		return err
	}
	c.Notef("removed network %s", removed.Spec.Name)
	c.w.WriteHeader(http.StatusNoContent)
	return nil
}

func pruneNetworks(c *call) error {
	all, err := c.networks()
	if err != nil {
		return err
	}
	var report network.PruneReport
	for _, n := range all {
		// One that is in use, or an Application's, stays.
		if _, err := c.session.RemoveNetwork(c, n.ID); err == nil {
			report.NetworksDeleted = append(report.NetworksDeleted, n.Spec.Name)
		} else if fault.KindOf(err) != fault.Precondition {
			return err
		}
	}
	c.Notef("removed the networks %s", report.NetworksDeleted)
	return c.reply(report)
}
