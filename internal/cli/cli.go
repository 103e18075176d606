// Package cli holds the slipway command: its subcommands, flags and output.
//
// Exit status 0 is success, 1 failure and 2 wrong usage. Data goes to standard
// output; progress and errors go to standard error.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"slipway.dev/slipway/internal/version"
)

// Main runs one command line and returns its exit status.
func Main(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	root := Root()
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	root.InitDefaultCompletionCmd()
	completeFlags(root)
	started := false
	noteStart(root, &started)

	cmd, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil:
		return 0
	case !started || errors.As(err, new(usageError)):
		fmt.Fprintf(stderr, "slipway: %s\nRun '%s --help' for usage.\n", inert(err.Error()), cmd.CommandPath())
		return 2
	default:
		fmt.Fprintf(stderr, "slipway: %s\n", inert(err.Error()))
		return 1
	}
}

// Root returns the tree of commands.
func Root() *cobra.Command {
	root := &cobra.Command{
		Use:   "slipway",
		Short: "From bare Linux machines to applications that follow Git",
		Example: `  sudo slipway up --detach
  slipway deploy https://git.example.com/shop.git --path deploy`,
		Version:       version.Version,
		SilenceErrors: true,
		SilenceUsage:  true,

		PersistentPreRunE: checkTimeout,
	}
	root.PersistentFlags().String("data-dir", "", "this machine's state folder (or SLIPWAY_DATA_DIR)")

	root.AddCommand(hostCommands()...)
	root.AddCommand(nodeCommand(), clusterCommand(), doctorCommand())
	root.AddCommand(renderCommand(), serverCommand(), installCommand(), uninstallCommand(), migrateCommand())

	root.AddCommand(clientCommands()...)
	root.AddCommand(fleetCommand(), buildCommand(), versionCommand())
	return root
}

// noteStart sets *started once a command's own code runs. Every error before
// that point comes from parsing the command line, so it is wrong usage.
func noteStart(cmd *cobra.Command, started *bool) {
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			*started = true
			return run(cmd, args)
		}
	} else if cmd.HasParent() {
		// Cobra would answer a mistyped subcommand of a group with help and status 0.
		cmd.Args = cobra.NoArgs
		cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	}
	for _, sub := range cmd.Commands() {
		noteStart(sub, started)
	}
}

// usageError marks a mistake on the command line that only the command itself can see.
type usageError struct{ error }

func usagef(format string, args ...any) error {
	return usageError{fmt.Errorf(format, args...)}
}
