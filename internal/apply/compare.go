package apply

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"slipway.dev/slipway/internal/live"
)

const (
	// parallel is how many requests one application has under way at once.
	parallel     = 8
	predictTries = 3
)

// Scope is one application's access to its cluster.
type Scope struct {
	// Client has the rights that the application's project gives it.
	Client  *live.Client
	Cache   *live.Cache
	Catalog *live.Catalog
	// Permit says why an object may not be read, written or deleted.
	Permit  func(live.Key) error
	Ignore  Ignore
	Options Options
}

// Item is an object that the source wants, or the cluster has, or both.
type Item struct {
	live.Key
	// Target is nil for an object that the source no longer has.
	Target *Target
	// Live is nil for an object that does not exist.
	Live *live.Object
	// Differs says that applying the target would change the cluster.
	Differs bool
	// Forbidden says why the application may not touch the object.
	Forbidden error
	// SharedWith is another application that owns the object and still wants it.
	SharedWith string
}

// Directives returns the target's directives, or else the live object's.
func (i Item) Directives() Directives {
	if i.Target != nil {
		return i.Target.Directives
	}
	return i.Live.Directives
}

// Version returns the object's API version.
func (i Item) Version() string {
	if i.Target != nil {
		return i.Target.Version
	}
	return i.Live.Version
}

// Extraneous reports whether the object is to be pruned.
func (i Item) Extraneous() bool { return i.Target == nil && !i.Directives().Hook() }

// verdict is the last comparison that needed the server, and the live state that it holds for.
type verdict struct {
	// fields is set after our own apply: the target holds while they stay as they were.
	fields  live.Digest
	content live.Digest
	differs bool
	// refusal is why the server would not take the target.
	refusal error
}

// Interest returns what the cache must know to compare and sync these targets.
func (s *Scope) Interest(d *Desired) live.Interest {
	var interest live.Interest
	for _, t := range d.Targets {
		switch {
		case s.Permit(t.Key) != nil:
		case t.generated:
			interest.Kinds = append(interest.Kinds, t.GroupKind())
		case t.Directives.Hook():
			interest.Reads = append(interest.Reads, t.Key)
		default:
			interest.Wants = append(interest.Wants, t.Key)
		}
	}
	return interest
}

// Compare sets the targets beside the cluster. Hooks appear only as the live
// objects that they left. The cache must have been awaited for Interest.
func (s *Scope) Compare(ctx context.Context, d *Desired) ([]Item, error) {
	items := make([]Item, 0, len(d.Targets))
	wanted := make(map[live.Key]bool, len(d.Targets))
	var doubtful []int
	for _, key := range d.skipped {
		wanted[key] = true
	}
	for _, t := range d.Targets {
		if t.Directives.Hook() {
			// An object that has just become a hook is not for pruning.
			if object := s.Cache.Get(t.Key); object != nil && !Directives(object.Directives).Hook() {
				wanted[t.Key] = true
			}
			continue
		}
		wanted[t.Key] = true
		item, certain := s.compareLocally(d, t)
		if !certain {
			doubtful = append(doubtful, len(items))
		}
		items = append(items, item)
	}
	if err := each(doubtful, func(i int) error { return s.compareOnServer(ctx, d, &items[i]) }); err != nil {
		return nil, err
	}
	for i := range items {
		if item := &items[i]; item.Differs && item.Live != nil {
			for _, other := range s.Cache.Wanters(item.Key, d.App) {
				if d.Tracking.Name(other) == item.Live.Owner {
					item.SharedWith = other
				}
			}
		}
	}
	for _, object := range s.Cache.Owned(d.App) {
		// An object that another application wants is left for it to take over.
		if !wanted[object.Key] && !object.Controlled && s.Permit(object.Key) == nil && len(s.Cache.Wanters(object.Key, d.App)) == 0 {
			items = append(items, Item{Key: object.Key, Live: object})
		}
	}
	return items, nil
}

func (s *Scope) compareLocally(d *Desired, t *Target) (item Item, certain bool) {
	item = Item{Key: t.Key, Target: t, Differs: true, Forbidden: s.Permit(t.Key)}
	if item.Forbidden != nil {
		return item, true
	}
	if item.Live = s.Cache.Get(t.Key); item.Live == nil {
		return item, true
	}
	// Many charts bring the same CRDs, so who owns one is no difference.
	if item.Live.Owner != d.Tracking.Name(d.App) && t.GroupKind() != live.KindCRD {
		return item, true
	}
	switch {
	case item.Live.Fields == t.fields || item.Live.Fields == t.verdict.fields:
		item.Differs = false
	case item.Live.Content == t.verdict.content:
		item.Differs = t.verdict.differs
	default:
		return item, false
	}
	return item, true
}

