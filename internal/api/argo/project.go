package argo

import "slipway.dev/slipway/internal/api/v1alpha1"

// Named is every query that consists of a project's or an account's name.
type Named struct {
	Name string `json:"name,omitempty"`
}

// Target implements Targeted.
func (n *Named) Target() Target { return Target{Name: n.Name} }

// ProjectRequest adds or replaces a project.
type ProjectRequest struct {
	Project v1alpha1.AppProject `json:"project"`
	Upsert  bool                `json:"upsert,omitempty"`
}

// Target implements Targeted.
func (r *ProjectRequest) Target() Target { return Target{Name: r.Project.Name} }

// DetailedProjectsResponse is a project with the repositories and clusters that belong to it.
type DetailedProjectsResponse struct {
	Project      *v1alpha1.AppProject `json:"project"`
	Repositories []RepositoryStatus   `json:"repositories,omitempty"`
	Clusters     []ClusterStatus      `json:"clusters,omitempty"`
}

// SyncWindowsResponse holds the windows of a project that are open now.
type SyncWindowsResponse struct {
	Windows []v1alpha1.SyncWindow `json:"windows,omitempty"`
}

// RoleRef names a role of a project.
type RoleRef struct {
	Project string `json:"project"`
	Role    string `json:"role"`
}

// Target implements Targeted.
func (r *RoleRef) Target() Target { return Target{Name: r.Project, Detail: r.Role} }

// ProjectTokenCreateRequest issues a token for a role. ExpiresIn is in seconds; 0 is never.
type ProjectTokenCreateRequest struct {
	RoleRef
	// Description is accepted and, as in Argo CD, not stored.
	Description string `json:"description,omitempty"`
	ExpiresIn   int64  `json:"expiresIn,omitempty"`
	ID          string `json:"id,omitempty"`
}

// ProjectTokenDeleteRequest revokes a role's token, by ID or else by its time of issue.
type ProjectTokenDeleteRequest struct {
	RoleRef
	IssuedAt int64  `json:"iat,omitempty"`
	ID       string `json:"id,omitempty"`
}
