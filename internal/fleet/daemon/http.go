package daemon

import (
	"context"
	"crypto/ed25519"
	"crypto/subtle"
	"crypto/tls"
	"log/slog"
	"net/http"
	"path/filepath"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"slipway.dev/slipway/internal/fleet/pki"
)

func (d *daemon) serveHTTP(ctx context.Context) error {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		if !d.conn.IsConnected() || d.term.Load() == nil && time.Since(*d.heard.Load()) > patience {
			http.Error(w, "no daemon decides, or NATS cannot be reached", http.StatusServiceUnavailable)
		}
	})
	metrics, wanted := promhttp.HandlerFor(d.metrics.registry, promhttp.HandlerOpts{}), []byte("Bearer "+d.Root.MetricsToken())
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), wanted) != 1 {
			http.Error(w, "send the bearer token that 'slipway fleet credentials metrics' prints", http.StatusUnauthorized)
			return
		}
		metrics.ServeHTTP(w, r)
	})
	server := &http.Server{
		Handler: mux, ReadHeaderTimeout: 20 * time.Second, IdleTimeout: 5 * time.Minute,
		TLSConfig: &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: d.certificate},
		ErrorLog:  slog.NewLogLogger(d.Log.Handler(), slog.LevelDebug),
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	return server.ServeTLS(d.Listener, "", "")
}

// certificate reads tls_secret_ref each time, so that a renewal needs no restart. Without one it makes its own.
func (d *daemon) certificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	dir, now := d.Config.Path(d.Config.Deployment.Service.TLSSecretRef), time.Now()
	if given, err := tls.LoadX509KeyPair(filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key")); err == nil {
		return &given, nil
	} else if own := d.serving.Load(); own != nil {
		return own, nil
	}
	public, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	authority, err := new(pki.Authority).Renewed(d.Config.PKI, now)
	if err != nil {
		return nil, err
	}
	certificate, renewAt, err := authority.Server(public, d.Config.Name, d.Config.PKI, now)
	if err != nil {
		return nil, err
	}
	own := &tls.Certificate{Certificate: [][]byte{pki.DER(certificate)}, PrivateKey: key}
	d.serving.Store(own)
	time.AfterFunc(renewAt.Sub(now), func() { d.serving.Store(nil) })
	return own, nil
}
