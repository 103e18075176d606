package client

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"time"

	"slipway.dev/slipway/internal/api/argo"
	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/api/v1alpha1"
)

// AppPath returns the route of an application, with more after it.
func AppPath(name, more string) string { return Path("/api/v1/applications/%s", name) + more }

// App returns an application. refresh is "", v1alpha1.RefreshNormal or v1alpha1.RefreshHard.
func (c *Client) App(ctx context.Context, name, refresh string) (*v1alpha1.Application, error) {
	app, err := Get[v1alpha1.Application](ctx, c, AppPath(name, ""), url.Values{"refresh": {refresh}})
	if fault.KindOf(err) == fault.Denied {
		return nil, fault.Denied.Errorf("application %q does not exist, or you may not see it", name)
	}
	return app, err
}

// Sync starts a sync.
func (c *Client) Sync(ctx context.Context, request argo.ApplicationSyncRequest) (*v1alpha1.Application, error) {
	return Do[v1alpha1.Application](ctx, c, http.MethodPost, AppPath(request.Name, "/sync"), nil, request)
}

// Upload stores a packed folder for an application.
func (c *Client) Upload(ctx context.Context, project, name string, archive []byte) (*argo.UploadResponse, error) {
	return Do[argo.UploadResponse](ctx, c, http.MethodPost, Path("/api/slipway/v1/projects/%s/applications/%s/uploads", project, name), nil, archive)
}

var errDone = errors.New("done")

// ErrDeleted says that the application which Follow was following is gone.
var ErrDeleted = errors.New("the application was deleted")

// Follow calls changed with app and then with each later state of it, until
// changed is done or fails. It carries on across a restart of the server.
func (c *Client) Follow(ctx context.Context, app *v1alpha1.Application, changed func(*v1alpha1.Application) (done bool, err error)) error {
	name, uid := app.Name, app.UID
	var verdict error
	visit := func(now *v1alpha1.Application) error {
		if now.UID != uid {
			return ErrDeleted
		}
		app = now
		var done bool
		if done, verdict = changed(now); done || verdict != nil {
			return errDone
		}
		return nil
	}
	for err := visit(app); ; {
		if err == nil {
			query := url.Values{"name": {name}, "resourceVersion": {app.ResourceVersion}}
			err = Stream(ctx, c, "/api/v1/stream/applications", query, func(event *argo.ApplicationWatchEvent) error {
				if event.Type == "DELETED" {
					return ErrDeleted
				}
				return visit(&event.Application)
			})
		}
		switch kind := fault.KindOf(err); {
		case errors.Is(err, errDone):
			return verdict
		case errors.Is(err, ErrDeleted), kind != fault.OK && kind != fault.Unavailable && kind != fault.OutOfRange && kind != fault.Unknown:
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(time.Second):
		}
		var now *v1alpha1.Application
		if now, err = c.App(ctx, name, ""); err == nil {
			err = visit(now)
		} else if fault.KindOf(err) == fault.Denied {
			return ErrDeleted
		}
	}
}
