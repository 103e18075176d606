package server

import (
	"context"
	"log/slog"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"slipway.dev/slipway/internal/auth"
	"slipway.dev/slipway/internal/keys"
	"slipway.dev/slipway/internal/store"
)

// keepKeys calls ensure when one of the server's Secrets changes, and hourly for the certificate's sake.
func keepKeys(ctx context.Context, s *store.Store, ensure func() error, log *slog.Logger) {
	ours := []string{keys.TLSSecret, keys.AgeSecret, auth.SessionSecret, auth.AdminSecret}
	changed := make(chan struct{}, 1)
	defer s.Secrets.Subscribe(func(before, _ *corev1.Secret) {
		if before != nil && slices.Contains(ours, before.Name) {
			select {
			case changed <- struct{}{}:
			default:
			}
		}
	})()
	for pause := time.Hour; ; {
		select {
		case <-ctx.Done():
			return
		case <-changed:
		case <-time.After(pause):
		}
		pause = time.Hour
		if err := ensure(); err != nil && ctx.Err() == nil {
			log.Error("could not renew the server's keys", "error", err)
			pause = 30 * time.Second
		}
	}
}
