//go:build linux

package fleet_test

import (
	"context"
	"crypto/ed25519"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"slipway.dev/slipway/internal/fleet"
	"slipway.dev/slipway/internal/fleet/arbiter"
)

// BenchmarkGrant has 1,000 nodes that send heartbeats, of which 900 are full and have 10,000 claims of 100
// workspaces queued for them. It times claims for the others, with their certificates, in turn with plain writes.
func BenchmarkGrant(b *testing.B) {
	for _, c := range []struct {
		name, sync string
		servers    int
	}{{"one server that syncs", "always", 1}, {"three servers", "2m", 3}} {
		b.Run(c.name, func(b *testing.B) {
			r := newRig(b)
			r.config.AccessPolicy.ClaimsAcceptedFrom = []string{"*"}
			r.nats(c.servers, c.sync)
			r.daemon(freeAddress())
			shop := r.client(fleet.RoleWorkspace, "shop")
			r.fill(b.Context(), shop)

			conn := must(r.root.Connect(r.config.NATS.URL))
			defer conn.Close()
			js := must(jetstream.New(conn))
			must(js.CreateStream(b.Context(), jetstream.StreamConfig{Name: "plain", Replicas: c.servers}))
			public, _, _ := ed25519.GenerateKey(nil)
			var grants, writes []time.Duration
			for i := range 500 {
				request := oneCPU(fmt.Sprint("timed", i), 600)
				request.Need.Pool, request.PublicKey = "free", public
				began := time.Now()
				claim := must(shop.Claim(b.Context(), request))
				if grants = append(grants, time.Since(began)); claim.Access == nil {
					b.Fatalf("not granted: %+v", claim)
				}
				must(shop.Release(b.Context(), request.ID))
				began = time.Now()
				must(js.Publish(b.Context(), "plain", make([]byte, 400)))
				writes = append(writes, time.Since(began))
			}
			slices.Sort(grants)
			slices.Sort(writes)
			grant, write := float64(grants[250].Microseconds()), float64(writes[250].Microseconds())
			b.ReportMetric(grant, "µs/grant")
			b.ReportMetric(write, "µs/write")
			if b.ReportMetric(grant/write, "writes/grant"); grant > 5*write {
				b.Errorf("the median grant takes %v µs, more than five writes of %v µs", grant, write)
			}
		})
	}
}

func (r *rig) fill(ctx context.Context, c *fleet.Client) {
	as := func(role fleet.Role, name string) *fleet.Client {
		return c.As(must(r.root.Issue(r.config.NATS, role, name)))
	}
	for i := range 1000 {
		node, offer := as(fleet.RoleNode, fmt.Sprint("node", i)), arbiter.Offer{
			Place: arbiter.Place{Fleet: "ci", Pool: "busy", Arch: "amd64", Tier: "standard"}, Endpoint: "tcp://127.0.0.1:1", Capacity: arbiter.Resources{CPU: 1},
		}
		if i%10 == 0 {
			offer.Pool = "free"
		}
		must(node.Heartbeat(ctx, fleet.Heartbeat{Offer: offer}))
		go func() {
			for time.Sleep(time.Duration(i) * 3 * time.Millisecond); ctx.Err() == nil; time.Sleep(3 * time.Second) {
				_, _ = node.Heartbeat(ctx, fleet.Heartbeat{Offer: offer})
			}
		}()
	}
	for i := range 10_900 {
		request := oneCPU(fmt.Sprint("c", i), 3600)
		request.Need.Pool = "busy"
		must(as(fleet.RoleWorkspace, fmt.Sprint("team", i%100)).Claim(ctx, request))
	}
	if s := must(as(fleet.RoleOperator, "admin").Status(ctx)); len(s.Nodes) != 1000 || len(s.Claims)+s.Omitted != 10_900 || s.Nodes[1].Claims != 1 {
		r.Fatalf("the fleet has %d nodes and %d claims", len(s.Nodes), len(s.Claims)+s.Omitted)
	}
}
