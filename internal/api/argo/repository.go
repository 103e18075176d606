package argo

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// RepositorySettings is what may be shown of a repository.
type RepositorySettings struct {
	Repo                  string `json:"repo"`
	Type                  string `json:"type,omitempty"`
	Name                  string `json:"name,omitempty"`
	Project               string `json:"project,omitempty"`
	Username              string `json:"username,omitempty"`
	Insecure              bool   `json:"insecure,omitempty"`
	InsecureIgnoreHostKey bool   `json:"insecureIgnoreHostKey,omitempty"`
	EnableLFS             bool   `json:"enableLfs,omitempty"`
	EnableOCI             bool   `json:"enableOCI,omitempty"`
	InsecureOCIForceHTTP  bool   `json:"insecureOCIForceHttp,omitempty"`
	ForceHTTPBasicAuth    bool   `json:"forceHttpBasicAuth,omitempty"`
	NoProxy               string `json:"noProxy,omitempty"`
	Depth                 int64  `json:"depth,omitempty"`
}

// Repository is a repository with its credentials, as a request gives it.
type Repository struct {
	RepositorySettings
	Password          string `json:"password,omitempty"`
	BearerToken       string `json:"bearerToken,omitempty"`
	SSHPrivateKey     string `json:"sshPrivateKey,omitempty"`
	TLSClientCertData string `json:"tlsClientCertData,omitempty"`
	TLSClientCertKey  string `json:"tlsClientCertKey,omitempty"`
	// Proxy counts as a credential, because its URL can hold one.
	Proxy string `json:"proxy,omitempty"`

	GitHubAppPrivateKey        string `json:"githubAppPrivateKey,omitempty"`
	GitHubAppID                int64  `json:"githubAppID,omitempty"`
	GitHubAppInstallationID    int64  `json:"githubAppInstallationID,omitempty"`
	GitHubAppEnterpriseBaseURL string `json:"githubAppEnterpriseBaseUrl,omitempty"`
	GCPServiceAccountKey       string `json:"gcpServiceAccountKey,omitempty"`
	UseAzureWorkloadIdentity   bool   `json:"useAzureWorkloadIdentity,omitempty"`
	AzureClientID              string `json:"azureServicePrincipalClientId,omitempty"`
	AzureClientSecret          string `json:"azureServicePrincipalClientSecret,omitempty"`
	AzureTenantID              string `json:"azureServicePrincipalTenantId,omitempty"`
	AzureEndpoint              string `json:"azureActiveDirectoryEndpoint,omitempty"`
}

// Target implements Targeted.
func (r *Repository) Target() Target { return Target{Project: r.Project, Name: r.Repo} }

// RepositoryStatus is a repository as a response gives it.
type RepositoryStatus struct {
	RepositorySettings
	ConnectionState ConnectionState `json:"connectionState"`
}

// RepositoryList is a list of repositories.
type RepositoryList struct {
	Metadata metav1.ListMeta    `json:"metadata"`
	Items    []RepositoryStatus `json:"items"`
}

// ConnectionState is the outcome of the last attempt to reach a repository or cluster.
type ConnectionState struct {
	// Status is Successful, Failed or Unknown.
	Status      string       `json:"status"`
	Message     string       `json:"message"`
	AttemptedAt *metav1.Time `json:"attemptedAt"`
}

// RepoQuery picks repositories.
type RepoQuery struct {
	Repo string `json:"repo,omitempty"`
	// ForceRefresh tries each connection again, however recent the last attempt.
	ForceRefresh bool   `json:"forceRefresh,omitempty"`
	AppProject   string `json:"appProject,omitempty"`
}

// Target implements Targeted.
func (q *RepoQuery) Target() Target { return Target{Project: q.AppProject, Name: q.Repo} }

// RepoRequest registers or replaces a repository.
type RepoRequest struct {
	Repo   Repository `json:"repo"`
	Upsert bool       `json:"upsert,omitempty"`
	// CredsOnly stores the credentials for every URL that begins with the repository's.
	CredsOnly bool `json:"credsOnly,omitempty"`
}

// Target implements Targeted.
func (r *RepoRequest) Target() Target { return r.Repo.Target() }
