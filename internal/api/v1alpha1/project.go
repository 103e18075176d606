package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// AppProject limits what its Applications may read and write, and says who may act on them.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=appprojects,shortName=appproj;appprojs
type AppProject struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec   AppProjectSpec   `json:"spec"`
	Status AppProjectStatus `json:"status,omitempty"`
}

// AppProjectList is a list of AppProjects.
//
// +kubebuilder:object:root=true
type AppProjectList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`

	Items []AppProject `json:"items"`
}

// AppProjectSpec holds a project's rules. Names are glob patterns; a leading ! denies.
type AppProjectSpec struct {
	SourceRepos  []string                 `json:"sourceRepos,omitempty"`
	Destinations []ApplicationDestination `json:"destinations,omitempty"`
	Description  string                   `json:"description,omitempty"`
	Roles        []ProjectRole            `json:"roles,omitempty"`
	// ClusterResourceWhitelist lists the cluster-scoped kinds that may be written: none if empty.
	ClusterResourceWhitelist   []ClusterResourceRule `json:"clusterResourceWhitelist,omitempty"`
	NamespaceResourceBlacklist []metav1.GroupKind    `json:"namespaceResourceBlacklist,omitempty"`
	// OrphanedResources is not supported, and is reported when set.
	OrphanedResources *OrphanedResourcesSettings `json:"orphanedResources,omitempty"`
	SyncWindows       []SyncWindow               `json:"syncWindows,omitempty"`
	// NamespaceResourceWhitelist lists the namespaced kinds that may be written: all if empty.
	NamespaceResourceWhitelist []metav1.GroupKind `json:"namespaceResourceWhitelist,omitempty"`
	// SignatureKeys is not supported: a project that sets it syncs nothing.
	SignatureKeys            []SignatureKey        `json:"signatureKeys,omitempty"`
	ClusterResourceBlacklist []ClusterResourceRule `json:"clusterResourceBlacklist,omitempty"`
	// SourceNamespaces is not supported, and is reported when set.
	SourceNamespaces                []string                    `json:"sourceNamespaces,omitempty"`
	PermitOnlyProjectScopedClusters bool                        `json:"permitOnlyProjectScopedClusters,omitempty"`
	DestinationServiceAccounts      []DestinationServiceAccount `json:"destinationServiceAccounts,omitempty"`
	// SourceIntegrity is not supported: a project that sets it syncs nothing.
	//
	// +kubebuilder:pruning:PreserveUnknownFields
	SourceIntegrity *runtime.RawExtension `json:"sourceIntegrity,omitempty"`
}

// ClusterResourceRule matches cluster-scoped objects. An empty name matches all.
type ClusterResourceRule struct {
	Group string `json:"group"`
	Kind  string `json:"kind"`
	Name  string `json:"name,omitempty"`
}

// SyncWindow is a recurring time in which syncs are allowed or denied.
type SyncWindow struct {
	// Kind is allow or deny.
	Kind string `json:"kind,omitempty"`
	// Schedule is when the window opens, in cron's five fields.
	Schedule     string   `json:"schedule,omitempty"`
	Duration     string   `json:"duration,omitempty"`
	Applications []string `json:"applications,omitempty"`
	Namespaces   []string `json:"namespaces,omitempty"`
	Clusters     []string `json:"clusters,omitempty"`
	// ManualSync lets a person sync when the window would forbid it.
	ManualSync bool   `json:"manualSync,omitempty"`
	TimeZone   string `json:"timeZone,omitempty"`
	// AndOperator makes the window apply only where all of its lists match.
	AndOperator bool   `json:"andOperator,omitempty"`
	Description string `json:"description,omitempty"`
	// SyncOverrun lets a sync that began in permitted time run to its end.
	SyncOverrun bool `json:"syncOverrun,omitempty"`
}

// DestinationServiceAccount is the account that writes to the destinations that match.
type DestinationServiceAccount struct {
	Server    string `json:"server"`
	Namespace string `json:"namespace,omitempty"`
	// DefaultServiceAccount is NAME, in the destination namespace, or NAMESPACE:NAME.
	DefaultServiceAccount string `json:"defaultServiceAccount"`
}

// ProjectRole grants rights within a project to groups and to its own tokens.
type ProjectRole struct {
	Name        string     `json:"name"`
	Description string     `json:"description,omitempty"`
	Policies    []string   `json:"policies,omitempty"`
	JWTTokens   []JWTToken `json:"jwtTokens,omitempty"`
	Groups      []string   `json:"groups,omitempty"`
}

// JWTToken records a token that was issued and not revoked.
type JWTToken struct {
	IssuedAt  int64  `json:"iat"`
	ExpiresAt int64  `json:"exp,omitempty"`
	ID        string `json:"id,omitempty"`
}

// JWTTokens is a list of issued tokens.
type JWTTokens struct {
	Items []JWTToken `json:"items,omitempty"`
}

// AppProjectStatus holds the tokens of a project's roles.
type AppProjectStatus struct {
	JWTTokensByRole map[string]JWTTokens `json:"jwtTokensByRole,omitempty"`
}

// OrphanedResourcesSettings asks for a report of objects that no Application owns.
type OrphanedResourcesSettings struct {
	Warn   *bool                 `json:"warn,omitempty"`
	Ignore []OrphanedResourceKey `json:"ignore,omitempty"`
}

// OrphanedResourceKey matches objects left out of that report.
type OrphanedResourceKey struct {
	Group string `json:"group,omitempty"`
	Kind  string `json:"kind,omitempty"`
	Name  string `json:"name,omitempty"`
}

// SignatureKey is a GnuPG key that commits must be signed with.
type SignatureKey struct {
	KeyID string `json:"keyID"`
}
