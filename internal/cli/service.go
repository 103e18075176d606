package cli

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/api/types/swarm"
	"github.com/spf13/cobra"

	"slipway.dev/slipway/internal/api/slipway"
	"slipway.dev/slipway/internal/client"
)

func serviceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "service", Short: "Run services by Swarm's rules",
		Long: `Work with the services that 'docker service' sees: those made through docker or
here, and those of stacks that were deployed from a file or from Git.`,
		Example: "  slipway service ls\n  slipway service update shop_web --image shop:1.5",
	}
	cmd.PersistentFlags().String("project", "", `the project whose services are meant (default: the token's, or "default")`)
	cmd.AddCommand(serviceListCommand(), serviceInspectCommand(), serviceTasksCommand(), serviceLogsCommand(),
		serviceCreateCommand(), serviceUpdateCommand(), serviceScaleCommand(), serviceRollbackCommand(), serviceRemoveCommand())
	return cmd
}

// withSwarm is withServer for the commands on services.
func withSwarm(run func(cmd *cobra.Command, s client.Swarm, args []string) error) func(*cobra.Command, []string) error {
	return withServer(func(cmd *cobra.Command, c *client.Client, args []string) error {
		project, _ := cmd.Flags().GetString("project")
		return run(cmd, client.Swarm{Client: c, Project: project}, args)
	})
}

var completeServices = completeFrom("/v1/services", func(list *[]swarm.Service) []string {
	return mapped(*list, func(s swarm.Service) string { return s.Spec.Name })
})

func serviceListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "ls", Aliases: []string{"list"}, Short: "List services", Args: cobra.NoArgs,
		Example: "  slipway service ls --stack shop",
	}
	stack, output := cmd.Flags().String("stack", "", "only the services of this stack"), outputFlag(cmd)
	cmd.RunE = withSwarm(func(cmd *cobra.Command, s client.Swarm, _ []string) error {
		filters := client.Filters{}
		if *stack != "" {
			filters["label"] = []string{slipway.SwarmLabelStack + "=" + *stack}
		}
		services, err := client.SwarmList[swarm.Service](cmd.Context(), s, "services", filters)
		if err != nil {
			return err
		}
		return output.print(cmd.OutOrStdout(), services, func(w io.Writer) error {
			return printTable(w, serviceHeader, mapped(services, serviceRow))
		})
	})
	return cmd
}

const serviceHeader = "NAME,MODE,REPLICAS,IMAGE,PORTS,UPDATE"

func serviceRow(s swarm.Service) []string {
	counts := cmp.Or(s.ServiceStatus, &swarm.ServiceStatus{})
	mode, replicas := "replicated", fmt.Sprintf("%d/%d", counts.RunningTasks, counts.DesiredTasks)
	if s.Spec.Mode.Global != nil || s.Spec.Mode.GlobalJob != nil {
		mode = "global"
	}
	if s.JobStatus != nil {
		mode, replicas = mode+"-job", fmt.Sprintf("%s (%d completed)", replicas, counts.CompletedTasks)
	}
	ports := mapped(s.Endpoint.Ports, func(p swarm.PortConfig) string {
		return fmt.Sprintf("%d->%d/%s", p.PublishedPort, p.TargetPort, p.Protocol)
	})
	return []string{s.Spec.Name, mode, replicas, imageOf(s.Spec.TaskTemplate), strings.Join(ports, ","), string(cmp.Or(s.UpdateStatus, &swarm.UpdateStatus{}).State)}
}

func imageOf(spec swarm.TaskSpec) string {
	name, _, _ := strings.Cut(cmp.Or(spec.ContainerSpec, &swarm.ContainerSpec{}).Image, "@")
	return name
}

func serviceInspectCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "inspect SERVICE", Aliases: []string{"get"}, Short: "Show a service's spec and the state of its update", Args: cobra.ExactArgs(1),
		Example: "  slipway service inspect shop_web -o json", ValidArgsFunction: completeServices,
	}
	output := outputFlag(cmd)
	cmd.RunE = withSwarm(func(cmd *cobra.Command, s client.Swarm, args []string) error {
		service, err := client.SwarmGet[swarm.Service](cmd.Context(), s, "services", args[0])
		if err != nil {
			return err
		}
		return output.print(cmd.OutOrStdout(), service, func(w io.Writer) error { return new(formatYAML).print(w, service, nil) })
	})
	return cmd
}

func serviceTasksCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "ps SERVICE", Aliases: []string{"tasks"}, Short: "List a service's tasks, with those that have ended", Args: cobra.ExactArgs(1),
		Example: "  slipway service ps shop_web", ValidArgsFunction: completeServices,
	}
	output := outputFlag(cmd)
	cmd.RunE = withSwarm(func(cmd *cobra.Command, s client.Swarm, args []string) error {
		service, err := client.SwarmGet[swarm.Service](cmd.Context(), s, "services", args[0])
		if err != nil {
			return err
		}
		tasks, err := client.SwarmList[swarm.Task](cmd.Context(), s, "tasks", client.Filters{"service": {service.ID}})
		if err != nil {
			return err
		}
		slices.SortFunc(tasks, func(a, b swarm.Task) int { return cmp.Or(a.Slot-b.Slot, b.CreatedAt.Compare(a.CreatedAt)) })
		return output.print(cmd.OutOrStdout(), tasks, func(w io.Writer) error {
			// Without the right to list nodes, their IDs have to do.
			nodes, _ := client.SwarmList[swarm.Node](cmd.Context(), s, "nodes", nil)
			return printTable(w, "ID,SLOT,IMAGE,NODE,DESIRED,STATE,SINCE,ERROR", mapped(tasks, func(t swarm.Task) []string {
				node := t.NodeID
				if i := slices.IndexFunc(nodes, func(n swarm.Node) bool { return n.ID == node }); i >= 0 {
					node = nodes[i].Description.Hostname
				}
				return []string{shortID(t.ID), strconv.Itoa(t.Slot), imageOf(t.Spec), orDash(node), string(t.DesiredState), string(t.Status.State), localTime(t.Status.Timestamp), t.Status.Err}
			}))
		})
	})
	return cmd
}

func shortID(id string) string { return id[:min(len(id), 12)] }

func serviceLogsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "logs SERVICE", Short: "Print the logs of a service's tasks", Args: cobra.ExactArgs(1),
		Example: "  slipway service logs shop_web --follow --tail 20", ValidArgsFunction: completeServices,
	}
	flags := cmd.Flags()
	follow, timestamps := flags.BoolP("follow", "f", false, "go on with new lines and new tasks"), flags.BoolP("timestamps", "t", false, "show each line's time")
	tail, since := flags.Int("tail", -1, "only this many of each task's last lines"), flags.Duration("since", 0, "only lines newer than this, such as 10m")
	raw := flags.Bool("raw", false, "leave out the task before each line")
	cmd.RunE = withSwarm(func(cmd *cobra.Command, s client.Swarm, args []string) error {
		service, err := client.SwarmGet[swarm.Service](cmd.Context(), s, "services", args[0])
		if err != nil {
			return err
		}
		options := url.Values{"stdout": {"1"}, "stderr": {"1"}, "details": {"1"}, "timestamps": {"1"}, "follow": {fmt.Sprint(*follow)}, "tail": {fmt.Sprint(*tail)}}
		if *since > 0 {
			options.Set("since", fmt.Sprint(time.Now().Add(-*since).Unix()))
		}
		stream, err := s.ServiceLogs(cmd.Context(), service.ID, options)
		if err != nil {
			return err
		}
		defer func() { _ = stream.Close() }()
		text := stream
		if !service.Spec.TaskTemplate.ContainerSpec.TTY {
			text = unframed(stream)
		}
		lines := bufio.NewScanner(text)
		lines.Buffer(nil, 1<<20)
		for lines.Scan() {
			stamp, rest, _ := strings.Cut(lines.Text(), " ")
			details, line, _ := strings.Cut(rest, " ")
			if _, task, _ := strings.Cut(details, "com.docker.swarm.task.id="); !*raw {
				line = shortID(task) + " | " + line
			}
			if *timestamps {
				line = stamp + " " + line
			}
			fmt.Fprintln(cmd.OutOrStdout(), inert(line))
		}
		if cmd.Context().Err() != nil {
			return nil
		}
		return lines.Err()
	})
	return cmd
}

func unframed(framed io.Reader) io.ReadCloser {
	r, w := io.Pipe()
	go func() {
		_, err := stdcopy.StdCopy(w, w, framed)
		_ = w.CloseWithError(err)
	}()
	return r
}
