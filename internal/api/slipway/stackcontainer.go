package slipway

// Container is the one container of a task. Hostname, the values of Env and
// the sources and targets of Mounts may hold Swarm's templates, such as {{.Task.Slot}}.
type Container struct {
	// +kubebuilder:validation:MinLength=1
	Image string `json:"image"`
	// +kubebuilder:validation:Enum=Always;IfNotPresent;Never
	PullPolicy string `json:"pullPolicy,omitempty"`
	// PullSecrets name Secrets of the type kubernetes.io/dockerconfigjson. A change replaces no task.
	PullSecrets []string `json:"pullSecrets,omitempty"`
	// Labels become annotations of the pods, where their keys allow.
	Labels map[string]string `json:"labels,omitempty"`

	// Command replaces the image's entrypoint, and Args its command. Neither is expanded.
	Command []string `json:"command,omitempty"`
	Args    []string `json:"args,omitempty"`
	// Env holds NAME=VALUE entries.
	Env        []string `json:"env,omitempty"`
	WorkingDir string   `json:"workingDir,omitempty"`
	Hostname   string   `json:"hostname,omitempty"`
	TTY        bool     `json:"tty,omitempty"`
	OpenStdin  bool     `json:"openStdin,omitempty"`
	// Init gives the task a first process that reaps orphans.
	Init *bool `json:"init,omitempty"`

	// User is USER or USER:GROUP, each a number or a name in the image.
	User string `json:"user,omitempty"`
	// Groups are further groups, each a number or a name in the image.
	Groups   []string `json:"groups,omitempty"`
	ReadOnly bool     `json:"readOnly,omitempty"`
	// CapAdd and CapDrop name capabilities, with or without CAP_, or ALL.
	CapAdd     []string          `json:"capAdd,omitempty"`
	CapDrop    []string          `json:"capDrop,omitempty"`
	Privileges *Privileges       `json:"privileges,omitempty"`
	Sysctls    map[string]string `json:"sysctls,omitempty"`
	Ulimits    []Ulimit          `json:"ulimits,omitempty"`
	// +kubebuilder:validation:Minimum=-1000
	// +kubebuilder:validation:Maximum=1000
	OOMScoreAdj int32 `json:"oomScoreAdj,omitempty"`
	// CPUSet lists the cores that the task may use, such as 0-2,4.
	// +kubebuilder:validation:Pattern=`^[0-9]+([-,][0-9]+)*$`
	CPUSet string `json:"cpuSet,omitempty"`
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=511
	Umask      *int32 `json:"umask,omitempty"`
	DomainName string `json:"domainName,omitempty"`
	// RuntimeClass names a RuntimeClass of the cluster.
	RuntimeClass string `json:"runtimeClass,omitempty"`

	// StopSignal is a name, with or without SIG, or a number.
	StopSignal string `json:"stopSignal,omitempty"`
	// StopGracePeriod defaults to 10s.
	StopGracePeriod Duration     `json:"stopGracePeriod,omitempty"`
	Healthcheck     *Healthcheck `json:"healthcheck,omitempty"`
	// PostStart and PreStop are commands that run in the container, one after the other.
	PostStart [][]string `json:"postStart,omitempty"`
	PreStop   [][]string `json:"preStop,omitempty"`

	// Hosts are lines of /etc/hosts: an address or HostGateway, then names.
	Hosts []string `json:"hosts,omitempty"`
	DNS   *DNS     `json:"dns,omitempty"`

	Mounts  []Mount `json:"mounts,omitempty"`
	Secrets []File  `json:"secrets,omitempty"`
	Configs []File  `json:"configs,omitempty"`
}

// Privileges are a container's security settings.
type Privileges struct {
	Privileged      bool     `json:"privileged,omitempty"`
	NoNewPrivileges bool     `json:"noNewPrivileges,omitempty"`
	SELinux         *SELinux `json:"seLinux,omitempty"`
	// Seccomp and AppArmor are "default", "unconfined" or the name of a profile on the node.
	Seccomp  string `json:"seccomp,omitempty"`
	AppArmor string `json:"appArmor,omitempty"`
	// HostPID and HostIPC share the node's namespaces.
	HostPID bool `json:"hostPID,omitempty"`
	HostIPC bool `json:"hostIPC,omitempty"`
}

// SELinux labels a container.
type SELinux struct {
	Disable bool   `json:"disable,omitempty"`
	User    string `json:"user,omitempty"`
	Role    string `json:"role,omitempty"`
	Type    string `json:"type,omitempty"`
	Level   string `json:"level,omitempty"`
}

// Ulimit is one resource limit, such as nofile. -1 means none.
type Ulimit struct {
	Name string `json:"name"`
	Soft int64  `json:"soft"`
	Hard int64  `json:"hard"`
}

// Healthcheck decides when a task counts as running, and ends one that stops passing.
type Healthcheck struct {
	// Test starts with NONE, with CMD before a command, or with CMD-SHELL before a line for /bin/sh.
	Test []string `json:"test,omitempty"`
	// Interval and Timeout default to 30s, and Retries to 3.
	Interval Duration `json:"interval,omitempty"`
	Timeout  Duration `json:"timeout,omitempty"`
	// +kubebuilder:validation:Minimum=0
	Retries int32 `json:"retries,omitempty"`
	// StartPeriod is a first stretch in which failures do not count, checked every StartInterval.
	StartPeriod   Duration `json:"startPeriod,omitempty"`
	StartInterval Duration `json:"startInterval,omitempty"`
}

// DNS adds to a task's resolver settings.
type DNS struct {
	Nameservers []string `json:"nameservers,omitempty"`
	Search      []string `json:"search,omitempty"`
	// Options are as in resolv.conf, such as ndots:2.
	Options []string `json:"options,omitempty"`
}

// HostGateway stands for the address of the task's node.
const HostGateway = "host-gateway"
