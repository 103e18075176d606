package clusterapi

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// SettingsName names the one ClusterSettings. A cluster without it has the defaults.
const SettingsName = "default"

// ClusterSettings holds what an operator can change for the whole cluster.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=clustersettings,singular=clustersetting,scope=Cluster
// +kubebuilder:validation:XValidation:rule="self.metadata.name == 'default'",message="the one ClusterSettings is named default"
type ClusterSettings struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec SettingsSpec `json:"spec,omitempty"`
	// +optional
	Status SettingsStatus `json:"status,omitzero"`
}

// ClusterSettingsList is a list of ClusterSettings.
//
// +kubebuilder:object:root=true
type ClusterSettingsList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`

	Items []ClusterSettings `json:"items"`
}

// SettingsSpec holds the settings. One that is not set has its default.
type SettingsSpec struct {
	// TaskHistoryLimit is how many tasks are kept for each slot of a service, the present one included: 5 by default, all if negative.
	TaskHistoryLimit *int32 `json:"taskHistoryLimit,omitempty"`
	// HeartbeatPeriod is how often each node reports: 10s by default. A node that misses five reports is down.
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('1s') && duration(self) <= duration('10m')",message="give a duration between 1s and 10m"
	// +optional
	HeartbeatPeriod metav1.Duration `json:"heartbeatPeriod,omitzero"`
	// +optional
	Raft RaftSettings `json:"raft,omitzero"`
	// +optional
	CA CASettings `json:"ca,omitzero"`
	// +optional
	Join JoinSettings `json:"join,omitzero"`
	// +optional
	Attestation AttestationPolicy `json:"attestation,omitzero"`
	// +optional
	Encryption EncryptionSettings `json:"encryption,omitzero"`
	// +optional
	Backup BackupSettings `json:"backup,omitzero"`
	// Upgrade is set while one is under way.
	Upgrade *Upgrade `json:"upgrade,omitempty"`
}

// RaftSettings are passed to etcd. A change restarts its members one at a time.
//
// +kubebuilder:validation:XValidation:rule="!has(self.heartbeatTick) || !has(self.electionTick) || self.electionTick >= 5 * self.heartbeatTick",message="electionTick must be at least 5 times heartbeatTick"
type RaftSettings struct {
	// SnapshotInterval is the number of log entries between snapshots.
	// +kubebuilder:validation:Minimum=100
	SnapshotInterval int64 `json:"snapshotInterval,omitempty"`
	// KeepOldSnapshots is the number of snapshots that are kept besides the newest.
	// +kubebuilder:validation:Minimum=0
	KeepOldSnapshots *int32 `json:"keepOldSnapshots,omitempty"`
	// LogEntriesForSlowFollowers is the number of log entries that are kept after a snapshot.
	// +kubebuilder:validation:Minimum=1
	LogEntriesForSlowFollowers int64 `json:"logEntriesForSlowFollowers,omitempty"`
	// HeartbeatTick is the number of seconds between the leader's heartbeats.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=5
	HeartbeatTick int32 `json:"heartbeatTick,omitempty"`
	// ElectionTick is the number of seconds without a leader after which an election starts.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=50
	ElectionTick int32 `json:"electionTick,omitempty"`
}

// JoinSettings say how machines get in.
type JoinSettings struct {
	// Approve lists the roles in which a machine waits for an operator's approval.
	// +listType=set
	Approve []Role `json:"approve,omitempty"`
	// TokenLifetime is how long a new join token lasts: 24h by default.
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('1s')",message="give a duration of at least 1s"
	// +optional
	TokenLifetime metav1.Duration `json:"tokenLifetime,omitzero"`
}

// AttestationPolicy says which machines are trusted. With no states, none is attested.
type AttestationPolicy struct {
	Reference `json:",inline"`
	// UnattestedKeys are the fingerprints of the node keys that are let in without a TPM's proof.
	UnattestedKeys []Fingerprint `json:"unattestedKeys,omitempty"`
}

// Reference holds the values of trusted machines. A machine needs one of the keys and one of the states.
type Reference struct {
	EndorsementKeys []Fingerprint `json:"endorsementKeys,omitempty"`
	States          []BootState   `json:"states,omitempty"`
}

// Empty reports whether there is nothing to attest against.
func (r Reference) Empty() bool { return len(r.EndorsementKeys)+len(r.States) == 0 }

// Fingerprint is the SHA-256 of a public key's DER form.
//
// +kubebuilder:validation:Pattern=`^sha256:[0-9a-f]{64}$`
type Fingerprint string

// BootState is what a TPM holds after one trusted way of booting.
type BootState struct {
	Name string `json:"name"`
	// PCRs maps the number of a register to its SHA-256 value in hex. Registers that are left out may hold anything.
	// +kubebuilder:validation:MinProperties=1
	PCRs map[string]string `json:"pcrs"`
}

// SettingsStatus tells what was fixed when the cluster was made, and how its keys stand.
type SettingsStatus struct {
	Name            string `json:"name,omitempty"`
	ClusterID       string `json:"clusterID,omitempty"`
	OwnerID         string `json:"ownerID,omitempty"`
	ConformanceMode bool   `json:"conformanceMode,omitempty"`
	// +optional
	Keys KeysStatus `json:"keys,omitzero"`
}
