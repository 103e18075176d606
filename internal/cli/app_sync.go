package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"slipway.dev/slipway/internal/api/argo"
	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/appset"
	"slipway.dev/slipway/internal/client"
)

// operationCommand completes a command that starts an operation and waits for its end.
func operationCommand(cmd *cobra.Command, start func(context.Context, *client.Client, *v1alpha1.Application, []string) (*v1alpha1.Application, error)) *cobra.Command {
	async := cmd.Flags().Bool("async", false, "return once the operation has been asked for")
	limit, output := timeoutFlag(cmd), outputFlag(cmd)
	cmd.RunE = withServer(func(cmd *cobra.Command, c *client.Client, args []string) error {
		ctx, cancel := limit()
		defer cancel()
		app, err := c.App(ctx, args[0], "")
		if err == nil {
			app, err = start(ctx, c, app, args[1:])
		}
		if err == nil && !*async {
			app, err = follow(ctx, cmd, c, app, app.Status.OperationState, operationEnded)
		}
		if err != nil {
			return err
		}
		return output.print(cmd.OutOrStdout(), app, func(w io.Writer) error {
			switch state := app.Status.OperationState; {
			case *async:
				fmt.Fprintf(w, "Asked for the %s of %s.\n", cmd.Name(), app.Name)
			case state.Operation.Sync != nil && state.Operation.Sync.DryRun:
				fmt.Fprintf(w, "The %s of %s to %s would work. This was a dry run: nothing was changed.\n", cmd.Name(), app.Name, syncedRevision(state))
			default:
				fmt.Fprintf(w, "The %s of %s to %s succeeded.\n", cmd.Name(), app.Name, syncedRevision(state))
			}
			return nil
		})
	})
	return cmd
}

func syncedRevision(state *v1alpha1.OperationState) string {
	if state.SyncResult == nil {
		return ""
	}
	return shortRevisions(state.SyncResult.AllRevisions())
}

// operationEnded judges the operation that has just been asked for.
func operationEnded(app *v1alpha1.Application) (bool, error) {
	state := app.Status.OperationState
	if app.Operation != nil && app.Operation.InfoValue(v1alpha1.InfoReason) != "" {
		return false, rolledBack(app.Operation, "is returning")
	}
	switch {
	case app.Operation != nil || state == nil || !state.Phase.Completed():
		return false, nil
	case state.Operation.InfoValue(v1alpha1.InfoReason) != "":
		return false, rolledBack(&state.Operation, "was returned")
	case state.Phase != v1alpha1.OperationSucceeded:
		return false, fmt.Errorf("the sync failed: %s%s", inert(state.Message), skippedBuilds(app))
	}
	return true, nil
}

// skippedBuilds repeats the warnings of images that were not built, which are a failure's likely cause and have long scrolled away.
func skippedBuilds(app *v1alpha1.Application) (lines string) {
	for _, condition := range app.Status.Conditions {
		if condition.Type == v1alpha1.ConditionRender && strings.Contains(condition.Message, ".build: is not run") {
			lines += "\n" + oneLine(condition.Message)
		}
	}
	return lines
}

func rolledBack(rollback *v1alpha1.Operation, how string) error {
	return fmt.Errorf("revision %s failed, and the application %s to %s: %s",
		shortRevisions(strings.Split(rollback.InfoValue(v1alpha1.InfoHeld), ",")), how, shortRevisions(rollback.Sync.AllRevisions()), inert(rollback.InfoValue(v1alpha1.InfoReason)))
}

func appSyncCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "sync NAME", Short: "Make the cluster equal to an application's source", Args: cobra.ExactArgs(1),
		Example: "  slipway app sync shop --prune\n  slipway app sync shop --resource apps:Deployment:web",
	}
	var request argo.ApplicationSyncRequest
	flags := cmd.Flags()
	flags.StringVar(&request.Revision, "revision", "", "sync to this branch, tag or commit instead of the application's")
	flags.BoolVar(&request.Prune, "prune", false, "delete objects that the source no longer has")
	flags.BoolVar(&request.DryRun, "dry-run", false, "only ask Kubernetes whether it would work")
	force := flags.Bool("force", false, "delete and create again an object that cannot be changed in place")
	resources := flags.StringArray("resource", nil, "sync only this object, as GROUP:KIND:[NAMESPACE/]NAME (repeatable)")
	return operationCommand(cmd, func(ctx context.Context, c *client.Client, app *v1alpha1.Application, _ []string) (*v1alpha1.Application, error) {
		for _, text := range *resources {
			parts := strings.SplitN(text, ":", 3)
			if len(parts) != 3 {
				return nil, usagef("--resource %q is not GROUP:KIND:[NAMESPACE/]NAME; the core group is empty, as in :Service:web", text)
			}
			object := v1alpha1.SyncOperationResource{Group: parts[0], Kind: parts[1], Name: parts[2]}
			if namespace, name, ok := strings.Cut(object.Name, "/"); ok {
				object.Namespace, object.Name = namespace, name
			}
			request.Resources = append(request.Resources, object)
		}
		if request.Name = app.Name; *force {
			request.Strategy = &v1alpha1.SyncStrategy{Hook: &v1alpha1.SyncStrategyOptions{Force: true}}
		}
		return c.Sync(ctx, request)
	})
}

func appRollbackCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "rollback NAME [ID]", Short: "Return to an earlier sync", Args: cobra.RangeArgs(1, 2),
		Long: `Return to an entry of 'slipway app history': without an ID, the newest that differs from the last.
Automated sync holds back the revision that was left, and resumes with the next commit.`,
		Example: "  slipway app rollback shop\n  slipway app rollback shop 4 --prune",
	}
	var request argo.ApplicationRollbackRequest
	cmd.Flags().BoolVar(&request.Prune, "prune", false, "delete objects that the earlier revision does not have")
	cmd.Flags().BoolVar(&request.DryRun, "dry-run", false, "only ask Kubernetes whether it would work")
	return operationCommand(cmd, func(ctx context.Context, c *client.Client, app *v1alpha1.Application, args []string) (_ *v1alpha1.Application, err error) {
		switch earlier, found := earlierSync(app.Status.History); {
		case len(args) > 0:
			if request.ID, err = strconv.ParseInt(args[0], 10, 64); err != nil {
				return nil, usagef("%q is not an ID from 'slipway app history'", args[0])
			}
		case !found:
			return nil, fmt.Errorf("%s has no earlier sync to return to", app.Name)
		default:
			request.ID = earlier.ID
		}
		return client.Do[v1alpha1.Application](ctx, c, http.MethodPost, client.AppPath(app.Name, "/rollback"), nil, request)
	})
}

// earlierSync passes over entries that repeat the last, as those of a rollback or a second sync do.
func earlierSync(history []v1alpha1.RevisionHistory) (v1alpha1.RevisionHistory, bool) {
	for _, entry := range slices.Backward(history) {
		last := history[len(history)-1]
		if !slices.Equal(entry.AllRevisions(), last.AllRevisions()) || !reflect.DeepEqual(entry.AllSources(), last.AllSources()) {
			return entry, true
		}
	}
	return v1alpha1.RevisionHistory{}, false
}

func appWaitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "wait NAME", Short: "Wait until an application is synced and healthy", Args: cobra.ExactArgs(1),
		Long:    "Wait until no operation is running and the application is synced and healthy, or only for what the flags name.\nA wait for the sync fails at once if the revision has been rolled back.",
		Example: "  slipway app wait shop --timeout 5m\n  slipway app wait shop --health",
	}
	synced := cmd.Flags().Bool("sync", false, "wait until it is synced")
	healthy := cmd.Flags().Bool("health", false, "wait until it is healthy")
	idle := cmd.Flags().Bool("operation", false, "wait until no operation is running")
	limit, output := timeoutFlag(cmd), outputFlag(cmd)
	cmd.RunE = withServer(func(cmd *cobra.Command, c *client.Client, args []string) error {
		if !*synced && !*healthy && !*idle {
			*synced, *healthy, *idle = true, true, true
		}
		ctx, cancel := limit()
		defer cancel()
		app, err := c.App(ctx, args[0], v1alpha1.RefreshNormal)
		if err != nil {
			return err
		}
		app, err = follow(ctx, cmd, c, app, app.Status.OperationState, func(app *v1alpha1.Application) (bool, error) {
			if why, held := conditionOf(app, v1alpha1.ConditionRolledBack); held && *synced && app.Operation == nil && compared(app) &&
				app.Status.Sync.Status == v1alpha1.OutOfSync {
				return false, errors.New(inert(why))
			}
			return (!*idle || app.Operation == nil) && (!*synced || compared(app) && app.Status.Sync.Status == v1alpha1.Synced) &&
				(!*healthy || compared(app) && app.Status.Health.Status == v1alpha1.HealthHealthy), nil
		})
		if err != nil {
			return err
		}
		return output.print(cmd.OutOrStdout(), app, func(w io.Writer) error {
			fmt.Fprintf(w, "%s is %s\n", app.Name, oneLine(standing(app)))
			return nil
		})
	})
	return cmd
}

