package clusterapi

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// CASettings say how certificates are issued.
type CASettings struct {
	// NodeCertExpiry is how long the certificates of a machine and its components last: a year by default.
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('1m') && duration(self) <= duration('43800h')",message="give a duration between 1m and 43800h"
	// +optional
	NodeCertExpiry metav1.Duration `json:"nodeCertExpiry,omitzero"`
	// Generation is raised to rotate every authority, and the key of the service accounts.
	// +kubebuilder:validation:Minimum=0
	Generation int64 `json:"generation,omitempty"`
	// External signs the nodes' certificates in place of the managers. A change of its root starts a rotation.
	External *ExternalCA `json:"external,omitempty"`
}

// ExternalCA is a signer that speaks CFSSL's protocol.
type ExternalCA struct {
	// URLs are tried in order. Each is that of a sign endpoint.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:items:Pattern=`^https://`
	URLs []string `json:"urls"`
	// CACert is the certificate, in PEM, under which it signs.
	// +kubebuilder:validation:MinLength=1
	CACert string `json:"caCert"`
	// Profile and Label are sent with each request.
	Profile string `json:"profile,omitempty"`
	Label   string `json:"label,omitempty"`
}

// EncryptionSettings say what is encrypted between machines and at rest.
type EncryptionSettings struct {
	// PodTraffic sends the pods' traffic between machines through WireGuard.
	PodTraffic bool `json:"podTraffic,omitempty"`
	// PodKeyLifetime is how long a machine uses one WireGuard key: 24h by default.
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('10s')",message="give a duration of at least 10s"
	// +optional
	PodKeyLifetime metav1.Duration `json:"podKeyLifetime,omitzero"`
	// PodKeyGeneration is raised to replace every WireGuard key now.
	// +kubebuilder:validation:Minimum=0
	PodKeyGeneration int64 `json:"podKeyGeneration,omitempty"`

	// Autolock has each manager keep its keys encrypted with the unlock key.
	Autolock bool `json:"autolock,omitempty"`
	// UnlockByTPM lets a locked manager's TPM give it the unlock key, if it has booted as before.
	UnlockByTPM bool `json:"unlockByTPM,omitempty"`
	// UnlockKeyGeneration is raised after the unlock key has been replaced.
	// +kubebuilder:validation:Minimum=0
	UnlockKeyGeneration int64 `json:"unlockKeyGeneration,omitempty"`

	// SecretsKeyGeneration is raised to encrypt every Secret in etcd with a new key.
	// +kubebuilder:validation:Minimum=0
	SecretsKeyGeneration int64 `json:"secretsKeyGeneration,omitempty"`
}

// KeysStatus is the leading manager's account of the cluster's keys.
type KeysStatus struct {
	// Revision rises with each change of the keys. Each step of a rotation is one.
	Revision int64 `json:"revision,omitempty"`
	// Root is the certificate, in PEM, under which the Kubernetes API is served.
	Root string `json:"root,omitempty"`
	// RootExpires is when the first of the authorities ends.
	// +optional
	RootExpires metav1.Time `json:"rootExpiresAt,omitzero"`
	// CAGeneration and SecretsKeyGeneration are the values of the spec for which a rotation was last begun.
	CAGeneration         int64 `json:"caGeneration,omitempty"`
	SecretsKeyGeneration int64 `json:"secretsKeyGeneration,omitempty"`
	// ExternalRoot is the certificate, in PEM, of the external CA that signs for nodes.
	ExternalRoot string `json:"externalRoot,omitempty"`
	// Rotation is set while one is under way.
	Rotation *RotationStatus `json:"rotation,omitempty"`
	// Message says why a rotation that the spec asks for has not begun.
	Message string `json:"message,omitempty"`
	// Holders are the machines that have had the keys of the present authorities.
	Holders []KeyHolder `json:"holders,omitempty"`
}

// RotationKind says what is being replaced.
type RotationKind string

// The kinds of rotation.
const (
	RotateCA         RotationKind = "ca"
	RotateSecretsKey RotationKind = "secrets-key"
)

// RotationStep is a state that every machine reaches before any goes on to the next.
type RotationStep string

// The steps of a rotation, in order.
const (
	StepTrust   RotationStep = "trust"   // the new keys are accepted beside the old
	StepUse     RotationStep = "use"     // they sign or encrypt
	StepReissue RotationStep = "reissue" // what the old keys signed or encrypted is made again
	StepDrop    RotationStep = "drop"    // the old keys are refused
)

// RotationStatus tells how far a rotation has come.
type RotationStatus struct {
	Kind RotationKind `json:"kind"`
	Step RotationStep `json:"step"`
	// Turn names the one machine that may restart its components.
	Turn string `json:"turn,omitempty"`
	// Done of the Total machines that take part have finished this step.
	Done  int32 `json:"done"`
	Total int32 `json:"total"`
	// Message says what it waits for.
	Message string `json:"message,omitempty"`
}

// String says it in a line.
func (r RotationStatus) String() string {
	steps := map[RotationStep]string{
		StepTrust: "1 of 4, trusting the new keys", StepUse: "2 of 4, using the new keys",
		StepReissue: "3 of 4, renewing the tokens of pods", StepDrop: "4 of 4, dropping the old keys",
	}
	if r.Kind == RotateSecretsKey {
		steps[StepReissue] = "3 of 4, encrypting every Secret anew"
	}
	line := fmt.Sprintf("step %s: %d of %d machines done", steps[r.Step], r.Done, r.Total)
	if r.Message != "" {
		return line + "; " + r.Message
	} else if r.Turn != "" {
		return line + "; now " + r.Turn
	}
	return line
}

// KeyHolder is a machine that is or was a manager.
type KeyHolder struct {
	Name string      `json:"name"`
	Key  Fingerprint `json:"key"`
	// Revision is the last that it may have seen.
	Revision int64 `json:"revision"`
	// Former is true once it is no manager.
	Former bool `json:"former,omitempty"`
}

// FormerManagers names the machines that have left the managers, and still know the authorities' keys.
func (s KeysStatus) FormerManagers() (names []string) {
	for _, holder := range s.Holders {
		if holder.Former {
			names = append(names, holder.Name)
		}
	}
	return names
}

// CertificatesStatus is what a machine last said of its certificates.
type CertificatesStatus struct {
	// KeysRevision is the revision of the cluster's keys with which all its components run.
	KeysRevision int64 `json:"keysRevision"`
	// Expires is when the first of them ends.
	Expires metav1.Time `json:"expiresAt"`
}

// LockStatus tells how a manager keeps its keys at rest.
type LockStatus struct {
	// Encrypted is true if they need the unlock key of UnlockKeyGeneration.
	Encrypted           bool  `json:"encrypted"`
	UnlockKeyGeneration int64 `json:"unlockKeyGeneration"`
	// TPM is true if its TPM can unseal that key.
	TPM bool `json:"tpm"`
	// Message says what it could not do.
	Message string `json:"message"`
}
