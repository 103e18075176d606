package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"slipway.dev/slipway/internal/cluster"
	"slipway.dev/slipway/internal/cluster/backup"
	"slipway.dev/slipway/internal/cluster/datadir"
)

// revivalCommands are those of "slipway cluster" that act on this machine while it is stopped.
func revivalCommands() []*cobra.Command { return []*cobra.Command{restoreCommand(), recoverCommand()} }

func restoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Make this machine the only manager of the cluster in a backup",
		Long: `Check a backup, start etcd on it, and only then put it in this machine's data
folder. The machine must be stopped, and is started afterwards as usual.

A blank machine takes the name and the pods of one of the backup's managers.`,
		Example: `  sudo slipway cluster restore shop.backup --identity backup.key
  sudo slipway cluster restore shop.backup --identity backup.key --replace m2 --advertise 192.0.2.15`,
		Args: cobra.ExactArgs(1),
	}
	var wanted cluster.Restoration
	flags, key := cmd.Flags(), identityFlag(cmd)
	flags.StringVar(&wanted.Replace, "replace", "", "`NODE` whose place a blank machine takes (default: the manager with its address, else the one that took the backup)")
	flags.BoolVar(&wanted.Force, "force", false, "go back to the backup on a machine that still has the cluster")
	advertise := flags.String("advertise", "", "`ADDRESS` at which other machines reach this one")
	components := flags.String("components", "", "`FILE` that lists programs to install in place of those that the backup names")
	return withStoppedMachine(cmd, func(o cluster.Options, args []string) (done cluster.Revival, err error) {
		if err := wanted.Advertise.UnmarshalText([]byte(*advertise)); err != nil || (*advertise != "" && !wanted.Advertise.IsGlobalUnicast()) {
			return done, usagef("%q is not an IP address that other machines can reach", *advertise)
		}
		if wanted.Components, err = readComponents(*components); err != nil {
			return done, err
		}
		if wanted.Identities, err = backup.ReadKey(*key); err != nil {
			return done, err
		}
		wanted.File = args[0]
		return cluster.Restore(cmd.Context(), o, wanted, timedLines(cmd))
	})
}

func recoverCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "recover",
		Short: "Make this manager the only one, after the quorum is lost for good",
		Long: `Make a new quorum of this manager alone, from the data that it has. It must be
stopped, and is started afterwards as usual. Other managers that come back give up
their own data, and join this one.`,
		Example: "  sudo slipway down && sudo slipway cluster recover",
		Args:    cobra.NoArgs,
	}
	return withStoppedMachine(cmd, func(o cluster.Options, _ []string) (cluster.Revival, error) {
		return cluster.Recover(cmd.Context(), o, timedLines(cmd))
	})
}

func withStoppedMachine(cmd *cobra.Command, run func(cluster.Options, []string) (cluster.Revival, error)) *cobra.Command {
	output := outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		var o cluster.Options
		if o.Dir, err = datadir.Own(dataDirFlag(cmd)); err != nil {
			return err
		}
		if o.Settings, err = cluster.LoadSettings(o.Dir); err != nil {
			return err
		}
		if err := completeOptions(cmd, &o); err != nil {
			return err
		}
		done, err := run(o, args)
		if err != nil {
			return err
		}
		return output.print(cmd.OutOrStdout(), done, func(w io.Writer) error {
			start := "slipway up"
			if done.Address.IsValid() || o.Settings.Agent != nil {
				start = "slipway node run"
			}
			if done.Replaced != "" {
				fmt.Fprintf(w, "What the machine had before is in %s.\n", done.Replaced)
			}
			if done.Autolock {
				fmt.Fprintln(w, "The backup has autolock on. The first start needs no key, and locks with the unlock key of the backup's time.\n"+
					"Before you stop the machine again, get a key with 'slipway cluster unlock-key --rotate'.")
			}
			_, err := fmt.Fprintf(w, "This machine is now %s, the only manager of the cluster %s. Start it with '%s'.\n", done.Node, inert(done.Cluster), start)
			return err
		})
	}
	return cmd
}
