package cli

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"slipway.dev/slipway/internal/api/helm"
	"slipway.dev/slipway/internal/client"
)

// helmOnlyFlags says what to do without each of Helm's flags that is not supported.
var helmOnlyFlags = map[string]string{
	"--atomic":        "use --wait, and after a failure 'slipway release rollback' or 'uninstall'",
	"--hide-secret":   "'slipway release diff' shows the changes with secrets masked",
	"--post-renderer": "post-renderers are not supported",
	"--verify":        "check the archive with 'helm verify' first",
}

func releaseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "release",
		Short: "Install, upgrade, roll back and test Helm charts",
		Long: `Manage Helm releases. The server carries out each operation with your Kubernetes
rights, and finishes it even if this command or the server is killed. The
releases are Helm's own, so the helm command can manage them too.`,
		Example: `  slipway release install shop ./charts/shop -n shop --create-namespace -f production.yaml
  slipway release rollback shop -n shop`,
	}
	cmd.PersistentFlags().StringP("namespace", "n", "", `the release's namespace (default: HELM_NAMESPACE, or "default")`)
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		if instead, ok := helmOnlyFlags[strings.TrimPrefix(err.Error(), "unknown flag: ")]; ok {
			return usagef("%v: %s", err, instead)
		}
		return usagef("%v", err)
	})
	cmd.AddCommand(releaseInstallCommand(), releaseUpgradeCommand(), releaseDiffCommand(), releaseRollbackCommand(), releaseUninstallCommand(),
		releaseTestCommand(), releaseListCommand(), releaseStatusCommand(), releaseGetCommand(), releaseHistoryCommand())
	return cmd
}

func releaseNamespace(cmd *cobra.Command) string {
	namespace, _ := cmd.Flags().GetString("namespace")
	return cmp.Or(namespace, os.Getenv("HELM_NAMESPACE"), "default")
}

// releaseOperation is a command that starts an operation, and its flags.
type releaseOperation struct {
	helm.OperateRequest
	timeout time.Duration
	output  *format
	chart   chartFlags
	values  valueFlags
}

func newReleaseOperation(cmd *cobra.Command, action helm.Action) *releaseOperation {
	o := &releaseOperation{OperateRequest: helm.OperateRequest{Action: action}, output: outputFlag(cmd)}
	cmd.Flags().DurationVar(&o.timeout, "timeout", 5*time.Minute, "how long the server waits for each hook or other step, and for its turn")
	return o
}

// addChangeFlags is for every operation that changes a release.
func (o *releaseOperation) addChangeFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVar(&o.Options.DryRun, "dry-run", false, "check everything against the cluster, and write nothing; a manifest is printed with its secrets")
	flags.BoolVar(&o.Options.NoHooks, "no-hooks", false, "run no hooks")
	flags.BoolVar(&o.Options.Wait, "wait", false, "wait until the objects are ready, or for an uninstall gone")
	flags.BoolVar(&o.Options.IgnorePending, "ignore-pending", false, "go on although the helm command has left the release pending")
	flags.StringVar(&o.Options.Description, "description", "", "what the history says of this revision")
	if o.Action == helm.Uninstall {
		return
	}
	flags.BoolVar(&o.Options.WaitForJobs, "wait-for-jobs", false, "like --wait, and also until the Jobs have ended")
	flags.BoolVar(&o.Options.CleanupOnFail, "cleanup-on-fail", false, "if it fails, delete the objects that it added")
	flags.BoolVar(&o.Options.TakeOwnership, "take-ownership", false, "adopt objects that exist and are not this release's")
	flags.BoolVar(&o.Options.Force, "force", false, "delete and create again what cannot be changed in place")
	if o.Action != helm.Install {
		flags.BoolVar(&o.Options.Recreate, "recreate-pods", false, "delete the pods of the release's workloads")
		flags.Int32Var(&o.Options.MaxHistory, "history-max", 10, "how many revisions to keep, or 0 for all")
	}
}

