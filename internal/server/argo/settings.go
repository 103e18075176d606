package argo

import (
	"cmp"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"

	"slipway.dev/slipway/internal/api/argo"
	"slipway.dev/slipway/internal/auth"
	"slipway.dev/slipway/internal/server/gate"
	"slipway.dev/slipway/internal/settings"
	"slipway.dev/slipway/internal/version"
)

// argoVersion is the release of Argo CD whose API this is. Clients compare it with the versions that they need.
const argoVersion = "v3.5.1"

func (a *API) version(c *gate.Call, _ *argo.Empty) (*argo.VersionMessage, error) {
	v := &argo.VersionMessage{Version: argoVersion + "+slipway." + strings.ReplaceAll(version.Version, "+", ".")}
	build, ok := debug.ReadBuildInfo()
	if !ok || !c.Principal.SignedIn() {
		return v, nil
	}
	known := map[string]string{}
	for _, module := range build.Deps {
		known[module.Path] = module.Version
	}
	for _, setting := range build.Settings {
		known[setting.Key] = setting.Value
	}
	v.GoVersion, v.Compiler, v.Platform = runtime.Version(), runtime.Compiler, runtime.GOOS+"/"+runtime.GOARCH
	v.GitCommit, v.BuildDate = known["vcs.revision"], known["vcs.time"]
	v.GitTreeState = map[string]string{"true": "dirty", "false": "clean"}[known["vcs.modified"]]
	v.KustomizeVersion, v.HelmVersion = known["sigs.k8s.io/kustomize/api"], known["helm.sh/helm/v4"]
	v.KubectlVersion, v.JsonnetVersion = known["k8s.io/client-go"], known["github.com/google/go-jsonnet"]
	return v, nil
}

func (a *API) settings(c *gate.Call, _ *argo.Empty) (*argo.Settings, error) {
	var data map[string]string
	if cm, ok := a.Store.ConfigMaps.Get(settings.ConfigMap); ok {
		data = cm.Data
	}
	s := &argo.Settings{URL: data["url"], OIDCConfig: a.Authority.OIDCConfig()}
	s.UserLoginsDisabled = !slices.ContainsFunc(a.Authority.Accounts(), func(account argo.Account) bool {
		return account.Enabled && slices.Contains(account.Capabilities, string(auth.Session))
	})
	if !c.Principal.SignedIn() {
		return s, nil
	}
	s.ControllerNamespace, s.SyncWithReplaceAllowed = a.Store.Namespace, true
	s.AppLabelKey = cmp.Or(data["application.instanceLabelKey"], "app.kubernetes.io/instance")
	s.TrackingMethod = cmp.Or(strings.TrimSpace(data["application.resourceTrackingMethod"]), "annotation")
	s.InstallationID = data["installationID"]
	s.KustomizeOptions = &argo.KustomizeOptions{BuildOptions: data["kustomize.buildOptions"]}
	s.ResourceOverrides = map[string]argo.ResourceOverride{}
	for _, rule := range settings.Parse(data).IgnoreDifferences {
		s.ResourceOverrides[strings.TrimPrefix(rule.Group+"/"+rule.Kind, "/")] = argo.ResourceOverride{IgnoreDifferences: argo.OverrideIgnoreDiff{
			JSONPointers: rule.JSONPointers, JQPathExpressions: rule.JQPathExpressions, ManagedFieldsManagers: rule.ManagedFieldsManagers,
		}}
	}
	return s, nil
}
