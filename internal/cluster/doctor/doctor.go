// Package doctor names what is wrong with a cluster, and what to do about it.
//
// It only reads. A check that cannot be made says so, and each has a deadline
// of its own, so that whatever hangs does not hide the rest.
package doctor

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	reportVersion = 1
	patience      = 10 * time.Second // for each request and connection
)

// Severity says how much a finding matters.
type Severity string

// The severities. Only a problem makes a report unhealthy.
const (
	OK      Severity = "ok"
	Skipped Severity = "skipped"
	Warning Severity = "warning"
	Problem Severity = "problem"
)

// Finding is one result of a check.
type Finding struct {
	Check    Check    `json:"check"`
	Severity Severity `json:"severity"`
	Message  string   `json:"message"`
	Remedy   string   `json:"remedy,omitempty"`
}

// Check names what was looked at. Scripts rely on these names.
type Check string

// The checks.
const (
	State        Check = "state"
	Data         Check = "data"
	Programs     Check = "programs"
	Kernel       Check = "kernel"
	Network      Check = "network"
	Ports        Check = "ports"
	Disk         Check = "disk"
	TPM          Check = "tpm"
	Components   Check = "components"
	Certificates Check = "certificates"
	Etcd         Check = "etcd"
	API          Check = "api"
	Quorum       Check = "quorum"
	Members      Check = "members"
	Attestation  Check = "attestation"
	Clocks       Check = "clocks"
	Versions     Check = "versions"
	Peers        Check = "peers"
	Encryption   Check = "encryption"
)

// Found returns a finding of the check.
func (c Check) Found(severity Severity, remedy, format string, args ...any) Finding {
	return Finding{Check: c, Severity: severity, Message: fmt.Sprintf(format, args...), Remedy: remedy}
}

// Or returns the findings, or if there are none, one that says what is well.
func (c Check) Or(findings []Finding, format string, args ...any) []Finding {
	if len(findings) > 0 {
		return findings
	}
	return []Finding{c.Found(OK, "", format, args...)}
}

// Problems makes one of each error that is not nil. Our errors give the remedy after a semicolon.
func (c Check) Problems(errs ...error) (findings []Finding) {
	for _, err := range errs {
		if err != nil {
			message, remedy, _ := strings.Cut(err.Error(), "; ")
			findings = append(findings, c.Found(Problem, remedy, "%s", message))
		}
	}
	return findings
}

// Report is all that was found.
type Report struct {
	Version int       `json:"version"`
	Healthy bool      `json:"healthy"`
	Machine []Finding `json:"machine,omitempty"`
	Cluster []Finding `json:"cluster,omitempty"`
}

// NewReport sums up the findings.
func NewReport(machine, cluster []Finding) Report {
	r := Report{Version: reportVersion, Machine: machine, Cluster: cluster}
	r.Healthy = r.Count(Problem) == 0
	return r
}

// Count returns the number of findings of a severity.
func (r Report) Count(severity Severity) int {
	return len(slices.DeleteFunc(slices.Concat(r.Machine, r.Cluster), func(f Finding) bool { return f.Severity != severity }))
}
