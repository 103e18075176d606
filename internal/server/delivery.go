package server

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"

	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/destination"
	"slipway.dev/slipway/internal/source"
	"slipway.dev/slipway/internal/store"
)

// delivery is the pipeline as the server uses it. It has no controller yet: app.Delivery takes its place.
type delivery struct {
	Sources  *source.Store
	Uploads  *source.Uploads
	Clusters *destination.Registry
}

func newDelivery(s *store.Store, o Options, _ prometheus.Registerer) (*delivery, error) {
	d := &delivery{Uploads: source.NewUploads(s.Kube.CoreV1().Secrets(s.Namespace)), Clusters: destination.NewRegistry(s.Config)}
	d.Sources = source.New(source.Options{
		CacheDir: o.CacheDir, FileRoots: o.FileRoots, Secrets: s.Secrets.List, Uploads: d.Uploads, Log: o.Log,
		ConfigMap: func(name string) *corev1.ConfigMap { cm, _ := s.ConfigMaps.Get(name); return cm },
	})
	s.Secrets.Subscribe(func(_, _ *corev1.Secret) { d.Clusters.Load(s.Secrets.List()) })
	return d, nil
}

func (d *delivery) Run(ctx context.Context) error { return d.Sources.Run(ctx) }

func (d *delivery) Reconcile(ctx context.Context) error { <-ctx.Done(); return nil }

func (d *delivery) render(context.Context, *v1alpha1.Application) error { return nil }
