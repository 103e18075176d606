package takeover

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"slipway.dev/slipway/internal/app"
	"slipway.dev/slipway/internal/store"
)

// Back returns the objects of a namespace's Applications to Argo CD, and tells done of each Application.
// lease is the one that a running server holds.
func Back(ctx context.Context, config *rest.Config, namespace, lease string, done func(app string, objects int)) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	s, err := store.Read(ctx, config, namespace)
	if err != nil {
		return err
	}
	held, err := s.Kube.CoordinationV1().Leases(namespace).Get(ctx, lease, metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	if spec := held.Spec; err == nil && spec.HolderIdentity != nil && *spec.HolderIdentity != "" && spec.RenewTime != nil && time.Since(spec.RenewTime.Time) < time.Minute {
		return fmt.Errorf("the Slipway server %s still runs in namespace %s: stop it first", *spec.HolderIdentity, namespace)
	}
	d := app.New(app.Options{Store: s, Log: slog.New(slog.DiscardHandler)})
	var failures []error
	for _, application := range s.Apps.List() {
		objects, err := d.Inspect.HandBack(ctx, application)
		if err != nil {
			failures = append(failures, fmt.Errorf("application %s: %w", application.Name, err))
		}
		done(application.Name, objects)
	}
	return errors.Join(failures...)
}
