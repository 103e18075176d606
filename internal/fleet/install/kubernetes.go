package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/app/evidence"
	"slipway.dev/slipway/internal/apply"
	"slipway.dev/slipway/internal/health"
	"slipway.dev/slipway/internal/live"
	"slipway.dev/slipway/internal/render"
	"slipway.dev/slipway/internal/settings"
)

// optionalKinds are those that a field switches on. They are watched even when it is off, so that they are pruned.
var optionalKinds = map[schema.GroupKind]string{
	{Group: "networking.k8s.io", Kind: "NetworkPolicy"}:      "netpol",
	{Group: "cert-manager.io", Kind: "Certificate"}:          "pki",
	{Group: "cert-manager.io", Kind: "Issuer"}:               "pki",
	{Group: "monitoring.coreos.com", Kind: "PrometheusRule"}: "prometheus_rule",
	{Group: "cilium.io", Kind: "CiliumL2AnnouncementPolicy"}: "l2_announcement",
}

// tracking keeps a Slipway server on the same cluster from taking the objects for an Application's.
var tracking = live.Tracking{Installation: "slipway-fleet"}

// kubernetes is a sync with no Application: its objects carry all its state.
type kubernetes struct {
	Options
	client  *live.Client
	catalog *live.Catalog
	shown   string
}

func (k *kubernetes) owner() string { return k.Config.Deployment.Namespace + "." + k.Config.Name }

func (k *kubernetes) plan() (string, error) {
	text, err := objects(k.Config)
	return string(text), err
}

func (k *kubernetes) locate(group, kind, name string) (live.Kind, live.Key) {
	key := live.Key{Group: group, Kind: kind, Namespace: k.Config.Deployment.Namespace, Name: name}
	served, _ := k.catalog.Kind(key.GroupKind(), "") // Every cluster has those that are asked for.
	return served, key
}

func (k *kubernetes) deployment(ctx context.Context) (*unstructured.Unstructured, error) {
	kind, key := k.locate("apps", "Deployment", k.Config.Name)
	return k.client.Get(ctx, kind, key)
}

func (k *kubernetes) exists(ctx context.Context) (bool, error) {
	cluster, err := k.Cluster()
	if err != nil {
		return false, err
	}
	if k.client, err = live.NewClient(cluster); err != nil {
		return false, err
	}
	if k.catalog, err = k.client.Catalog(ctx); err != nil {
		return false, err
	}
	found, err := k.deployment(ctx)
	if found != nil && tracking.Owner(found) != k.owner() {
		return false, fmt.Errorf("the Deployment %s/%s was not made by 'slipway fleet install'; choose another name", found.GetNamespace(), found.GetName())
	}
	return found != nil, err
}

func (k *kubernetes) scope(ctx context.Context) (apply.Scope, *apply.Desired, error) {
	s := apply.Scope{Client: k.client, Catalog: k.catalog, Permit: func(live.Key) error { return nil }, Options: apply.Options{"CreateNamespace=true"}}
	s.Ignore.Known = func(schema.GroupKind) []settings.KnownField { return nil }
	text, err := objects(k.Config)
	if err != nil {
		return s, nil, err
	}
	parsed, err := render.Parse("objects.yaml", text)
	if err != nil {
		return s, nil, err
	}
	owner := apply.Owner{App: k.owner(), Namespace: k.Config.Deployment.Namespace, Tracking: tracking}
	desired, err := apply.Prepare(parsed, owner, k.catalog, func(schema.GroupKind) bool { return false })
	if err != nil {
		return s, nil, err
	}
	interest := s.Interest(desired)
	for kind := range optionalKinds {
		interest.Kinds = append(interest.Kinds, kind)
	}
	s.Cache = live.NewCache(ctx, k.client, live.Rules{Tracking: tracking, Health: health.Of}, nil, func(string) {})
	s.Cache.Declare(k.owner(), interest)
	return s, desired, s.Cache.Await(ctx, k.owner(), k.catalog)
}

