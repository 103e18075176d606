package tiller

import (
	"slices"
	"time"

	"helm.sh/helm/v4/pkg/release/common"
	helmrelease "helm.sh/helm/v4/pkg/release/v1"

	"slipway.dev/slipway/internal/api/hapi"
	"slipway.dev/slipway/internal/release/storage"
	"slipway.dev/slipway/internal/render"
)

// In each of these lists, a value's position is its number in Tiller's enum.
var (
	statuses = []common.Status{
		common.StatusUnknown, common.StatusDeployed, common.StatusUninstalled, common.StatusSuperseded, common.StatusFailed,
		common.StatusUninstalling, common.StatusPendingInstall, common.StatusPendingUpgrade, common.StatusPendingRollback,
	}
	events = []helmrelease.HookEvent{
		"", helmrelease.HookPreInstall, helmrelease.HookPostInstall, helmrelease.HookPreDelete, helmrelease.HookPostDelete,
		helmrelease.HookPreUpgrade, helmrelease.HookPostUpgrade, helmrelease.HookPreRollback, helmrelease.HookPostRollback,
		helmrelease.HookTest, render.HookTestFailure, render.HookCRDInstall,
	}
	policies = []helmrelease.HookDeletePolicy{helmrelease.HookSucceeded, helmrelease.HookFailed, helmrelease.HookBeforeHookCreation}
)

var testStatuses = map[helmrelease.HookPhase]int32{
	helmrelease.HookPhaseSucceeded: hapi.TestSuccess, helmrelease.HookPhaseFailed: hapi.TestFailure, helmrelease.HookPhaseRunning: hapi.TestRunning,
}

func codeOf(status common.Status) int32 { return int32(max(slices.Index(statuses, status), 0)) }

func numbers[T comparable](values, enum []T) (found []int32) {
	for _, value := range values {
		if at := slices.Index(enum, value); at >= 0 {
			found = append(found, int32(at))
		}
	}
	return found
}

func timestamp(t time.Time) *hapi.Timestamp {
	if t.IsZero() {
		return nil
	}
	return &hapi.Timestamp{Seconds: t.Unix(), Nanos: int32(t.Nanosecond())}
}

func releaseOf(rev *storage.Revision) *hapi.Release {
	out := &hapi.Release{
		Name: rev.Name, Namespace: rev.Namespace, Version: int32(rev.Version), Manifest: rev.Manifest,
		Info: infoOf(rev), Chart: chartOf(rev.Chart), Config: configOf(rev.Config),
	}
	for _, hook := range rev.Hooks {
		out.Hooks = append(out.Hooks, hapi.Hook{
			Name: hook.Name, Kind: hook.Kind, Path: hook.Path, Manifest: hook.Manifest, Weight: int32(hook.Weight),
			Events: numbers(hook.Events, events), DeletePolicies: numbers(hook.DeletePolicies, policies), LastRun: timestamp(hook.LastRun.CompletedAt),
		})
	}
	return out
}

func infoOf(rev *storage.Revision) *hapi.Info {
	info := rev.Info
	return &hapi.Info{
		FirstDeployed: timestamp(info.FirstDeployed), LastDeployed: timestamp(info.LastDeployed), Deleted: timestamp(info.Deleted),
		Description: info.Description, Status: &hapi.Status{Code: codeOf(info.Status), Notes: info.Notes, LastTestSuiteRun: suiteOf(rev.Hooks)},
	}
}

func suiteOf(hooks []*helmrelease.Hook) *hapi.TestSuite {
	var suite hapi.TestSuite
	var times []time.Time
	for _, hook := range hooks {
		run := hook.LastRun
		if !run.CompletedAt.IsZero() && (slices.Contains(hook.Events, helmrelease.HookTest) || slices.Contains(hook.Events, render.HookTestFailure)) {
			times = append(times, run.StartedAt, run.CompletedAt)
			suite.Results = append(suite.Results, hapi.TestRun{
				Name: hook.Name, Status: testStatuses[run.Phase], StartedAt: timestamp(run.StartedAt), CompletedAt: timestamp(run.CompletedAt),
			})
		}
	}
	if len(times) == 0 {
		return nil
	}
	suite.StartedAt, suite.CompletedAt = timestamp(slices.MinFunc(times, time.Time.Compare)), timestamp(slices.MaxFunc(times, time.Time.Compare))
	return &suite
}

// sizeOf is about the size of a revision on the wire.
func sizeOf(r *hapi.Release) int {
	size := 1<<10 + len(r.Manifest) + len(r.Config.Raw) + len(r.Chart.Values.Raw) + len(r.Info.Status.Notes)
	for _, t := range r.Chart.Templates {
		size += len(t.Name) + len(t.Data)
	}
	for _, f := range r.Chart.Files {
		size += len(f.Path) + len(f.Data)
	}
	for _, hook := range r.Hooks {
		size += len(hook.Path) + len(hook.Manifest)
	}
	return size
}
