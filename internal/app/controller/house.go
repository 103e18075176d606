package controller

import (
	"context"
	"strings"
	"sync/atomic"
	"time"

	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/live"
	"slipway.dev/slipway/internal/source"
)

const (
	houseTick = 5 * time.Second
	// rediscoverEvery is how late a chart may learn of a CRD that somebody else installed.
	rediscoverEvery = 3 * time.Minute
	collectEvery    = time.Hour
)

// keepHouse does the periodic work until ctx ends.
func (c *controller) keepHouse(ctx context.Context) {
	tick := time.NewTicker(houseTick)
	defer tick.Stop()
	catalogs := map[string]*live.Catalog{}
	swept, collected := time.Now(), time.Now()
	var collecting atomic.Bool
	for {
		select {
		case <-ctx.Done():
			return
		case <-c.Reconfigured:
			c.addWhere(func(*v1alpha1.Application) bool { return true })
			continue
		case <-tick.C:
		}
		sweeping := time.Since(swept) > rediscoverEvery
		for _, cache := range c.caches.sweep() {
			cluster := cache.cluster
			if known := cluster.Client.Known(); known != catalogs[cluster.Server] {
				if catalogs[cluster.Server] != nil {
					c.addWhere(func(app *v1alpha1.Application) bool {
						return app.Spec.Destination.Server == cluster.Server || app.Spec.Destination.Name == cluster.Name
					})
				}
				catalogs[cluster.Server] = known
			}
			if sweeping {
				swept = time.Now()
				cache.Sweep()
				// The watches report a cluster that is down; here the old catalog just stays.
				go func() { _, _ = cluster.Client.Rediscover(ctx, time.Now().Add(-houseTick)) }()
			}
		}
		if time.Since(collected) > collectEvery && collecting.CompareAndSwap(false, true) {
			collected = time.Now()
			go func() {
				defer collecting.Store(false)
				if err := c.Uploads.Collect(ctx, uploadsInUse(c.store.Apps.List())); err != nil {
					c.Log.Warn("deleting unused uploads", "error", err)
				}
			}()
		}
	}
}

// uploadsInUse returns the digests of the uploads that a spec, an operation or a history refers to.
func uploadsInUse(apps []*v1alpha1.Application) map[string]bool {
	used := map[string]bool{}
	note := func(sources []v1alpha1.ApplicationSource, revisions []string) {
		for i, s := range sources {
			if strings.HasPrefix(s.RepoURL, source.UploadScheme) {
				used[s.TargetRevision] = true
				if i < len(revisions) {
					used[revisions[i]] = true
				}
			}
		}
	}
	for _, app := range apps {
		note(app.Spec.AllSources(), nil)
		if app.Operation != nil && app.Operation.Sync != nil {
			note(app.Operation.Sync.AllSources(), app.Operation.Sync.AllRevisions())
		}
		if state := app.Status.OperationState; state != nil && state.SyncResult != nil {
			note(state.SyncResult.AllSources(), state.SyncResult.AllRevisions())
		}
		for _, entry := range app.Status.History {
			note(entry.AllSources(), entry.AllRevisions())
		}
	}
	return used
}
