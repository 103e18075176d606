//go:build linux

package controlplane

import (
	"cmp"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway.dev/slipway/internal/api/clusterapi"
)

// missedHeartbeats make a node count as down. It is upstream's ratio.
const missedHeartbeats = 5

// Tuning is the part of the cluster's settings that becomes flags. A machine
// keeps a copy, since etcd must start before the settings can be read.
type Tuning struct {
	Raft       clusterapi.RaftSettings `json:"raft,omitzero"`
	Heartbeat  metav1.Duration         `json:"heartbeat,omitzero"`
	CertExpiry metav1.Duration         `json:"certExpiry,omitzero"`
}

// TuningOf picks it out.
func TuningOf(settings clusterapi.SettingsSpec) Tuning {
	return Tuning{Raft: settings.Raft, Heartbeat: settings.HeartbeatPeriod, CertExpiry: settings.CA.NodeCertExpiry}
}

func (t Tuning) etcdFlags(peers bool) (flags []string) {
	raft := t.Raft
	heartbeat, election := time.Duration(raft.HeartbeatTick)*time.Second, time.Duration(raft.ElectionTick)*time.Second
	if election = cmp.Or(election, 10*heartbeat); election == 0 && peers {
		election = 2500 * time.Millisecond // etcd's own second is for idle machines on one switch
	}
	if election != 0 {
		flags = append(flags, fmt.Sprint("--heartbeat-interval=", cmp.Or(heartbeat, election/10).Milliseconds()), fmt.Sprint("--election-timeout=", election.Milliseconds()))
	}
	if raft.SnapshotInterval != 0 {
		flags = append(flags, fmt.Sprint("--snapshot-count=", raft.SnapshotInterval))
	}
	if raft.KeepOldSnapshots != nil {
		flags = append(flags, fmt.Sprint("--max-snapshots=", int64(*raft.KeepOldSnapshots)+1))
	}
	if raft.LogEntriesForSlowFollowers != 0 {
		flags = append(flags, fmt.Sprint("--snapshot-catchup-entries=", raft.LogEntriesForSlowFollowers))
	}
	return flags
}

func (t Tuning) controllerFlags() (flags []string) {
	if period := t.Heartbeat.Duration; period != 0 {
		flags = append(flags, fmt.Sprint("--node-monitor-grace-period=", missedHeartbeats*period), fmt.Sprint("--node-monitor-period=", min(period, 5*time.Second)))
	}
	return flags
}