func (k *kubernetes) apply(ctx context.Context) error {
	scope, desired, err := k.scope(ctx)
	if err != nil {
		return err
	}
	var missing []error
	for _, t := range desired.Targets {
		if _, served := k.catalog.Kind(t.GroupKind(), ""); !served {
			missing = append(missing, fmt.Errorf("the cluster has no %s for %s: install it, or set %s.enabled to false", t.GroupKind(), t.Name, optionalKinds[t.GroupKind()]))
		}
	}
	kind, key := k.locate("", "Secret", k.Config.NATS.NKeyCredsRef)
	if secret, err := k.client.Get(ctx, kind, key); err == nil && secret == nil {
		missing = append(missing, fmt.Errorf("nats.nkey_creds_ref: there is no Secret %s/%s; create it with the daemon's nkey as its one key", key.Namespace, key.Name))
	}
	if len(missing) > 0 {
		return errors.Join(missing...)
	}
	sync := &apply.Sync{
		Scope: scope, Host: alone{}, Desired: desired, Operation: &v1alpha1.SyncOperation{Prune: true}, Result: &v1alpha1.SyncOperationResult{},
		Attempt: time.Now().String(), Applied: &time.Time{}, Spare: func([]apply.Item) map[live.Key]string { return nil },
	}
	err = k.await(ctx, func() (string, error) {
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
	return k.awaitHealth(ctx)
}

func (k *kubernetes) remove(ctx context.Context) error {
	scope, _, err := k.scope(ctx)
	if err != nil {
		return err
	}
	return k.await(ctx, func() (string, error) {
		return scope.Remove(ctx, k.owner(), live.Key{}, metav1.DeletePropagationForeground, true)
	})
}

// trouble is "" for a healthy Deployment.
func (k *kubernetes) trouble(ctx context.Context) (string, error) {
	found, err := k.deployment(ctx)
	if found == nil {
		return "the Deployment is missing", err
	} else if result := health.Of(found); !result.Good() {
		obstacle := k.evidence().Obstacle(ctx, live.KeyOf(found))
		return fmt.Sprintf("the Deployment is %s: %s", result.Status, cmp.Or(obstacle.Message, result.Message)), nil
	}
	return "", nil
}

func (k *kubernetes) evidence() evidence.Reader {
	return evidence.Reader{Client: k.client, Catalog: k.catalog}
}

// awaitHealth ends early if waiting will not help. Its error has the events and the log of the pod that fails.
func (k *kubernetes) awaitHealth(ctx context.Context) error {
	_, key := k.locate("apps", "Deployment", k.Config.Name)
	err := k.await(ctx, func() (string, error) {
		trouble, err := k.trouble(ctx)
		if trouble != "" && k.evidence().Obstacle(ctx, key).Final {
			return "", errors.New(trouble)
		}
		return trouble, err
	})
	if err != nil {
		return fmt.Errorf("%w%s", err, k.evidence().Report(context.WithoutCancel(ctx), key))
	}
	return nil
}

func (k *kubernetes) health(ctx context.Context) error {
	trouble, err := k.trouble(ctx)
	if err == nil && trouble != "" {
		return errors.New(trouble)
	}
	return err
}

func (k *kubernetes) restart(ctx context.Context) error {
	kind, key := k.locate("apps", "Deployment", k.Config.Name)
	patch := fmt.Appendf(nil, `{"spec":{"template":{"metadata":{"annotations":{"kubectl.kubernetes.io/restartedAt":%q}}}}}`, time.Now().Format(time.RFC3339Nano))
	if _, err := k.client.Patch(ctx, "slipway-restart", kind, key, types.MergePatchType, patch); err != nil {
		return err
	}
	return k.awaitHealth(ctx)
}

// await repeats step, and shows what it waits for, until that is "".
func (k *kubernetes) await(ctx context.Context, step func() (string, error)) error {
	for {
		waiting, err := step()
		if err != nil && ctx.Err() != nil && k.shown != "" {
			return fmt.Errorf("gave up while %s", k.shown)
		} else if err != nil || waiting == "" {
			return err
		} else if waiting != k.shown {
			k.shown = waiting
			fmt.Fprintln(k.Progress, waiting)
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
