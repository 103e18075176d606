package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"slipway.dev/slipway/internal/api/helm"
	"slipway.dev/slipway/internal/client"
)

// withoutContent leaves out what can hold secrets and was not asked for.
func withoutContent(r *helm.Release) *helm.Release {
	r.Manifest, r.Values, r.AllValues = "", "", ""
	for i := range r.Hooks {
		r.Hooks[i].Manifest = ""
	}
	return r
}

func printRelease(w io.Writer, r *helm.Release) error {
	err := printTable(w, "", [][]string{
		{"Name:", r.Name}, {"Namespace:", r.Namespace}, {"Revision:", fmt.Sprint(r.Revision)}, {"Status:", r.Status},
		{"Chart:", r.Chart + "-" + r.Version}, {"Updated:", localTime(r.Updated.Time)}, {"Description:", orDash(r.Description)},
	})
	if err == nil && len(r.Objects) > 0 {
		fmt.Fprintln(w)
		err = printTable(w, "OBJECT,HEALTH,MESSAGE", mapped(r.Objects, func(o helm.Object) []string {
			return []string{objectName(o.Kind, o.Namespace, o.Name), o.Health, o.Message}
		}))
	}
	if ran := slices.DeleteFunc(slices.Clone(r.Hooks), func(h helm.Hook) bool { return h.Phase == "" }); err == nil && len(ran) > 0 {
		fmt.Fprintln(w)
		err = printTable(w, "HOOK,EVENTS,LAST RUN", mapped(ran, func(h helm.Hook) []string {
			return []string{h.Kind + " " + h.Name, strings.Join(h.Events, ","), h.Phase}
		}))
	}
	if notes := strings.TrimSpace(r.Notes); notes != "" {
		fmt.Fprintf(w, "\n%s\n", inert(notes))
	}
	return err
}

func hookManifests(r *helm.Release) string {
	return strings.Join(mapped(r.Hooks, func(h helm.Hook) string { return "---\n# Source: " + h.Path + "\n" + h.Manifest + "\n" }), "")
}

func releaseListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List releases",
		Example: `  slipway release list --all-namespaces --filter '^shop'`,
		Args:    cobra.NoArgs,
	}
	everywhere := cmd.Flags().BoolP("all-namespaces", "A", false, "list those of every namespace that you can read")
	all := cmd.Flags().BoolP("all", "a", false, "also list those that were uninstalled with --keep-history")
	pattern := cmd.Flags().String("filter", "", "a regular expression for names")
	output := outputFlag(cmd)
	cmd.RunE = withServer(func(cmd *cobra.Command, c *client.Client, _ []string) error {
		filter, err := regexp.Compile(*pattern)
		if err != nil {
			return usagef("--filter: %v", err)
		}
		query := url.Values{}
		if !*everywhere {
			query.Set("namespace", releaseNamespace(cmd))
		}
		list, err := client.Get[helm.ReleaseList](cmd.Context(), c, "/api/slipway/v1/releases", query)
		if err != nil {
			return err
		}
		items := slices.DeleteFunc(list.Items, func(r helm.Release) bool { return !filter.MatchString(r.Name) || r.Status == "uninstalled" && !*all })
		return output.print(cmd.OutOrStdout(), items, func(w io.Writer) error {
			return printTable(w, "NAME,NAMESPACE,REVISION,STATUS,CHART,APP VERSION,UPDATED", mapped(items, func(r helm.Release) []string {
				return []string{r.Name, r.Namespace, fmt.Sprint(r.Revision), r.Status, r.Chart + "-" + r.Version, orDash(r.AppVersion), localTime(r.Updated.Time)}
			}))
		})
	})
	return cmd
}

func releaseHistoryCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "history NAME", Short: "List the revisions of a release", Example: `  slipway release history shop -n shop`, Args: cobra.ExactArgs(1)}
	output := outputFlag(cmd)
	cmd.RunE = withServer(func(cmd *cobra.Command, c *client.Client, args []string) error {
		list, err := client.Get[helm.ReleaseList](cmd.Context(), c, client.ReleasePath(releaseNamespace(cmd), args[0])+"/history", nil)
		if err != nil {
			return err
		}
		return output.print(cmd.OutOrStdout(), list.Items, func(w io.Writer) error {
			return printTable(w, "REVISION,UPDATED,STATUS,CHART,APP VERSION,DESCRIPTION", mapped(list.Items, func(r helm.Release) []string {
				return []string{fmt.Sprint(r.Revision), localTime(r.Updated.Time), r.Status, r.Chart + "-" + r.Version, orDash(r.AppVersion), r.Description}
			}))
		})
	})
	return cmd
}

// revisionFlag gives cmd --revision, and returns what fetches that revision.
func revisionFlag(cmd *cobra.Command) func(c *client.Client, name string, objects bool) (*helm.Release, error) {
	revision := cmd.Flags().Uint32("revision", 0, "a revision's number (default: the last)")
	return func(c *client.Client, name string, objects bool) (*helm.Release, error) {
		query := url.Values{"revision": {fmt.Sprint(*revision)}, "objects": {fmt.Sprint(objects)}}
		return client.Get[helm.Release](cmd.Context(), c, client.ReleasePath(releaseNamespace(cmd), name), query)
	}
}

func releaseStatusCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "status NAME", Short: "Show a release and the health of its objects", Example: `  slipway release status shop -n shop`, Args: cobra.ExactArgs(1)}
	fetch, output := revisionFlag(cmd), outputFlag(cmd)
	cmd.RunE = withServer(func(cmd *cobra.Command, c *client.Client, args []string) error {
		r, err := fetch(c, args[0], true)
		if err != nil {
			return err
		}
		return output.print(cmd.OutOrStdout(), withoutContent(r), func(w io.Writer) error { return printRelease(w, r) })
	})
	return cmd
}

func releaseGetCommand() *cobra.Command {
	parts := []string{"values", "manifest", "hooks", "notes", "all"}
	cmd := &cobra.Command{
		Use:   "get " + strings.Join(parts, "|") + " NAME",
		Short: "Print what is stored of a revision, secrets included",
		Example: `  slipway release get values shop -n shop --all
  slipway release get manifest shop -n shop --revision 3`,
		Args: cobra.RangeArgs(1, 2),
	}
	all := cmd.Flags().BoolP("all", "a", false, "give the chart's own values too")
	fetch, output := revisionFlag(cmd), outputFlag(cmd)
	cmd.RunE = withServer(func(cmd *cobra.Command, c *client.Client, args []string) error {
		if len(args) == 1 {
			args = []string{"all", args[0]}
		}
		if !slices.Contains(parts, args[0]) {
			return usagef("%q is not one of %s", args[0], strings.Join(parts, ", "))
		}
		r, err := fetch(c, args[1], false)
		if err != nil {
			return err
		}
		values := json.RawMessage(r.Values)
		if *all {
			values = json.RawMessage(r.AllValues)
		}
		valuesText, err := yaml.JSONToYAML(values)
		if err != nil {
			return err
		}
		var data any
		var text string
		switch args[0] {
		case "values":
			data, text = values, string(valuesText)
		case "manifest":
			data, text = r.Manifest, r.Manifest
		case "hooks":
			data, text = append([]helm.Hook{}, r.Hooks...), hookManifests(r)
		case "notes":
			data, text = r.Notes, r.Notes
		default:
			var head strings.Builder
			err = printRelease(&head, r)
			data, text = r, fmt.Sprintf("%s\nValues:\n%s\n%s%s", &head, valuesText, hookManifests(r), r.Manifest)
		}
		return output.print(cmd.OutOrStdout(), data, func(w io.Writer) error {
			fmt.Fprint(w, inert(text))
			return err
		})
	})
	return cmd
}
