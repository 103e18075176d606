//go:build linux

package cluster

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway.dev/slipway/internal/api/clusterapi"
	"slipway.dev/slipway/internal/cluster/backup"
	"slipway.dev/slipway/internal/cluster/membership"
	"slipway.dev/slipway/internal/cluster/supervisor"
	"slipway.dev/slipway/internal/version"
)

const (
	// backupsFolder is not among the entries, so that it outlasts a purge.
	backupsFolder = "backups"
	backupTimeout = 30 * time.Minute
	backupRetry   = time.Minute
	defaultKeep   = 7
)

// archivist takes a manager's backups.
type archivist struct {
	m    *machine
	desk *membership.Desk
}

func (m *machine) addBackups(desk *membership.Desk) {
	m.components = append(m.components, supervisor.Component{Name: "backups", Needs: []string{registration}, Run: archivist{m, desk}.run})
}

func (a archivist) run(ctx context.Context) error {
	stop, err := a.serveLocally(ctx)
	if err != nil {
		return err
	}
	defer stop()
	view, err := membership.Watch(ctx, a.desk.Roster)
	if err != nil {
		return err
	}
	var failed time.Time
	var failedWith string
	view.Repeat(ctx, 10*time.Second, func() {
		settings := view.Settings().Backup
		if settings.Every.Duration == 0 || (time.Since(failed) < backupRetry && failedWith == fmt.Sprint(settings)) {
			return
		}
		var status clusterapi.BackupStatus
		if self := view.Member(a.m.Settings.NodeName); self != nil {
			status = self.Status.Backup
		}
		path, err := a.takeIfDue(ctx, settings)
		if (path == "" && err == nil) || ctx.Err() != nil {
			return
		}
		if path != "" {
			status = clusterapi.BackupStatus{Time: metav1.Now(), File: path}
		}
		if err != nil {
			slog.Error("a scheduled backup failed", "error", err)
			failed, failedWith, status.Error = time.Now(), fmt.Sprint(settings), err.Error()
		}
		if err := a.desk.Roster.PatchMember(ctx, a.m.Settings.NodeName, "status", "backup", status); err != nil {
			slog.Warn("could not report a backup", "error", err)
		}
	})
	return nil
}

// takeIfDue goes by the files, so a backup that was missed while the machine was off is taken at once.
func (a archivist) takeIfDue(ctx context.Context, settings clusterapi.BackupSettings) (path string, err error) {
	// Clusters may share a folder, and their names.
	shelf := backup.Shelf{Folder: settings.Folder, Prefix: fmt.Sprintf("%s-%.4x-%s", a.desk.Cluster.Name, a.desk.Cluster.ID, a.m.Settings.NodeName)}
	// One that was named is not made: it may be a mount that is missing.
	if shelf.Folder == "" {
		shelf.Folder = a.m.Dir.Path(backupsFolder)
		if err := os.MkdirAll(shelf.Folder, 0o700); err != nil {
			return "", err
		}
	}
	now := time.Now()
	if last, err := shelf.Newest(now); err != nil || now.Sub(last) < settings.Every.Duration {
		return "", err
	}
	return shelf.Add(now, int(cmp.Or(settings.Keep, defaultKeep)), settings.Recipients, func(w io.Writer, recipients []string) error {
		return a.take(ctx, w, recipients)
	})
}

func (a archivist) take(ctx context.Context, w io.Writer, recipients []string) error {
	ctx, cancel := context.WithTimeout(ctx, backupTimeout)
	defer cancel()
	scratch, err := os.MkdirTemp(a.m.Dir.Path("run"), "backup-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	contents, err := a.describe(ctx)
	if err != nil {
		return err
	}
	database := filepath.Join(scratch, "db")
	if contents.Revision, err = a.desk.Etcd.Snapshot(ctx, database); err != nil {
		return err
	}
	if keys, _ := json.Marshal(a.desk.Keys()); !bytes.Equal(keys, contents.Keys) {
		return errors.New("the cluster's keys changed while etcd's data was copied; try again")
	}
	return backup.Write(w, recipients, contents, database)
}

func (a archivist) describe(ctx context.Context) (c backup.Contents, err error) {
	members, err := a.desk.Roster.Members.List(ctx, metav1.ListOptions{})
	if err != nil {
		return c, err
	}
	server, err := a.desk.Roster.Kube.Discovery().ServerVersion()
	if err != nil {
		return c, err
	}
	r := a.m.record.get()
	c.Summary = backup.Summary{
		Time: time.Now().UTC().Truncate(time.Second), Cluster: r.Cluster.Name, ClusterID: hex.EncodeToString(r.Cluster.ID),
		Node: a.m.Settings.NodeName, Slipway: version.Version, Kubernetes: server.GitVersion,
	}
	c.Autolock, _ = a.m.vault.Encrypted()
	for _, member := range members.Items {
		subnet, err := netip.ParsePrefix(member.Spec.Subnet)
		if err != nil || member.Spec.Pending || (member.Spec.Role != clusterapi.Manager && member.Name != c.Node) {
			continue
		}
		manager := backup.Manager{Name: member.Name, Subnet: subnet}
		if address, err := netip.ParseAddr(member.Spec.Address); err == nil {
			manager.Endpoint = netip.AddrPortFrom(address, uint16(member.Spec.Port))
		}
		c.Managers = append(c.Managers, manager)
	}
	var errs [3]error
	c.Charter, errs[0] = json.Marshal(r.Cluster)
	c.Tuning, errs[1] = json.Marshal(r.Tuning)
	c.Keys, errs[2] = json.Marshal(a.desk.Keys())
	return c, errors.Join(errs[:]...)
}
