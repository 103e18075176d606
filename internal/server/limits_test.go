package server_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"slipway.dev/slipway/internal/api/argo"
	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/source/sourcetest"
)

func TestLimitsOfTheListener(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	c, large := f.as(overREST, f.token), strings.Repeat(" ", 20<<20+1)

	got := c.http(http.MethodPost, "/api/slipway/v1/projects/default/applications/a/uploads", large)
	expect(t, "an upload", got.status, http.StatusRequestEntityTooLarge)
	wantText(t, got.body, "limit of 20 MiB")

	err := c.grpc(t.Context(), "hapi.services.tiller.ReleaseService/InstallRelease", []byte(large), func([]byte) error { return nil })
	wantKind(t, err, fault.Exhausted, "limit of 20480 KiB")

	// A client of HTTP/2 that is told the limit does not even send them.
	reply, err := c.send(t.Context(), http.MethodGet, "/healthz", nil, "Padding", strings.Repeat("x", 80<<10))
	if err == nil {
		must(t, reply.Body.Close())
		expect(t, "headers", reply.StatusCode, http.StatusRequestHeaderFieldsTooLarge)
	}
}

func TestLimitsOfCounts(t *testing.T) {
	f := newFixture(t)
	c := f.as(overREST, f.token)
	refusedBy := func(most int, says string, try func() error) {
		t.Helper()
		var err error
		for range most + 1 {
			if err = try(); err != nil {
				break
			}
		}
		wantKind(t, err, fault.Exhausted, says)
	}
	refusedBy(500, "has 500 tokens", func() error {
		return c.try(accounts+"CreateToken", &argo.CreateTokenRequest{Named: argo.Named{Name: "admin"}})
	})
	f.slipway().run("project create team")
	f.slipway().run("project role team ci --allow get")
	refusedBy(500, "has 500 tokens", func() error {
		return c.try(projects+"CreateToken", &argo.ProjectTokenCreateRequest{RoleRef: argo.RoleRef{Project: "team", Role: "ci"}})
	})

	for range 100 {
		expect(t, "a sign-in link", c.http(http.MethodPost, "/api/slipway/v1/sign-in-links", "").status, http.StatusOK)
	}
	wantText(t, c.http(http.MethodPost, "/api/slipway/v1/sign-in-links", "").body, "100 unused sign-in links")

	var pods strings.Builder
	for i := range 51 {
		fmt.Fprintf(&pods, "---\n{apiVersion: v1, kind: Pod, metadata: {name: p%d}, spec: {containers: [{name: web, image: web}]}}\n", i)
	}
	f.repo.Commit(sourcetest.Files{"web/pods.yaml": "{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}\n" + pods.String()})
	f.create(f.application(f.name))
	f.slipway().run("app sync APP")
	f.slipway().exits(1, "app logs APP", "51 pods match, and at most 50")
}

func TestNothingIsWrittenThatKubernetesCouldNotReadBack(t *testing.T) {
	f := newFixture(t)
	nested := func(depth int) string { return strings.Repeat(`{"a":`, depth) + "1" + strings.Repeat("}", depth) }
	deep := func(name, values string) v1alpha1.Application {
		app := f.application(name)
		app.Spec.Source.Helm = &v1alpha1.ApplicationSourceHelm{ValuesObject: &runtime.RawExtension{Raw: []byte(values)}}
		return app
	}
	const limit = "nested deeper than the limit of 256"
	f.repo.Commit(sourcetest.Files{"web/x.yaml": `{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: inner},
		spec: {project: default, destination: {}, source: {repoURL: none, helm: {valuesObject: ` + nested(150) + `}}}}`})
	f.create(f.application(f.name))
	f.slipway().run("app sync APP")
	inner := argo.ApplicationResourceRequest{AppRef: f.as(overREST, f.token).ref(), Group: "argoproj.io", Version: "v1alpha1", Kind: "Application", Namespace: f.target, ResourceName: "inner"}

	for _, c := range []caller{f.as(overREST, f.token), f.as(overGRPC, f.token)} {
		wantKind(t, c.try(apps+"Create", &argo.ApplicationCreateRequest{Application: deep("deep", nested(9_000)), Validate: new(false)}), fault.Invalid, limit)
		wantKind(t, c.try(apps+"Update", &argo.ApplicationUpdateRequest{Application: deep(f.name, nested(9_000)), Validate: new(false)}), fault.Invalid, limit)
		for patchType, patch := range map[types.PatchType]string{
			types.MergePatchType: `{"spec":{"source":{"helm":{"valuesObject":` + nested(300) + `}}}}`,
			types.JSONPatchType:  `[{"op":"add","path":"/spec/source/helm/valuesObject` + strings.Repeat("/a", 150) + `","value":` + nested(150) + `}]`,
		} {
			wantKind(t, c.try(apps+"PatchResource", &argo.ApplicationResourcePatchRequest{ApplicationResourceRequest: inner, PatchType: string(patchType), Patch: patch}), fault.Invalid, limit)
		}
		for _, size := range []int{1700 << 10, 2500 << 10} {
			large := deep("large", `{"a":"`+strings.Repeat("x", size)+`"}`)
			wantKind(t, c.try(apps+"Create", &argo.ApplicationCreateRequest{Application: large, Validate: new(false)}), fault.Exhausted, "large")
		}
	}

	// The status repeats the source further down.
	ok[v1alpha1.Application](f.as(overREST, f.token), apps+"Create", &argo.ApplicationCreateRequest{Application: deep("edge", nested(252)), Validate: new(false)})
	f.await("edge", "the cause", func(app *v1alpha1.Application) bool {
		return strings.Contains(fmt.Sprint(app.Status.Conditions), limit)
	})
}
