// Package config reads a fleet's configuration: YAML, TOML, JSON or Nickel.
//
// The struct tags are the schema. A field is required unless it has a default
// or is omitted when empty, and check names its rule in the table rules.
package config

import "time"

// The values of Config.Mode.
const (
	ModeCluster   = "cluster"
	ModeTaskserv  = "taskserv"
	ModeContainer = "container"
)

// Config is a fleet daemon, its node and how it is installed.
type Config struct {
	Context             map[string]any `json:"context,omitempty"`
	Name                string         `json:"name" check:"label"`
	Version             string         `json:"version" check:"word"`
	ImageRef            string         `json:"image_ref" check:"image"`
	Mode                string         `json:"mode" default:"cluster" oneof:"taskserv cluster container"`
	Deployment          Deployment     `json:"deployment"`
	NATS                NATS           `json:"nats"`
	Fleets              []string       `json:"fleets" default:"[]" check:"name"`
	Node                Node           `json:"node"`
	AccessPolicy        AccessPolicy   `json:"access_policy"`
	TickIntervalSeconds Seconds        `json:"tick_interval_seconds" default:"30" check:"seconds"`
	Snapshot            Snapshot       `json:"snapshot" default:"{}"`
	PKI                 PKI            `json:"pki" default:"{}"`
	Netpol              Netpol         `json:"netpol" default:"{}"`
	L2Announcement      struct {
		Enabled    bool     `json:"enabled" default:"false"`
		Interfaces []string `json:"interfaces" default:"[\"enp7s0\"]" check:"word"`
	} `json:"l2_announcement" default:"{}"`
	PrometheusRule struct {
		Enabled  bool   `json:"enabled" default:"true"`
		Selector string `json:"selector" default:"kube-prometheus" check:"word"`
	} `json:"prometheus_rule" default:"{}"`
	SOPS struct {
		AgeKeySecretRef string `json:"age_key_secret_ref"`
	} `json:"sops"`
	Requires Requires `json:"requires" default:"{}"`
	Provides struct {
		Service  string `json:"service,omitempty" check:"label"`
		Port     int    `json:"port,omitempty" check:"port"`
		Protocol string `json:"protocol,omitempty"`
	} `json:"provides" default:"{}"`
	Operations Operations     `json:"operations" default:"{}"`
	Concerns   map[string]any `json:"concerns,omitempty"`

	// SecretsDir is where a reference that is not an absolute path is looked for.
	SecretsDir string `json:"-"`
}

// Deployment places the daemon in Kubernetes.
type Deployment struct {
	Kind          string `json:"kind" default:"kube_workload" oneof:"kube_workload taskserv"`
	TargetCluster struct {
		Workspace   string `json:"workspace"`
		ClusterName string `json:"cluster_name"`
	} `json:"target_cluster"`
	Namespace string `json:"namespace" default:"fleet-system" check:"label"`
	Replicas  int    `json:"replicas" default:"1" check:"count"`
	Service   struct {
		Port            int    `json:"port" default:"19012" check:"port"`
		TLSSecretRef    string `json:"tls_secret_ref" default:"fleet-daemon-tls" check:"word"`
		ChannelNodePort int    `json:"channel_nodeport" default:"0" check:"port0"`
	} `json:"service" default:"{}"`
	Resources struct {
		Requests Quantities `json:"requests"`
		Limits   Quantities `json:"limits"`
	} `json:"resources" default:"{\"requests\":{\"cpu\":\"100m\",\"memory\":\"128Mi\"},\"limits\":{\"cpu\":\"500m\",\"memory\":\"512Mi\"}}"`
}

// Quantities are written as in Kubernetes.
type Quantities struct {
	CPU    string `json:"cpu" check:"quantity"`
	Memory string `json:"memory" check:"quantity"`
}

// NATS names the cluster that holds the state and carries the calls.
type NATS struct {
	URL           string `json:"url" check:"nats"`
	SubjectPrefix string `json:"subject_prefix" check:"subject"`
	NKeyCredsRef  string `json:"nkey_creds_ref" check:"text"`
}

// Node is what an agent registers.
type Node struct {
	ID                   string  `json:"id" check:"name"`
	IP                   string  `json:"ip" check:"ip"`
	PoolID               string  `json:"pool_id" default:"default" check:"name"`
	Arch                 string  `json:"arch" default:"amd64" check:"name"`
	Tier                 string  `json:"tier" default:"standard" check:"name"`
	CPU                  float64 `json:"cpu" check:"positive"`
	RAMGB                float64 `json:"ram_gb" check:"positive"`
	DiskGB               float64 `json:"disk_gb" check:"positive"`
	BuildkitPort         int     `json:"buildkit_port" default:"1234" check:"port"`
	BuildkitProbeEnabled bool    `json:"buildkit_probe_enabled" default:"true"`
}

