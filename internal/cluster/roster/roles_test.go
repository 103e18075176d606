package roster

import (
	"testing"

	"slipway.dev/slipway/internal/api/clusterapi"
)

func TestAManagerLeavesOnlyIfAQuorumStays(t *testing.T) {
	// A letter for each other machine: Reachable, Unreachable, Learner, Going or Worker.
	for others, want := range map[string]bool{
		"": false, "W": false, "L": false, "G": false, "U": false, "RU": false, "RRUU": false, "RUL": false, "GGU": false,
		"R": true, "RR": true, "RRU": true, "RG": true, "RL": true, "RRRUU": true,
	} {
		all := []Node{{Name: "leaving", Role: clusterapi.Manager, Raft: &clusterapi.RaftStatus{Reachable: true}}}
		for _, kind := range others {
			n := Node{Name: string(kind), Role: clusterapi.Manager, Raft: &clusterapi.RaftStatus{Reachable: kind != 'U', Learner: kind == 'L'}}
			if kind == 'G' || kind == 'W' {
				n.Role = clusterapi.Worker
			}
			if kind == 'W' {
				n.Raft = nil
			}
			all = append(all, n)
		}
		if err := CanLeave(all, "leaving"); (err == nil) != want {
			t.Errorf("beside %q: got %v", others, err)
		}
	}
}
