package argo

import (
	"errors"
	"slices"

	"slipway.dev/slipway/internal/api/argo"
	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/auth"
	"slipway.dev/slipway/internal/connection"
	"slipway.dev/slipway/internal/server/gate"
)

// repositories returns those that a query picks and the call is allowed on.
func (a *API) repositories(c *gate.Call, q *argo.RepoQuery) []connection.Repository {
	return slices.DeleteFunc(a.Connections.Repositories(), func(r connection.Repository) bool {
		return q.Repo != "" && !r.Is(q.Repo) || q.AppProject != "" && q.AppProject != r.Project || !c.Allows(auth.Object(r.Project, r.Repo))
	})
}

func (a *API) repository(c *gate.Call, q *argo.RepoQuery) ([]connection.Repository, error) {
	found := a.repositories(c, q)
	switch {
	case q.Repo == "":
		return nil, fault.Invalid.Errorf("the request names no repository")
	case len(found) == 0:
		return nil, fault.ErrDenied
	case len(found) > 1 && found[0].Project != q.AppProject:
		return nil, fault.Invalid.Errorf("the repository is registered in several projects: name one")
	}
	return found[:1], nil
}

func (a *API) listRepositories(c *gate.Call, q *argo.RepoQuery) (*argo.RepositoryList, error) {
	return &argo.RepositoryList{Items: a.Connections.ProbeRepositories(c, a.repositories(c, q), q.ForceRefresh)}, nil
}

func (a *API) getRepository(c *gate.Call, q *argo.RepoQuery) (*argo.RepositoryStatus, error) {
	found, err := a.repository(c, q)
	if err != nil {
		return nil, err
	}
	return &a.Connections.ProbeRepositories(c, found, q.ForceRefresh)[0], nil
}

func (a *API) tryRepository(c *gate.Call, r *argo.Repository) (*argo.Empty, error) {
	return &argo.Empty{}, a.Connections.TryRepository(c, r)
}

func (a *API) createRepository(c *gate.Call, r *argo.RepoRequest) (*argo.RepositoryStatus, error) {
	mayUpdate := c.Can(auth.Permission{Resource: auth.Repositories, Action: "update"}, auth.Object(r.Repo.Project, r.Repo.Repo))
	status, err := a.Connections.AddRepository(c, &r.Repo, r.CredsOnly, r.Upsert && mayUpdate)
	if r.Upsert && errors.Is(err, connection.ErrDiffers) {
		return nil, fault.ErrDenied
	}
	return status, err
}

func (a *API) updateRepository(c *gate.Call, r *argo.RepoRequest) (*argo.RepositoryStatus, error) {
	registered := func(other connection.Repository) bool {
		return other.Is(r.Repo.Repo) && other.Project == r.Repo.Project
	}
	if !slices.ContainsFunc(a.Connections.Repositories(), registered) {
		return nil, fault.ErrDenied
	}
	return a.Connections.AddRepository(c, &r.Repo, false, true)
}

func (a *API) deleteRepository(c *gate.Call, q *argo.RepoQuery) (*argo.Empty, error) {
	found, err := a.repository(c, q)
	if err != nil {
		return nil, err
	}
	return &argo.Empty{}, a.Connections.RemoveRepository(c, found[0])
}
