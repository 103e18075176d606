package clusterapi

// Upgrade is a change of the machines' programs that has begun. "slipway cluster upgrade" writes it, and removes it at the end.
// Every machine downloads and checks the programs at once, and starts them when it is its turn.
type Upgrade struct {
	// +kubebuilder:validation:Pattern=`^[a-z0-9]{1,32}$`
	ID string `json:"id"`
	// Attempt rises when the upgrade is resumed, which has a machine that failed try again.
	Attempt int32 `json:"attempt"`
	// Components take the place of all earlier ones. With none, a machine runs the programs that are installed on it.
	Components []Component `json:"components,omitempty"`
	// KubernetesVersion, if set, is the one that the programs must have.
	KubernetesVersion string `json:"kubernetesVersion,omitempty"`
	// Backup names the file that was taken first, on the operator's computer.
	Backup string `json:"backup,omitempty"`
	// Turn names the node that may start the programs.
	Turn string `json:"turn,omitempty"`
	// Drained maps each node that the upgrade has drained to the availability that it is to get back.
	Drained map[string]string `json:"drained,omitempty"`
}

// Component is one program, or one gzipped tar archive of them.
type Component struct {
	URL         string `json:"url"`
	Hash        string `json:"hash"`
	InstallPath string `json:"installPath"`
	Extract     bool   `json:"extract,omitempty"`
}
