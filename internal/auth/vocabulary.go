package auth

import (
	"slices"
	"strings"

	"slipway.dev/slipway/internal/api/fault"
)

// Argo CD's words are all accepted, also those for what Slipway lacks.
var (
	projectResources = []string{Applications, ApplicationSets, Repositories, Clusters, Logs, "exec"}
	allResources     = append([]string{Projects, Accounts, Metrics, "write-repositories", "certificates", "gpgkeys", "extensions"}, projectResources...)
	allActions       = []string{"get", "create", "update", "delete", "sync", "override", "action", "invoke"}
)

// Check returns an error if no policy could mean the permission.
func (p Permission) Check() error { return p.checkAmong(allResources, allActions) }

func (p Permission) checkAmong(resources, actions []string) error {
	if !slices.Contains(resources, p.Resource) {
		return fault.Invalid.Errorf("invalid resource %.40q: use one of %s", p.Resource, strings.Join(resources, ", "))
	}
	verb, _, detailed := strings.Cut(p.Action, "/")
	if detailed && !slices.Contains([]string{"action", "update", "delete"}, verb) || !detailed && !slices.Contains(actions, verb) {
		return fault.Invalid.Errorf("invalid action %.40q: use one of %s, or action/, update/ or delete/ and what it is on", p.Action, strings.Join(actions, ", "))
	}
	return nil
}

// checkRolePolicy refuses a well-formed line of a project's role that could never match.
func checkRolePolicy(line string) error {
	fields, err := splitLine(strings.TrimSpace(line))
	if err != nil {
		return err
	}
	return Permission{fields[2], fields[3]}.checkAmong(append([]string{"*"}, projectResources...), []string{"get", "create", "update", "delete", "sync", "override", "*"})
}
