package release

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	helmrelease "helm.sh/helm/v4/pkg/release/v1"

	"slipway.dev/slipway/internal/api/helm"
	"slipway.dev/slipway/internal/bound/boundtest"
	"slipway.dev/slipway/internal/fair"
	"slipway.dev/slipway/internal/live"
	"slipway.dev/slipway/internal/release/storage"
)

// reader is a run that can parse, and no more.
func reader(ctx context.Context) *run {
	return &run{m: New(ctx, Options{}), revision: &storage.Revision{Release: &helmrelease.Release{}}}
}

func listOf(name, item string, items int) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: A, metadata: {name: %s}, a: [%s]}\n", name, strings.Repeat(item+",", items))
}

// TestAReleaseJustUnderTheLimits has the values that cost the most, which are maps of one entry, and 60 MiB of text.
func TestAReleaseJustUnderTheLimits(t *testing.T) {
	boundtest.Slow(t)
	boundtest.Capped(t, 640, func() {
		item := strings.Repeat("{a: ", 99) + "a" + strings.Repeat("}", 99)
		manifest := strings.Repeat(listOf("a", item, 999), 5) + strings.Repeat(listOf("b", strings.Repeat("x", 1<<20), 3), 20)
		objects, err := reader(t.Context()).parse("f", manifest)
		if len(objects) != 25 {
			t.Errorf("got %d objects, %v", len(objects), err)
		}
	})
}

func TestParsingWaitsForAPlace(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	r := reader(ctx)
	for i := range maxParsing {
		r.m.parsing.TryTake(fair.Project(fmt.Sprint(i)))
	}
	stop()
	if _, err := r.parse("f", listOf("a", "a", 1)); !errors.Is(err, context.Canceled) {
		t.Errorf("with every place taken, got %v", err)
	}
}

func TestReleaseLimits(t *testing.T) {
	boundtest.Refuses(t, map[string]boundtest.Refusal{
		"an answer to lookup": {Says: "limit of 16 MiB", MiB: 96, Try: func(t *testing.T) error {
			_, err := readAnswer(boundtest.Repeat(t, 17<<20, "", " "))
			return err
		}},
		"the hooks of a stored revision": {Says: "more values than the limit of 500000", MiB: 128, Slow: true, Try: func(t *testing.T) error {
			r := reader(t.Context())
			for range 100 {
				r.revision.Hooks = append(r.revision.Hooks, &helmrelease.Hook{Manifest: listOf("a", "a", 90_000)})
			}
			return r.readRevision("")
		}},
		"operations": {Says: "256 operations", MiB: 32, Try: func(t *testing.T) error {
			// Each operation waits for its cluster until the test ends.
			m := New(t.Context(), Options{Log: slog.New(slog.DiscardHandler), Cluster: func(string) (*live.Client, error) {
				<-t.Context().Done()
				return nil, t.Context().Err()
			}})
			for i := range maxOperations + 1 {
				if _, err := m.Start(Order{Action: helm.Uninstall, Namespace: "prod", Name: fmt.Sprint("shop", i)}, nil); err != nil {
					return err
				}
			}
			return nil
		}},
	})
}
