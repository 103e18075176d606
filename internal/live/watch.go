package live

import (
	"context"
	"encoding/json"
	"fmt"
	"hash/maphash"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
)

const (
	// outageGrace is how long a broken watch still answers. It rides out a restart
	// of the API server without a status write for every application.
	outageGrace = 20 * time.Second
	firstRetry  = 100 * time.Millisecond
	lastRetry   = 5 * time.Second
)

var nameSeed = maphash.MakeSeed()

type watchKey struct {
	kind      schema.GroupKind
	namespace string
}

// kindWatch feeds the cache with one kind. The cache's lock guards its fields.
type kindWatch struct {
	cache  *Cache
	key    watchKey
	kind   Kind
	cancel context.CancelFunc
	// tried is closed when the first listing has succeeded or failed.
	tried chan struct{}

	failure error
	stopped bool
	// revision is how far the watch has come.
	revision uint64
	// others holds a hash of the name of each object that exists and is not kept.
	// It lets a new application learn that an object is absent with no request.
	others map[uint64]struct{}
}

// ensure returns the watches of a kind, starting those that are missing.
func (c *Cache) ensure(kind Kind) []*kindWatch {
	namespaces := c.namespaces
	if len(namespaces) == 0 || !kind.Namespaced {
		namespaces = []string{""}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	watches := make([]*kindWatch, len(namespaces))
	for i, namespace := range namespaces {
		key := watchKey{schema.GroupKind{Group: kind.Group, Kind: kind.Kind}, namespace}
		w := c.watches[key]
		if w != nil && w.kind != kind {
			w.stop()
		}
		if w == nil || w.stopped {
			ctx, cancel := context.WithCancel(c.ctx)
			w = &kindWatch{cache: c, key: key, kind: kind, cancel: cancel, tried: make(chan struct{}), others: map[uint64]struct{}{}}
			c.watches[key] = w
			go w.run(ctx)
		}
		watches[i] = w
	}
	return watches
}

// watchOf returns the watch that covers an object, or nil. The caller holds the lock.
func (c *Cache) watchOf(key Key) *kindWatch {
	if w := c.watches[watchKey{key.GroupKind(), ""}]; w != nil {
		return w
	}
	return c.watches[watchKey{key.GroupKind(), key.Namespace}]
}

func (w *kindWatch) await(ctx context.Context) error {
	select {
	case <-w.tried:
	case <-ctx.Done():
		return fmt.Errorf("listing %s: %w", w.kind.Resource, ctx.Err())
	}
	w.cache.mu.RLock()
	defer w.cache.mu.RUnlock()
	if w.stopped {
		return fmt.Errorf("listing %s: the kind was changed or removed: %w", w.kind.Resource, context.Canceled)
	}
	if w.failure != nil {
		return fmt.Errorf("listing %s: %w", w.kind.Resource, w.failure)
	}
	return nil
}

func (w *kindWatch) run(ctx context.Context) {
	var version string
	var brokenSince time.Time
	retry := firstRetry
	working := func() {
		brokenSince = time.Time{}
		w.report(nil)
	}
	for ctx.Err() == nil {
		began := time.Now()
		var err error
		if version == "" {
			if version, err = w.list(ctx); err == nil {
				working()
				continue
			}
			version = ""
		} else {
			err = w.cache.client.watch(ctx, w.kind, w.key.namespace, version, working, func(event watch.EventType, raw []byte) error {
				meta, err := w.take(event, raw)
				if err == nil {
					version = meta.ResourceVersion
				}
				return err
			})
		}
		if err != nil && !Transient(err) {
			version = ""
		}
		if apierrors.IsNotFound(err) && w.kindRemoved(ctx) {
			break
		}
		if err != nil && !apierrors.IsResourceExpired(err) {
			if brokenSince.IsZero() {
				brokenSince = time.Now()
			}
			if !w.wasTried() || !Transient(err) || time.Since(brokenSince) > outageGrace {
				w.report(err)
			}
		}
		if time.Since(began) > lastRetry {
			retry = firstRetry
		}
		select {
		case <-time.After(retry):
		case <-ctx.Done():
		}
		retry = min(2*retry, lastRetry)
	}
	w.cache.mu.Lock()
	w.stop()
	w.cache.mu.Unlock()
	w.report(context.Canceled)
}

func (w *kindWatch) kindRemoved(ctx context.Context) bool {
	catalog, err := w.cache.client.Rediscover(ctx, time.Now())
	if err != nil || catalog.Broken(w.kind.Group) != nil {
		return false
	}
	_, served := catalog.Kind(w.key.kind, w.kind.Version)
	return !served
}

func (w *kindWatch) wasTried() bool {
	select {
	case <-w.tried:
		return true
	default:
		return false
	}
}

// report records whether the watch works, and tells its users when that changes.
func (w *kindWatch) report(failure error) {
	c := w.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	if (w.failure == nil) != (failure == nil) && c.ctx.Err() == nil {
		for app, interest := range c.interests {
			if slices.Contains(interest.kinds(), w.key.kind) {
				c.changed(app)
			}
		}
	}
	w.failure = failure
	if !w.wasTried() {
		close(w.tried)
	}
}

// list brings the cache level with a fresh listing.
func (w *kindWatch) list(ctx context.Context) (string, error) {
	seen := map[uint64]struct{}{}
	version, err := w.cache.client.list(ctx, w.kind, w.key.namespace, func(raw []byte) error {
		meta, err := w.take("", raw)
		if err == nil {
			seen[nameHash(meta.Namespace, meta.Name)] = struct{}{}
		}
		return err
	})
	if err != nil {
		return "", err
	}
	c := w.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	if w.stopped {
		return "", context.Canceled
	}
	w.revision = Revision(version)
	for key, object := range c.objects {
		if c.watchOf(key) != w {
			continue
		}
		hash := nameHash(key.Namespace, key.Name)
		if _, listed := seen[hash]; !listed && object.revision <= w.revision {
			c.set(key, nil)
		}
		delete(seen, hash)
	}
	w.others = seen
	return version, nil
}

// take applies one event, or with an empty type one item of a listing.
func (w *kindWatch) take(event watch.EventType, raw []byte) (*header, error) {
	var envelope struct {
		Metadata header `json:"metadata"`
	}
	if err := json.Unmarshal(raw, &envelope); err != nil {
		return nil, err
	}
	c, meta := w.cache, &envelope.Metadata
	key := Key{w.kind.Group, w.kind.Kind, meta.Namespace, meta.Name}
	revision := Revision(meta.ResourceVersion)

	c.mu.Lock()
	defer c.mu.Unlock()
	known := c.objects[key]
	switch {
	case w.stopped || event == watch.Bookmark:
	case event == watch.Deleted:
		delete(w.others, nameHash(key.Namespace, key.Name))
		if known != nil && known.revision <= revision {
			c.set(key, nil)
		}
	case known != nil && revision != 0 && known.revision >= revision:
		// The writer has shown us this state already.
	case known == nil && len(c.wanters[key])+len(c.readers[key]) == 0 && c.rules.Tracking.owner(key, meta) == "":
		w.others[nameHash(key.Namespace, key.Name)] = struct{}{}
	default:
		// Summarising may run a user's health script, so it happens outside the lock.
		c.mu.Unlock()
		object, err := decode(w.kind, raw)
		var summary *Object
		if err == nil {
			summary = c.rules.summarise(object)
		}
		c.mu.Lock()
		if err != nil {
			return nil, err
		}
		if !w.stopped {
			w.put(summary)
		}
	}
	if event != "" {
		w.revision = revision
	}
	return meta, nil
}

// put stores an object unless a newer state is known. The caller holds the lock.
func (w *kindWatch) put(object *Object) {
	if known := w.cache.objects[object.Key]; known == nil || known.revision < object.revision || object.revision == 0 {
		if object.HealthSince = time.Now(); known != nil && known.Health.Status == object.Health.Status && known.Fields == object.Fields {
			object.HealthSince = known.HealthSince
		}
		delete(w.others, nameHash(object.Namespace, object.Name))
		w.cache.set(object.Key, object)
	}
}

// passedOver reports whether an object exists and is not kept. The caller holds the lock.
func (w *kindWatch) passedOver(key Key) bool {
	_, exists := w.others[nameHash(key.Namespace, key.Name)]
	return exists && !w.stopped
}

// stop ends the watch and drops its objects. The caller holds the lock.
func (w *kindWatch) stop() {
	if w.stopped {
		return
	}
	w.cancel()
	w.stopped = true
	// A cache that is closed as a whole keeps its last state, so that a reconcile
	// still running does not take everything for missing.
	if w.cache.ctx.Err() != nil {
		return
	}
	for key := range w.cache.objects {
		if w.cache.watchOf(key) == w {
			w.cache.set(key, nil)
		}
	}
	delete(w.cache.watches, w.key)
}

func nameHash(namespace, name string) uint64 {
	return maphash.Comparable(nameSeed, [2]string{namespace, name})
}
