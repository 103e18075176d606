package cli

import (
	"github.com/spf13/cobra"

	"slipway.dev/slipway/internal/api/clusterapi"
	"slipway.dev/slipway/internal/cluster"
	"slipway.dev/slipway/internal/cluster/datadir"
)

// examineMachine leaves alone a computer that has no cluster of its own and only operates another.
func examineMachine(cmd *cobra.Command, noNode, operates bool) (e examined, err error) {
	o := cluster.Options{NoNode: noNode}
	if o.Dir, err = datadir.Find(dataDirFlag(cmd)); err != nil {
		return e, err
	}
	status, err := cluster.ReadStatus(o.Dir)
	if err != nil || (operates && status.State == cluster.Absent) {
		return e, err
	}
	var settingsErr error
	o.Settings, settingsErr = cluster.LoadSettings(o.Dir)
	if err := completeOptions(cmd, &o); err != nil {
		return e, err
	}
	if status.Engine != "" {
		o.Engine = status.Engine
	}
	if status.Agent != nil {
		e.key = status.Agent.Key
	}
	e.findings = cluster.Diagnose(cmd.Context(), o, status, settingsErr)
	e.manages = status.Role == clusterapi.Manager && len(status.Components) > 0 && readableKubeconfig(o.Dir) == nil
	return e, nil
}
