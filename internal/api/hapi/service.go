package hapi

import "slipway.dev/slipway/internal/api/argo"

// ListReleasesRequest asks for a page of revisions.
type ListReleasesRequest struct {
	Limit       int64   `json:"limit,omitempty"`
	Offset      string  `json:"offset,omitempty"`
	SortBy      int32   `json:"sort_by,omitempty"`
	Filter      string  `json:"filter,omitempty"`
	SortOrder   int32   `json:"sort_order,omitempty"`
	StatusCodes []int32 `json:"status_codes,omitempty"`
	Namespace   string  `json:"namespace,omitempty"`
}

// ListReleasesResponse is that page.
type ListReleasesResponse struct {
	Count    int64     `json:"count,omitempty"`
	Next     string    `json:"next,omitempty"`
	Total    int64     `json:"total,omitempty"`
	Releases []Release `json:"releases,omitempty"`
}

// GetReleaseStatusResponse is the state of a revision.
type GetReleaseStatusResponse struct {
	Name      string `json:"name,omitempty"`
	Info      *Info  `json:"info,omitempty"`
	Namespace string `json:"namespace,omitempty"`
}

// UpdateReleaseRequest asks for an upgrade.
type UpdateReleaseRequest struct {
	Name          string  `json:"name,omitempty"`
	Chart         *Chart  `json:"chart,omitempty"`
	Values        *Config `json:"values,omitempty"`
	DryRun        bool    `json:"dry_run,omitempty"`
	DisableHooks  bool    `json:"disable_hooks,omitempty"`
	Recreate      bool    `json:"recreate,omitempty"`
	Timeout       int64   `json:"timeout,omitempty"`
	ResetValues   bool    `json:"reset_values,omitempty"`
	Wait          bool    `json:"wait,omitempty"`
	ReuseValues   bool    `json:"reuse_values,omitempty"`
	Force         bool    `json:"force,omitempty"`
	Description   string  `json:"description,omitempty"`
	SubNotes      bool    `json:"subNotes,omitempty"`
	CleanupOnFail bool    `json:"cleanup_on_fail,omitempty"`
}

// RollbackReleaseRequest asks for a rollback.
type RollbackReleaseRequest struct {
	Name          string `json:"name,omitempty"`
	DryRun        bool   `json:"dry_run,omitempty"`
	DisableHooks  bool   `json:"disable_hooks,omitempty"`
	Version       int32  `json:"version,omitempty"`
	Recreate      bool   `json:"recreate,omitempty"`
	Timeout       int64  `json:"timeout,omitempty"`
	Wait          bool   `json:"wait,omitempty"`
	Force         bool   `json:"force,omitempty"`
	Description   string `json:"description,omitempty"`
	CleanupOnFail bool   `json:"cleanup_on_fail,omitempty"`
}

// InstallReleaseRequest asks for an install.
type InstallReleaseRequest struct {
	Chart          *Chart  `json:"chart,omitempty"`
	Values         *Config `json:"values,omitempty"`
	DryRun         bool    `json:"dry_run,omitempty"`
	Name           string  `json:"name,omitempty"`
	DisableHooks   bool    `json:"disable_hooks,omitempty"`
	Namespace      string  `json:"namespace,omitempty"`
	ReuseName      bool    `json:"reuse_name,omitempty"`
	Timeout        int64   `json:"timeout,omitempty"`
	Wait           bool    `json:"wait,omitempty"`
	DisableCRDHook bool    `json:"disable_crd_hook,omitempty"`
	Description    string  `json:"description,omitempty"`
	SubNotes       bool    `json:"subNotes,omitempty"`
}

// UninstallReleaseRequest asks for an uninstall.
type UninstallReleaseRequest struct {
	Name         string `json:"name,omitempty"`
	DisableHooks bool   `json:"disable_hooks,omitempty"`
	Purge        bool   `json:"purge,omitempty"`
	Timeout      int64  `json:"timeout,omitempty"`
	Description  string `json:"description,omitempty"`
}

// UninstallReleaseResponse is the deleted revision.
type UninstallReleaseResponse struct {
	Release *Release `json:"release,omitempty"`
	Info    string   `json:"info,omitempty"`
}

// GetVersionResponse is the server's version.
type GetVersionResponse struct {
	Version *Version `json:"Version,omitempty"`
}

// GetHistoryRequest asks for the last revisions.
type GetHistoryRequest struct {
	Name string `json:"name,omitempty"`
	Max  int32  `json:"max,omitempty"`
}

// GetHistoryResponse has the newest first.
type GetHistoryResponse struct {
	Releases []Release `json:"releases,omitempty"`
}

// TestReleaseRequest asks for a run of the tests.
type TestReleaseRequest struct {
	Name        string `json:"name,omitempty"`
	Timeout     int64  `json:"timeout,omitempty"`
	Cleanup     bool   `json:"cleanup,omitempty"`
	Parallel    bool   `json:"parallel,omitempty"`
	MaxParallel int32  `json:"max_parallel,omitempty"`
	Logs        bool   `json:"logs,omitempty"`
}

// TestReleaseResponse is one line of that run.
type TestReleaseResponse struct {
	Msg    string `json:"msg,omitempty"`
	Status int32  `json:"status,omitempty"`
}

// Version is a version of Tiller.
type Version struct {
	SemVer       string `json:"sem_ver,omitempty"`
	GitCommit    string `json:"git_commit,omitempty"`
	GitTreeState string `json:"git_tree_state,omitempty"`
}

// RevisionRequest asks for the status or the content of a revision.
type RevisionRequest struct {
	Name    string `json:"name"`
	Version int32  `json:"version"`
}

// ReleaseResponse is every response that holds a revision and nothing else.
type ReleaseResponse struct {
	Release *Release `json:"release"`
}

// The orders of a listing.
const (
	SortByLastReleased int32 = 2
	SortByChartName    int32 = 3
	SortDescending     int32 = 1
)

// HealthRequest is gRPC's health check.
type HealthRequest struct {
	Service string `json:"service"`
}

// HealthResponse has the status 1 for a service that is serving.
type HealthResponse struct {
	Status int32 `json:"status"`
}

// Target implements argo.Targeted.
func (r *InstallReleaseRequest) Target() argo.Target { return argo.Target{Name: r.Name} }

// Target implements argo.Targeted.
func (r *UpdateReleaseRequest) Target() argo.Target { return argo.Target{Name: r.Name} }

// Target implements argo.Targeted.
func (r *RollbackReleaseRequest) Target() argo.Target { return argo.Target{Name: r.Name} }

// Target implements argo.Targeted.
func (r *UninstallReleaseRequest) Target() argo.Target { return argo.Target{Name: r.Name} }

// Target implements argo.Targeted.
func (r *TestReleaseRequest) Target() argo.Target { return argo.Target{Name: r.Name} }
