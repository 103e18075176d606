package server_test

import (
	"log/slog"
	"testing"

	"k8s.io/klog/v2"

	"slipway.dev/slipway/internal/testcluster"
	"slipway.dev/slipway/internal/worker"
)

func TestMain(m *testing.M) {
	worker.MaybeServe()
	klog.SetSlogLogger(slog.New(slog.DiscardHandler))
	testcluster.Main(m)
}
