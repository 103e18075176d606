package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"slipway.dev/slipway/internal/api/argo"
	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/client"
)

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
	cmd.AddCommand(list, approve)
	return cmd
}

// setsIn returns the ApplicationSets of a file that holds nothing else.
func setsIn(cmd *cobra.Command, file string) (sets []*v1alpha1.ApplicationSet) {
	if info, err := os.Stat(file); err != nil || info.IsDir() {
		return nil
	}
	// A file that does not render is reported by the diff of its application.
	result, err := new(renderFlags).render(cmd, file)
	if err != nil {
		return nil
	}
	for _, object := range result.Objects {
		set := setOf(object.JSON)
		if set == nil {
			return nil
		}
		sets = append(sets, set)
	}
	return sets
}

// setOf returns nil for an object of another kind.
func setOf(object []byte) *v1alpha1.ApplicationSet {
	var set v1alpha1.ApplicationSet
	if json.Unmarshal(object, &set) != nil || set.GroupVersionKind() != v1alpha1.GroupVersion.WithKind("ApplicationSet") {
		return nil
	}
	return &set
}

func previewSet(cmd *cobra.Command, c *client.Client, set *v1alpha1.ApplicationSet, revision string) ([]v1alpha1.ResourceDiff, error) {
	if len(set.Spec.Faults) > 0 {
		return nil, fmt.Errorf("applicationset %s: %s", set.Name, strings.Join(set.Spec.Faults, "; "))
	}
	preview, err := client.Do[argo.ManagedResourcesResponse](cmd.Context(), c, http.MethodPost, "/api/slipway/v1/applicationsets/preview", nil, argo.SetRequest{Set: *set, Revision: revision})
	if err != nil {
		return nil, err
	}
	return preview.Items, nil
}

func (f *diffFlags) runSets(cmd *cobra.Command, c *client.Client, sets []*v1alpha1.ApplicationSet) error {
	var items []v1alpha1.ResourceDiff
	for _, set := range sets {
		changes, err := previewSet(cmd, c, set, f.revision)
		if err != nil {
			return err
		}
		items = append(items, changes...)
	}
	return f.report(cmd, strings.Join(mapped(sets, (*v1alpha1.ApplicationSet).GetName), ", "), items)
}

// changedSets returns what the changes to an application's sets would do to their Applications.
func changedSets(cmd *cobra.Command, c *client.Client, items []v1alpha1.ResourceDiff) (generated []v1alpha1.ResourceDiff, err error) {
	for _, item := range items {
		if set := setOf([]byte(item.TargetState)); set != nil && item.Modified {
			changes, err := previewSet(cmd, c, set, "")
			if err != nil {
				fmt.Fprintf(cmd.ErrOrStderr(), "warning: what %s would generate is not known: %s\n", set.Name, oneLine(err.Error()))
			}
			generated = append(generated, changes...)
		}
	}
	return generated, cmd.Context().Err()
}
