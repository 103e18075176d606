package cli

import (
	"github.com/spf13/cobra"

	"slipway.dev/slipway/internal/cluster/datadir"
)

// localConnection returns the address and credentials of the cluster in this
// machine's data folder, if there is one and this user may use it.
func localConnection(cmd *cobra.Command) (server, token, caFile string, ok bool) {
	dir, err := datadir.Find(dataDirFlag(cmd))
	if err != nil {
		return "", "", "", false
	}
	connection, err := dir.Connection()
	if err != nil {
		return "", "", "", false
	}
	return connection.Server, connection.Token, dir.CAFile(), true
}

func dataDirFlag(cmd *cobra.Command) string {
	return cmd.Flag("data-dir").Value.String()
}
