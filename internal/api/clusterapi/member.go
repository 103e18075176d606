package clusterapi

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Role is what a machine does. A manager is a worker that also runs the control plane.
//
// +kubebuilder:validation:Enum=worker;manager
type Role string

// The roles.
const (
	Worker  Role = "worker"
	Manager Role = "manager"
)

// ClusterMember is the managers' record of a machine, under the name of its
// Node. It is apart from the Node because a kubelet may write to that.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=clustermembers,scope=Cluster
// +kubebuilder:printcolumn:name=Role,type=string,JSONPath=.spec.role
// +kubebuilder:printcolumn:name=Address,type=string,JSONPath=.spec.address
// +kubebuilder:printcolumn:name=Attestation,type=string,JSONPath=.status.attestation.state
type ClusterMember struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec   MemberSpec   `json:"spec"`
	Status MemberStatus `json:"status,omitempty"`
}

// ClusterMemberList is a list of ClusterMembers.
//
// +kubebuilder:object:root=true
type ClusterMemberList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`

	Items []ClusterMember `json:"items"`
}

// MemberSpec says who a machine is and what it is to do.
type MemberSpec struct {
	Role Role `json:"role"`
	// Pending keeps the machine out until an operator approves it.
	Pending bool `json:"pending,omitempty"`
	// Key is the node key with which the machine joined. Only its holder is this member.
	Key Fingerprint `json:"key"`
	// Address is where other machines reach it. A one-machine cluster has none.
	Address string `json:"address,omitempty"`
	// Port is that of the node API.
	Port int32 `json:"port,omitempty"`
	// APIPort is that of the Kubernetes API, when it is a manager.
	APIPort int32 `json:"apiPort"`
	// Subnet holds the addresses of its pods.
	Subnet string `json:"subnet"`
}

// MemberStatus is what the managers have seen of a machine.
type MemberStatus struct {
	// Raft is set while the machine is a member of etcd.
	Raft *RaftStatus `json:"raft,omitempty"`
	// +optional
	Attestation AttestationStatus `json:"attestation,omitzero"`
	// Tuning is the digest of the Raft settings with which a manager runs.
	Tuning string `json:"tuning,omitempty"`
	// +optional
	Certificates CertificatesStatus `json:"certificates,omitzero"`
	// Lock is set on a manager while autolock is on, or has not been undone there.
	Lock *LockStatus `json:"lock,omitempty"`
	// +optional
	Backup BackupStatus `json:"backup,omitzero"`
}

// RaftStatus describes a member of etcd, as the leader sees it.
type RaftStatus struct {
	// ID is in hex, as etcd prints it.
	ID string `json:"id"`
	// Learner is true until it has caught up, and may vote.
	Learner   bool `json:"learner"`
	Leader    bool `json:"leader"`
	Reachable bool `json:"reachable"`
	// Message says why it is not reachable, or cannot leave yet.
	Message string `json:"message"`
}

// AttestationState sums up a machine's last attestation.
type AttestationState string

// The states of attestation.
const (
	Attested          AttestationState = "attested"
	Unattested        AttestationState = "unattested"
	AttestationFailed AttestationState = "failed"
)

// AttestationStatus is the result of a machine's last attestation.
type AttestationStatus struct {
	State AttestationState `json:"state"`
	// Message names the boot state that matched, or says why none did.
	Message string `json:"message"`
	// EndorsementKey is that of the TPM which first attested. No other can attest for this member.
	EndorsementKey Fingerprint `json:"endorsementKey,omitempty"`
	// +optional
	Time metav1.Time `json:"checkedAt,omitzero"`
}
