// Package bundle keeps a fixed set of objects in a cluster: a sync with no Application.
//
// The objects carry all its state. One Deployment among them says whether the
// bundle is installed and whether it works.
package bundle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/app/evidence"
	"slipway.dev/slipway/internal/apply"
	"slipway.dev/slipway/internal/health"
	"slipway.dev/slipway/internal/live"
	"slipway.dev/slipway/internal/render"
	"slipway.dev/slipway/internal/settings"
)

// Spec describes a bundle.
type Spec struct {
	// Installation marks the objects, and so keeps a server from taking them for an Application's.
	Installation string
	// Command is what installs the bundle, for messages.
	Command string
	// Namespace and Name are the Deployment's. The namespace is made, and never removed.
	Namespace, Name string
	// Objects is YAML.
	Objects []byte
	// Optional are kinds that an earlier Objects may have had, and that are pruned all the same.
	Optional []schema.GroupKind
	Progress io.Writer
}

// Bundle is a Spec in one cluster.
type Bundle struct {
	Spec
	client  *live.Client
	catalog *live.Catalog
	desired *apply.Desired
	shown   string
}

// Open asks the cluster which kinds it serves.
func Open(ctx context.Context, cluster *rest.Config, spec Spec) (b *Bundle, err error) {
	b = &Bundle{Spec: spec}
	if b.client, err = live.NewClient(cluster); err != nil {
		return nil, err
	}
	if b.catalog, err = b.client.Catalog(ctx); err != nil {
		return nil, err
	}
	objects, err := render.Parse("objects.yaml", spec.Objects)
	if err != nil {
		return nil, err
	}
	owner := apply.Owner{App: b.owner(), Namespace: b.Namespace, Tracking: b.tracking()}
	b.desired, err = apply.Prepare(objects, owner, b.catalog, func(schema.GroupKind) bool { return false })
	return b, err
}

// Unserved lists the objects whose kind the cluster lacks.
func (b *Bundle) Unserved() (keys []live.Key) {
	for _, t := range b.desired.Targets {
		if _, served := b.catalog.Kind(t.GroupKind(), ""); !served {
			keys = append(keys, t.Key)
		}
	}
	return keys
}

// Get returns an object of the bundle's namespace, or nil. Its kind is one that every cluster has.
func (b *Bundle) Get(ctx context.Context, group, kind, name string) (*unstructured.Unstructured, error) {
	served, key := b.locate(group, kind, name)
	return b.client.Get(ctx, served, key)
}

func (b *Bundle) locate(group, kind, name string) (live.Kind, live.Key) {
	key := live.Key{Group: group, Kind: kind, Namespace: b.Namespace, Name: name}
	served, _ := b.catalog.Kind(key.GroupKind(), "")
	return served, key
}

func (b *Bundle) owner() string           { return b.Namespace + "." + b.Name }
func (b *Bundle) tracking() live.Tracking { return live.Tracking{Installation: b.Installation} }

// Installed reports whether the Deployment is there. Somebody else's of that name is an error.
func (b *Bundle) Installed(ctx context.Context) (bool, error) {
	found, err := b.Get(ctx, "apps", "Deployment", b.Name)
	if found != nil && b.tracking().Owner(found) != b.owner() {
		return false, fmt.Errorf("the Deployment %s/%s was not made by '%s'", b.Namespace, b.Name, b.Command)
	}
	return found != nil, err
}

func (b *Bundle) scope(ctx context.Context) (apply.Scope, error) {
	s := apply.Scope{Client: b.client, Catalog: b.catalog, Permit: func(live.Key) error { return nil }, Options: apply.Options{"CreateNamespace=true"}}
	s.Ignore.Known = func(schema.GroupKind) []settings.KnownField { return nil }
	interest := s.Interest(b.desired)
	interest.Kinds = append(interest.Kinds, b.Optional...)
	s.Cache = live.NewCache(ctx, b.client, live.Rules{Tracking: b.tracking(), Health: health.Of}, nil, func(string) {})
	s.Cache.Declare(b.owner(), interest)
	return s, s.Cache.Await(ctx, b.owner(), b.catalog)
}

