package release

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kubejson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/watch"

	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/app/evidence"
	"slipway.dev/slipway/internal/health"
	"slipway.dev/slipway/internal/live"
)

var (
	kindJob = schema.GroupKind{Group: "batch", Kind: "Job"}
	errGone = errors.New("it was deleted")
)

// follow calls done with an object and each later state of it, until that says
// yes or fails. A watch sees the outcome of a Job that is deleted as it ends.
func (r *run) follow(ctx context.Context, kind live.Kind, object *unstructured.Unstructured, done func(*unstructured.Unstructured) (bool, error)) error {
	for {
		if ok, err := done(object); ok || err != nil {
			return err
		}
		if ok, err := r.watch(ctx, kind, object, done); ok {
			return err
		}
		// The watch broke, or the caller may not watch.
		if err := sleep(ctx, time.Second); err != nil {
			return err
		}
		switch now, err := r.client.Get(ctx, kind, live.KeyOf(object)); {
		case live.Transient(err):
		case err != nil:
			return err
		case now == nil || now.GetUID() != object.GetUID():
			return errGone
		default:
			object = now
		}
	}
}

func (r *run) watch(ctx context.Context, kind live.Kind, object *unstructured.Unstructured, done func(*unstructured.Unstructured) (bool, error)) (decided bool, err error) {
	body, err := r.client.Request(http.MethodGet, kind, object.GetNamespace()).Param("watch", "true").
		Param("fieldSelector", "metadata.name="+object.GetName()).Param("resourceVersion", object.GetResourceVersion()).Stream(ctx)
	if err != nil {
		return false, err
	}
	defer func() { _ = body.Close() }()
	for decoder := json.NewDecoder(body); ; {
		var event struct {
			Type   watch.EventType
			Object json.RawMessage
		}
		var state unstructured.Unstructured
		if decoder.Decode(&event) != nil || event.Type == watch.Error || kubejson.Unmarshal(event.Object, &state.Object) != nil {
			return false, nil
		}
		if ok, err := done(&state); ok || err != nil {
			return true, err
		}
		if event.Type == watch.Deleted {
			return true, errGone
		}
	}
}

func (r *run) awaitGone(ctx context.Context, kind live.Kind, object *unstructured.Unstructured) error {
	now, err := r.client.Get(ctx, kind, live.KeyOf(object))
	if now == nil || now.GetUID() != object.GetUID() {
		return err
	}
	if err := r.follow(ctx, kind, now, func(*unstructured.Unstructured) (bool, error) { return false, nil }); !errors.Is(err, errGone) {
		return fmt.Errorf("waiting for it to be deleted: %w", err)
	}
	return nil
}

// awaitHealthy fails at once if health is out of reach. At the deadline it says what was missing.
func (r *run) awaitHealthy(ctx context.Context, kind live.Kind, object *unstructured.Unstructured) error {
	var last health.Result
	err := r.follow(ctx, kind, object, func(state *unstructured.Unstructured) (bool, error) {
		last = health.Of(state)
		final := state.GetKind() != "Pod" || text(state, "status", "phase") == "Failed"
		if last.Status == v1alpha1.HealthDegraded && final && !health.Custom(live.KeyOf(state).GroupKind()) {
			return false, errors.New(last.Message)
		}
		return last.Good() || last.Status == v1alpha1.HealthSuspended, nil
	})
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("timed out after %s: %s", r.timeout(), last.Message)
	}
	return err
}

// awaited reports whether --wait covers a kind. As in Helm, an Ingress or an autoscaler holds nothing up.
func (r *run) awaited(kind schema.GroupKind) bool {
	if kind == kindJob {
		return r.Options.WaitForJobs
	}
	return kind.Group == "apps" || health.Custom(kind) || slices.Contains([]schema.GroupKind{kindPod, live.KindClaim, live.KindCRD, {Kind: "Service"}}, kind)
}

func (r *run) awaitReady(ctx context.Context) error {
	if len(r.objects) > 0 {
		r.say("waiting for the objects to be ready")
	}
	group, waiting := errgroup.WithContext(ctx)
	for _, o := range r.objects {
		if !r.awaited(o.GroupKind()) {
			continue
		}
		group.Go(func() error {
			err := r.persistFor(waiting, r.timeout(), func(ctx context.Context) error {
				kind, current, err := r.find(ctx, o.Key)
				switch {
				case current != nil:
					return r.awaitHealthy(ctx, kind, current)
				case err == nil && o.GroupKind() != kindJob: // A Job may have ended and expired already.
					return errGone
				}
				return err
			})
			return r.explain(waiting, o.Key, err)
		})
	}
	return group.Wait()
}

// explain adds an object's name, events and logs to its error.
func (r *run) explain(ctx context.Context, key live.Key, err error) error {
	if err == nil || ctx.Err() != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	return fmt.Errorf("%s: %w%s", key, err, evidence.Reader{Client: r.client, Catalog: r.client.Known()}.Report(ctx, key))
}
