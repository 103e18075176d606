package server_test

import (
	"flag"
	"log/slog"
	"runtime"
	"strconv"
	"testing"

	"k8s.io/klog/v2"

	"slipway.dev/slipway/internal/testcluster"
	"slipway.dev/slipway/internal/worker"
)

func TestMain(m *testing.M) {
	worker.MaybeServe()
	klog.SetSlogLogger(slog.New(slog.DiscardHandler))
	// The tests mostly wait, on Leases and controllers, so more can run at once than there are processors.
	if err := flag.Set("test.parallel", strconv.Itoa(max(6, runtime.GOMAXPROCS(0)))); err != nil {
		panic(err)
	}
	testcluster.Main(m)
}