// addChartFlags is for the operations that render a chart.
func (o *releaseOperation) addChartFlags(cmd *cobra.Command) {
	o.chart.add(cmd)
	o.values.add(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&o.Options.CreateNamespace, "create-namespace", false, "create the namespace if it is missing")
	flags.BoolVar(&o.Options.SkipCRDs, "skip-crds", false, "neither create nor upgrade the CRDs of the crds folders")
	flags.BoolVar(&o.Options.SkipSchemaValidation, "skip-schema-validation", false, "do not check the values against values.schema.json")
	flags.BoolVar(&o.Options.SubchartNotes, "render-subchart-notes", false, "add the notes of subcharts")
	if o.Action == helm.Upgrade {
		flags.BoolVar(&o.Options.ResetValues, "reset-values", false, "start from the chart's values, even if none are given")
		flags.BoolVar(&o.Options.ReuseValues, "reuse-values", false, "put the values given over those of the deployed revision")
	}
}

// start sends the request, with a chart unless that is "", and shows its progress.
func (o *releaseOperation) start(cmd *cobra.Command, c *client.Client, name, chart string) (_ *helm.Progress, err error) {
	if o.timeout <= 0 {
		return nil, usagef("--timeout must be more than 0")
	}
	o.Name, o.Namespace, o.Options.TimeoutSeconds = name, releaseNamespace(cmd), int64(math.Ceil(o.timeout.Seconds()))
	if chart != "" {
		if err := o.chart.readPassword(cmd, &o.values); err != nil {
			return nil, err
		}
		if o.Values, o.Settings, err = o.values.read(cmd); err != nil {
			return nil, err
		}
		if o.Chart, err = o.chart.read(cmd.Context(), chart); err != nil {
			return nil, err
		}
	}
	return c.Operate(cmd.Context(), &o.OperateRequest, func(message string) { fmt.Fprintln(cmd.ErrOrStderr(), inert(message)) })
}

func (o *releaseOperation) run(cmd *cobra.Command, c *client.Client, name, chart string) error {
	last, err := o.start(cmd, c, name, chart)
	if err != nil {
		return err
	}
	result := last.Result
	if !o.Options.DryRun {
		result = withoutContent(result)
	}
	return o.output.print(cmd.OutOrStdout(), result, func(w io.Writer) error {
		if o.Action == helm.Uninstall || o.Action == helm.Test {
			result.Notes = ""
		}
		if err := printRelease(w, result); err != nil || !o.Options.DryRun || o.Action == helm.Uninstall {
			return err
		}
		_, err := fmt.Fprintf(w, "\n%s%s", inert(hookManifests(result)), inert(result.Manifest))
		return err
	})
}

func releaseInstallCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "install [NAME] CHART",
		Short: "Install a chart",
		Long:  "Install a chart. " + chartHelp,
		Example: `  slipway release install shop ./charts/shop -f production.yaml --set image.tag=1.4 --wait
  slipway release install cache oci://registry.example.com/charts/valkey --version 2.1.0`,
		Args: cobra.RangeArgs(1, 2),
	}
	o := newReleaseOperation(cmd, helm.Install)
	o.addChangeFlags(cmd)
	o.addChartFlags(cmd)
	generate := cmd.Flags().BoolP("generate-name", "g", false, "make up the name")
	cmd.Flags().BoolVar(&o.Options.Replace, "replace", false, "take the name of a failed or uninstalled release")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *generate != (len(args) == 1) {
			return usagef("give either a NAME before the CHART, or --generate-name")
		}
		return withServer(func(cmd *cobra.Command, c *client.Client, args []string) error {
			if *generate {
				return o.run(cmd, c, "", args[0])
			}
			return o.run(cmd, c, args[0], args[1])
		})(cmd, args)
	}
	return cmd
}

func releaseUpgradeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "upgrade NAME CHART",
		Short:   "Upgrade a release to a chart and values",
		Long:    "Upgrade a release. If no values are given, it keeps those that it has.\n" + chartHelp,
		Example: `  slipway release upgrade --install shop ./charts/shop -n shop --reuse-values --set image.tag=1.5`,
		Args:    cobra.ExactArgs(2),
	}
	o := newReleaseOperation(cmd, helm.Upgrade)
	o.addChangeFlags(cmd)
	o.addChartFlags(cmd)
	cmd.Flags().BoolVarP(&o.Options.Install, "install", "i", false, "install the release if it does not exist")
	cmd.RunE = withServer(func(cmd *cobra.Command, c *client.Client, args []string) error {
		return o.run(cmd, c, args[0], args[1])
	})
	return cmd
}

func releaseDiffCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "diff NAME CHART",
		Short:   "Show what an upgrade would change in the cluster",
		Long:    "Show what an upgrade or install would change, with secret values masked. The exit\nstatus is 1 if anything would.\n" + chartHelp,
		Example: `  slipway release diff shop ./charts/shop -n shop -f production.yaml`,
		Args:    cobra.ExactArgs(2),
	}
	o := newReleaseOperation(cmd, helm.Upgrade)
	o.addChartFlags(cmd)
	o.Options.Diff, o.Options.Install, o.Options.Force = true, true, true
	cmd.Flags().BoolVar(&o.Options.TakeOwnership, "take-ownership", false, "also compare with objects that are not this release's")
	cmd.RunE = withServer(func(cmd *cobra.Command, c *client.Client, args []string) error {
		last, err := o.start(cmd, c, args[0], args[1])
		if err != nil {
			return err
		}
		changes, err := changesOf(last.Changes)
		if err == nil {
			err = o.output.print(cmd.OutOrStdout(), changes, func(w io.Writer) error { return printChanges(w, changes) })
		}
		if err == nil && len(changes) > 0 {
			err = fmt.Errorf("%d of the %d objects of %s would change", len(changes), len(last.Changes), args[0])
		} else if err == nil {
			fmt.Fprintf(cmd.ErrOrStderr(), "Nothing of %s would change.\n", args[0])
		}
		return err
	})
	return cmd
}

func releaseRollbackCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "rollback NAME [REVISION]",
		Short:   "Return a release to a revision, by default the one before the last",
		Example: `  slipway release rollback shop 4 -n shop --wait`,
		Args:    cobra.RangeArgs(1, 2),
	}
	o := newReleaseOperation(cmd, helm.Rollback)
	o.addChangeFlags(cmd)
	cmd.RunE = withServer(func(cmd *cobra.Command, c *client.Client, args []string) error {
		if len(args) == 2 {
			revision, err := strconv.ParseUint(args[1], 10, 31)
			if err != nil {
				return usagef("%q is not the number of a revision", args[1])
			}
			o.Options.Revision = int32(revision)
		}
		return o.run(cmd, c, args[0], "")
	})
	return cmd
}

func releaseUninstallCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "uninstall NAME",
		Short:   "Delete a release and its objects",
		Example: `  slipway release uninstall shop -n shop --keep-history`,
		Args:    cobra.ExactArgs(1),
	}
	o := newReleaseOperation(cmd, helm.Uninstall)
	o.addChangeFlags(cmd)
	cmd.Flags().BoolVar(&o.Options.KeepHistory, "keep-history", false, "keep the revisions, so that the release can be rolled back")
	cmd.RunE = withServer(func(cmd *cobra.Command, c *client.Client, args []string) error { return o.run(cmd, c, args[0], "") })
	return cmd
}

func releaseTestCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "test NAME",
		Short:   "Run the tests of a release's chart",
		Example: `  slipway release test shop -n shop --logs --cleanup`,
		Args:    cobra.ExactArgs(1),
	}
	o := newReleaseOperation(cmd, helm.Test)
	cmd.Flags().BoolVar(&o.Options.Logs, "logs", false, "show what the tests' pods print")
	cmd.Flags().BoolVar(&o.Options.Cleanup, "cleanup", false, "delete the tests' objects afterwards")
	cmd.Flags().Int32Var(&o.Options.Parallel, "parallel", 1, "how many tests of one weight run at once")
	cmd.RunE = withServer(func(cmd *cobra.Command, c *client.Client, args []string) error { return o.run(cmd, c, args[0], "") })
	return cmd
}
