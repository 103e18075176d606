// Package command holds what people ask of Applications and AppProjects: create,
// change, sync, roll back, approve, delete. It knows no protocol and no caller's rights.
//
// A command only writes the object; the controller does the work. It takes the
// Application that the caller was authorized on, and refuses to go on if that
// has since been replaced or moved to another project.
package command

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/destination"
	"slipway.dev/slipway/internal/source"
	"slipway.dev/slipway/internal/store"
)

// Commands acts on the objects of one store.
type Commands struct {
	Store    *store.Store
	Sources  *source.Store
	Clusters *destination.Registry
	// Render says why an Application's sources cannot be rendered, or returns nil.
	Render func(context.Context, *v1alpha1.Application) error

	deleted *cache.Expiring
}

// patience is long because the controller writes often while it syncs.
var patience = wait.Backoff{Steps: 20, Duration: 5 * time.Millisecond, Factor: 1.3, Jitter: 0.5}

// edit applies change to the newest form of an Application, as often as it takes to win the write.
func (c *Commands) edit(ctx context.Context, app *v1alpha1.Application, change func(*v1alpha1.Application) error) (*v1alpha1.Application, error) {
	written, err := c.editThen(ctx, app, change, func(*v1alpha1.Application) error { return nil })
	if err == nil && (written.DeletionTimestamp == nil || len(written.Finalizers) > 0) {
		c.Store.Apps.Await(ctx, written)
	}
	return written, err
}

// editThen writes a change, and makes a further request about the outcome. If either meets a conflict, both are made again.
func (c *Commands) editThen(ctx context.Context, app *v1alpha1.Application, change, then func(*v1alpha1.Application) error) (*v1alpha1.Application, error) {
	apps := c.Store.Apps
	current := app
	var written *v1alpha1.Application
	var refusal error
	err := retry.RetryOnConflict(patience, func() (err error) {
		if current == nil {
			if current, err = apps.Client.Get(ctx, app.Name, metav1.GetOptions{}); err != nil {
				return err
			}
			if current.UID != app.UID || current.Spec.ProjectName() != app.Spec.ProjectName() {
				return fault.Conflict.Errorf("application %s was replaced or moved meanwhile: try again", app.Name)
			}
		}
		before := current
		current, written = nil, before.DeepCopy()
		if refusal = change(written); refusal != nil {
			return nil
		}
		if !equality.Semantic.DeepEqual(before, written) {
			if written, err = apps.Client.Update(ctx, written, metav1.UpdateOptions{}); err != nil {
				return err
			}
		}
		return then(written)
	})
	if refusal != nil {
		return nil, refusal
	}
	if err != nil {
		return nil, err
	}
	written.ManagedFields = nil
	return written, nil
}
