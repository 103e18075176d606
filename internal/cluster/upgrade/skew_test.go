package upgrade_test

import (
	"strings"
	"testing"

	"slipway.dev/slipway/internal/api/clusterapi"
	"slipway.dev/slipway/internal/cluster/upgrade"
)

func TestSkew(t *testing.T) {
	// Each is the Slipway and the Kubernetes that a machine has, then those that it would get.
	for _, c := range []struct{ manager, worker, refusal string }{
		{"1.0.0 v1.33.4 1.0.0 v1.34.3", "1.0.0 v1.33.4 1.0.0 v1.34.3", ""},
		{"1.0.1 v1.34.3 1.0.0 v1.34.1", "1.0.1 v1.34.3 1.0.0 v1.34.1", ""},
		{"0.1.0-dev v1.34.3 1.2.0 v1.34.3", "1.2.0 v1.31.0 1.2.0 v1.34.3", ""},
		{"1.0.0 v1.34.3 1.0.0 v1.34.3", "1.0.0 v1.30.9 1.0.0 v1.34.3", "w: it runs Kubernetes v1.30.9"},
		{"1.0.0 v1.32.0 1.0.0 v1.34.3", "1.0.0 v1.32.0 1.0.0 v1.34.3", "upgrade to v1.33 first"},
		{"1.0.0 v1.34.0 1.0.0 v2.34.0", "1.0.0 v1.34.0 1.0.0 v2.34.0", "too far ahead"},
		{"1.0.0 v1.34.3 1.0.0 v1.33.4", "1.0.0 v1.33.4 1.0.0 v1.33.4", "cannot go back to v1.33.4"},
		{"1.1.0 v1.34.3 1.0.9 v1.34.3", "1.0.9 v1.34.3 1.0.9 v1.34.3", "cannot go back to 1.0.9"},
		{"1.0.0 v1.33.4 1.0.0 v1.33.4", "1.0.0 v1.33.4 1.0.0 v1.34.3", "the same programs"},
		{"1.0.0 v1.33.4 next v1.33.4", "1.0.0 v1.33.4 next v1.33.4", `"next"`},
	} {
		step := func(name string, role clusterapi.Role, text string) upgrade.Step {
			v := strings.Fields(text)
			return upgrade.Step{Node: name, Role: role, From: upgrade.Versions{Slipway: v[0], Kubernetes: v[1]}, To: upgrade.Versions{Slipway: v[2], Kubernetes: v[3]}}
		}
		err := upgrade.CheckSkew([]upgrade.Step{step("m", clusterapi.Manager, c.manager), step("w", clusterapi.Worker, c.worker)})
		if (err == nil) != (c.refusal == "") || (err != nil && !strings.Contains(err.Error(), c.refusal)) {
			t.Errorf("%+v gave %v", c, err)
		}
	}
}
