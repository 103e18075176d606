package v1alpha1

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ApplicationStatus is what the controller last found.
type ApplicationStatus struct {
	Resources           []ResourceStatus        `json:"resources,omitempty"`
	Sync                SyncStatus              `json:"sync,omitzero"`
	Health              HealthStatus            `json:"health,omitzero"`
	History             []RevisionHistory       `json:"history,omitempty"`
	Conditions          []ApplicationCondition  `json:"conditions,omitempty"`
	ReconciledAt        *metav1.Time            `json:"reconciledAt,omitempty"`
	OperationState      *OperationState         `json:"operationState,omitempty"`
	SourceType          ApplicationSourceType   `json:"sourceType,omitempty"`
	Summary             ApplicationSummary      `json:"summary"`
	SourceTypes         []ApplicationSourceType `json:"sourceTypes,omitempty"`
	ControllerNamespace string                  `json:"controllerNamespace,omitempty"`
}

// SyncStatusCode says whether the cluster equals the source.
type SyncStatusCode string

// The results of a comparison.
const (
	SyncUnknown SyncStatusCode = "Unknown"
	Synced      SyncStatusCode = "Synced"
	OutOfSync   SyncStatusCode = "OutOfSync"
)

// SyncStatus is the result of a comparison, with its inputs.
type SyncStatus struct {
	Status     SyncStatusCode `json:"status"`
	ComparedTo ComparedTo     `json:"comparedTo"`
	Revision   string         `json:"revision,omitempty"`
	Revisions  []string       `json:"revisions,omitempty"`
}

// AllRevisions returns the revision of each source.
func (s *SyncStatus) AllRevisions() []string { return either(&s.Revision, s.Revisions) }

// ComparedTo is the part of the spec that a comparison used.
type ComparedTo struct {
	Source            ApplicationSource           `json:"source"`
	Destination       ApplicationDestination      `json:"destination"`
	Sources           []ApplicationSource         `json:"sources,omitempty"`
	IgnoreDifferences []ResourceIgnoreDifferences `json:"ignoreDifferences,omitempty"`
}

// AllSources returns the sources that were compared.
func (c *ComparedTo) AllSources() []ApplicationSource { return either(&c.Source, c.Sources) }

// HealthStatusCode says whether something does its job.
type HealthStatusCode string

// The states of health, from best to worst.
const (
	HealthHealthy     HealthStatusCode = "Healthy"
	HealthSuspended   HealthStatusCode = "Suspended"
	HealthProgressing HealthStatusCode = "Progressing"
	HealthMissing     HealthStatusCode = "Missing"
	HealthDegraded    HealthStatusCode = "Degraded"
	HealthUnknown     HealthStatusCode = "Unknown"
)

// HealthStatus is a state of health and its reason.
type HealthStatus struct {
	Status             HealthStatusCode `json:"status,omitempty"`
	Message            string           `json:"message,omitempty"`
	LastTransitionTime *metav1.Time     `json:"lastTransitionTime,omitempty"`
}

// ResourceStatus is the state of one of an Application's objects.
type ResourceStatus struct {
	Group                        string         `json:"group,omitempty"`
	Version                      string         `json:"version,omitempty"`
	Kind                         string         `json:"kind,omitempty"`
	Namespace                    string         `json:"namespace,omitempty"`
	Name                         string         `json:"name,omitempty"`
	Status                       SyncStatusCode `json:"status,omitempty"`
	Health                       *HealthStatus  `json:"health,omitempty"`
	Hook                         bool           `json:"hook,omitempty"`
	RequiresPruning              bool           `json:"requiresPruning,omitempty"`
	SyncWave                     int64          `json:"syncWave,omitempty"`
	RequiresDeletionConfirmation bool           `json:"requiresDeletionConfirmation,omitempty"`
}

// RevisionHistory is one full sync that succeeded.
type RevisionHistory struct {
	Revision        string              `json:"revision,omitempty"`
	DeployedAt      metav1.Time         `json:"deployedAt"`
	ID              int64               `json:"id"`
	Source          ApplicationSource   `json:"source"`
	DeployStartedAt *metav1.Time        `json:"deployStartedAt,omitempty"`
	Sources         []ApplicationSource `json:"sources,omitempty"`
	Revisions       []string            `json:"revisions,omitempty"`
	InitiatedBy     OperationInitiator  `json:"initiatedBy"`
}

// AllSources returns the sources that were synced.
func (h *RevisionHistory) AllSources() []ApplicationSource { return either(&h.Source, h.Sources) }

// AllRevisions returns the revision of each source.
func (h *RevisionHistory) AllRevisions() []string { return either(&h.Revision, h.Revisions) }

// ConditionType names a condition. It ends in Error or Warning.
type ConditionType string

// The conditions that Argo CD has too.
const (
	ConditionInvalidSpec      ConditionType = "InvalidSpecError"
	ConditionComparison       ConditionType = "ComparisonError"
	ConditionSync             ConditionType = "SyncError"
	ConditionDeletion         ConditionType = "DeletionError"
	ConditionSharedResource   ConditionType = "SharedResourceWarning"
	ConditionRepeatedResource ConditionType = "RepeatedResourceWarning"
	ConditionExcludedResource ConditionType = "ExcludedResourceWarning"
)

// Slipway's own conditions.
const (
	// ConditionUnsupported names a setting that has no effect here.
	ConditionUnsupported ConditionType = "UnsupportedFieldWarning"
	// ConditionRender names a file or an option that rendering passed over.
	ConditionRender ConditionType = "RenderWarning"
	// ConditionApproval lists deletions that wait for approval.
	ConditionApproval ConditionType = "DeletionApprovalWarning"
	// ConditionWaiting says which dependency or sync window holds an automated sync up.
	ConditionWaiting ConditionType = "SyncWaitingWarning"
	// ConditionRolledBack says which revision is held back after a rollback, and why.
	ConditionRolledBack ConditionType = "RolledBackWarning"
)

// ApplicationCondition is an error or a warning that holds now.
type ApplicationCondition struct {
	Type               ConditionType `json:"type"`
	Message            string        `json:"message"`
	LastTransitionTime *metav1.Time  `json:"lastTransitionTime,omitempty"`
}

// ApplicationSummary lists what an Application's objects expose and run.
type ApplicationSummary struct {
	ExternalURLs []string `json:"externalURLs,omitempty"`
	Images       []string `json:"images,omitempty"`
	IsAppOfApps  bool     `json:"isAppOfApps,omitempty"`
}

// UnmarshalJSON keeps what it can of a malformed status. The API server does not
// validate it, and one bad object must not make a whole list unreadable.
func (s *ApplicationStatus) UnmarshalJSON(data []byte) error {
	type plain ApplicationStatus
	if json.Unmarshal(data, (*plain)(s)) != nil {
		*s = ApplicationStatus{History: s.History, Resources: s.Resources}
	}
	return nil
}
