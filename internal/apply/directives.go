package apply

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"slipway.dev/slipway/internal/api/v1alpha1"
)

// Annotations on an application's objects.
const (
	annotationOptions      = "argocd.argoproj.io/sync-options"
	annotationCompare      = "argocd.argoproj.io/compare-options"
	annotationWave         = "argocd.argoproj.io/sync-wave"
	annotationHook         = "argocd.argoproj.io/hook"
	annotationHookPolicy   = "argocd.argoproj.io/hook-delete-policy"
	annotationIgnoreHealth = "argocd.argoproj.io/ignore-healthcheck"
	annotationMigrateFrom  = "argocd.argoproj.io/client-side-apply-migration-manager"
	annotationHelmHook     = "helm.sh/hook"
	annotationHelmWeight   = "helm.sh/hook-weight"
	annotationHelmPolicy   = "helm.sh/hook-delete-policy"
	annotationHelmKeep     = "helm.sh/resource-policy"
	// annotationRun names the attempt and phase that a hook was made for, so that
	// a server that restarts finds the hook and does not run it again.
	annotationRun = "slipway.dev/hook-run"
)

// Directives are the annotations that steer how one object is synced.
type Directives map[string]string

func (d Directives) list(annotation string) []string {
	if d[annotation] == "" {
		return nil
	}
	return strings.Fields(strings.ReplaceAll(d[annotation], ",", " "))
}

// Wave returns the object's wave, 0 by default.
func (d Directives) Wave() int {
	wave, _ := strconv.Atoi(strings.TrimSpace(cmp.Or(d[annotationWave], d[annotationHelmWeight])))
	return wave
}

// Hook reports whether the object is a hook, and so no part of the application's state.
func (d Directives) Hook() bool {
	if _, ok := d[annotationHook]; ok {
		return !d.skip()
	}
	helm, ok := d[annotationHelmHook]
	return ok && helm != "crd-install"
}

func (d Directives) skip() bool { return slices.Equal(d.list(annotationHook), []string{"Skip"}) }

var helmPhases = map[string]v1alpha1.SyncPhase{
	"pre-install": v1alpha1.PhasePreSync, "pre-upgrade": v1alpha1.PhasePreSync,
	"post-install": v1alpha1.PhasePostSync, "post-upgrade": v1alpha1.PhasePostSync,
	"pre-delete": v1alpha1.PhasePreDelete, "post-delete": v1alpha1.PhasePostDelete,
}

var phases = []v1alpha1.SyncPhase{
	v1alpha1.PhasePreSync, v1alpha1.PhaseSync, v1alpha1.PhasePostSync,
	v1alpha1.PhaseSyncFail, v1alpha1.PhasePreDelete, v1alpha1.PhasePostDelete,
}

// RunsIn reports whether the object is a hook of a phase.
func (d Directives) RunsIn(phase v1alpha1.SyncPhase) bool {
	if named := d.list(annotationHook); len(named) > 0 {
		return slices.Contains(named, string(phase))
	}
	return slices.ContainsFunc(d.list(annotationHelmHook), func(event string) bool { return helmPhases[event] == phase })
}

// deletePolicy is a moment at which a hook is deleted, in Argo CD's and in Helm's spelling.
type deletePolicy struct{ argo, helm string }

var (
	beforeCreation = deletePolicy{"BeforeHookCreation", "before-hook-creation"}
	onSuccess      = deletePolicy{"HookSucceeded", "hook-succeeded"}
	onFailure      = deletePolicy{"HookFailed", "hook-failed"}
)

func (d Directives) deleted(when deletePolicy) bool {
	named := slices.Concat(d.list(annotationHookPolicy), d.list(annotationHelmPolicy))
	return slices.Contains(named, when.argo) || slices.Contains(named, when.helm) || len(named) == 0 && when == beforeCreation
}

// IgnoresHealth reports whether the object's health is kept out of the application's.
func (d Directives) IgnoresHealth() bool { return d[annotationIgnoreHealth] == "true" }

// IgnoresExtraneous reports whether the application counts as synced while the object awaits pruning.
func (d Directives) IgnoresExtraneous() bool {
	return slices.Contains(d.list(annotationCompare), "IgnoreExtraneous")
}

// check says which directive is malformed. Guessing could run things in the wrong order.
func (d Directives) check() error {
	if wave, ok := d[annotationWave]; ok {
		if _, err := strconv.Atoi(strings.TrimSpace(wave)); err != nil {
			return fmt.Errorf("annotation %s is %q, which is not a whole number", annotationWave, wave)
		}
	}
	for _, name := range d.list(annotationHook) {
		if name != "Skip" && !slices.Contains(phases, v1alpha1.SyncPhase(name)) {
			return fmt.Errorf("annotation %s names %q; the hook types are %v and Skip", annotationHook, name, phases)
		}
	}
	return nil
}

// Options are Name=value sync options. Of two with one name the later counts.
type Options []string

// With returns the options as they hold for one object.
func (o Options) With(d Directives) Options {
	if own := d.list(annotationOptions); len(own) > 0 {
		return slices.Concat(o, own)
	}
	return o
}

// Get returns an option's value, or "".
func (o Options) Get(name string) string {
	for _, option := range slices.Backward(o) {
		if key, value, _ := strings.Cut(strings.TrimSpace(option), "="); key == name {
			return value
		}
	}
	return ""
}

// On reports whether an option is set to true.
func (o Options) On(name string) bool { return o.Get(name) == "true" }

// Unknown returns the options that have no effect.
func (o Options) Unknown() []string {
	var unknown []string
	for _, option := range o {
		name, value, _ := strings.Cut(strings.TrimSpace(option), "=")
		values := []string{"true", "false"}
		switch name {
		case "Prune", "Delete":
			values = append(values, "confirm")
		case "PrunePropagationPolicy":
			values = []string{"foreground", "background", "orphan"}
		case "ServerSideApply":
			values = values[:1]
		case "Validate", "CreateNamespace", "PruneLast", "ApplyOutOfSyncOnly", "Replace", "Force", "SkipDryRunOnMissingResource",
			"FailOnSharedResource", "RespectIgnoreDifferences", "ClientSideApplyMigration":
		default:
			values = nil
		}
		if !slices.Contains(values, value) {
			unknown = append(unknown, option)
		}
	}
	return unknown
}
