package argo

import "slipway.dev/slipway/internal/api/v1alpha1"

// SetListQuery narrows a listing of ApplicationSets.
type SetListQuery struct {
	Projects  []string `json:"projects,omitempty"`
	Selector  string   `json:"selector,omitempty"`
	Namespace string   `json:"appsetNamespace,omitempty"`
}

// SetRef names an ApplicationSet.
type SetRef struct {
	Name      string `json:"name,omitempty"`
	Namespace string `json:"appsetNamespace,omitempty"`
}

// Target implements Targeted.
func (r *SetRef) Target() Target { return Target{Name: r.Name} }

// SetRequest carries an ApplicationSet to store, or to try.
type SetRequest struct {
	Set    v1alpha1.ApplicationSet `json:"applicationset"`
	Upsert bool                    `json:"upsert,omitempty"`
	DryRun bool                    `json:"dryRun,omitempty"`
	// Revision makes a preview's Git generators read this revision.
	Revision string `json:"revision,omitempty"`
	// RepoURL limits that to those which read this repository at the commit of BaseRevision.
	RepoURL      string `json:"repoURL,omitempty"`
	BaseRevision string `json:"baseRevision,omitempty"`
}

// Target implements Targeted.
func (r *SetRequest) Target() Target {
	return Target{Project: r.Set.Spec.Template.Spec.ProjectName(), Name: r.Set.Name}
}

// SetGenerateResponse holds the Applications that a set would make.
type SetGenerateResponse struct {
	Applications []v1alpha1.Application `json:"applications,omitempty"`
}

// SetPreviewResponse says what storing a set would do to Applications.
type SetPreviewResponse struct {
	Items []v1alpha1.ResourceDiff `json:"items,omitempty"`
	// NeedsApproval says that the deletions would wait.
	NeedsApproval bool `json:"needsApproval,omitempty"`
}
