package cli

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/moby/moby/api/types/swarm"
	"github.com/spf13/cobra"

	"slipway.dev/slipway/internal/client"
)

func serviceCreateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "create --name NAME [flags] IMAGE [ARG...]", Short: "Create a service, and wait until its tasks run", Args: cobra.MinimumNArgs(1),
		Example: "  slipway service create --name web --replicas 3 --publish 8080:80 nginx:1.29",
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	name := flags.String("name", "", "the service's name")
	mode := flags.String("mode", "replicated", "replicated, global, replicated-job or global-job")
	edit, finish := specFlags(cmd, false), serviceWaitFlags(cmd)
	_ = cmd.MarkFlagRequired("name")
	cmd.RunE = withSwarm(func(cmd *cobra.Command, s client.Swarm, args []string) error {
		var spec swarm.ServiceSpec
		spec.Name, spec.TaskTemplate.ContainerSpec = *name, &swarm.ContainerSpec{Image: args[0], Args: args[1:]}
		var known bool
		if spec.Mode, known = map[string]swarm.ServiceMode{
			"replicated": {Replicated: &swarm.ReplicatedService{}}, "global": {Global: &swarm.GlobalService{}},
			"replicated-job": {ReplicatedJob: &swarm.ReplicatedJob{}}, "global-job": {GlobalJob: &swarm.GlobalJob{}},
		}[*mode]; !known {
			return usagef("--mode %q is not replicated, global, replicated-job or global-job", *mode)
		}
		if err := edit(&spec); err != nil {
			return err
		}
		created, err := s.CreateService(cmd.Context(), spec)
		if err != nil {
			return err
		}
		return finish(s, created.Warnings, *name)
	})
	return cmd
}

func serviceUpdateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "update SERVICE", Short: "Change a service, and wait for the update to end", Args: cobra.ExactArgs(1),
		Long:    "Change what the flags name. The exit status is 1 if the update pauses or is rolled back.",
		Example: "  slipway service update web --image nginx:1.30 --update-failure-action rollback", ValidArgsFunction: completeServices,
	}
	edit, finish := specFlags(cmd, true), serviceWaitFlags(cmd)
	cmd.RunE = withSwarm(func(cmd *cobra.Command, s client.Swarm, args []string) error {
		warnings, err := changeService(cmd.Context(), s, args[0], false, edit)
		if err != nil {
			return err
		}
		return finish(s, warnings, args[0])
	})
	return cmd
}

func serviceScaleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "scale SERVICE=REPLICAS...", Short: "Set how many tasks services have", Args: cobra.MinimumNArgs(1),
		Example: "  slipway service scale web=5 worker=0",
	}
	finish := serviceWaitFlags(cmd)
	cmd.RunE = withSwarm(func(cmd *cobra.Command, s client.Swarm, args []string) (err error) {
		names, counts := make([]string, len(args)), make([]uint64, len(args))
		for i, arg := range args {
			var count string
			names[i], count, _ = strings.Cut(arg, "=")
			if counts[i], err = strconv.ParseUint(count, 10, 31); err != nil || names[i] == "" {
				return usagef("%q must be SERVICE=REPLICAS", arg)
			}
		}
		for i, name := range names {
			if _, err := changeService(cmd.Context(), s, name, false, func(spec *swarm.ServiceSpec) error { return setReplicas(spec, counts[i]) }); err != nil {
				return err
			}
		}
		return finish(s, nil, names...)
	})
	return cmd
}

func serviceRollbackCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "rollback SERVICE", Short: "Return a service to its previous spec", Args: cobra.ExactArgs(1),
		Example: "  slipway service rollback web", ValidArgsFunction: completeServices,
	}
	finish := serviceWaitFlags(cmd)
	cmd.RunE = withSwarm(func(cmd *cobra.Command, s client.Swarm, args []string) error {
		warnings, err := changeService(cmd.Context(), s, args[0], true, func(*swarm.ServiceSpec) error { return nil })
		if err != nil {
			return err
		}
		return finish(s, warnings, args[0])
	})
	return cmd
}

func serviceRemoveCommand() *cobra.Command {
	return &cobra.Command{
		Use: "rm SERVICE...", Aliases: []string{"remove", "delete"}, Short: "Remove services and their tasks", Args: cobra.MinimumNArgs(1),
		Example: "  slipway service rm web", ValidArgsFunction: completeServices,
		RunE: withSwarm(func(cmd *cobra.Command, s client.Swarm, names []string) (failed error) {
			for _, name := range names {
				if err := s.RemoveService(cmd.Context(), name); err != nil {
					failed = errors.Join(failed, err)
				} else {
					fmt.Fprintln(cmd.OutOrStdout(), "Removed", oneLine(name))
				}
			}
			return failed
		}),
	}
}

func changeService(ctx context.Context, s client.Swarm, name string, rollback bool, edit func(*swarm.ServiceSpec) error) (warnings []string, err error) {
	service, err := client.SwarmGet[swarm.Service](ctx, s, "services", name)
	if err != nil {
		return nil, err
	}
	if err := edit(&service.Spec); err != nil {
		return nil, err
	}
	updated, err := s.UpdateService(ctx, service, rollback)
	if err != nil {
		return nil, err
	}
	return updated.Warnings, nil
}
