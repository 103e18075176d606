package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"slipway.dev/slipway/internal/api/clusterapi"
	"slipway.dev/slipway/internal/api/nodepb"
	"slipway.dev/slipway/internal/cluster"
	"slipway.dev/slipway/internal/cluster/attest"
	"slipway.dev/slipway/internal/cluster/controlplane"
	"slipway.dev/slipway/internal/cluster/datadir"
	"slipway.dev/slipway/internal/cluster/remote"
)

// machineCommands are those of "slipway node" that act on this machine.
func machineCommands() []*cobra.Command {
	return []*cobra.Command{nodeRunCommand(), nodeInstallCommand(), nodeMeasureCommand()}
}

var everyAddress = netip.AddrPortFrom(netip.IPv4Unspecified(), nodepb.Port)

var agentFlags = []settingFlag{
	{"listen", "`ADDRESS[:PORT]` of the node port; the address also serves Kubernetes and the server (default 0.0.0.0:9000)", false,
		func(s *cluster.Settings, v []string) (err error) {
			s.Agent.Listen, err = parseListen(strings.Join(v, ""), everyAddress)
			s.Listen = netip.AddrPortFrom(s.Agent.Listen.Addr(), s.Listen.Port())
			return err
		}},
	{"server-port", "`PORT` of the Slipway server on a manager (default 8443)", false, func(s *cluster.Settings, v []string) error {
		port, err := parsePort(strings.Join(v, ""), cluster.DefaultSettings().Listen.Port())
		s.Listen = netip.AddrPortFrom(s.Listen.Addr(), port)
		return err
	}},
	{"advertise", "`ADDRESS` at which other machines reach this one (default: the one used for init or join)", false, func(s *cluster.Settings, v []string) error {
		if s.Agent.Advertise.UnmarshalText([]byte(strings.Join(v, ""))) != nil {
			return fmt.Errorf("%q is not an IP address", v[0])
		}
		return nil
	}},
	{"init-secret-file", "`FILE` with the secret that init and join must present (default: one is made and shown)", false, func(s *cluster.Settings, v []string) (err error) {
		s.Agent.InitSecretFile, err = absolute(v)
		return err
	}},
	{"tpm", "`PATH` of the TPM's device or socket, or none (default: " + attest.Device + " if it exists)", false, func(s *cluster.Settings, v []string) (err error) {
		if s.Agent.TPM = strings.Join(v, ""); s.Agent.TPM != cluster.NoTPM {
			s.Agent.TPM, err = absolute(v)
		}
		return err
	}},
	{"join", "`HOST[:PORT]` of a manager whose cluster a blank machine joins by itself", true, func(s *cluster.Settings, v []string) error {
		for _, address := range v {
			if err := remote.CheckAddress(address); err != nil {
				return err
			}
		}
		s.Agent.Join = v
		return nil
	}},
	{"token-file", "`FILE` with the join token, for --join", false, func(s *cluster.Settings, v []string) (err error) {
		s.Agent.TokenFile, err = absolute(v)
		return err
	}},
	{"role", "`ROLE` that the token must be for: worker or manager", false, func(s *cluster.Settings, v []string) error {
		s.Agent.Role = clusterapi.Role(strings.Join(v, ""))
		return nil
	}},
}

func absolute(values []string) (string, error) {
	if len(values) == 0 {
		return "", nil
	}
	return filepath.Abs(values[0])
}

// machineFlags gives cmd the flags of an agent and of "up", and returns what reads them over the kept settings.
func machineFlags(cmd *cobra.Command) func() (cluster.Options, error) {
	shared := slices.DeleteFunc(slices.Clone(settingFlags), func(f settingFlag) bool { return f.name == "listen" })
	apply := settingsFlags(cmd, slices.Concat(agentFlags, shared))
	return func() (o cluster.Options, err error) {
		if o.Dir, err = datadir.Own(dataDirFlag(cmd)); err != nil {
			return o, err
		}
		if o.Settings, err = cluster.LoadSettings(o.Dir); err != nil {
			return o, err
		}
		if s := &o.Settings; s.Agent == nil {
			s.Agent, s.Listen = &cluster.AgentSettings{Listen: everyAddress}, netip.AddrPortFrom(everyAddress.Addr(), s.Listen.Port())
		}
		if err := apply(&o.Settings); err != nil {
			return o, usageError{err}
		}
		return o, completeOptions(cmd, &o)
	}
}

func nodeRunCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Wait to be initialised or joined, then run this machine as a node",
		Long: `On a blank machine, wait for 'slipway cluster init' or 'slipway cluster join', or
with --join, join a cluster unasked. On a member, resume.

Every flag is kept for the next start. Giving a flag again replaces what was
kept, and an empty value clears it.`,
		Example: `  sudo slipway node run --init-secret-file /etc/slipway/init-secret
  sudo slipway node run --join 192.0.2.10 --token-file /etc/slipway/token`,
		Args: cobra.NoArgs,
	}
	options := machineFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		o, err := options()
		if err != nil {
			return err
		}
		// No error, since the components of an init may be all of its programs.
		if err := o.Engine.Require(controlplane.Programs...); err != nil {
			fmt.Fprintf(cmd.ErrOrStderr(), "warning: %s. Without that, this machine can run only a cluster whose components supply every program.\n", err)
		}
		view := newStartView(cmd, false)
		defer view.clear()
		return runInForeground(cmd, o, view)
	}
	return cmd
}

func nodeInstallCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "install",
		Short: "Write a systemd unit that runs 'slipway node run' at every boot",
		Long:  "Keep the flags in the data folder, as 'slipway node run' does, and write a systemd unit that runs it.",
		Example: `  sudo slipway node install --init-secret-file /etc/slipway/init-secret
  sudo systemctl enable --now slipway-node`,
		Args: cobra.NoArgs,
	}
	folder := cmd.Flags().String("unit-dir", "/etc/systemd/system", "`DIR` to write the unit to")
	options := machineFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		o, err := options()
		if err != nil {
			return err
		}
		self, err := os.Executable()
		if err != nil {
			return err
		}
		// The service does not get this environment.
		if os.Getenv("SLIPWAY_ENGINE_DIR") != "" {
			o.Settings.EngineDir = string(o.Engine)
		}
		path := filepath.Join(*folder, cluster.NodeService.Name)
		if err := cluster.Configure(o.Dir, o.Settings); err != nil {
			return err
		}
		if err := (datadir.File{Data: []byte(cluster.NodeService.Unit(self, o.Dir)), Mode: 0o644, Durable: true}).Write(path); err != nil {
			return err
		}
		// No error, since whoever builds a disk image adds its secrets later.
		for _, file := range []string{o.Settings.Agent.InitSecretFile, o.Settings.Agent.TokenFile} {
			if _, err := datadir.ReadSecret(file); file != "" && err != nil {
				fmt.Fprintf(cmd.ErrOrStderr(), "warning: a blank machine will not start until this is mended: %v\n", err)
			}
		}
		fmt.Fprintf(cmd.ErrOrStderr(), "Wrote %s. Start it with:\n  sudo systemctl daemon-reload && sudo systemctl enable --now slipway-node\n", path)
		return nil
	}
	return cmd
}

func nodeMeasureCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "measure [FILE]",
		Short: "Write the reference values of this machine, which you trust as it is now",
		Long: `Print this machine's endorsement key and PCRs as JSON, or add them to FILE. One
file can hold many machines, and the states before and after a firmware update.`,
		Example: `  sudo slipway node measure reference.json
  sudo slipway node measure --name firmware-2.1 --pcrs 0,2,4,7,11,15 reference.json`,
		Args: cobra.MaximumNArgs(1),
	}
	device := cmd.Flags().String("tpm", attest.Device, "`PATH` of the TPM's device or socket")
	name := cmd.Flags().String("name", "", "`NAME` of this boot state (default: the host name)")
	pcrs := cmd.Flags().IntSlice("pcrs", attest.DefaultPCRs, "the PCRs that must match")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		dir, err := datadir.Own(dataDirFlag(cmd))
		if err != nil {
			return err
		}
		reference, err := cluster.Measure(dir, attest.TPM(*device), cmp.Or(*name, cluster.DefaultSettings().NodeName), *pcrs)
		if errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%w; a machine with no TPM is let in by the --fingerprint that 'slipway node run' prints", err)
		} else if err != nil {
			return err
		}
		kept, err := readReferences(args)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		data, err := json.MarshalIndent(attest.NewFile(attest.Merge(kept, reference)), "", "  ")
		if data = append(data, '\n'); err == nil && len(args) == 0 {
			_, err = cmd.OutOrStdout().Write(data)
		} else if err == nil {
			err = datadir.File{Data: data, Mode: 0o644, Durable: true}.Write(args[0])
		}
		return err
	}
	return cmd
}
