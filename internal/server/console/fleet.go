package console

import (
	"context"
	"time"

	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/fleet"
	"slipway.dev/slipway/internal/fleet/arbiter"
)

func buildFleet() section {
	return section{Label: "Fleet", Icon: "fleet", pages: []page{{path: "/fleet", render: show("fleet", loadFleet), every: 2 * time.Second}}}
}

type fleetView struct {
	Absent     bool
	Nodes      listing[builderView]
	Workspaces []fleet.Workspace
	Claims     []fleet.Claim
	Omitted    int
}

type builderView struct {
	arbiter.NodeStatus
	Badge state
}

var builderTones = map[string]tone{"Ready": good, "Cordoned": paused, "Draining": busy, "Unhealthy": bad, "Silent": bad}

// loadFleet shows what the server's own credentials see, to those who may see the server's cluster.
func loadFleet(v *visit) (*fleetView, error) {
	if v.title = "Fleet"; v.Images == nil {
		return &fleetView{Absent: true}, nil
	} else if !v.May("cluster.ClusterService/Get", v1alpha1.InClusterServer, "") {
		return nil, fault.ErrDenied
	}
	ctx, cancel := context.WithTimeout(v, 10*time.Second)
	defer cancel()
	status, err := v.Images.Fleet.Status(ctx)
	if err != nil {
		return nil, fault.Unavailable.Errorf("%v", err)
	}
	nodes := make([]builderView, len(status.Nodes))
	for i, n := range status.Nodes {
		nodes[i] = builderView{n, state{n.State, builderTones[n.State]}}
	}
	return &fleetView{Workspaces: status.Workspaces, Claims: status.Claims, Omitted: status.Omitted, Nodes: listOf(v, nodes, func(n builderView) (tone, []string) {
		return n.Badge.Tone, []string{n.ID, n.State, n.Fleet, n.Pool, n.Arch, n.Tier}
	})}, nil
}
