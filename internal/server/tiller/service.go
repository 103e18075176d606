// Package tiller serves Helm 2's API. It only translates to and from package release.
package tiller

import (
	"slipway.dev/slipway/internal/api/argo"
	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/api/hapi"
	"slipway.dev/slipway/internal/release"
	"slipway.dev/slipway/internal/render"
	"slipway.dev/slipway/internal/server/gate"
	"slipway.dev/slipway/internal/server/releases"
	"slipway.dev/slipway/internal/server/rpc"
	"slipway.dev/slipway/internal/version"
)

// API is Tiller's service.
type API struct{ Releases *release.Manager }

// Methods returns the service's RPCs.
func (a API) Methods() []*rpc.Method {
	const service = "hapi.services.tiller.ReleaseService/"
	return []*rpc.Method{
		rpc.Streaming(service+"ListReleases", a.list),
		rpc.Unary(service+"GetReleaseStatus", a.status),
		rpc.Unary(service+"GetReleaseContent", a.content),
		rpc.Unary(service+"GetHistory", a.history),
		rpc.Unary(service+"GetVersion", getVersion),
		releases.Operation(rpc.Unary(service+"InstallRelease", a.install)),
		releases.Operation(rpc.Unary(service+"UpdateRelease", a.update)),
		releases.Operation(rpc.Unary(service+"RollbackRelease", a.rollback)),
		releases.Operation(rpc.Unary(service+"UninstallRelease", a.uninstall)),
		rpc.Streaming(service+"RunReleaseTest", a.test),
		rpc.Unary("grpc.health.v1.Health/Check", ping),
	}
}

func getVersion(*gate.Call, *argo.Empty) (*hapi.GetVersionResponse, error) {
	return &hapi.GetVersionResponse{Version: &hapi.Version{SemVer: render.TillerVersion, GitCommit: "slipway-" + version.Version, GitTreeState: "clean"}}, nil
}

func ping(_ *gate.Call, r *hapi.HealthRequest) (*hapi.HealthResponse, error) {
	if r.Service != "" && r.Service != "Tiller" {
		return nil, fault.NotFound.Errorf("unknown service %.80q", r.Service)
	}
	return &hapi.HealthResponse{Status: 1}, nil
}
