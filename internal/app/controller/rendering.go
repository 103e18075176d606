package controller

import (
	"context"
	"slices"

	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/app/binding"
	"slipway.dev/slipway/internal/live"
	"slipway.dev/slipway/internal/render"
	"slipway.dev/slipway/internal/settings"
)

// rendering is some sources at some revisions, made ready for the cluster.
type rendering struct {
	*binding.Prepared
	// content identifies what would be applied, and where.
	content   string
	revisions []string
	types     []v1alpha1.ApplicationSourceType
	// images are those that stacks build, which change once unbuilt are built, while content does not.
	images  string
	unbuilt []render.Image

	// What Prepared was made under, and what its remembered comparisons depend on.
	catalog  *live.Catalog
	settings *settings.Settings
	cache    *cache
	rules    live.Digest
	// request identifies the sources and revisions of a pinned rendering.
	request live.Digest
}

// prepare makes a rendering of a result, with as much of an earlier one as still holds.
func (p *pass) prepare(result *render.Result, earlier *rendering) (*rendering, error) {
	r := &rendering{
		content:   p.contentOf(result),
		revisions: result.Revisions, types: result.Types, images: result.Images, unbuilt: result.Unbuilt,
		catalog: p.scope.Catalog, settings: p.binding.Settings, cache: p.st.cache,
		rules: live.DigestOf([]any{p.app.Spec.IgnoreDifferences, p.scope.Options, p.binding.Rules.ResourceVersion}),
	}
	alike := earlier != nil && earlier.settings == r.settings && earlier.cache == r.cache && earlier.rules == r.rules
	if alike && earlier.content == r.content && earlier.images == r.images && earlier.catalog == r.catalog {
		r.Prepared = earlier.Prepared
		return r, nil
	}
	var err error
	if r.Prepared, err = p.binding.Prepare(result, p.scope.Catalog, p.st.values); err != nil {
		return nil, err
	}
	if err := checkFit(r.Targets); err != nil {
		return nil, err
	}
	if alike {
		r.Inherit(earlier.Desired)
	}
	return r, nil
}

// pin renders sources at fixed revisions, or takes the manifests given, and has
// the cache follow the result. It is kept while the request stays the same, so a
// chart with random output does not change in the middle of a sync.
func (p *pass) pin(ctx context.Context, sources []v1alpha1.ApplicationSource, revisions, manifests []string) (*rendering, error) {
	request := p.requestOf(sources, revisions, manifests)
	r := p.st.pinned
	switch {
	case p.head != nil && manifests == nil && slices.Equal(revisions, p.head.revisions) && equal(sources, p.app.Spec.AllSources()) && (r == nil || r.request != request):
		r = new(*p.head)
	case r == nil || r.request != request || r.catalog != p.scope.Catalog || r.cache != p.st.cache:
		result, err := binding.Literal(manifests)
		if manifests == nil {
			result, err = p.binding.Render(ctx, p.scope.Catalog, binding.Input{Sources: sources, Revisions: revisions, Values: p.st.values})
		}
		if err == nil {
			r, err = p.prepare(result, p.st.head)
		}
		if err != nil {
			return nil, err
		}
	default:
		return r, p.binding.CheckSources(sources)
	}
	r.request, p.st.pinned = request, r
	return r, p.declare(ctx)
}

func (p *pass) contentOf(result *render.Result) string {
	return result.Digest + " " + p.binding.Cluster.Server + " " + p.app.Spec.Destination.Namespace
}

func (p *pass) requestOf(sources []v1alpha1.ApplicationSource, revisions, manifests []string) live.Digest {
	return live.DigestOf([]any{sources, revisions, manifests, p.binding.Cluster.Server, p.app.Spec.Destination.Namespace})
}
