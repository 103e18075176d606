package command

import (
	"cmp"
	"context"
	"slices"

	"slipway.dev/slipway/internal/api/argo"
	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/source"
)

// Pick returns a revision for each source of an Application: the one that picks names, or "".
func Pick(app *v1alpha1.Application, picks argo.Revisions) ([]string, error) {
	revisions := make([]string, len(app.Spec.AllSources()))
	if len(picks.Revisions) != len(picks.SourcePositions) {
		return nil, fault.Invalid.Errorf("%d revisions are given for %d source positions", len(picks.Revisions), len(picks.SourcePositions))
	}
	if picks.Revision != "" {
		if len(revisions) != 1 {
			return nil, fault.Invalid.Errorf("application %s has %d sources: give revisions with their source positions", app.Name, len(revisions))
		}
		revisions[0] = picks.Revision
	}
	for i, position := range picks.SourcePositions {
		if position < 1 || position > int64(len(revisions)) {
			return nil, fault.Invalid.Errorf("source position %d is out of range: application %s has %d sources", position, app.Name, len(revisions))
		}
		if slices.Contains(picks.SourcePositions[:i], position) {
			return nil, fault.Invalid.Errorf("sourcePositions has %d twice", position)
		}
		if picks.Revision != "" && picks.Revision != picks.Revisions[i] {
			return nil, fault.Invalid.Errorf("revision and revisions disagree: give one of them")
		}
		revisions[position-1] = picks.Revisions[i]
	}
	return revisions, nil
}

// Overrides reports whether any of revisions differs from the target of its source.
func Overrides(app *v1alpha1.Application, revisions []string) bool {
	for i, src := range app.Spec.AllSources() {
		if revisions[i] != "" && revisions[i] != cmp.Or(src.TargetRevision, "HEAD") {
			return true
		}
	}
	return false
}

// Resolve asks the repositories what revisions, or else the sources' targets, point at now.
func (c *Commands) Resolve(ctx context.Context, app *v1alpha1.Application, revisions []string) ([]string, error) {
	if err := c.check(ctx, app, false); err != nil {
		return nil, err
	}
	resolved := make([]string, len(revisions))
	for i, src := range app.Spec.AllSources() {
		src.TargetRevision = cmp.Or(revisions[i], src.TargetRevision)
		var err error
		if resolved[i], err = c.resolve(ctx, app, src); err != nil {
			return nil, err
		}
	}
	return resolved, nil
}

func (c *Commands) resolve(ctx context.Context, app *v1alpha1.Application, src v1alpha1.ApplicationSource) (string, error) {
	ref := source.RefOf(src, app.Spec.ProjectName())
	if err := c.Sources.Refresh(ctx, ref); err != nil {
		return "", fault.Precondition.Errorf("%w", err)
	}
	snapshot, err := c.Sources.Snapshot(ctx, ref)
	if err != nil {
		return "", fault.Precondition.Errorf("%w", err)
	}
	return snapshot.Revision(), nil
}

// Suppose returns a copy of an Application in which one source is an upload, or
// is pinned to what a revision, or else its own target, points at now.
func (c *Commands) Suppose(ctx context.Context, app *v1alpha1.Application, r *argo.PreviewRequest) (*v1alpha1.Application, error) {
	if err := c.check(ctx, app, false); err != nil {
		return nil, err
	}
	app = app.DeepCopy()
	sources := app.Spec.AllSources()
	if r.SourcePosition == 0 && len(sources) > 1 && r.Upload+r.Revision != "" || r.SourcePosition < 0 || r.SourcePosition > int64(len(sources)) {
		return nil, fault.Invalid.Errorf("application %s has %d sources: say which one is meant, counting from 1", app.Name, len(sources))
	}
	src := &sources[max(r.SourcePosition, 1)-1]
	if r.Upload != "" {
		src.RepoURL, src.TargetRevision, src.Chart, src.TagPrefix = source.UploadScheme+app.Name, r.Upload, "", ""
		// A source that only lends its files to others has no path, and must not gain one.
		if src.Path != "" || src.Ref == "" {
			src.Path = cmp.Or(r.Path, ".")
		}
	} else {
		src.TargetRevision = cmp.Or(r.Revision, src.TargetRevision)
		var err error
		if src.TargetRevision, err = c.resolve(ctx, app, *src); err != nil {
			return nil, err
		}
	}
	if len(app.Spec.Sources) == 0 {
		app.Spec.Source = src
	}
	return app, nil
}

// Commit describes the revision that one of an Application's sources, present or past, points at.
func (c *Commands) Commit(ctx context.Context, app *v1alpha1.Application, src v1alpha1.ApplicationSource) (commit source.Commit, err error) {
	rules, _, err := c.placement(ctx, app)
	if err == nil {
		err = rules.Source(src.RepoURL)
	}
	if err == nil {
		commit, err = c.Sources.Metadata(ctx, source.RefOf(src, rules.Name))
	}
	if err != nil {
		return commit, fault.Precondition.Errorf("%w", err)
	}
	return commit, nil
}
