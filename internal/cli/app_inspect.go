package cli

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"slipway.dev/slipway/internal/api/argo"
	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/client"
	"slipway.dev/slipway/internal/render"
)

// withApp is withServer for a command whose first argument is an application. The server
// refuses one that is missing or hidden without a reason, so this asks again to give one.
func withApp(run func(*cobra.Command, *client.Client, []string) error) func(*cobra.Command, []string) error {
	return withServer(func(cmd *cobra.Command, c *client.Client, args []string) error {
		err := run(cmd, c, args)
		if fault.KindOf(err) == fault.Denied {
			if _, hidden := c.App(cmd.Context(), args[0], ""); fault.KindOf(hidden) == fault.Denied {
				return hidden
			}
		}
		return err
	})
}

func appHistoryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "history NAME", Short: "List an application's past syncs", Args: cobra.ExactArgs(1),
		Example: "  slipway app history shop",
	}
	output := outputFlag(cmd)
	cmd.RunE = withServer(func(cmd *cobra.Command, c *client.Client, args []string) error {
		app, err := c.App(cmd.Context(), args[0], "")
		if err != nil {
			return err
		}
		history := append([]v1alpha1.RevisionHistory{}, app.Status.History...)
		return output.print(cmd.OutOrStdout(), history, func(w io.Writer) error {
			return printTable(w, "ID,DEPLOYED,REVISION,BY,MESSAGE", mapped(history, func(entry v1alpha1.RevisionHistory) []string {
				id, subject := strconv.FormatInt(entry.ID, 10), ""
				// The history is worth showing when the repository cannot be reached.
				path := client.Path("/api/v1/applications/%s/revisions/%s/metadata", app.Name, entry.AllRevisions()[0])
				if commit, err := client.Get[argo.RevisionMetadata](cmd.Context(), c, path, url.Values{"versionId": {id}}); err == nil {
					subject, _, _ = strings.Cut(commit.Message, "\n")
				}
				return []string{id, localTime(entry.DeployedAt.Time), shortRevisions(entry.AllRevisions()), cmp.Or(entry.InitiatedBy.Username, "automated"), subject}
			}))
		})
	})
	return cmd
}

func appTreeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "tree NAME", Short: "Show an application's objects down to their pods", Args: cobra.ExactArgs(1),
		Example: "  slipway app tree shop",
	}
	output := outputFlag(cmd)
	cmd.RunE = withApp(func(cmd *cobra.Command, c *client.Client, args []string) error {
		tree, err := client.Get[v1alpha1.ApplicationTree](cmd.Context(), c, client.AppPath(args[0], "/resource-tree"), nil)
		if err != nil {
			return err
		}
		return output.print(cmd.OutOrStdout(), tree, func(w io.Writer) error { return printTree(w, tree.Nodes) })
	})
	return cmd
}

func printTree(w io.Writer, nodes []v1alpha1.ResourceNode) error {
	name := func(ref v1alpha1.ResourceRef) string { return objectName(ref.Kind, ref.Namespace, ref.Name) }
	slices.SortFunc(nodes, func(a, b v1alpha1.ResourceNode) int { return strings.Compare(name(a.ResourceRef), name(b.ResourceRef)) })
	present := map[string]bool{}
	for _, node := range nodes {
		present[node.UID] = true
	}
	// Each node goes under one parent, so a cycle of owners cannot recur. The roots are under "".
	children := map[string][]v1alpha1.ResourceNode{}
	for _, node := range nodes {
		parent := ""
		if i := slices.IndexFunc(node.ParentRefs, func(ref v1alpha1.ResourceRef) bool { return present[ref.UID] }); i >= 0 {
			parent = node.ParentRefs[i].UID
		}
		children[parent] = append(children[parent], node)
	}
	var walk func(parent, indent string)
	walk = func(parent, indent string) {
		for i, node := range children[parent] {
			branch, below := "├─ ", "│  "
			if parent == "" {
				branch, below = "", ""
			} else if i == len(children[parent])-1 {
				branch, below = "└─ ", "   "
			}
			line := oneLine(name(node.ResourceRef))
			if h := node.Health; h != nil {
				line += "  " + oneLine(strings.TrimSuffix(string(h.Status)+": "+h.Message, ": "))
			}
			if fmt.Fprintln(w, indent+branch+line); node.UID != "" {
				walk(node.UID, indent+below)
			}
		}
	}
	walk("", "")
	return nil
}

func appManifestsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "manifests NAME", Short: "Print the objects that an application's source renders to", Args: cobra.ExactArgs(1),
		Example: "  slipway app manifests shop --revision v2",
	}
	revision := cmd.Flags().String("revision", "", "render this branch, tag or commit instead of the application's")
	output := outputFlag(cmd)
	cmd.RunE = withApp(func(cmd *cobra.Command, c *client.Client, args []string) error {
		rendered, err := client.Get[argo.ManifestResponse](cmd.Context(), c, client.AppPath(args[0], "/manifests"), url.Values{"revision": {*revision}})
		if err != nil {
			return err
		}
		return printObjects(cmd.OutOrStdout(), *output, mapped(rendered.Manifests, func(text string) render.Object { return render.Object{JSON: []byte(text)} }))
	})
	return cmd
}

// findObject returns the live object of an application that KIND/NAME or KIND/NAMESPACE/NAME means.
func findObject(cmd *cobra.Command, c *client.Client, app, text string) (v1alpha1.ResourceRef, error) {
	parts := strings.Split(text, "/")
	if len(parts) != 2 && len(parts) != 3 {
		return v1alpha1.ResourceRef{}, usagef("%q is not KIND/NAME or KIND/NAMESPACE/NAME", text)
	}
	tree, err := client.Get[v1alpha1.ApplicationTree](cmd.Context(), c, client.AppPath(app, "/resource-tree"), nil)
	if err != nil {
		return v1alpha1.ResourceRef{}, err
	}
	found := slices.DeleteFunc(tree.Nodes, func(node v1alpha1.ResourceNode) bool {
		return !strings.EqualFold(node.Kind, parts[0]) || node.Name != parts[len(parts)-1] || len(parts) == 3 && node.Namespace != parts[1]
	})
	if len(found) != 1 {
		return v1alpha1.ResourceRef{}, fmt.Errorf("%s has %d objects called %s; 'slipway app tree %[1]s' lists them all", app, len(found), text)
	}
	return found[0].ResourceRef, nil
}

func appEventsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "events NAME [KIND/NAME]", Short: "List the events of an application, or of one of its objects", Args: cobra.RangeArgs(1, 2),
		Example: "  slipway app events shop\n  slipway app events shop deployment/web",
	}
	output := outputFlag(cmd)
	cmd.RunE = withApp(func(cmd *cobra.Command, c *client.Client, args []string) error {
		var query url.Values
		if len(args) == 2 {
			ref, err := findObject(cmd, c, args[0], args[1])
			if err != nil {
				return err
			}
			query = url.Values{"resourceNamespace": {ref.Namespace}, "resourceName": {ref.Name}, "resourceUID": {ref.UID}}
		}
		list, err := client.Get[corev1.EventList](cmd.Context(), c, client.AppPath(args[0], "/events"), query)
		if err != nil {
			return err
		}
		events := append([]corev1.Event{}, list.Items...)
		slices.SortStableFunc(events, func(a, b corev1.Event) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
		return output.print(cmd.OutOrStdout(), events, func(w io.Writer) error {
			return printTable(w, "TIME,TYPE,REASON,MESSAGE", mapped(events, func(e corev1.Event) []string {
				return []string{localTime(e.CreationTimestamp.Time), e.Type, e.Reason, e.Message}
			}))
		})
	})
	return cmd
}

func appActionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "action NAME KIND/NAME [ACTION]", Short: "Run an action on an object, or list those that it has", Args: cobra.RangeArgs(2, 3),
		Example: "  slipway app action shop deployment/web restart\n  slipway app action shop deployment/web scale --param replicas=3",
	}
	parameters := cmd.Flags().StringArray("param", nil, "a parameter of the action, as NAME=VALUE (repeatable)")
	output := outputFlag(cmd)
	cmd.RunE = withApp(func(cmd *cobra.Command, c *client.Client, args []string) error {
		ref, err := findObject(cmd, c, args[0], args[1])
		if err != nil {
			return err
		}
		query := url.Values{"group": {ref.Group}, "version": {ref.Version}, "kind": {ref.Kind}, "namespace": {ref.Namespace}, "resourceName": {ref.Name}}
		if len(args) == 2 {
			list, err := client.Get[argo.ResourceActionsListResponse](cmd.Context(), c, client.AppPath(args[0], "/resource/actions"), query)
			if err != nil {
				return err
			}
			return output.print(cmd.OutOrStdout(), append([]v1alpha1.ResourceAction{}, list.Actions...), func(w io.Writer) error {
				return printTable(w, "ACTION,AVAILABLE,PARAMETERS", mapped(list.Actions, func(a v1alpha1.ResourceAction) []string {
					return []string{a.Name, strconv.FormatBool(!a.Disabled), strings.Join(mapped(a.Params, func(p v1alpha1.ResourceActionParam) string { return p.Name }), ",")}
				}))
			})
		}
		request := argo.ResourceActionRunRequest{Action: args[2], ApplicationResourceRequest: argo.ApplicationResourceRequest{
			Group: ref.Group, Version: ref.Version, Kind: ref.Kind, Namespace: ref.Namespace, ResourceName: ref.Name,
		}}
		for _, parameter := range *parameters {
			name, value, ok := strings.Cut(parameter, "=")
			if !ok {
				return usagef("--param %q must be NAME=VALUE", parameter)
			}
			request.Parameters = append(request.Parameters, v1alpha1.Info{Name: name, Value: value})
		}
		if _, err := client.Do[argo.Empty](cmd.Context(), c, http.MethodPost, client.AppPath(args[0], "/resource/actions/v2"), nil, request); err != nil {
			return err
		}
		fmt.Fprintf(cmd.ErrOrStderr(), "Ran %s on %s.\n", args[2], objectName(ref.Kind, ref.Namespace, ref.Name))
		return nil
	})
	return cmd
}

func appLogsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "logs NAME [KIND/NAME]", Short: "Print the logs of an application's pods, or of those under one object", Args: cobra.RangeArgs(1, 2),
		Example: "  slipway app logs shop --follow\n  slipway app logs shop deployment/web --tail 20 --filter error",
	}
	flags := cmd.Flags()
	follows := flags.BoolP("follow", "f", false, "keep printing new lines")
	previous := flags.Bool("previous", false, "print the logs of the containers before their last restart")
	container := flags.StringP("container", "c", "", "the container (default: each pod's first)")
	filter := flags.String("filter", "", "only lines that contain this, or after a leading ! those that do not")
	tail := flags.Int("tail", 0, "only this many last lines of each pod")
	since := flags.Duration("since", 0, "only lines newer than this, such as 10m")
	output := outputFlag(cmd)
	cmd.RunE = withApp(func(cmd *cobra.Command, c *client.Client, args []string) error {
		query := url.Values{
			"follow": {strconv.FormatBool(*follows)}, "previous": {strconv.FormatBool(*previous)}, "container": {*container}, "filter": {*filter},
			"tailLines": {strconv.Itoa(*tail)}, "sinceSeconds": {strconv.Itoa(int(since.Seconds()))},
		}
		if len(args) == 2 {
			ref, err := findObject(cmd, c, args[0], args[1])
			if err != nil {
				return err
			}
			query["group"], query["kind"], query["namespace"], query["resourceName"] = []string{ref.Group}, []string{ref.Kind}, []string{ref.Namespace}, []string{ref.Name}
		}
		silent := true
		err := client.Stream(cmd.Context(), c, client.AppPath(args[0], "/logs"), query, func(entry *argo.LogEntry) error {
			if entry.Last {
				if silent {
					fmt.Fprintf(cmd.ErrOrStderr(), "No log lines were found. 'slipway app tree %s' shows its pods, if it has any.\n", args[0])
				}
				return nil
			}
			silent = false
			if *output == formatYAML {
				fmt.Fprintln(cmd.OutOrStdout(), "---")
			}
			return output.print(cmd.OutOrStdout(), entry, func(w io.Writer) error {
				_, err := fmt.Fprintf(w, "%s  %s\n", entry.PodName, inert(entry.Content))
				return err
			})
		})
		if *follows && cmd.Context().Err() != nil {
			return nil
		}
		return err
	})
	return cmd
}
