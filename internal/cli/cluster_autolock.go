package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"slipway.dev/slipway/internal/api/clusterapi"
)

var errNoAutolock = errors.New("autolock is off; 'slipway cluster autolock on' turns it on")

func autolockCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "autolock on|off",
		Short: "Have the managers encrypt their keys at rest",
		Long: `Have each manager encrypt its keys with an unlock key, which is printed. After a restart a manager
waits for 'slipway cluster unlock'. If all are locked and the key is lost, only a backup brings the cluster back.`,
		Example:   "  slipway cluster autolock on > unlock-key\n  slipway cluster autolock on --unlock-by-tpm",
		ValidArgs: []string{"on", "off"},
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 || !slices.Contains(cmd.ValidArgs, args[0]) {
				return errors.New("say on or off")
			}
			return nil
		},
	}
	tpm := cmd.Flags().Bool("unlock-by-tpm", false, "let a manager's TPM unlock it, if it has booted as before; --unlock-by-tpm=false ends that")
	return withRoster(cmd, func(ctx context.Context, o *operator, args []string) error {
		on := args[0] == "on"
		if *tpm && !on {
			return usagef("--unlock-by-tpm goes with on")
		}
		return o.changeLocks(ctx, func(s *clusterapi.ClusterSettings) error {
			if !on || cmd.Flags().Changed("unlock-by-tpm") {
				s.Spec.Encryption.UnlockByTPM = *tpm
			}
			if on && !s.Spec.Encryption.Autolock {
				return o.NewUnlockKey(ctx, s)
			}
			s.Spec.Encryption.Autolock = on
			return nil
		})
	})
}

func unlockKeyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "unlock-key", Short: "Print the key that unlocks the managers, or replace it",
		Example: "  slipway cluster unlock-key\n  slipway cluster unlock-key --rotate > unlock-key.new", Args: cobra.NoArgs,
	}
	rotate := cmd.Flags().Bool("rotate", false, "replace the key first")
	return withRoster(cmd, func(ctx context.Context, o *operator, _ []string) error {
		if *rotate {
			return o.changeLocks(ctx, func(s *clusterapi.ClusterSettings) error {
				if !s.Spec.Encryption.Autolock {
					return errNoAutolock
				}
				return o.NewUnlockKey(ctx, s)
			})
		}
		settings, err := o.Settings(ctx)
		if err != nil {
			return err
		}
		if !settings.Spec.Encryption.Autolock {
			return errNoAutolock
		}
		return o.printUnlockKey(ctx)
	})
}

func (o *operator) printUnlockKey(ctx context.Context) error {
	key, err := o.UnlockKey(ctx)
	if err == nil {
		_, err = fmt.Fprintln(o.cmd.OutOrStdout(), key)
	}
	return err
}

// changeLocks prints the key before it waits, since some managers may need it even if others fail.
func (o *operator) changeLocks(ctx context.Context, change func(*clusterapi.ClusterSettings) error) error {
	settings, err := o.ChangeSettings(ctx, change)
	if err != nil {
		return err
	}
	wanted, done := settings.Spec.Encryption, "The managers keep their keys in the clear."
	if wanted.Autolock {
		if err := o.printUnlockKey(ctx); err != nil {
			return err
		}
		done = "The managers lock with this key. Keep it apart from them."
	}
	absent, err := o.AwaitLocks(ctx, wanted, func(string) {})
	if err != nil {
		return err
	}
	o.say(done)
	if len(absent) > 0 {
		o.say("warning: keep the earlier key too, if there was one, until these managers are back: " + strings.Join(absent, ", "))
	}
	return nil
}
