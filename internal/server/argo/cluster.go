package argo

import (
	"errors"
	"net/url"
	"slices"
	"strings"

	"slipway.dev/slipway/internal/api/argo"
	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/auth"
	"slipway.dev/slipway/internal/connection"
	"slipway.dev/slipway/internal/destination"
	"slipway.dev/slipway/internal/server/gate"
)

// clusters returns those that a query picks and the call is allowed on.
func (a *API) clusters(c *gate.Call, q *argo.ClusterQuery) []*destination.Cluster {
	server, name := q.Server, q.Name
	switch {
	case q.ID.Value == "":
	case q.ID.Type == "name":
		server, name = "", q.ID.Value
	case q.ID.Type == "name_escaped":
		server, name = "", q.ID.Value
		if plain, err := url.QueryUnescape(name); err == nil {
			name = plain
		}
	default:
		server, name = q.ID.Value, ""
	}
	return slices.DeleteFunc(a.Connections.Clusters(), func(cluster *destination.Cluster) bool {
		picked := server == "" && name == "" || cluster.Server == strings.TrimRight(server, "/") || cluster.Name == name
		return !picked || !c.Allows(auth.Object(cluster.Project, cluster.Server))
	})
}

func (a *API) cluster(c *gate.Call, q *argo.ClusterQuery) (*destination.Cluster, error) {
	switch found := a.clusters(c, q); {
	case q.Target().Name == "":
		return nil, fault.Invalid.Errorf("the request names no cluster")
	case len(found) == 0:
		return nil, fault.ErrDenied
	case len(found) > 1:
		return nil, fault.Invalid.Errorf("several clusters have that name: give the URL")
	default:
		return found[0], nil
	}
}

func (a *API) listClusters(c *gate.Call, q *argo.ClusterQuery) (*argo.ClusterList, error) {
	return &argo.ClusterList{Items: a.Connections.ProbeClusters(c, a.clusters(c, q))}, nil
}

func (a *API) getCluster(c *gate.Call, q *argo.ClusterQuery) (*argo.ClusterStatus, error) {
	cluster, err := a.cluster(c, q)
	if err != nil {
		return nil, err
	}
	return &a.Connections.ProbeClusters(c, []*destination.Cluster{cluster})[0], nil
}

func (a *API) createCluster(c *gate.Call, r *argo.ClusterCreateRequest) (*argo.ClusterStatus, error) {
	var old *destination.Cluster
	for _, cluster := range a.Connections.Clusters() {
		if cluster.Server == strings.TrimRight(strings.TrimSpace(r.Cluster.Server), "/") {
			old = cluster
		}
	}
	mayUpdate := old == nil || c.Can(auth.Permission{Resource: auth.Clusters, Action: "update"}, auth.Object(old.Project, old.Server))
	// The server's own cluster has no Secret to collide with, but adding one changes it all the same.
	if !mayUpdate && old.Secret == "" {
		return nil, fault.ErrDenied
	}
	status, err := a.Connections.AddCluster(c, &r.Cluster, old, r.Upsert && mayUpdate)
	if r.Upsert && errors.Is(err, connection.ErrDiffers) {
		return nil, fault.ErrDenied
	}
	return status, err
}

func (a *API) deleteCluster(c *gate.Call, q *argo.ClusterQuery) (*argo.Empty, error) {
	cluster, err := a.cluster(c, q)
	if err != nil {
		return nil, err
	}
	return &argo.Empty{}, a.Connections.RemoveCluster(c, cluster)
}
