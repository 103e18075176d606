package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"

	"github.com/spf13/cobra"

	"slipway.dev/slipway/internal/cluster/datadir"
	"slipway.dev/slipway/internal/fleet"
	"slipway.dev/slipway/internal/fleet/config"
	"slipway.dev/slipway/internal/fleet/local"
)

func fleetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "fleet",
		Short:   "Lend BuildKit nodes to workspaces under quotas",
		Example: "  slipway fleet check fleet.yaml\n  slipway fleet status",
	}
	cmd.AddCommand(fleetCheckCommand(), fleetKeygenCommand(), fleetCredentialsCommand(), fleetServeCommand(), fleetAgentCommand(), fleetStatusCommand(), fleetRestoreCommand())
	cmd.AddCommand(fleetClaimCommands()...)
	cmd.AddCommand(fleetNodeCommands()...)
	cmd.AddCommand(fleetInstallCommands()...)
	return cmd
}

func checkFleet(cmd *cobra.Command, file string) (*config.Report, error) {
	report, err := config.Read(cmd.Context(), file)
	if err != nil {
		return nil, err
	}
	for _, warning := range report.Warnings {
		fmt.Fprintln(cmd.ErrOrStderr(), "warning:", oneLine(warning.String()))
	}
	return report, report.Err()
}

func fleetCheckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "check FILE",
		Short:   "Validate a fleet's configuration",
		Long:    "Validate a YAML, TOML, JSON or Nickel file. With -o, print it with its defaults filled in.",
		Example: "  slipway fleet check fleet.yaml -o json",
		Args:    cobra.ExactArgs(1),
	}
	output := outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		report, err := checkFleet(cmd, args[0])
		if err != nil {
			return err
		}
		return output.print(cmd.OutOrStdout(), report.Filled, func(w io.Writer) error {
			_, err := fmt.Fprintln(w, args[0], "is valid.")
			return err
		})
	}
	return cmd
}

// fleetConfigFlags adds --config. The function returns nil if it was not given.
func fleetConfigFlags(cmd *cobra.Command) func() (*config.Config, error) {
	file := cmd.Flags().StringP("config", "c", "", "the fleet's configuration `FILE`")
	secrets := cmd.Flags().String("secrets-dir", "", "`DIR` of the files that the configuration refers to (default: its own folder)")
	return func() (*config.Config, error) {
		if *file == "" {
			return nil, nil
		}
		report, err := checkFleet(cmd, *file)
		if err != nil {
			return nil, err
		}
		report.Config.SecretsDir = cmp.Or(*secrets, report.Config.SecretsDir)
		return report.Config, nil
	}
}

// ownFleet returns the configuration of the fleet that this user has started with none.
func ownFleet(cmd *cobra.Command) (*config.Config, error) {
	dir, err := datadir.Own(dataDirFlag(cmd))
	if err != nil {
		return nil, err
	}
	own := local.Fleet{Dir: dir}
	operator, err := fleet.ReadCredentials(own.CredentialsFile(), "")
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s has no fleet: give --config, or start one with 'slipway fleet serve'", dir)
	}
	c := own.Config("")
	c.NATS.URL = operator.URL
	return c, err
}

func fleetKeygenCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "keygen FILE",
		Short:   "Make the nkey of a new fleet",
		Long:    "Write a NATS user's seed for nats.nkey_creds_ref. All the fleet's keys derive from it, so keep a copy. A file that exists is never replaced.",
		Example: "  slipway fleet keygen fleet-nkey",
		Args:    cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			login, err := fleet.NewLogin()
			if err != nil {
				return err
			}
			file, err := os.OpenFile(args[0], os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
			if err != nil {
				return err
			}
			_, err = fmt.Fprintln(file, login.Seed)
			return errors.Join(err, file.Sync(), file.Close())
		},
	}
}

func fleetCredentialsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "credentials (workspace | node | operator) NAME | metrics | nats",
		Short: "Print the credentials of a member of the fleet",
		Long: `Print the credentials of a workspace, node or operator. They are derived from the
daemon's nkey, which this command reads, so no daemon needs to run.

"metrics" prints the bearer token for /metrics, and "nats" the users that a NATS
server has to admit.`,
		Example: "  slipway fleet credentials workspace shop --config fleet.yaml > shop.json",
		Args:    cobra.RangeArgs(1, 2),
	}
	load := fleetConfigFlags(cmd)
	login := cmd.Flags().String("nats-creds", "", "`FILE` with a NATS user for this member alone")
	url := cmd.Flags().String("nats-url", "", "`URL` by which the member reaches NATS (default: nats.url)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		role := fleet.Role(args[0])
		member := role == fleet.RoleWorkspace || role == fleet.RoleNode || role == fleet.RoleOperator
		if member != (len(args) == 2) || !member && role != "metrics" && role != "nats" {
			return usagef("give workspace NAME, node NAME, operator NAME, metrics or nats")
		}
		c, err := load()
		if c == nil && err == nil {
			c, err = ownFleet(cmd)
		}
		if err != nil {
			return err
		}
		root, err := fleet.RootOf(c)
		if err != nil {
			return err
		}
		text := root.MetricsToken() + "\n"
		if role == "nats" {
			text, err = local.Users(root, fleet.Subjects(c.NATS.SubjectPrefix))
		} else if member {
			c.NATS.URL = cmp.Or(*url, c.NATS.URL)
			text, err = issueCredentials(root, c.NATS, role, args[1], *login)
		}
		if err == nil {
			_, err = io.WriteString(cmd.OutOrStdout(), text)
		}
		return err
	}
	return cmd
}

func issueCredentials(root fleet.Root, n config.NATS, role fleet.Role, name, loginFile string) (string, error) {
	credentials, err := root.Issue(n, role, name)
	if err != nil {
		return "", usageError{err}
	}
	if loginFile != "" {
		data, err := config.ReadSecret(loginFile, "")
		if err == nil {
			credentials.Login, err = fleet.ParseLogin(data)
		}
		if err == nil && credentials.Login.Seed == root.Seed {
			err = errors.New("that is the daemon's own nkey, from which every credential can be derived")
		}
		if err != nil {
			return "", fmt.Errorf("--nats-creds: %w", err)
		}
	}
	data, err := json.MarshalIndent(credentials, "", "  ")
	return string(data) + "\n", err
}

// withFleet gives cmd the flag --credentials, and connects before run.
func withFleet(cmd *cobra.Command, run func(cmd *cobra.Command, c *fleet.Client, args []string) error) *cobra.Command {
	cmd.Flags().String("credentials", "", "`FILE` from 'slipway fleet credentials' (or SLIPWAY_FLEET_CREDENTIALS; default: this machine's fleet)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		file, _ := cmd.Flags().GetString("credentials")
		if file = cmp.Or(file, os.Getenv("SLIPWAY_FLEET_CREDENTIALS")); file == "" {
			dir, err := datadir.Find(dataDirFlag(cmd))
			if err != nil {
				return err
			}
			file = local.Fleet{Dir: dir}.CredentialsFile()
			if _, err := os.Stat(file); errors.Is(err, fs.ErrNotExist) {
				return errors.New("there is no build fleet: start one with 'slipway up --build', or name one with --credentials")
			}
		}
		credentials, err := fleet.ReadCredentials(file, "")
		if err != nil {
			return err
		}
		client, err := fleet.Dial(credentials)
		if err != nil {
			return err
		}
		defer client.Close()
		client.Unanswered = sync.OnceFunc(func() { fmt.Fprintln(cmd.ErrOrStderr(), "Waiting for a fleet daemon to answer.") })
		return run(cmd, client, args)
	}
	return cmd
}