func appTerminateCommand() *cobra.Command {
	return &cobra.Command{
		Use: "terminate NAME", Short: "Stop the sync that is running", Args: cobra.ExactArgs(1),
		Example: "  slipway app terminate shop",
		RunE: withServer(func(cmd *cobra.Command, c *client.Client, args []string) error {
			if _, err := client.Do[argo.Empty](cmd.Context(), c, http.MethodDelete, client.AppPath(args[0], "/operation"), nil, nil); err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "The operation of %s is being stopped.\n", args[0])
			return nil
		}),
	}
}

func appApproveCommand() *cobra.Command {
	return &cobra.Command{
		Use: "approve NAME", Short: "Let the deletions that are waiting go ahead", Args: cobra.ExactArgs(1),
		Long:    "Approve the deletions that 'slipway app get' lists as waiting. Those that come up later need another approval.",
		Example: "  slipway app approve shop",
		RunE: withServer(func(cmd *cobra.Command, c *client.Client, args []string) error {
			app, err := client.Do[v1alpha1.Application](cmd.Context(), c, http.MethodPost, client.Path("/api/slipway/v1/applications/%s/approve", args[0]), nil, nil)
			if err != nil {
				return err
			}
			what, _ := conditionOf(app, v1alpha1.ConditionApproval)
			if _, list, ok := strings.Cut(what, "`: "); ok {
				what = list
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Approved:\n%s", indented(what))
			return nil
		}),
	}
}

func appDeleteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "delete NAME", Aliases: []string{"rm"}, Short: "Delete an application and its objects", Args: cobra.ExactArgs(1),
		Example: "  slipway app delete shop\n  slipway app delete shop --cascade=false   # keep its objects running",
	}
	cascade := cmd.Flags().Bool("cascade", true, "delete the application's objects too")
	async := cmd.Flags().Bool("async", false, "return without waiting until all is gone")
	limit := timeoutFlag(cmd)
	cmd.RunE = withServer(func(cmd *cobra.Command, c *client.Client, args []string) error {
		ctx, cancel := limit()
		defer cancel()
		app, err := c.App(ctx, args[0], "")
		if err != nil {
			return err
		}
		if set := appset.Of(app); set != "" {
			fmt.Fprintf(cmd.ErrOrStderr(), "warning: the ApplicationSet %s owns %s, and makes it again for as long as it generates it; change or delete the set\n", set, app.Name)
		}
		if _, err = client.Do[argo.Empty](ctx, c, http.MethodDelete, client.AppPath(app.Name, ""), url.Values{"cascade": {strconv.FormatBool(*cascade)}}, nil); err != nil {
			return err
		}
		if *async {
			fmt.Fprintf(cmd.OutOrStdout(), "%s is being deleted.\n", app.Name)
			return nil
		}
		if err := awaitDeletion(ctx, cmd, c, app, *cascade); err != nil {
			return err
		}
		fmt.Fprintf(cmd.OutOrStdout(), "Deleted %s.\n", app.Name)
		return nil
	})
	return cmd
}

// awaitDeletion waits until an application is gone, or cannot go. before is its state before it was asked to.
func awaitDeletion(ctx context.Context, cmd *cobra.Command, c *client.Client, before *v1alpha1.Application, cascade bool) error {
	app, err := c.App(ctx, before.Name, "")
	if fault.KindOf(err) == fault.Denied || err == nil && app.UID != before.UID {
		return nil
	} else if err != nil {
		return err
	}
	earlier, failedBefore := conditionOf(before, v1alpha1.ConditionDeletion)
	_, err = follow(ctx, cmd, c, app, before.Status.OperationState, func(now *v1alpha1.Application) (bool, error) {
		cause, failed := conditionOf(now, v1alpha1.ConditionDeletion)
		switch {
		// The earlier failure may be that of a finalizer which has just been removed.
		case !failed, cause == earlier && !slices.Equal(now.Finalizers, before.Finalizers):
			return false, nil
		case failedBefore && !cascade:
			return false, fmt.Errorf("%s cannot be deleted: %s", now.Name, cause)
		}
		return false, fmt.Errorf("%s cannot be deleted: %s\nThe server keeps trying. 'slipway app delete %[1]s --cascade=false' gives up, and leaves its objects in place", now.Name, cause)
	})
	if errors.Is(err, client.ErrDeleted) {
		return nil
	}
	return err
}
