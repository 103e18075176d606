package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"slipway.dev/slipway/internal/version"
)

type versionReport struct {
	Version string `json:"version"`
}

func versionCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "version", Short: "Print this program's version", Args: cobra.NoArgs, Example: "  slipway version"}
	output := outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return output.print(cmd.OutOrStdout(), versionReport{version.Version}, func(w io.Writer) error {
			_, err := fmt.Fprintln(w, "slipway version", version.Version)
			return err
		})
	}
	return cmd
}
