package doctor

import (
	"cmp"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"slipway.dev/slipway/internal/api/clusterapi"
	"slipway.dev/slipway/internal/cluster/roster"
)

func visit(name string) string { return "run 'sudo slipway doctor' on " + name }

func checkQuorum(machines []roster.Node) []Finding {
	var findings []Finding
	var voters int
	var lost []string
	for _, m := range machines {
		if m.Raft != nil && !m.Raft.Learner {
			if voters++; !m.Raft.Reachable {
				lost = append(lost, m.Name)
			}
		}
		switch place := m.ManagerStatus(); place {
		case "joining", "learner", "leaving":
			var why string
			if m.Raft != nil {
				why = m.Raft.Message
			}
			findings = append(findings, Quorum.Found(Warning, "if this lasts, "+visit(m.Name), "%s has not finished its change of role (%s): %s", m.Name, place, cmp.Or(why, "etcd has yet to follow")))
		}
	}
	spare := voters - len(lost) - (voters/2 + 1)
	switch {
	case voters == 0:
		return findings
	case len(lost) > 0:
		findings = append(findings, Quorum.Found(Problem, "start it and open 2380/tcp, or replace it: 'slipway node demote', 'node rm', and join another",
			"etcd does not answer on %s, so the cluster can lose %d more of its %d managers", strings.Join(lost, ", "), max(spare, 0), voters))
	case voters%2 == 0:
		findings = append(findings, Quorum.Found(Warning, "promote or demote one, with 'slipway node promote' or 'demote'", "%d managers survive no more losses than %d would", voters, voters-1))
	}
	return Quorum.Or(findings, "%d of %d managers answer, and %d may be lost", voters, voters, spare)
}

var pressures = map[corev1.NodeConditionType]string{corev1.NodeDiskPressure: "disk space", corev1.NodeMemoryPressure: "memory", corev1.NodePIDPressure: "process IDs"}

func checkMembers(machines []roster.Node, nodes []corev1.Node) []Finding {
	var findings []Finding
	for _, m := range machines {
		switch {
		case m.State == roster.Pending:
			findings = append(findings, Members.Found(Warning, fmt.Sprintf("compare its key in 'slipway node inspect %s', then run 'slipway node approve %[1]s'", m.Name), "%s is pending: it waits for approval", m.Name))
		case m.State == roster.Joining && m.Address != "": // with no address, it is a control plane alone
			findings = append(findings, Members.Found(Warning, "if this lasts, "+visit(m.Name), "%s is joining, and has not reported yet", m.Name))
		case m.State == roster.Down:
			findings = append(findings, Members.Found(Problem, fmt.Sprintf("%s; if it is gone for good, run 'slipway node rm %s'", visit(m.Name), m.Name), "%s is down: %s", m.Name, cmp.Or(m.Message, "it does not report")))
		}
	}
	for _, node := range nodes {
		for _, condition := range node.Status.Conditions {
			if lack := pressures[condition.Type]; lack != "" && condition.Status == corev1.ConditionTrue {
				findings = append(findings, Members.Found(Problem, "free some there, or drain it", "%s is short of %s, and evicts pods", node.Name, lack))
			}
		}
	}
	return Members.Or(findings, "none of %d is down", len(machines))
}

func checkAttestation(machines []roster.Node) []Finding {
	var findings []Finding
	var unattested []string
	var examined int
	for _, m := range machines {
		// Nobody can call the machine of "slipway up", so it has no endpoint to attest.
		if m.Key == "" || m.State == roster.Pending || (len(machines) == 1 && m.Endpoint == "") {
			continue
		}
		switch examined++; m.Attestation.State {
		case clusterapi.AttestationFailed:
			findings = append(findings, Attestation.Found(Problem, "if you changed how it boots, add the new values with 'slipway cluster trust --reference'; if not, remove it",
				"%s no longer attests: %s", m.Name, m.Attestation.Message))
		case clusterapi.Unattested:
			unattested = append(unattested, m.Name)
		}
	}
	if len(unattested) > 0 {
		findings = append(findings, Attestation.Found(Warning, "if they have TPMs, run 'slipway node measure' on each, then 'slipway cluster trust --reference'",
			"these are unattested, and known by their keys alone: %s", strings.Join(unattested, ", ")))
	}
	if examined == 0 {
		return nil
	}
	return Attestation.Or(findings, "all %d members are attested", examined)
}
