package argo

import (
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway.dev/slipway/internal/api/argo"
	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/app/command"
	"slipway.dev/slipway/internal/auth"
	"slipway.dev/slipway/internal/redact"
	"slipway.dev/slipway/internal/server/gate"
)

func mayApp(c *gate.Call, action string, app *v1alpha1.Application) error {
	return c.Require(auth.Permission{Resource: auth.Applications, Action: action}, auth.AppObject(app))
}

// masked wraps each handler that answers with an application.
func masked[Req any](handler func(*gate.Call, *Req) (*v1alpha1.Application, error)) func(*gate.Call, *Req) (*v1alpha1.Application, error) {
	return func(c *gate.Call, request *Req) (*v1alpha1.Application, error) {
		app, err := handler(c, request)
		if err != nil {
			return nil, err
		}
		return redact.Application(app), nil
	}
}

// unlessFalse reads an option that is on by default.
func unlessFalse(option *bool) bool { return option == nil || *option }

func (a *API) createApp(c *gate.Call, r *argo.ApplicationCreateRequest) (*v1alpha1.Application, error) {
	app, created, err := a.Commands.Create(c, &r.Application, unlessFalse(r.Validate))
	switch {
	case err != nil:
		return nil, err
	case created:
		c.App = app
		c.Notef("created the application")
		return app, nil
	case mayApp(c, "get", app) != nil:
		return nil, fault.ErrDenied
	case command.Holds(app, &r.Application):
		return app, nil
	case !r.Upsert:
		return nil, fault.Invalid.Errorf("existing application spec is different, use upsert flag to force update")
	}
	if err := mayApp(c, "update", app); err != nil {
		return nil, err
	}
	c.App = app
	return a.change(c, command.Merge(&r.Application), false)
}

// change updates the call's application. Moving it to another project is creating it there.
func (a *API) change(c *gate.Call, change command.Change, render bool) (*v1alpha1.Application, error) {
	noted := func(app *v1alpha1.Application) error {
		before := app.DeepCopy()
		err := change(app)
		c.Notef("%s", appChange(before, app))
		return err
	}
	return a.Commands.Update(c, c.App, noted, func(next *v1alpha1.Application) error {
		if next.Spec.ProjectName() == c.App.Spec.ProjectName() {
			return nil
		}
		return mayApp(c, "create", next)
	}, render)
}

func (a *API) updateApp(c *gate.Call, r *argo.ApplicationUpdateRequest) (*v1alpha1.Application, error) {
	return a.change(c, command.Replace(&r.Application), unlessFalse(r.Validate))
}

func (a *API) updateSpec(c *gate.Call, r *argo.ApplicationUpdateSpecRequest) (*v1alpha1.ApplicationSpec, error) {
	app, err := a.change(c, func(app *v1alpha1.Application) error {
		return command.Replace(&v1alpha1.Application{ObjectMeta: app.ObjectMeta, Spec: r.Spec})(app)
	}, unlessFalse(r.Validate))
	if err != nil {
		return nil, err
	}
	return &app.Spec, nil
}

func (a *API) patchApp(c *gate.Call, r *argo.ApplicationPatchRequest) (*v1alpha1.Application, error) {
	return a.change(c, command.Patch(r.PatchType, r.Patch), true)
}

func (a *API) deleteApp(c *gate.Call, r *argo.ApplicationDeleteRequest) (*argo.Empty, error) {
	cascade := unlessFalse(r.Cascade)
	if c.Notef("deleted the application and its objects"); !cascade {
		c.Notef("deleted the application and kept its objects")
	}
	return &argo.Empty{}, a.Commands.Delete(c, c.App, cascade, r.PropagationPolicy)
}

func (a *API) sync(c *gate.Call, r *argo.ApplicationSyncRequest) (*v1alpha1.Application, error) {
	revisions, err := command.Pick(c.App, r.Revisions)
	if err != nil {
		return nil, err
	}
	guarded := a.Store.Setting(auth.SettingsConfigMap, "application.sync.requireOverridePrivilegeForRevisionSync") == "true"
	if len(r.Manifests) > 0 || guarded && command.Overrides(c.App, revisions) {
		if err := mayApp(c, "override", c.App); err != nil {
			return nil, err
		}
	}
	app, err := a.Commands.Sync(c, c.App, c.Principal.Name, r, revisions)
	if err != nil {
		return nil, err
	}
	to := strings.Join(app.Operation.Sync.AllRevisions(), ", ")
	if len(r.Manifests) > 0 {
		to = "manifests of their own"
	}
	c.Notef("started a sync to %s (prune %t, dry run %t)", to, r.Prune, r.DryRun)
	return app, nil
}

func (a *API) rollback(c *gate.Call, r *argo.ApplicationRollbackRequest) (*v1alpha1.Application, error) {
	c.Notef("started a rollback to %d (prune %t, dry run %t)", r.ID, r.Prune, r.DryRun)
	return a.Commands.Rollback(c, c.App, c.Principal.Name, r)
}

func (a *API) terminate(c *gate.Call, _ *argo.AppRef) (*argo.Empty, error) {
	c.Notef("terminated the running operation")
	return &argo.Empty{}, a.Commands.Terminate(c, c.App)
}

func (a *API) appWindows(c *gate.Call, _ *argo.AppRef) (*argo.ApplicationSyncWindowsResponse, error) {
	windows, err := a.Commands.Windows(c, c.App)
	if err != nil {
		return nil, err
	}
	now := time.Now()
	response := &argo.ApplicationSyncWindowsResponse{CanSync: windows.Permit(now, true, time.Time{}) == nil}
	for _, w := range windows {
		shown := argo.ApplicationSyncWindow{Kind: w.Kind, Schedule: w.Schedule, Duration: w.Duration, ManualSync: w.ManualSync}
		if response.AssignedWindows = append(response.AssignedWindows, shown); w.Active(now) {
			response.ActiveWindows = append(response.ActiveWindows, shown)
		}
	}
	return response, nil
}

func (a *API) revisionMetadata(c *gate.Call, q *argo.RevisionMetadataQuery) (*argo.RevisionMetadata, error) {
	sources := c.App.Spec.AllSources()
	if q.VersionID != nil {
		entry, err := command.HistoryEntry(c.App, int64(*q.VersionID))
		if err != nil {
			return nil, err
		}
		sources = entry.AllSources()
	}
	if q.SourceIndex < 0 || int(q.SourceIndex) >= len(sources) {
		return nil, fault.Invalid.Errorf("source index %d is out of range: there are %d sources", q.SourceIndex, len(sources))
	}
	src := sources[q.SourceIndex]
	src.TargetRevision = q.Revision
	commit, err := a.Commands.Commit(c, c.App, src)
	if err != nil {
		return nil, err
	}
	return &argo.RevisionMetadata{Author: commit.Author, Date: new(metav1.NewTime(commit.Date)), Tags: commit.Tags, Message: commit.Message}, nil
}
