package server_test

import (
	"testing"

	"slipway.dev/slipway/internal/testcluster"
	"slipway.dev/slipway/internal/worker"
)

func TestMain(m *testing.M) {
	worker.MaybeServe()
	testcluster.Main(m)
}