// AccessPolicy says who may claim, how much and in what order.
type AccessPolicy struct {
	ClaimsAcceptedFrom []string `json:"claims_accepted_from" check:"workspaces"`
	Quotas             []Quota  `json:"max_concurrent_claims_per_workspace" default:"[]"`
	PriorityOrder      []string `json:"priority_order" default:"[]" check:"name"`
}

// Quota is the most claims that a workspace holds at once.
type Quota struct {
	Workspace string `json:"workspace" check:"name"`
	Quota     int    `json:"quota" check:"count"`
}

// Snapshot says where copies of the state go. An empty UploadRegistry uploads nothing.
type Snapshot struct {
	IntervalSeconds    Seconds `json:"interval_seconds" default:"300" check:"seconds"`
	RetainSeconds      Seconds `json:"retain_seconds" default:"86400" check:"seconds"`
	LocalPath          string  `json:"local_path" default:"/var/lib/fleet-snapshots" check:"path"`
	PVCSize            string  `json:"pvc_size" default:"5Gi" check:"quantity"`
	PVCStorageClass    string  `json:"pvc_storage_class" default:"local-path"`
	UploadSchedule     string  `json:"upload_schedule" default:"*/30 * * * *" check:"cron"`
	UploadImage        string  `json:"upload_image" default:"ghcr.io/oras-project/oras:v1.3.0"`
	UploadRegistry     string  `json:"upload_registry" default:"" check:"repository"`
	UploadArtifactType string  `json:"upload_artifact_type" default:"application/vnd.libre-forge.fleet-state.v1+json" check:"mediatype"`
}

// PKI sets the lives of certificates.
type PKI struct {
	Enabled         bool     `json:"enabled" default:"true"`
	CADuration      Duration `json:"ca_duration" default:"43800h" check:"duration"`
	CARenewBefore   Duration `json:"ca_renew_before" default:"720h" check:"duration"`
	CAParentIssuer  string   `json:"ca_parent_issuer" default:"buildkit-selfsigned-issuer" check:"word"`
	CACommonName    string   `json:"ca_common_name" default:"Slipway Fleet CA" check:"text"`
	CertDuration    Duration `json:"cert_duration" default:"2160h" check:"duration"`
	CertRenewBefore Duration `json:"cert_renew_before" default:"360h" check:"duration"`
}

// Netpol shapes the daemon's NetworkPolicy.
type Netpol struct {
	Enabled              bool     `json:"enabled" default:"true"`
	OperatorIngressCIDRs []string `json:"operator_ingress_cidrs" default:"[\"10.200.0.0/24\"]" check:"cidr"`
	ClusterInternalCIDRs []string `json:"cluster_internal_cidrs" default:"[\"10.0.0.0/16\"]" check:"cidr"`
	ExternalEgressHTTPS  bool     `json:"external_egress_https" default:"true"`
	NATSNamespace        string   `json:"nats_namespace" default:"core-service" check:"label"`
}

// Requires describes the daemon to a catalogue of components.
type Requires struct {
	Storage *struct {
		Size       string `json:"size" check:"quantity"`
		Persistent bool   `json:"persistent"`
	} `json:"storage,omitempty"`
	Ports []struct {
		Port     int    `json:"port" check:"port"`
		Protocol string `json:"protocol" default:"TCP"`
		Exposure string `json:"exposure" default:"internal" oneof:"public private internal"`
	} `json:"ports" default:"[]"`
	Credentials []string `json:"credentials" default:"[]" check:"text"`
}

// Operations switch the commands of the same names.
type Operations struct {
	Install bool `json:"install" default:"true"`
	Update  bool `json:"update" default:"true"`
	Delete  bool `json:"delete" default:"true"`
	Health  bool `json:"health" default:"true"`
	Restart bool `json:"restart" default:"true"`
}

// Seconds is a length of time as a number.
type Seconds float64

// Value converts s.
func (s Seconds) Value() time.Duration { return time.Duration(float64(s) * float64(time.Second)) }

// Duration is a length of time such as 720h.
type Duration string

// Value converts d, which was checked on reading.
func (d Duration) Value() time.Duration {
	value, _ := time.ParseDuration(string(d))
	return value
}
