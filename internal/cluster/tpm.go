//go:build linux

package cluster

import (
	"bytes"
	"fmt"

	"slipway.dev/slipway/internal/api/clusterapi"
	"slipway.dev/slipway/internal/cluster/attest"
	"slipway.dev/slipway/internal/cluster/datadir"
)

// checkTPM keeps a TPM that it finds in the settings, so that losing it later is an error and no quiet fallback.
func (m *machine) checkTPM() error {
	settings := &m.agent.settings
	if settings.TPM == "" && exists(attest.Device) {
		settings.TPM, m.Settings.Agent.TPM = attest.Device, attest.Device
		if err := m.Settings.save(m.Dir); err != nil {
			return err
		}
	}
	tpm, ok := settings.tpm()
	if !ok {
		m.board.notice("No TPM is in use, so this machine is unattested: only its key's fingerprint identifies it.")
		return nil
	}
	if _, err := tpm.PCRs(); err != nil {
		return fmt.Errorf("%w; to run unattested, give --tpm %s", err, NoTPM)
	}
	return nil
}

// measureCluster extends the cluster's PCR with its ID, once in each boot.
func (m *machine) measureCluster() error {
	if m.agent == nil {
		return nil
	}
	tpm, ok := m.agent.settings.tpm()
	if !ok {
		return nil
	}
	pcrs, err := tpm.PCRs()
	r := m.record.get()
	if err != nil || r.measuredIn(pcrs) {
		return err
	}
	if err := m.record.change(func(r *record) { r.PCRBefore = pcrs[attest.ClusterPCR] }); err != nil {
		return err
	}
	return tpm.Extend(attest.ClusterPCR, r.Cluster.ID)
}

func (r record) measuredIn(pcrs [][]byte) bool {
	return bytes.Equal(pcrs[attest.ClusterPCR], attest.Extended(r.PCRBefore, r.Cluster.ID))
}

// Measure returns the reference values of this machine. For a member they are as they were before it measured its cluster.
func Measure(dir datadir.Dir, tpm attest.TPM, name string, wanted []int) (clusterapi.Reference, error) {
	key, err := tpm.EndorsementKey()
	if err != nil {
		return clusterapi.Reference{}, err
	}
	pcrs, err := tpm.PCRs()
	if err != nil {
		return clusterapi.Reference{}, err
	}
	if kept, err := loadRecord(dir); err == nil && kept.get().measuredIn(pcrs) {
		pcrs[attest.ClusterPCR] = kept.get().PCRBefore
	}
	state, err := attest.State(name, pcrs, wanted)
	return clusterapi.Reference{EndorsementKeys: []clusterapi.Fingerprint{key}, States: []clusterapi.BootState{state}}, err
}
