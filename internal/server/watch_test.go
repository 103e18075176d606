package server_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"slipway.dev/slipway/internal/api/argo"
	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/api/v1alpha1"
)

// idle creates an application that the controller leaves alone, so that every change to it is the test's.
func (f *fixture) idle(name string) *v1alpha1.Application {
	app := f.application(name)
	app.Annotations = map[string]string{v1alpha1.AnnotationSkipReconcile: "true"}
	return f.create(app)
}

func (c caller) annotate(name, value string) {
	ok[v1alpha1.Application](c, apps+"Patch", &argo.ApplicationPatchRequest{
		AppRef: argo.AppRef{Name: name}, PatchType: "merge", Patch: `{"metadata":{"annotations":{"note":"` + value + `"}}}`,
	})
}

func TestWatchResumesOnAnyReplica(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	admin := f.as(overREST, f.token)
	f.idle("kept")
	f.idle("gone")
	version := ok[v1alpha1.ApplicationList](admin, apps+"List", &argo.ApplicationQuery{}).ResourceVersion
	ok[argo.Empty](admin, apps+"Delete", &argo.ApplicationDeleteRequest{AppRef: argo.AppRef{Name: "gone"}, Cascade: new(false)})
	must(t, stream(t.Context(), admin, apps+"Watch", &argo.ApplicationQuery{Name: "gone"}, func(event *argo.ApplicationWatchEvent) bool {
		expect(t, "the event for a watch that began too late", event.Type, "DELETED")
		return false
	}))
	admin.annotate("kept", "1")
	f.idle("new")

	later := f.startReplica()
	for _, p := range protocols {
		c := f.as(p, f.token)
		c.address = later.address
		for query, want := range map[*argo.ApplicationQuery]string{
			{ResourceVersion: version}:               "DELETED gone, MODIFIED kept, ADDED new",
			{ResourceVersion: version, Name: "gone"}: "DELETED gone",
			{Name: "kept"}:                           "ADDED kept",
		} {
			var events []string
			must(t, stream(t.Context(), c, apps+"Watch", query, func(event *argo.ApplicationWatchEvent) bool {
				events = append(events, event.Type+" "+event.Application.Name)
				return len(events) <= strings.Count(want, ",")
			}))
			expect(t, fmt.Sprintf("%+v", *query), strings.Join(events, ", "), want)
		}
		wantKind(t, c.try(apps+"Watch", &argo.ApplicationQuery{ResourceVersion: "1"}), fault.OutOfRange, "list again")
		for _, method := range []string{"Watch", "List"} {
			wantKind(t, c.try(apps+method, &argo.ApplicationQuery{ResourceVersion: "99999999"}), fault.OutOfRange, "newer")
		}
		wantKind(t, c.try(apps+"Watch", &argo.ApplicationQuery{ResourceVersion: "x"}), fault.Invalid)
	}
}

func TestAWatcherThatDoesNotReadHoldsUpNobody(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	c := f.as(overGRPC, f.token)
	f.idle("busy")
	stalled, err := c.send(t.Context(), http.MethodGet, "/api/v1/stream/applications", nil)
	must(t, err)
	defer func() { _ = stalled.Body.Close() }()

	// Together these are more than the buffers of a connection hold.
	const changes, size = 100, 200 << 10
	sent := 0
	must(t, stream(t.Context(), c, apps+"Watch", &argo.ApplicationQuery{}, func(event *argo.ApplicationWatchEvent) bool {
		expect(t, "the size of the note", len(event.Application.Annotations["note"]), min(sent, 1)*size+sent)
		sent++
		c.annotate("busy", strings.Repeat("x", size+sent))
		return sent < changes
	}))
}

func TestStreamsEndWithTheirRights(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	admin := f.as(overREST, f.token)
	f.idle("watched")
	self := argo.Named{Name: "admin"}
	for _, p := range protocols {
		c := f.as(p, ok[argo.TokenResponse](admin, accounts+"CreateToken", &argo.CreateTokenRequest{Named: self, ID: string(p)}).Token)
		wantKind(t, stream(t.Context(), c, apps+"Watch", &argo.ApplicationQuery{}, func(*argo.ApplicationWatchEvent) bool {
			ok[argo.Empty](admin, accounts+"DeleteToken", &argo.DeleteTokenRequest{Named: self, ID: string(p)})
			return true
		}), fault.Unauthenticated, "revoked")
	}

	brief := f.as(overGRPC, ok[argo.TokenResponse](admin, accounts+"CreateToken", &argo.CreateTokenRequest{Named: self, ExpiresIn: 3}).Token)
	wantKind(t, stream(t.Context(), brief, apps+"Watch", &argo.ApplicationQuery{}, func(*argo.ApplicationWatchEvent) bool { return true }), fault.Unauthenticated, "expired")

	dev := f.as(overGRPC, f.account("dev", "p, dev, applications, get, */*, allow"))
	var seen []string
	must(t, stream(t.Context(), dev, apps+"Watch", &argo.ApplicationQuery{}, func(event *argo.ApplicationWatchEvent) bool {
		if seen = append(seen, event.Application.Name); len(seen) > 1 {
			return false
		}
		f.configure("argocd-rbac-cm", "policy.csv", "p, dev, applications, get, */visible, allow")
		f.eventually("the new policy", func() error {
			if dev.try(apps+"Get", &argo.ApplicationQuery{Name: "watched"}) == nil {
				return fmt.Errorf("the old one holds")
			}
			return nil
		})
		admin.annotate("watched", "unseen")
		f.idle("visible")
		return true
	}))
	expect(t, "the events", strings.Join(seen, " "), "watched visible")
}
