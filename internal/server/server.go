// Package server is the slipway server: one TLS listener for every protocol,
// and the controllers, which run on whichever replica holds the Lease.
package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/app"
	"slipway.dev/slipway/internal/app/command"
	"slipway.dev/slipway/internal/app/images"
	"slipway.dev/slipway/internal/auth"
	"slipway.dev/slipway/internal/cluster/roster"
	"slipway.dev/slipway/internal/keys"
	"slipway.dev/slipway/internal/live"
	"slipway.dev/slipway/internal/server/leader"
	"slipway.dev/slipway/internal/server/webhook"
	services "slipway.dev/slipway/internal/service/controller"
	"slipway.dev/slipway/internal/store"
	"slipway.dev/slipway/internal/version"
)

// Options configures a server.
type Options struct {
	Config    *rest.Config
	Namespace string
	// Listener accepts plain TCP. Run closes it.
	Listener net.Listener
	// CacheDir holds only what may be deleted.
	CacheDir string
	// TLSNames are the names and addresses for the certificate, besides localhost.
	TLSNames []string
	// FileRoots are the folders beneath which Git repositories may be read by path.
	FileRoots []string
	// ClientCA is a file of the authorities whose client certificates are accepted, if any.
	ClientCA string
	// Images is nil without a build fleet.
	Images *images.Builder
	Log    *slog.Logger
}

// shutdownGrace is how long requests get to finish once streams have been ended.
const shutdownGrace = 5 * time.Second

// Run serves until ctx ends. Connections wait until the keys exist and the caches are filled.
func Run(ctx context.Context, o Options) error {
	defer func() { _ = o.Listener.Close() }()
	if err := os.MkdirAll(o.CacheDir, 0o700); err != nil {
		return fmt.Errorf("making the cache folder: %w", err)
	}
	config := rest.CopyConfig(o.Config)
	// The API server's own priority and fairness does the limiting.
	config.QPS, config.UserAgent = -1, "slipway/"+version.Version
	live.RideOutStartup(config)
	live.LimitNesting(config)

	group, running := errgroup.WithContext(ctx)
	group.Go(func() error { return start(running, group, config, o) })
	if err := group.Wait(); ctx.Err() == nil {
		return err
	}
	return nil
}

func start(ctx context.Context, group *errgroup.Group, config *rest.Config, o Options) error {
	s, err := store.Open(ctx, config, o.Namespace)
	if err != nil {
		return err
	}
	authority := auth.New(s, o.Log)
	ensure := func() error {
		return errors.Join(keys.EnsureTLS(ctx, s, o.TLSNames), keys.EnsureAge(ctx, s), authority.Ensure(ctx))
	}
	if err := ensure(); err != nil {
		return err
	}
	defer authority.ReportSettings()()
	group.Go(func() error { trimWhenQuiet(ctx); return nil })
	group.Go(func() error { keepKeys(ctx, s, ensure, o.Log); return nil })

	metrics := prometheus.NewRegistry()
	leading := prometheus.NewGauge(prometheus.GaugeOpts{Name: "slipway_leader", Help: "1 on the replica that reconciles."})
	metrics.MustRegister(leading, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))

	machines, err := roster.New(config)
	if err != nil {
		return err
	}
	metrics.MustRegister(expiries{machines, o.Log})

	d := app.New(app.Options{Store: s, CacheDir: o.CacheDir, FileRoots: o.FileRoots, Log: o.Log, Metrics: metrics, Images: o.Images})
	defer webhook.Listen(s, d.Sources.Poke)()
	identity, lock := leader.ClaimIdentity(o.CacheDir, "releases")
	releases := d.NewReleases(ctx, identity)
	group.Go(func() error { releases.Run(); return lock.Close() })
	group.Go(func() error { return d.Run(ctx) })
	group.Go(func() error {
		return leader.Run(ctx, s.Kube, leader.Claim{Namespace: s.Namespace, Name: leader.Lease, IdentityFile: "replica"}, o.CacheDir, o.Log, func(term context.Context) error {
			leading.Set(1)
			defer leading.Set(0)
			return d.Reconcile(term)
		})
	})
	group.Go(func() error {
		if err := services.Await(ctx, config); err != nil {
			return err
		}
		// Services are in every namespace, so all servers of a cluster share this Lease.
		claim := leader.Claim{Namespace: metav1.NamespaceSystem, Name: "slipway-services", IdentityFile: "services"}
		return leader.Run(ctx, s.Kube, claim, o.CacheDir, o.Log.With("controller", "services"), func(term context.Context) error {
			return services.Run(term, config, o.Log)
		})
	})

	commands := &command.Commands{Store: s, Sources: d.Sources, Clusters: d.Clusters, Render: d.CheckRender}
	defer commands.NoteDeletions()()

	o.Log.Info("serving", "address", o.Listener.Addr().String(), "namespace", o.Namespace, "version", version.Version)
	return serve(ctx, o, keys.Certificate(s), newHandler(s, authority, d, commands, metrics, o.Log))
}

func serve(ctx context.Context, o Options, certificate func(*tls.ClientHelloInfo) (*tls.Certificate, error), handler http.Handler) error {
	requests, endRequests := context.WithCancelCause(context.WithoutCancel(ctx))
	defer endRequests(nil)
	server := &http.Server{
		Handler:           handler,
		TLSConfig:         &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: certificate},
		BaseContext:       func(net.Listener) context.Context { return requests },
		ReadHeaderTimeout: 20 * time.Second,
		IdleTimeout:       5 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		HTTP2:             &http.HTTP2Config{SendPingTimeout: time.Minute, WriteByteTimeout: time.Minute},
		// Port scans and probes would fill the log with failed handshakes.
		ErrorLog: slog.NewLogLogger(o.Log.Handler(), slog.LevelDebug),
	}
	if err := acceptClients(server.TLSConfig, o.ClientCA); err != nil {
		return err
	}
	failed := make(chan error, 1)
	go func() { failed <- server.ServeTLS(o.Listener, "", "") }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	endRequests(fault.Unavailable.Errorf("the server is shutting down"))
	grace, cancel := context.WithTimeout(context.Background(), shutdownGrace)
	defer cancel()
	_ = server.Shutdown(grace)
	return server.Close()
}
