package argo

// VersionMessage holds the versions of the server and of its renderers.
type VersionMessage struct {
	Version          string `json:"Version"`
	BuildDate        string `json:"BuildDate,omitempty"`
	GitCommit        string `json:"GitCommit,omitempty"`
	GitTreeState     string `json:"GitTreeState,omitempty"`
	GoVersion        string `json:"GoVersion,omitempty"`
	Compiler         string `json:"Compiler,omitempty"`
	Platform         string `json:"Platform,omitempty"`
	KustomizeVersion string `json:"KustomizeVersion,omitempty"`
	HelmVersion      string `json:"HelmVersion,omitempty"`
	KubectlVersion   string `json:"KubectlVersion,omitempty"`
	JsonnetVersion   string `json:"JsonnetVersion,omitempty"`
}

// Settings says how to sign in and, to those who have, how objects are tracked.
type Settings struct {
	URL                    string                      `json:"url,omitempty"`
	OIDCConfig             *OIDCConfig                 `json:"oidcConfig,omitempty"`
	AppLabelKey            string                      `json:"appLabelKey,omitempty"`
	ResourceOverrides      map[string]ResourceOverride `json:"resourceOverrides,omitempty"`
	KustomizeOptions       *KustomizeOptions           `json:"kustomizeOptions,omitempty"`
	UserLoginsDisabled     bool                        `json:"userLoginsDisabled,omitempty"`
	TrackingMethod         string                      `json:"trackingMethod,omitempty"`
	ControllerNamespace    string                      `json:"controllerNamespace,omitempty"`
	InstallationID         string                      `json:"installationID,omitempty"`
	SyncWithReplaceAllowed bool                        `json:"syncWithReplaceAllowed,omitempty"`
}

// OIDCConfig is what a client needs to get an ID token from the provider.
type OIDCConfig struct {
	Name        string   `json:"name,omitempty"`
	Issuer      string   `json:"issuer,omitempty"`
	ClientID    string   `json:"clientID,omitempty"`
	CLIClientID string   `json:"cliClientID,omitempty"`
	Scopes      []string `json:"scopes,omitempty"`
	EnablePKCE  bool     `json:"enablePKCEAuthentication,omitempty"`
}

// ResourceOverride holds the settings for one kind that a client's own diff needs.
type ResourceOverride struct {
	IgnoreDifferences OverrideIgnoreDiff `json:"ignoreDifferences"`
}

// OverrideIgnoreDiff names fields that never count as drift.
type OverrideIgnoreDiff struct {
	JSONPointers          []string `json:"jsonPointers,omitempty"`
	JQPathExpressions     []string `json:"jqPathExpressions,omitempty"`
	ManagedFieldsManagers []string `json:"managedFieldsManagers,omitempty"`
}

// KustomizeOptions holds the flags for a client that runs Kustomize itself.
type KustomizeOptions struct {
	BuildOptions string `json:"buildOptions,omitempty"`
}
