package server_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"slipway.dev/slipway/internal/api/argo"
	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/testcluster"
)

// wantLogged waits, since a call is recorded once its answer has been sent. It ignores quotes within a value.
func (f *fixture) wantLogged(t *testing.T, texts ...string) {
	t.Helper()
	testcluster.Eventually(t, "the log", func() error {
		log := strings.ReplaceAll(f.log.String(), `\"`, "")
		for _, text := range texts {
			if !strings.Contains(log, text) {
				return fmt.Errorf("%q is not in it", text)
			}
		}
		return nil
	})
}

func TestTheAuditRecordSaysWhatChanged(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	c := f.as(overREST, f.token)
	f.idle(f.name)
	patch := func(text string) {
		ok[v1alpha1.Application](c, apps+"Patch", &argo.ApplicationPatchRequest{AppRef: c.ref(), PatchType: "merge", Patch: text})
	}
	patch(`{"spec":{"source":{"targetRevision":"main"}}}`)
	patch(`{"metadata":{"annotations":{"` + v1alpha1.AnnotationDeletionApproved + `":"2026-01-05T09:14:03Z"}}}`)
	c.http(http.MethodPost, "/api/v1/applications/"+f.name+"/sync", "{")

	team := teamProject()
	ok[v1alpha1.AppProject](c, projects+"Create", &argo.ProjectRequest{Project: team})
	team.Spec.Roles[0].Policies = append(team.Spec.Roles[0].Policies, "p, proj:team:ci, applications, sync, team/*, allow")
	ok[v1alpha1.AppProject](c, projects+"Update", &argo.ProjectRequest{Project: team})
	ok[argo.TokenResponse](c, projects+"CreateToken", &argo.ProjectTokenCreateRequest{RoleRef: argo.RoleRef{Project: "team", Role: "ci"}})
	ok[argo.TokenResponse](c, accounts+"CreateToken", &argo.CreateTokenRequest{Named: argo.Named{Name: "admin"}, ExpiresIn: 60})

	f.wantLogged(t,
		`change="updated the application: spec.source.targetRevision"`, `change="approved deletions: `,
		"Sync object=default/"+f.name+" result=InvalidArgument",
		"spec.roles[name=ci].policies", "applications, sync, team/*",
		"issued the token "+ok[v1alpha1.AppProject](c, projects+"Get", &argo.Named{Name: "team"}).Spec.Roles[0].JWTTokens[0].ID+" with no expiry",
		"issued the token "+ok[argo.Account](c, accounts+"GetAccount", &argo.Named{Name: "admin"}).Tokens[1].ID+" for 1m0s")
}
