//go:build linux

package cluster

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"filippo.io/age"
	"k8s.io/apimachinery/pkg/util/version"

	"slipway.dev/slipway/internal/api/clusterapi"
	"slipway.dev/slipway/internal/cluster/backup"
	"slipway.dev/slipway/internal/cluster/component"
	"slipway.dev/slipway/internal/cluster/controlplane"
	"slipway.dev/slipway/internal/cluster/etcd"
	"slipway.dev/slipway/internal/cluster/membership"
	"slipway.dev/slipway/internal/cluster/network"
	"slipway.dev/slipway/internal/cluster/pki"
)

// Restoration says what to restore, and in whose place.
type Restoration struct {
	File       string
	Identities []age.Identity
	Replace    string                // the manager whose name and subnet a blank machine takes
	Advertise  netip.Addr            // in place of the address that the machine has or would choose
	Components []component.Component // in place of those that the backup names
	Force      bool                  // over a cluster that the machine has
}

// Restore makes a stopped machine the only manager of the cluster in a backup. It starts nothing.
func Restore(ctx context.Context, o Options, wanted Restoration, say func(string)) (Revival, error) {
	v, err := beginRevival(o, say)
	if err != nil {
		return Revival{}, err
	}
	defer v.close()
	// One that is damaged is a reason to restore.
	if kept, err := loadRecord(o.Dir); err == nil {
		v.old = kept.get()
	}
	var contents backup.Contents
	if err := v.receive(func(w io.Writer) (err error) {
		contents, err = backup.Read(wanted.File, wanted.Identities, w)
		return err
	}); err != nil {
		return Revival{}, err
	}
	keys, next := new(pki.Keyring), record{Role: clusterapi.Manager, PCRBefore: v.old.PCRBefore}
	if err := errors.Join(json.Unmarshal(contents.Keys, keys), json.Unmarshal(contents.Charter, &next.Cluster), json.Unmarshal(contents.Tuning, &next.Tuning)); err != nil {
		return Revival{}, fmt.Errorf("%s is damaged (%w); use another backup", wanted.File, err)
	}
	if err := v.stageKeys(keys); err != nil {
		return Revival{}, fmt.Errorf("the keys in %s: %w", wanted.File, err)
	}
	say(fmt.Sprintf("the backup is whole: %s took it of the cluster %s at %s", contents.Node, contents.Cluster, contents.Time.Format("2006-01-02 15:04:05 MST")))
	switch {
	case !v.old.blank() && !bytes.Equal(v.old.Cluster.ID, next.Cluster.ID):
		return Revival{}, fmt.Errorf("%s holds another cluster than the backup does; 'slipway down --purge' deletes it, or choose another folder with --data-dir", o.Dir)
	case (exists(recordFile(o.Dir)) || hasEtcdData(o.Dir)) && !wanted.Force:
		return Revival{}, fmt.Errorf("%s holds a cluster, which would lose all that has changed since the backup; to go back to it, add --force", o.Dir)
	}
	if err := v.takePlace(&next, contents.Summary, wanted); err != nil {
		return Revival{}, err
	}
	next.Pins = membership.Pins(keys)
	others := slices.Clone(v.old.Managers)
	for _, manager := range contents.Managers {
		if manager.Endpoint.IsValid() {
			others = append(others, membership.Peer{Node: manager.Endpoint})
		}
	}
	if err := v.refuseLiveQuorum(ctx, others, slices.Concat(next.Pins, v.old.Pins)); err != nil {
		return Revival{}, err
	}
	if wanted.Components != nil {
		next.Cluster.Components, next.Cluster.KubernetesVersion = wanted.Components, ""
	}
	if err := v.stagePrograms(ctx, &next); err != nil {
		return Revival{}, err
	}
	if err := v.checkKubernetes(ctx, contents.Kubernetes); err != nil {
		return Revival{}, err
	}
	done, err := v.finish(ctx, next)
	done.Autolock = contents.Autolock
	return done, err
}

// stageKeys reads them back, which checks them.
func (v *revival) stageKeys(keys *pki.Keyring) error {
	path := filepath.Join(v.staging, filepath.Base(v.Dir.KeyringFile()))
	if err := keys.Save(path); err != nil {
		return err
	}
	_, err := pki.LoadKeyring(path)
	return err
}