// Apply makes the cluster follow Objects, and waits until the Deployment is healthy.
func (b *Bundle) Apply(ctx context.Context) error {
	scope, err := b.scope(ctx)
	if err != nil {
		return err
	}
	sync := &apply.Sync{
		Scope: scope, Host: alone{}, Desired: b.desired, Operation: &v1alpha1.SyncOperation{Prune: true}, Result: &v1alpha1.SyncOperationResult{},
		Attempt: time.Now().String(), Applied: &time.Time{}, Spare: func([]apply.Item) map[live.Key]string { return nil },
	}
	err = b.await(ctx, func() (string, error) {
		outcome, err := sync.Step(ctx)
		switch {
		case err != nil || outcome.Phase == v1alpha1.OperationSucceeded:
			return "", err
		case outcome.Phase.Completed():
			return "", errors.New(outcome.Message)
		}
		return outcome.Message, nil
	})
	if err != nil {
		return err
	}
	return b.awaitHealth(ctx)
}

// Remove deletes the objects, and waits until they and their pods are gone.
func (b *Bundle) Remove(ctx context.Context) error {
	scope, err := b.scope(ctx)
	if err != nil {
		return err
	}
	return b.await(ctx, func() (string, error) {
		return scope.Remove(ctx, b.owner(), live.Key{}, metav1.DeletePropagationForeground, true)
	})
}

// Restart replaces the Deployment's pods, and waits until it is healthy.
func (b *Bundle) Restart(ctx context.Context) error {
	kind, key := b.locate("apps", "Deployment", b.Name)
	patch := fmt.Appendf(nil, `{"spec":{"template":{"metadata":{"annotations":{"kubectl.kubernetes.io/restartedAt":%q}}}}}`, time.Now().Format(time.RFC3339Nano))
	if _, err := b.client.Patch(ctx, "slipway-restart", kind, key, types.MergePatchType, patch); err != nil {
		return err
	}
	return b.awaitHealth(ctx)
}

// Trouble says what is wrong with the Deployment, or "" if it is healthy.
func (b *Bundle) Trouble(ctx context.Context) (string, error) {
	trouble, _, err := b.trouble(ctx)
	return trouble, err
}

// trouble also says whether waiting will not help. Both come from one look at the pods, so that a final trouble names its cause.
func (b *Bundle) trouble(ctx context.Context) (trouble string, final bool, err error) {
	found, err := b.Get(ctx, "apps", "Deployment", b.Name)
	if found == nil {
		return "the Deployment is missing", false, err
	} else if result := health.Of(found); !result.Good() {
		obstacle := b.evidence().Obstacle(ctx, live.KeyOf(found))
		return fmt.Sprintf("the Deployment is %s: %s", result.Status, cmp.Or(obstacle.Message, result.Message)), obstacle.Final, nil
	}
	return "", false, nil
}

func (b *Bundle) evidence() evidence.Reader {
	return evidence.Reader{Client: b.client, Catalog: b.catalog}
}

// awaitHealth ends early if waiting will not help. Its error has the events and the log of the pod that fails.
func (b *Bundle) awaitHealth(ctx context.Context) error {
	_, key := b.locate("apps", "Deployment", b.Name)
	err := b.await(ctx, func() (string, error) {
		trouble, final, err := b.trouble(ctx)
		if final {
			return "", errors.New(trouble)
		}
		return trouble, err
	})
	if err != nil {
		return fmt.Errorf("%w%s", err, b.evidence().Report(context.WithoutCancel(ctx), key))
	}
	return nil
}

// await repeats step, and shows what it waits for, until that is "".
func (b *Bundle) await(ctx context.Context, step func() (string, error)) error {
	for {
		waiting, err := step()
		if live.Transient(err) && ctx.Err() == nil {
			// A conflict, mostly: a controller has written an object's status since the cache saw it.
			waiting, err = "trying again after: "+err.Error(), nil
		}
		if err != nil && ctx.Err() != nil && b.shown != "" {
			return fmt.Errorf("gave up while %s", b.shown)
		} else if err != nil || waiting == "" {
			return err
		} else if waiting != b.shown {
			b.shown = waiting
			fmt.Fprintln(b.Progress, waiting)
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("gave up while %s", waiting)
		case <-time.After(250 * time.Millisecond):
		}
	}
}

// alone is the host of a sync that has no hooks to record and no other application to wait for.
type alone struct{}

func (alone) Checkpoint(context.Context) error                       { return nil }
func (alone) OthersCaughtUp() bool                                   { return true }
func (alone) Obstacle(context.Context, *live.Object) health.Obstacle { return health.Obstacle{} }
func (alone) Evidence(context.Context, live.Key) string              { return "" }
