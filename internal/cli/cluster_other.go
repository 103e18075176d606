//go:build !linux

package cli

import (
	"errors"

	"github.com/spf13/cobra"
)

func clusterCommands() []*cobra.Command {
	var commands []*cobra.Command
	for _, name := range []string{"up", "down", "env", "status", "image", "kubectl"} {
		commands = append(commands, &cobra.Command{
			Use:                name,
			Hidden:             true,
			DisableFlagParsing: true,
			RunE: func(*cobra.Command, []string) error {
				return errors.New("a cluster runs only on Linux; to use one from here, set SLIPWAY_SERVER, SLIPWAY_TOKEN and SLIPWAY_CA")
			},
		})
	}
	return commands
}
