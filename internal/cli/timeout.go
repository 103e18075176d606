package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
)

// timeoutFlag gives cmd --timeout, and returns what applies it to the command's context.
func timeoutFlag(cmd *cobra.Command) func() (context.Context, context.CancelFunc) {
	timeout := cmd.Flags().Duration("timeout", 10*time.Minute, "how long to wait, or 0 for no limit; the server carries on afterwards")
	return func() (context.Context, context.CancelFunc) { return within(cmd.Context(), *timeout) }
}

// ownTimeoutFlag is timeoutFlag for a command that does the work itself, so that no server carries on.
func ownTimeoutFlag(cmd *cobra.Command) func() (context.Context, context.CancelFunc) {
	limit := timeoutFlag(cmd)
	cmd.Flags().Lookup("timeout").Usage = "how long to wait, or 0 for no limit; running the command again carries on"
	return limit
}

// checkTimeout refuses a negative --timeout, which would otherwise mean no limit.
func checkTimeout(cmd *cobra.Command, _ []string) error {
	if timeout, err := cmd.Flags().GetDuration("timeout"); err == nil && timeout < 0 {
		return usagef("--timeout cannot be negative")
	}
	return nil
}

// within applies the value of a --timeout, where 0 is no limit.
func within(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	if timeout <= 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, timeout, fmt.Errorf("gave up after %s", timeout))
}

// withLongTimeout has a command wait without limit, unless it is told one.
func withLongTimeout(cmd *cobra.Command) *cobra.Command {
	flag := cmd.Flags().Lookup("timeout")
	_ = flag.Value.Set("0s") // a duration
	flag.DefValue = flag.Value.String()
	return cmd
}
