package tiller

import (
	"cmp"
	"errors"
	"strings"

	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/api/hapi"
	"slipway.dev/slipway/internal/api/helm"
	"slipway.dev/slipway/internal/release"
	"slipway.dev/slipway/internal/render"
	"slipway.dev/slipway/internal/server/gate"
	"slipway.dev/slipway/internal/server/releases"
	"slipway.dev/slipway/internal/server/rpc"
)

// maxParallel is how many tests Tiller runs at once, unless it is asked for fewer.
const maxParallel = 20

// operate carries out an order. One that has no namespace is for the release of that name, wherever it is.
func (a API) operate(c *gate.Call, order release.Order, p *render.Package, each func(release.Event) error) (*release.Result, error) {
	if order.Principal = releases.Principal(c); order.Namespace == "" {
		history, err := a.Releases.History(c, order.Principal, "", order.Name)
		if err != nil {
			return nil, err
		}
		order.Namespace = history[0].Namespace
	}
	return releases.Operate(c, a.Releases, order, p, each)
}

func respond(result *release.Result, err error) (*hapi.ReleaseResponse, error) {
	if err != nil {
		return nil, err
	}
	return &hapi.ReleaseResponse{Release: releaseOf(result.Revision)}, nil
}

func (a API) install(c *gate.Call, r *hapi.InstallReleaseRequest) (*hapi.ReleaseResponse, error) {
	p, err := packageOf(r.Chart, r.Values)
	if err != nil {
		return nil, err
	}
	namespace := cmp.Or(r.Namespace, "default")
	if r.Name != "" {
		// The other calls have no namespace, so they could reach neither of two releases with one name.
		entries, err := a.Releases.List(c, releases.Principal(c), "", r.Name)
		if err != nil {
			return nil, err
		}
		for _, e := range entries {
			if e.Namespace != namespace {
				return nil, fault.Exists.Errorf("a release named %s already exists in %s, so there cannot be one in %s too: choose another name, or purge that one",
					r.Name, e.Namespace, namespace)
			}
		}
	}
	return respond(a.operate(c, release.Order{Action: helm.Install, Namespace: namespace, Name: r.Name, Options: helm.Options{
		DryRun: r.DryRun, NoHooks: r.DisableHooks, Replace: r.ReuseName, TimeoutSeconds: r.Timeout, Wait: r.Wait,
		SkipCRDs: r.DisableCRDHook, Description: r.Description, SubchartNotes: r.SubNotes, CreateNamespace: true,
	}}, p, nil))
}

func (a API) update(c *gate.Call, r *hapi.UpdateReleaseRequest) (*hapi.ReleaseResponse, error) {
	p, err := packageOf(r.Chart, r.Values)
	if err != nil {
		return nil, err
	}
	return respond(a.operate(c, release.Order{Action: helm.Upgrade, Name: r.Name, Options: helm.Options{
		DryRun: r.DryRun, NoHooks: r.DisableHooks, Recreate: r.Recreate, TimeoutSeconds: r.Timeout, Wait: r.Wait, Force: r.Force,
		ResetValues: r.ResetValues, ReuseValues: r.ReuseValues, Description: r.Description, SubchartNotes: r.SubNotes, CleanupOnFail: r.CleanupOnFail,
	}}, p, nil))
}

func (a API) rollback(c *gate.Call, r *hapi.RollbackReleaseRequest) (*hapi.ReleaseResponse, error) {
	return respond(a.operate(c, release.Order{Action: helm.Rollback, Name: r.Name, Options: helm.Options{
		DryRun: r.DryRun, NoHooks: r.DisableHooks, Revision: r.Version, Recreate: r.Recreate, TimeoutSeconds: r.Timeout,
		Wait: r.Wait, Force: r.Force, Description: r.Description, CleanupOnFail: r.CleanupOnFail,
	}}, nil, nil))
}

func (a API) uninstall(c *gate.Call, r *hapi.UninstallReleaseRequest) (*hapi.UninstallReleaseResponse, error) {
	result, err := a.operate(c, release.Order{Action: helm.Uninstall, Name: r.Name, Options: helm.Options{
		NoHooks: r.DisableHooks, KeepHistory: !r.Purge, TimeoutSeconds: r.Timeout, Description: r.Description,
	}}, nil, nil)
	if err != nil {
		return nil, err
	}
	response := &hapi.UninstallReleaseResponse{Release: releaseOf(result.Revision)}
	if len(result.Kept) > 0 {
		response.Info = "These objects were kept because of their resource policy:\n" + strings.Join(result.Kept, "\n") + "\n"
	}
	return response, nil
}

func (a API) test(c *gate.Call, r *hapi.TestReleaseRequest, out rpc.Stream[hapi.TestReleaseResponse]) error {
	options := helm.Options{TimeoutSeconds: r.Timeout, Cleanup: r.Cleanup, Logs: r.Logs}
	if r.Parallel {
		options.Parallel = int32(min(cmp.Or(uint32(r.MaxParallel), maxParallel), maxParallel))
	}
	_, err := a.operate(c, release.Order{Action: helm.Test, Name: r.Name, Options: options}, nil, func(e release.Event) error {
		if e.Revision > 0 {
			return nil
		}
		return out.Send(&hapi.TestReleaseResponse{Msg: e.Message, Status: testStatuses[e.Test]})
	})
	if errors.Is(err, release.ErrTestsFailed) {
		return nil
	}
	return err
}