// takePlace gives the machine the name and the subnet of a manager, so that the pods and volumes of that one are its own.
func (v *revival) takePlace(next *record, summary backup.Summary, wanted Restoration) (err error) {
	find := func(match func(backup.Manager) bool) backup.Manager {
		if i := slices.IndexFunc(summary.Managers, match); i >= 0 {
			return summary.Managers[i]
		}
		return backup.Manager{}
	}
	settings := &v.Settings
	var agent AgentSettings
	if settings.Agent != nil {
		agent = *settings.Agent
	}
	agent.Advertise = cmp.Or(wanted.Advertise, agent.Advertise)
	inUse := v.old.Address
	if !inUse.IsValid() {
		inUse = find(func(m backup.Manager) bool { return slices.Contains(network.HostAddresses(), m.Endpoint.Addr()) }).Endpoint.Addr()
	}
	if !inUse.IsValid() && find(func(m backup.Manager) bool { return m.Endpoint.IsValid() }).Name != "" {
		inUse = network.DefaultAddress()
	}
	if next.Address, err = agent.address(inUse); err != nil {
		return err
	}
	atAddress := find(func(m backup.Manager) bool { return next.Address.IsValid() && m.Endpoint.Addr() == next.Address }).Name
	var own string
	if !v.old.blank() {
		own = settings.NodeName
	}
	name := cmp.Or(own, wanted.Replace, atAddress, summary.Node)
	place := find(func(m backup.Manager) bool { return m.Name == name })
	var names []string
	for _, m := range summary.Managers {
		names = append(names, m.Name)
	}
	switch {
	case wanted.Replace != "" && wanted.Replace != name:
		return fmt.Errorf("this machine is %s, and only a blank one can replace another", name)
	case place.Name == "":
		return fmt.Errorf("%q is no manager in the backup, which has %s; restore on one of those, or on a blank machine in the place of one", name, strings.Join(names, ", "))
	case atAddress != "" && atAddress != name:
		return fmt.Errorf("%s is the address of %s in the backup, so this machine cannot be %s", next.Address, atAddress, name)
	}
	next.Subnet, settings.NodeName, settings.Ranges = place.Subnet, name, next.Cluster.Ranges
	if settings.Agent != nil {
		settings.Agent = &agent
	}
	return settings.Validate()
}

// stagePrograms downloads nothing if the machine has these components already.
func (v *revival) stagePrograms(ctx context.Context, next *record) error {
	folder, components := v.old.Programs.folder(v.Dir), next.Cluster.Components
	next.Programs = programs{Upgrade: v.old.Programs.Upgrade, Has: v.old.Programs.Has}
	if v.old.blank() || !slices.Equal(v.old.Cluster.Components, components) || (len(components) > 0 && !exists(folder)) {
		folder, next.Programs = v.staged(componentsFolder), programs{}
		if err := component.Install(ctx, folder, components, v.say); err != nil {
			return fmt.Errorf("%w; if the programs have moved, list them with --components", err)
		}
	}
	return v.usePrograms(folder)
}

// checkKubernetes follows upstream's rule: objects are read by the minor version that stored them, and by the next.
func (v *revival) checkKubernetes(ctx context.Context, stored string) error {
	was, err := version.ParseGeneric(stored)
	if err != nil {
		return fmt.Errorf("the backup's version of Kubernetes: %w", err)
	}
	have, err := v.Engine.Version(ctx, controlplane.APIServer)
	if err != nil {
		return err
	}
	if have.Major() != was.Major() || have.Minor() < was.Minor() || have.Minor() > was.Minor()+1 {
		return fmt.Errorf("the backup is of Kubernetes v%s, which v%s cannot take over; list programs of v%d.%d with --components", was, have, was.Major(), was.Minor())
	}
	return nil
}

// Recover makes a stopped manager the only one, with the data that it has. It starts nothing.
func Recover(ctx context.Context, o Options, say func(string)) (Revival, error) {
	if !hasEtcdData(o.Dir) {
		if _, err := os.Stat(o.Dir.Path(controlplane.Etcd, "member")); os.IsPermission(err) {
			return Revival{}, notYours(o.Dir)
		}
		return Revival{}, fmt.Errorf("%s holds no data of etcd's; run this on a manager that has, or use 'slipway cluster restore'", o.Dir)
	}
	v, err := beginRevival(o, say)
	if err != nil {
		return Revival{}, err
	}
	defer v.close()
	kept, err := loadRecord(o.Dir)
	if err != nil {
		return Revival{}, err
	}
	if v.old = kept.get(); v.old.Role != clusterapi.Manager || !v.old.Address.IsValid() {
		return Revival{}, errors.New("this machine is no manager of a cluster of several machines, so it has no quorum to recover")
	}
	if err := v.refuseLiveQuorum(ctx, v.old.Managers, v.old.Pins); err != nil {
		return Revival{}, err
	}
	if err := v.receive(func(w io.Writer) error {
		database, err := os.Open(etcd.Database(o.Dir.Path(controlplane.Etcd)))
		if err != nil {
			return err
		}
		_, err = io.Copy(w, database)
		return errors.Join(err, database.Close())
	}); err != nil {
		return Revival{}, fmt.Errorf("copy etcd's data: %w", err)
	}
	if err := v.usePrograms(v.old.Programs.folder(o.Dir)); err != nil {
		return Revival{}, err
	}
	return v.finish(ctx, v.old)
}