func (s *Scope) compareOnServer(ctx context.Context, d *Desired, item *Item) error {
	t := item.Target
	kind, served := s.Catalog.Kind(t.GroupKind(), t.Version)
	if !served {
		return nil
	}
	current, err := s.Client.Get(ctx, kind, t.Key)
	if err != nil {
		return t.Wrap(err)
	}
	if current == nil {
		item.Live = nil
		return nil
	}
	if item.Live.Owner == d.Tracking.Name(d.App) {
		// Until we own what an earlier tool set, a field dropped from the source would not show.
		if current, err = s.adopt(ctx, t, kind, current, ArgoManager); err != nil {
			return t.Wrap(err)
		}
	}
	prediction, err := s.Predict(ctx, d, t, current)
	if err != nil {
		return err
	}
	if item.Live, err = s.Cache.Observe(ctx, current); err != nil {
		return t.Wrap(err)
	}
	item.Differs = prediction.Differs
	t.verdict = verdict{content: item.Live.Content, differs: prediction.Differs, refusal: prediction.Refusal}
	return nil
}

// Prediction is what applying a target would do to a live object.
type Prediction struct {
	// Before and After are the object's content without the fields that are ignored.
	Before, After map[string]any
	Differs       bool
	// Refusal is why the server would not take the target. After is nil then.
	Refusal error
}

// Predict asks the server what applying a target would do. It changes nothing in
// the cluster, but replaces current if that turns out to be stale.
func (s *Scope) Predict(ctx context.Context, d *Desired, t *Target, current *unstructured.Unstructured) (Prediction, error) {
	return s.predict(ctx, d, t, current, nil)
}

// PredictAdoption is Predict for an object that Argo CD still manages. It also
// shows the fields that go once they are ours, because the source does not set them.
func (s *Scope) PredictAdoption(ctx context.Context, d *Desired, t *Target, current *unstructured.Unstructured) (Prediction, error) {
	p, err := s.predict(ctx, d, t, current, []string{ArgoManager})
	if err != nil || !p.Differs || p.Refusal != nil {
		return p, err
	}
	// Only a write takes over from the other managers.
	return s.predict(ctx, d, t, current, earlierManagers(t, s.Options.With(t.Directives)))
}

func (s *Scope) predict(ctx context.Context, d *Desired, t *Target, current *unstructured.Unstructured, adopted []string) (Prediction, error) {
	kind, _ := s.Catalog.Kind(t.GroupKind(), t.Version)
	for tries := 1; ; tries++ {
		wanted := d.Object(t)
		if t.GroupKind() == live.KindCRD {
			d.Tracking.CopyStamp(wanted, current)
		}
		// An ignored field may be one that cannot change, so the trial must not try to.
		err := s.Ignore.keepLive(ctx, wanted, current)
		var p Prediction
		if err == nil {
			p.Before, err = s.Ignore.strip(ctx, current, current)
		}
		if err != nil {
			return p, t.Wrap(err)
		}
		predicted, err := s.send(ctx, t, kind, wanted, true)
		if err == nil && len(adopted) > 0 {
			if predicted, err = s.withoutLeftovers(ctx, kind, predicted, adopted); apierrors.IsConflict(err) && tries < predictTries {
				continue
			}
		}
		if live.Transient(err) {
			return p, t.Wrap(err)
		}
		if err != nil {
			p.Differs, p.Refusal = true, err
			return p, nil
		}
		if predicted.GetResourceVersion() != current.GetResourceVersion() && tries < predictTries {
			// Somebody wrote between the two requests, and their change is not our difference.
			if again, err := s.Client.Get(ctx, kind, t.Key); err == nil && again != nil {
				*current = *again
				continue
			}
		}
		if p.After, err = s.Ignore.strip(ctx, predicted, current); err != nil {
			return p, t.Wrap(err)
		}
		p.Differs = live.DigestOf(p.Before) != live.DigestOf(p.After)
		return p, nil
	}
}

// Unserved reports whether a target is of a kind that the cluster does not serve.
func (s *Scope) Unserved(d *Desired) bool {
	return slices.ContainsFunc(d.Targets, func(t *Target) bool {
		_, served := s.Catalog.Kind(t.GroupKind(), t.Version)
		return !served
	})
}
