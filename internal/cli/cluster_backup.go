package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway.dev/slipway/internal/api/clusterapi"
	"slipway.dev/slipway/internal/cluster/backup"
	"slipway.dev/slipway/internal/cluster/datadir"
	"slipway.dev/slipway/internal/cluster/remote"
)

type backupResult struct {
	File string `json:"file"`
	backup.Summary
}

func (r backupResult) print(w io.Writer) error {
	return printTable(w, "", [][]string{
		{"File", r.File}, {"Cluster", r.Cluster}, {"Cluster ID", r.ClusterID}, {"Taken", localTime(r.Time) + " by " + r.Node},
		{"Versions", "Slipway " + r.Slipway + ", Kubernetes " + r.Kubernetes}, {"Revision", fmt.Sprint(r.Revision)},
	})
}

func recipientFlag(cmd *cobra.Command, usage string) *[]string {
	return cmd.Flags().StringArray("recipient", nil, "public `KEY` of age that opens the backup (repeatable"+usage+")")
}

func identityFlag(cmd *cobra.Command) *string {
	file := cmd.Flags().String("identity", "", "`FILE` with the private key of one of the backup's recipients")
	_ = cmd.MarkFlagRequired("identity")
	return file
}

func backupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup",
		Short: "Save the cluster's objects and keys in an encrypted file",
		Long: `Have a manager take a backup, download it, and read it back. It holds every
object and key, and no volume or image.`,
		Example: `  slipway cluster backup --recipient "$(slipway cluster backup keygen backup.key)"
  slipway cluster backup --file shop.backup`,
		Args: cobra.NoArgs,
	}
	cmd.AddCommand(backupKeygenCommand(), backupScheduleCommand(), backupVerifyCommand())
	file := cmd.Flags().String("file", "", "new `FILE` to write (default: CLUSTER-TIME.backup)")
	recipients, output := recipientFlag(cmd, "; default: those of the schedule"), outputFlag(cmd)
	return withRoster(cmd, func(ctx context.Context, o *operator, _ []string) error {
		result, err := o.backUp(ctx, *file, *recipients)
		if err != nil {
			return err
		}
		return output.print(cmd.OutOrStdout(), result, result.print)
	})
}

// trimmed drops the carriage return that "$(cat FILE)" keeps of a file from Windows.
func trimmed(recipients []string) []string { return mapped(recipients, strings.TrimSpace) }

// recipients returns those that were given, else the schedule's.
func (o *operator) recipients(ctx context.Context, given []string) ([]string, error) {
	if given = trimmed(given); len(given) == 0 {
		settings, err := o.Settings(ctx)
		if err != nil {
			return nil, err
		}
		given = settings.Spec.Backup.Recipients
	}
	if err := backup.CheckRecipients(given); err != nil {
		return nil, usageError{err}
	}
	return given, nil
}

func (o *operator) backUp(ctx context.Context, file string, recipients []string) (result backupResult, err error) {
	if recipients, err = o.recipients(ctx, recipients); err != nil {
		return result, err
	}
	settings, err := o.Settings(ctx)
	if err != nil {
		return result, err
	}
	if settings.Status.ClusterID == "" {
		return result, errors.New("this cluster is not one that Slipway runs, so it cannot back it up")
	}
	result.File = cmp.Or(file, backup.FileName(url.PathEscape(settings.Status.Name), time.Now()))
	result.Summary, err = backup.Save(result.File, recipients, func(w io.Writer, recipients []string) error {
		return o.fetchBackup(ctx, settings.Status.ClusterID, w, recipients)
	})
	return result, err
}

// fetchBackup asks the manager that the kubeconfig names, or else any other.
func (o *operator) fetchBackup(ctx context.Context, clusterID string, w io.Writer, recipients []string) error {
	nodes, err := o.List(ctx)
	server, urlErr := url.Parse(o.config.Host)
	if err := errors.Join(err, urlErr); err != nil {
		return err
	}
	var named, others []string
	for _, n := range nodes {
		if _, port, err := net.SplitHostPort(n.Endpoint); err == nil {
			named, others = append(named, net.JoinHostPort(server.Hostname(), port)), append(others, n.Endpoint)
		}
	}
	if len(others) == 0 {
		dir, err := datadir.Find(dataDirFlag(o.cmd))
		if err != nil {
			return err
		}
		return remote.TakeLocalBackup(ctx, dir, clusterID, w, recipients)
	}
	var errs []error
	for _, address := range slices.Compact(append(named, others...)) {
		manager, err := remote.DialAsUser(ctx, address, o.config)
		if err == nil {
			return errors.Join(remote.TakeBackup(ctx, manager, clusterID, w, recipients), manager.Close())
		}
		errs = append(errs, err)
	}
	return fmt.Errorf("no manager's node port can be used: %w", errors.Join(errs...))
}

func backupKeygenCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "keygen FILE",
		Short:   "Write a new private key for backups, and print its recipient",
		Long:    "Write a private key of age to FILE, and print its public key. Keep the file away from the cluster: no backup opens without it.",
		Example: "  slipway cluster backup keygen backup.key > backup.pub",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			recipient, err := backup.NewKey(args[0])
			if err == nil {
				fmt.Fprintln(cmd.OutOrStdout(), recipient)
			}
			return err
		},
	}
}

func backupVerifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "verify FILE",
		Short:   "Check that a key opens a backup and that all of it is whole",
		Example: "  slipway cluster backup verify shop.backup --identity backup.key",
		Args:    cobra.ExactArgs(1),
	}
	key, output := identityFlag(cmd), outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		identities, err := backup.ReadKey(*key)
		if err != nil {
			return err
		}
		contents, err := backup.Read(args[0], identities, io.Discard)
		if err != nil {
			return err
		}
		result := backupResult{args[0], contents.Summary}
		return output.print(cmd.OutOrStdout(), result, result.print)
	}
	return cmd
}

func backupScheduleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "schedule",
		Short: "Show or change the backups that each manager takes by itself",
		Long:  "Change the settings that are given, then show the schedule and each manager's last backup. With no change, exit with 1 if one failed.",
		Example: `  slipway cluster backup schedule --every 6h --keep 28 --recipient "$(cat backup.pub)"
  slipway cluster backup schedule`,
		Args: cobra.NoArgs,
	}
	flags, output, recipients := cmd.Flags(), outputFlag(cmd), recipientFlag(cmd, "")
	every := flags.Duration("every", 0, "time between backups, or 0 for none")
	keep := flags.Int32("keep", 7, "how many backups each manager keeps")
	folder := flags.String("folder", "", "`DIR` that exists on every manager (default: backups in its data folder)")
	return withRoster(cmd, func(ctx context.Context, o *operator, _ []string) error {
		if *keep < 1 {
			return usagef("--keep must be at least 1")
		}
		settings, err := o.ChangeSettings(ctx, func(settings *clusterapi.ClusterSettings) error {
			s := &settings.Spec.Backup
			setIf(flags.Changed("every"), &s.Every.Duration, *every)
			setIf(flags.Changed("keep"), &s.Keep, *keep)
			setIf(flags.Changed("folder"), &s.Folder, *folder)
			setIf(flags.Changed("recipient"), &s.Recipients, trimmed(*recipients))
			if err := backup.CheckRecipients(s.Recipients); err != nil && (flags.Changed("recipient") || *every != 0) {
				return usageError{err}
			}
			return nil
		})
		if err != nil {
			return err
		}
		members, err := o.Members.List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		shown := struct {
			clusterapi.BackupSettings
			Managers map[string]clusterapi.BackupStatus `json:"managers"`
		}{settings.Spec.Backup, map[string]clusterapi.BackupStatus{}}
		var rows [][]string
		var failure error
		for _, member := range members.Items {
			status, last := member.Status.Backup, "-"
			if member.Spec.Role != clusterapi.Manager {
				continue
			}
			if !status.Time.IsZero() {
				last = localTime(status.Time.Time)
			}
			if status.Error != "" && shown.Every.Duration != 0 && !slices.ContainsFunc([]string{"every", "keep", "folder", "recipient"}, flags.Changed) {
				failure = fmt.Errorf("the last backup of %s failed", member.Name)
			}
			shown.Managers[member.Name], rows = status, append(rows, []string{member.Name, last, orDash(status.File), status.Error})
		}
		return errors.Join(output.print(cmd.OutOrStdout(), shown, func(w io.Writer) error {
			if shown.Every.Duration == 0 {
				_, err := fmt.Fprintln(w, "No backups are scheduled.")
				return err
			}
			fmt.Fprintf(w, "Each manager takes a backup every %s.\n\n", shown.Every.Duration)
			return printTable(w, "MANAGER,LAST,FILE,ERROR", rows)
		}), failure)
	})
}

func setIf[T any](changed bool, field *T, value T) {
	if changed {
		*field = value
	}
}
