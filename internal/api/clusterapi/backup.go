package clusterapi

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// BackupSettings schedule the backups that each manager takes by itself.
//
// +kubebuilder:validation:XValidation:rule="!has(self.every) || has(self.recipients)",message="scheduled backups need a recipient"
type BackupSettings struct {
	// Every is the time between backups. Without it, none is taken.
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('1m')",message="give a duration of at least 1m"
	// +optional
	Every metav1.Duration `json:"every,omitzero"`
	// Keep is the number of backups that each manager keeps: 7 by default.
	// +kubebuilder:validation:Minimum=1
	Keep int32 `json:"keep,omitempty"`
	// Recipients are the public keys of age that open the backups.
	// +kubebuilder:validation:items:Pattern=`^age1[a-z0-9]+$`
	Recipients []string `json:"recipients,omitempty"`
	// Folder is an absolute path that exists on every manager: by default, backups in its data folder.
	// +kubebuilder:validation:Pattern=`^/`
	Folder string `json:"folder,omitempty"`
}

// BackupStatus tells of a manager's scheduled backups.
type BackupStatus struct {
	// Time is that of the last one that succeeded.
	// +optional
	Time metav1.Time `json:"takenAt,omitzero"`
	// File is its path on the manager.
	File string `json:"file,omitempty"`
	// Error says why the last attempt failed, and is empty if it did not.
	// +optional
	Error string `json:"error"`
}
