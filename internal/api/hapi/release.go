package hapi

// Release is one revision.
type Release struct {
	Name      string  `json:"name,omitempty"`
	Info      *Info   `json:"info,omitempty"`
	Chart     *Chart  `json:"chart,omitempty"`
	Config    *Config `json:"config,omitempty"`
	Manifest  string  `json:"manifest,omitempty"`
	Hooks     []Hook  `json:"hooks,omitempty"`
	Version   int32   `json:"version,omitempty"`
	Namespace string  `json:"namespace,omitempty"`
}

// Info is what became of a revision.
type Info struct {
	Status        *Status    `json:"status,omitempty"`
	FirstDeployed *Timestamp `json:"first_deployed,omitempty"`
	LastDeployed  *Timestamp `json:"last_deployed,omitempty"`
	Deleted       *Timestamp `json:"deleted,omitempty"`
	Description   string     `json:"Description,omitempty"`
}

// Status is a revision's state.
type Status struct {
	Code             int32      `json:"code,omitempty"`
	Resources        string     `json:"resources,omitempty"`
	Notes            string     `json:"notes,omitempty"`
	LastTestSuiteRun *TestSuite `json:"last_test_suite_run,omitempty"`
}

// Hook is a hook or a test.
type Hook struct {
	Name           string     `json:"name,omitempty"`
	Kind           string     `json:"kind,omitempty"`
	Path           string     `json:"path,omitempty"`
	Manifest       string     `json:"manifest,omitempty"`
	Events         []int32    `json:"events,omitempty"`
	LastRun        *Timestamp `json:"last_run,omitempty"`
	Weight         int32      `json:"weight,omitempty"`
	DeletePolicies []int32    `json:"delete_policies,omitempty"`
	DeleteTimeout  int64      `json:"delete_timeout,omitempty"`
}

// TestRun is the last run of one test.
type TestRun struct {
	Name        string     `json:"name,omitempty"`
	Status      int32      `json:"status,omitempty"`
	Info        string     `json:"info,omitempty"`
	StartedAt   *Timestamp `json:"started_at,omitempty"`
	CompletedAt *Timestamp `json:"completed_at,omitempty"`
}

// TestSuite is the last run of all tests.
type TestSuite struct {
	StartedAt   *Timestamp `json:"started_at,omitempty"`
	CompletedAt *Timestamp `json:"completed_at,omitempty"`
	Results     []TestRun  `json:"results,omitempty"`
}

// The states of a test.
const (
	TestUnknown int32 = iota
	TestSuccess
	TestFailure
	TestRunning
)

// Timestamp is a time.
type Timestamp struct {
	Seconds int64 `json:"seconds"`
	Nanos   int32 `json:"nanos"`
}
