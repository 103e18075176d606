package server

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"slipway.dev/slipway/internal/app"
	"slipway.dev/slipway/internal/app/command"
	"slipway.dev/slipway/internal/auth"
	"slipway.dev/slipway/internal/connection"
	"slipway.dev/slipway/internal/keys"
	"slipway.dev/slipway/internal/server/argo"
	"slipway.dev/slipway/internal/server/console"
	"slipway.dev/slipway/internal/server/docker"
	"slipway.dev/slipway/internal/server/gate"
	"slipway.dev/slipway/internal/server/releases"
	"slipway.dev/slipway/internal/server/rpc"
	"slipway.dev/slipway/internal/server/tiller"
	"slipway.dev/slipway/internal/server/webhook"
	"slipway.dev/slipway/internal/service/manage"
	"slipway.dev/slipway/internal/store"
)

// newHandler joins every protocol behind the one gate.
func newHandler(s *store.Store, authority *auth.Authority, d *app.Delivery, commands *command.Commands, metrics *prometheus.Registry, log *slog.Logger) *rpc.Mux {
	services := manage.New(s)
	api := &argo.API{
		Store: s, Authority: authority, Uploads: d.Uploads, Inspect: d.Inspect, Commands: commands, Sets: d.Sets,
		Connections: connection.New(s, d.Sources, d.Clusters),
	}
	entrance := gate.New(s, authority, log, metrics)
	mux := rpc.NewMux(entrance, log, slices.Concat(api.Methods(), releases.API{Releases: d.Releases}.Methods(), tiller.API{Releases: d.Releases}.Methods()))
	api.AddRoutes(mux)
	console.Mount(mux, console.Options{Store: s, Authority: authority, Inspect: d.Inspect, Services: services, Images: d.Images})

	mux.Mount(docker.New(entrance, services, log))

	hooks := webhook.New(
		func(key string) []byte { return keys.Read(s, webhook.Secret, key) },
		func(ctx context.Context, urls []string) error { return webhook.Announce(ctx, s, urls) })
	mux.Handle("POST /api/webhook", func(_ *gate.Call, w http.ResponseWriter, r *http.Request) error { return hooks.Receive(w, r) })

	// Nothing is answered before the server is ready or after it has begun to stop, so the two agree.
	for _, pattern := range []string{"GET /healthz", "GET /readyz"} {
		mux.Handle(pattern, func(_ *gate.Call, w http.ResponseWriter, _ *http.Request) error {
			fmt.Fprintln(w, "ok")
			return nil
		})
	}
	exporter := promhttp.HandlerFor(metrics, promhttp.HandlerOpts{})
	mux.Handle("GET /metrics", func(_ *gate.Call, w http.ResponseWriter, r *http.Request) error {
		exporter.ServeHTTP(w, r)
		return nil
	})
	return mux
}
