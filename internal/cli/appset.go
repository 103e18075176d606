package cli

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/appset"
	"slipway.dev/slipway/internal/client"
)

var completeSets = completeFrom("/api/v1/applicationsets", func(list *v1alpha1.ApplicationSetList) []string {
	return mapped(list.Items, func(set v1alpha1.ApplicationSet) string { return set.Name })
})

func setCommand() *cobra.Command {
	list := &cobra.Command{Use: "list", Aliases: []string{"ls"}, Short: "List ApplicationSets", Args: cobra.NoArgs, Example: "  slipway appset list"}
	output := outputFlag(list)
	list.RunE = withServer(func(cmd *cobra.Command, c *client.Client, _ []string) error {
		sets, err := client.Get[v1alpha1.ApplicationSetList](cmd.Context(), c, "/api/v1/applicationsets", url.Values{})
		if err != nil {
			return err
		}
		return output.print(cmd.OutOrStdout(), sets.Items, func(w io.Writer) error {
			return printTable(w, "NAME,PROJECT,APPLICATIONS,HEALTH,MESSAGE", mapped(sets.Items, func(set v1alpha1.ApplicationSet) []string {
				status := set.Status
				return []string{set.Name, set.Spec.Template.Spec.ProjectName(), strconv.FormatInt(status.ResourcesCount, 10), orDash(string(status.Health.Status)), status.Health.Message}
			}))
		})
	})
	approve := &cobra.Command{
		Use: "approve NAME", Short: "Let a set delete the Applications that it is waiting with", Args: cobra.ExactArgs(1), Example: "  slipway appset approve shops",
		ValidArgsFunction: completeSets,
		RunE: withServer(func(cmd *cobra.Command, c *client.Client, args []string) error {
			set, err := client.Do[v1alpha1.ApplicationSet](cmd.Context(), c, http.MethodPost, client.Path("/api/slipway/v1/applicationsets/%s/approve", args[0]), nil, nil)
			if err != nil {
				return err
			}
			_, names, _ := strings.Cut(set.Status.Holding(string(v1alpha1.ConditionApproval)).Message, "`: ")
			fmt.Fprintf(cmd.OutOrStdout(), "Approved:\n%s", indented(names))
			return nil
		}),
	}
	cmd := &cobra.Command{Use: "appset", Short: "Look at ApplicationSets and approve their deletions", Example: list.Example}
	cmd.AddCommand(list, setGetCommand(), approve)
	return cmd
}

func setGetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "get NAME", Short: "Show an ApplicationSet and its Applications", Args: cobra.ExactArgs(1),
		Example: "  slipway appset get shops", ValidArgsFunction: completeSets,
	}
	output := outputFlag(cmd)
	cmd.RunE = withServer(func(cmd *cobra.Command, c *client.Client, args []string) error {
		set, err := client.Get[v1alpha1.ApplicationSet](cmd.Context(), c, client.Path("/api/v1/applicationsets/%s", args[0]), nil)
		if err != nil {
			return err
		}
		return output.print(cmd.OutOrStdout(), set, func(w io.Writer) error { return printSet(w, set) })
	})
	return cmd
}

func printSet(w io.Writer, set *v1alpha1.ApplicationSet) error {
	about, status := appset.Describe(set), set.Status
	rows := [][]string{{"Name:", set.Name}, {"Project:", set.Spec.Template.Spec.ProjectName()}}
	for _, generator := range about.Generators {
		rows = append(rows, []string{"Generator:", generator})
	}
	for _, src := range about.Sources {
		rows = append(rows, []string{"Source:", src})
	}
	rows = append(rows, []string{"Destination:", about.Destination}, []string{"Policy:", about.Policy}, []string{"Health:", orDash(string(status.Health.Status))})
	if err := printTable(w, "", rows); err != nil {
		return err
	}
	for _, kind := range []string{v1alpha1.SetErrorOccurred, string(v1alpha1.ConditionApproval), string(v1alpha1.ConditionUnsupported)} {
		if condition := status.Holding(kind); condition != nil {
			fmt.Fprintf(w, "\n%s\n%s", kind, indented(condition.Message))
		}
	}
	if len(status.Resources) == 0 {
		return nil
	}
	fmt.Fprintln(w)
	err := printTable(w, "APPLICATION,SYNC,HEALTH", mapped(status.Resources, func(r v1alpha1.ResourceStatus) []string {
		if r.RequiresPruning {
			r.Status = "ToDelete"
		}
		return []string{r.Name, orDash(string(r.Status)), orDash(string(cmp.Or(r.Health, &v1alpha1.HealthStatus{}).Status))}
	}))
	if more := int(status.ResourcesCount) - len(status.Resources); more > 0 {
		fmt.Fprintf(w, "and %d more\n", more)
	}
	return err
}
