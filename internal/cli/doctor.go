package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"slipway.dev/slipway/internal/api/clusterapi"
	"slipway.dev/slipway/internal/cluster/doctor"
)

// examined is what doctor has learnt of the machine on which it runs.
type examined struct {
	findings []doctor.Finding
	manages  bool // a control plane runs here, to which this user has a kubeconfig
	key      clusterapi.Fingerprint
}

func doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Name what is wrong with this machine or a cluster, and what to do",
		Long: `Check this machine, whether its cluster runs, has stopped or has yet to be made, and then the
cluster that it manages or that a kubeconfig names. Nothing is changed. The exit status is 1 if
there is a problem; a warning leaves it 0.`,
		Example: `  sudo slipway doctor
  slipway doctor --kubeconfig slipway.kubeconfig -o json`,
		Args: cobra.NoArgs,
	}
	file := cmd.Flags().String("kubeconfig", "", "`FILE` that leads to the cluster (default: KUBECONFIG, else this machine's cluster)")
	noNode := cmd.Flags().Bool("no-node", false, "check the host only for what 'slipway up --no-node' needs")
	output := outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		named := *file != "" || (os.Getenv("KUBECONFIG") != "" && !cmd.Flags().Changed("data-dir"))
		machine, err := examineMachine(cmd, *noNode, named)
		if err != nil {
			return err
		}
		var cluster []doctor.Finding
		if named || machine.manages {
			if config, err := operatorConfig(cmd, *file); err != nil {
				cluster = append(cluster, doctor.API.Found(doctor.Problem, "name another with --kubeconfig, or unset KUBECONFIG", "%v", err))
			} else {
				cluster = doctor.CheckCluster(cmd.Context(), config, machine.key)
			}
		}
		if err := context.Cause(cmd.Context()); err != nil {
			return err
		}
		report := doctor.NewReport(machine.findings, cluster)
		if err := output.print(cmd.OutOrStdout(), report, func(w io.Writer) error { return printReport(w, report) }); err != nil || report.Healthy {
			return err
		}
		return fmt.Errorf("problems: %d, warnings: %d", report.Count(doctor.Problem), report.Count(doctor.Warning))
	}
	return cmd
}

func printReport(w io.Writer, report doctor.Report) error {
	section := func(title string, findings []doctor.Finding) {
		if len(findings) > 0 {
			fmt.Fprintln(w, title)
		}
		for _, f := range findings {
			severity := string(f.Severity)
			if f.Severity == doctor.Problem {
				severity = strings.ToUpper(severity)
			}
			fmt.Fprintf(w, "  %-7s  %-12s  %s\n", severity, f.Check, oneLine(f.Message))
			if f.Remedy != "" {
				fmt.Fprintf(w, "  %-7s  %-12s  To do: %s\n", "", "", oneLine(f.Remedy))
			}
		}
	}
	section("This machine", report.Machine)
	section("The cluster", report.Cluster)
	if report.Healthy {
		fmt.Fprintln(w, "No problem was found.")
	}
	return nil
}
