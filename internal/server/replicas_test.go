package server_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway.dev/slipway/internal/api/argo"
	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/testcluster"
)

func TestReplicas(t *testing.T) {
	t.Parallel()
	f := prepare(t, testcluster.Shared(t))
	replicas := []*replica{f.startReplica(), f.startReplica(), f.startReplica()}
	f.replica = replicas[0]
	f.readKeys()
	at := func(r *replica) caller {
		f.replica = r
		return f.as(overGRPC, f.token)
	}
	// leaderFirst waits until exactly one replica leads, and puts it in front.
	leaderFirst := func() {
		f.eventually("one leader", func() error {
			leaders := 0
			for i, r := range replicas {
				if strings.Contains(at(r).http(http.MethodGet, "/metrics", "").body, "\nslipway_leader 1") {
					replicas[0], replicas[i] = replicas[i], replicas[0]
					leaders++
				}
			}
			if leaders != 1 {
				return fmt.Errorf("%d lead", leaders)
			}
			return nil
		})
	}
	leaderFirst()
	issued := ok[argo.TokenResponse](at(replicas[1]), accounts+"CreateToken", &argo.CreateTokenRequest{}).Token
	follower := at(replicas[2]).with(issued)
	f.create(f.application(f.name))
	follower.sync(argo.ApplicationSyncRequest{})
	expect(t, "a follower's diff", len(ok[argo.ManagedResourcesResponse](follower, apps+"ManagedResources", &argo.ResourcesQuery{ApplicationName: f.name}).Items), 3)

	leases := f.kube.CoordinationV1().Leases(f.name)
	before, err := leases.Get(t.Context(), "slipway", metav1.GetOptions{})
	must(t, err)
	wantKind(t, stream(t.Context(), at(replicas[0]), apps+"Watch", &argo.ApplicationQuery{}, func(*argo.ApplicationWatchEvent) bool {
		go replicas[0].stop()
		return true
	}), fault.Unavailable, "shutting down")
	replicas[0].stop()
	after, err := leases.Get(t.Context(), "slipway", metav1.GetOptions{})
	must(t, err)
	if *after.Spec.HolderIdentity == *before.Spec.HolderIdentity {
		t.Error("the Lease was not released")
	}
	replicas = replicas[1:]
	leaderFirst()
	f.commit("two")
	at(replicas[1]).sync(argo.ApplicationSyncRequest{})
	expect(t, "the message", f.message(), "two")
}

func TestDeletedKeysAreMadeAgain(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	old := f.as(overREST, f.token)
	expect(t, "readiness", old.http(http.MethodGet, "/readyz", "").status, http.StatusOK)
	for _, name := range []string{"slipway-session", "slipway-tls"} {
		must(t, f.kube.CoreV1().Secrets(f.name).Delete(t.Context(), name, metav1.DeleteOptions{}))
	}
	f.eventually("new keys", func() error {
		f.readKeys()
		if f.token == old.token {
			return fmt.Errorf("the token is the old one")
		}
		return f.as(overREST, f.token).try(apps+"List", &argo.ApplicationQuery{})
	})
	wantKind(t, old.try(apps+"List", &argo.ApplicationQuery{}), fault.Unauthenticated)
}

func TestTheServerOutlivesAnOutageOfKubernetes(t *testing.T) {
	t.Parallel()
	plane := testcluster.New(t)
	f := prepare(t, plane.Config)
	f.replica = f.startReplica()
	f.readKeys()
	c := f.as(overGRPC, f.token)
	f.create(f.application(f.name))
	c.sync(argo.ApplicationSyncRequest{})

	plane.Stop()
	wantKind(t, c.try(apps+"Get", &argo.ApplicationQuery{Name: f.name}), fault.Unavailable)
	f.eventually("the end of the term", func() error {
		if !strings.Contains(c.http(http.MethodGet, "/metrics", "").body, "\nslipway_leader 0") {
			return fmt.Errorf("it still leads")
		}
		return nil
	})
	plane.Restart(t)
	f.commit("two")
	c.sync(argo.ApplicationSyncRequest{})
	expect(t, "the message", f.message(), "two")
}
