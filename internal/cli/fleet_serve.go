package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"

	"github.com/spf13/cobra"

	"slipway.dev/slipway/internal/cluster/datadir"
	"slipway.dev/slipway/internal/fleet"
	"slipway.dev/slipway/internal/fleet/agent"
	"slipway.dev/slipway/internal/fleet/config"
	"slipway.dev/slipway/internal/fleet/daemon"
	"slipway.dev/slipway/internal/fleet/local"
)

func fleetServeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run a fleet's daemon",
		Long: `Run a daemon on the NATS cluster that the configuration names. Any number can run, and one decides.

With no configuration it starts a NATS server of its own in the data folder, and accepts every workspace.`,
		Example: "  slipway fleet serve\n  slipway fleet serve --config fleet.yaml",
		Args:    cobra.NoArgs,
	}
	load := fleetConfigFlags(cmd)
	listen := cmd.Flags().String("listen", "", "`ADDRESS` of /healthz and /metrics (default: deployment.service.port, or "+local.DaemonAddress+")")
	natsListen := cmd.Flags().String("nats-listen", local.NATSAddress, "`ADDRESS` of its own NATS server")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		host, _ := os.Hostname()
		o := daemon.Options{Name: fmt.Sprint(host, "/", os.Getpid()), Log: slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))}
		if o.Config, err = load(); err != nil {
			return err
		}
		address := local.DaemonAddress
		if o.Config != nil {
			if address = fmt.Sprint(":", o.Config.Deployment.Service.Port); cmd.Flags().Changed("nats-listen") {
				return usagef("--nats-listen is for a daemon with no --config")
			}
		}
		if o.Listener, err = net.Listen("tcp", cmp.Or(*listen, address)); err != nil {
			return fmt.Errorf("%w; choose another address with --listen", err)
		}
		if o.Config == nil {
			return serveOwnFleet(cmd, o, *natsListen)
		}
		if o.Root, err = fleet.RootOf(o.Config); err != nil {
			return err
		}
		return daemon.Run(cmd.Context(), o)
	}
	return cmd
}

func serveOwnFleet(cmd *cobra.Command, o daemon.Options, natsAddress string) error {
	dir, err := datadir.Own(dataDirFlag(cmd))
	if err != nil {
		return err
	}
	own := local.Fleet{Dir: dir}
	unlock, err := own.Lock()
	if err != nil {
		return err
	}
	defer unlock()
	o.Config, o.Alone = own.Config(natsAddress), true
	server := local.Child{Program: "nats-server", Log: cmd.ErrOrStderr(), Ready: func(context.Context) error { return o.Root.Reaches(o.Config.NATS.URL) }}
	if o.Root, server.Args, err = own.Prepare(o.Config, natsAddress, nil); err != nil {
		return err
	}
	return server.Around(cmd.Context(), func(ctx context.Context) error { return daemon.Run(ctx, o) })
}

func fleetAgentCommand() *cobra.Command {
	var o agent.Options
	cmd := &cobra.Command{
		Use:   "agent",
		Short: "Lend this machine's BuildKit to a fleet",
		Long: `Register the configuration's node, and admit to its buildkitd those who hold a claim on it.

Without --buildkit-socket it starts the engine's buildkitd, which needs root and runc.
With no configuration it offers the whole machine to the fleet in the data folder.`,
		Example: "  sudo slipway fleet agent --config fleet.yaml --credentials node.json",
		Args:    cobra.NoArgs,
	}
	load := fleetConfigFlags(cmd)
	credentials := cmd.Flags().String("credentials", "", "the node's `FILE` from 'slipway fleet credentials' (default: derived from the daemon's nkey)")
	cmd.Flags().StringVar(&o.Fleet, "fleet", "", "`NAME` of the fleet to join (default: the first of fleets, or default)")
	cmd.Flags().StringVar(&o.Socket, "buildkit-socket", "", "`PATH` of a running buildkitd's private socket")
	cmd.Flags().StringVar(&o.Listen, "listen", "", "`ADDRESS` to listen on (default: node.ip and node.buildkit_port)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c, err := load()
		if c == nil && err == nil {
			c, err = ownFleet(cmd)
		}
		if err != nil {
			return err
		}
		o.Node, o.Fleet, o.Log = c.Node, cmp.Or(o.Fleet, append(c.Fleets, "default")[0]), slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
		if o.Credentials, err = nodeCredentials(c, *credentials); err != nil {
			return err
		} else if o.Socket != "" {
			return agent.Run(cmd.Context(), o)
		} else if os.Geteuid() != 0 {
			return errors.New("starting buildkitd needs root: use sudo, or name one that runs with --buildkit-socket")
		}
		dir, err := datadir.Own(dataDirFlag(cmd))
		if err != nil {
			return err
		}
		buildkit := local.Child{Program: "buildkitd", Log: cmd.ErrOrStderr(), Ready: func(ctx context.Context) error { return agent.Probe(ctx, o.Socket) }}
		if o.Socket, buildkit.Args, err = (local.Fleet{Dir: dir}).Buildkit(""); err != nil {
			return err
		}
		return buildkit.Around(cmd.Context(), func(ctx context.Context) error { return agent.Run(ctx, o) })
	}
	return cmd
}

func nodeCredentials(c *config.Config, file string) (fleet.Credentials, error) {
	if file != "" {
		return fleet.ReadCredentials(file, c.AgeKeyFile())
	}
	root, err := fleet.RootOf(c)
	if err != nil {
		return fleet.Credentials{}, fmt.Errorf("give the node's --credentials, since they cannot be derived here: %w", err)
	}
	return root.Issue(c.NATS, fleet.RoleNode, c.Node.ID)
}
