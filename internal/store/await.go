package store

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/wait"
)

// catchUpTimeout bounds the wait for a watch. The write has happened either way.
const catchUpTimeout = 5 * time.Second

// Await waits until the cache holds an object as it was written, or later, so
// that whoever wrote it can read it back.
func (c *Collection[T, L]) Await(ctx context.Context, written T) {
	catchUp(ctx, func() bool {
		cached, ok := c.Get(written.GetName())
		if !ok {
			return false
		}
		order, err := resourceversion.CompareResourceVersion(cached.GetResourceVersion(), written.GetResourceVersion())
		return err != nil || order >= 0
	})
}

// AwaitDeletion waits until the cache shows that an object is gone or going.
func (c *Collection[T, L]) AwaitDeletion(ctx context.Context, deleted T) {
	catchUp(ctx, func() bool {
		cached, ok := c.Get(deleted.GetName())
		return !ok || cached.GetUID() != deleted.GetUID() || cached.GetDeletionTimestamp() != nil
	})
}

func catchUp(ctx context.Context, done func() bool) {
	_ = wait.PollUntilContextTimeout(ctx, 2*time.Millisecond, catchUpTimeout, true, func(context.Context) (bool, error) { return done(), nil })
}

// Snapshot returns all objects, and a version from which a watch misses no change to them.
func (c *Collection[T, L]) Snapshot() ([]T, string) {
	// The version is read first, and from the cache itself, so it is never ahead of the objects.
	version := c.informer.GetStore().LastStoreSyncResourceVersion()
	return c.List(), version
}
