package client

import (
	"context"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/url"

	"github.com/moby/moby/api/types/swarm"
)

// Swarm is the server's Docker Engine API, for one project. With "" that is the credential's, or the default one.
type Swarm struct {
	*Client
	Project string
}

const swarmVersion = "/v1.52"

// Filters are what a listing is narrowed by, in Docker's terms.
type Filters map[string][]string

func (s Swarm) query(more url.Values) url.Values {
	query := url.Values{}
	if maps.Copy(query, more); s.Project != "" {
		query.Set("project", s.Project)
	}
	return query
}

// SwarmList returns the services, tasks, nodes, secrets or configs that pass filters.
func SwarmList[T any](ctx context.Context, s Swarm, kind string, filters Filters) ([]T, error) {
	encoded, err := json.Marshal(filters)
	if err != nil {
		return nil, err
	}
	list, err := Get[[]T](ctx, s.Client, swarmVersion+"/"+kind, s.query(url.Values{"filters": {string(encoded)}, "status": {"true"}}))
	if err != nil {
		return nil, err
	}
	return *list, nil
}

// SwarmGet returns one object by its name or ID.
func SwarmGet[T any](ctx context.Context, s Swarm, kind, name string) (*T, error) {
	return Get[T](ctx, s.Client, swarmVersion+Path("/%s/%s", kind, name), s.query(nil))
}

// CreateService creates a service.
func (s Swarm) CreateService(ctx context.Context, spec swarm.ServiceSpec) (*swarm.ServiceCreateResponse, error) {
	return Do[swarm.ServiceCreateResponse](ctx, s.Client, http.MethodPost, swarmVersion+"/services/create", s.query(nil), spec)
}

// UpdateService stores the spec of a service as it was read and changed, or with rollback returns to its previous one.
func (s Swarm) UpdateService(ctx context.Context, service *swarm.Service, rollback bool) (*swarm.ServiceUpdateResponse, error) {
	query := url.Values{"version": {service.Version.String()}}
	if rollback {
		query.Set("rollback", "previous")
	}
	return Do[swarm.ServiceUpdateResponse](ctx, s.Client, http.MethodPost, swarmVersion+Path("/services/%s/update", service.ID), s.query(query), service.Spec)
}

// RemoveService removes a service.
func (s Swarm) RemoveService(ctx context.Context, name string) error {
	_, err := Do[struct{}](ctx, s.Client, http.MethodDelete, swarmVersion+Path("/services/%s", name), s.query(nil), nil)
	return err
}

// ServiceLogs returns a service's log in Docker's framing.
func (s Swarm) ServiceLogs(ctx context.Context, name string, options url.Values) (io.ReadCloser, error) {
	return s.Read(ctx, swarmVersion+Path("/services/%s/logs", name), s.query(options))
}
