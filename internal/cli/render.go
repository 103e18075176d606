package cli

import "github.com/spf13/cobra"

func renderCommands() []*cobra.Command { return nil }
