package argo

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway.dev/slipway/internal/api/v1alpha1"
)

// AppRef names an application. With Project set, it must be in that project.
type AppRef struct {
	Name         string `json:"name,omitempty"`
	AppNamespace string `json:"appNamespace,omitempty"`
	Project      string `json:"project,omitempty"`
}

// Target implements Targeted.
func (r *AppRef) Target() Target {
	return Target{Project: r.Project, Namespace: r.AppNamespace, Name: r.Name}
}

// ApplicationQuery picks applications to get, list or watch.
type ApplicationQuery struct {
	Name            string   `json:"name,omitempty"`
	Refresh         string   `json:"refresh,omitempty"`
	Projects        []string `json:"projects,omitempty"`
	ResourceVersion string   `json:"resourceVersion,omitempty"`
	Selector        string   `json:"selector,omitempty"`
	Repo            string   `json:"repo,omitempty"`
	AppNamespace    string   `json:"appNamespace,omitempty"`
	// Project is the name that Projects has in older clients.
	Project []string `json:"project,omitempty"`
}

// AllProjects returns the projects given under either name.
func (q *ApplicationQuery) AllProjects() []string {
	return slices.DeleteFunc(slices.Concat(q.Projects, q.Project), func(name string) bool { return name == "" })
}

// Target implements Targeted.
func (q *ApplicationQuery) Target() Target {
	target := Target{Namespace: q.AppNamespace, Name: q.Name}
	if projects := q.AllProjects(); len(projects) == 1 {
		target.Project = projects[0]
	}
	return target
}

// ApplicationWatchEvent is one change: ADDED, MODIFIED or DELETED.
type ApplicationWatchEvent struct {
	Type        string               `json:"type"`
	Application v1alpha1.Application `json:"application"`
}

// ApplicationCreateRequest adds an application.
type ApplicationCreateRequest struct {
	Application v1alpha1.Application `json:"application"`
	Upsert      bool                 `json:"upsert,omitempty"`
	// Validate set to false skips rendering the sources first.
	Validate *bool `json:"validate,omitempty"`
}

// Target implements Targeted.
func (r *ApplicationCreateRequest) Target() Target {
	return Target{Project: r.Application.Spec.ProjectName(), Name: r.Application.Name}
}

// ApplicationUpdateRequest replaces what users own of an application.
type ApplicationUpdateRequest struct {
	Application v1alpha1.Application `json:"application"`
	Validate    *bool                `json:"validate,omitempty"`
	Project     string               `json:"project,omitempty"`
}

// Target implements Targeted.
func (r *ApplicationUpdateRequest) Target() Target {
	return Target{Project: r.Project, Namespace: r.Application.Namespace, Name: r.Application.Name}
}

// ApplicationUpdateSpecRequest replaces an application's spec.
type ApplicationUpdateSpecRequest struct {
	AppRef
	Spec     v1alpha1.ApplicationSpec `json:"spec"`
	Validate *bool                    `json:"validate,omitempty"`
}

// ApplicationPatchRequest patches an application.
type ApplicationPatchRequest struct {
	AppRef
	Patch string `json:"patch"`
	// PatchType is json, the default, or merge.
	PatchType string `json:"patchType"`
}

// ApplicationDeleteRequest removes an application.
type ApplicationDeleteRequest struct {
	AppRef
	// Cascade set to false leaves the application's objects in place.
	Cascade           *bool  `json:"cascade,omitempty"`
	PropagationPolicy string `json:"propagationPolicy,omitempty"`
}

// Revisions picks other revisions than an application's own: Revision for its
// only source, or Revisions for the sources at SourcePositions, counted from 1.
type Revisions struct {
	Revision        string   `json:"revision,omitempty"`
	SourcePositions []int64  `json:"sourcePositions,omitempty"`
	Revisions       []string `json:"revisions,omitempty"`
}

// ApplicationSyncRequest starts a sync.
type ApplicationSyncRequest struct {
	AppRef
	Revisions
	DryRun        bool                             `json:"dryRun,omitempty"`
	Prune         bool                             `json:"prune,omitempty"`
	Strategy      *v1alpha1.SyncStrategy           `json:"strategy,omitempty"`
	Resources     []v1alpha1.SyncOperationResource `json:"resources,omitempty"`
	Manifests     []string                         `json:"manifests,omitempty"`
	Infos         []v1alpha1.Info                  `json:"infos,omitempty"`
	RetryStrategy *v1alpha1.RetryStrategy          `json:"retryStrategy,omitempty"`
	SyncOptions   *SyncOptions                     `json:"syncOptions,omitempty"`
}

// SyncOptions take the place of the application's own for one sync.
type SyncOptions struct {
	Items []string `json:"items,omitempty"`
}

// ApplicationRollbackRequest returns to an entry of the history.
type ApplicationRollbackRequest struct {
	AppRef
	ID     int64 `json:"id"`
	DryRun bool  `json:"dryRun,omitempty"`
	Prune  bool  `json:"prune,omitempty"`
}

// ApplicationSyncWindowsResponse says which sync windows apply to an application.
type ApplicationSyncWindowsResponse struct {
	ActiveWindows   []ApplicationSyncWindow `json:"activeWindows,omitempty"`
	AssignedWindows []ApplicationSyncWindow `json:"assignedWindows,omitempty"`
	CanSync         bool                    `json:"canSync"`
}

// ApplicationSyncWindow is a sync window without its selectors.
type ApplicationSyncWindow struct {
	Kind       string `json:"kind"`
	Schedule   string `json:"schedule"`
	Duration   string `json:"duration"`
	ManualSync bool   `json:"manualSync"`
}

// RevisionMetadataQuery asks about a commit of one source, as of the history entry VersionID if set.
type RevisionMetadataQuery struct {
	AppRef
	Revision    string `json:"revision"`
	SourceIndex int32  `json:"sourceIndex,omitempty"`
	VersionID   *int32 `json:"versionId,omitempty"`
}

// RevisionMetadata describes a commit.
type RevisionMetadata struct {
	Author  string       `json:"author,omitempty"`
	Date    *metav1.Time `json:"date"`
	Tags    []string     `json:"tags,omitempty"`
	Message string       `json:"message,omitempty"`
}

// ApplicationManifestQuery asks for an application's rendered objects.
type ApplicationManifestQuery struct {
	AppRef
	Revisions
	// NoCache asks the repositories for their newest revisions first.
	NoCache bool `json:"noCache,omitempty"`
}

// ManifestResponse holds rendered objects, each a JSON document.
type ManifestResponse struct {
	Manifests  []string `json:"manifests,omitempty"`
	Namespace  string   `json:"namespace,omitempty"`
	Server     string   `json:"server,omitempty"`
	Revision   string   `json:"revision,omitempty"`
	SourceType string   `json:"sourceType,omitempty"`
}
