package argo

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ClusterSettings is what may be shown of a destination cluster.
type ClusterSettings struct {
	Server           string            `json:"server"`
	Name             string            `json:"name"`
	Namespaces       []string          `json:"namespaces,omitempty"`
	ClusterResources bool              `json:"clusterResources,omitempty"`
	Project          string            `json:"project,omitempty"`
	Shard            *int64            `json:"shard,omitempty"`
	Labels           map[string]string `json:"labels,omitempty"`
	Annotations      map[string]string `json:"annotations,omitempty"`
}

// Cluster is a cluster with its credentials, as a request gives it.
type Cluster struct {
	ClusterSettings
	Config ClusterConfig `json:"config"`
}

// ClusterConfig says how to connect. Its JSON is the config key of a cluster Secret.
type ClusterConfig struct {
	Username           string          `json:"username,omitempty"`
	Password           string          `json:"password,omitempty"`
	BearerToken        string          `json:"bearerToken,omitempty"`
	TLSClientConfig    TLSClientConfig `json:"tlsClientConfig"`
	DisableCompression bool            `json:"disableCompression,omitempty"`
	ProxyURL           string          `json:"proxyUrl,omitempty"`
	// AWSAuthConfig and ExecProviderConfig run a program, so they are refused.
	AWSAuthConfig      *AWSAuthConfig      `json:"awsAuthConfig,omitempty"`
	ExecProviderConfig *ExecProviderConfig `json:"execProviderConfig,omitempty"`
}

// TLSClientConfig holds PEM data for the connection to a cluster.
type TLSClientConfig struct {
	Insecure   bool   `json:"insecure"`
	ServerName string `json:"serverName,omitempty"`
	CertData   []byte `json:"certData,omitempty"`
	KeyData    []byte `json:"keyData,omitempty"`
	CAData     []byte `json:"caData,omitempty"`
}

// AWSAuthConfig asks for a token from AWS.
type AWSAuthConfig struct {
	ClusterName string `json:"clusterName,omitempty"`
}

// ExecProviderConfig asks for a token from a program.
type ExecProviderConfig struct {
	Command string `json:"command,omitempty"`
}

// ClusterStatus is a cluster as a response gives it.
type ClusterStatus struct {
	ClusterSettings
	ConnectionState ConnectionState `json:"connectionState"`
	ServerVersion   string          `json:"serverVersion,omitempty"`
	Info            ClusterInfo     `json:"info"`
}

// ClusterInfo is where newer clients look for a cluster's state.
type ClusterInfo struct {
	ConnectionState   ConnectionState `json:"connectionState"`
	ServerVersion     string          `json:"serverVersion,omitempty"`
	ApplicationsCount int64           `json:"applicationsCount"`
}

// ClusterList is a list of clusters.
type ClusterList struct {
	Metadata metav1.ListMeta `json:"metadata"`
	Items    []ClusterStatus `json:"items"`
}

// ClusterQuery picks clusters by URL or by name.
type ClusterQuery struct {
	Server string    `json:"server,omitempty"`
	Name   string    `json:"name,omitempty"`
	ID     ClusterID `json:"id,omitzero"`
}

// Target implements Targeted.
func (q *ClusterQuery) Target() Target {
	switch {
	case q.ID.Value != "":
		return Target{Name: q.ID.Value}
	case q.Server != "":
		return Target{Name: q.Server}
	}
	return Target{Name: q.Name}
}

// ClusterID is a cluster's URL, or its name if Type is name or name_escaped.
type ClusterID struct {
	Type  string `json:"type,omitempty"`
	Value string `json:"value,omitempty"`
}

// ClusterCreateRequest registers a cluster.
type ClusterCreateRequest struct {
	Cluster Cluster `json:"cluster"`
	Upsert  bool    `json:"upsert,omitempty"`
}

// Target implements Targeted.
func (r *ClusterCreateRequest) Target() Target {
	return Target{Project: r.Cluster.Project, Name: r.Cluster.Server}
}
