//go:build linux

package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"slipway.dev/slipway/internal/api/nodepb"
	"slipway.dev/slipway/internal/cluster/component"
	"slipway.dev/slipway/internal/cluster/controlplane"
	"slipway.dev/slipway/internal/cluster/etcd"
	"slipway.dev/slipway/internal/cluster/membership"
	"slipway.dev/slipway/internal/cluster/pki"
	"slipway.dev/slipway/internal/cluster/remote"
)

// replacedFolder keeps what each restore or recovery found on the machine.
const replacedFolder = "replaced"

// Revival is the outcome of a restore or a recovery.
type Revival struct {
	Cluster  string     `json:"cluster"`
	Node     string     `json:"node"`
	Address  netip.Addr `json:"address,omitzero"`
	Replaced string     `json:"replaced,omitempty"` // the folder to which the machine's earlier data has moved
	Autolock bool       `json:"autolock,omitempty"` // the next start locks the keys with the unlock key of the backup's time
}

// revival builds a manager's data beside that of a stopped machine, which stays as it is until etcd has run on the new.
type revival struct {
	Options
	say     func(string)
	lock    *os.File
	staging string // laid out as the data folder is, but that the keyring is at its top
	old     record
}

func beginRevival(o Options, say func(string)) (*revival, error) {
	if pid, _ := holder(o.Dir); pid != 0 {
		return nil, fmt.Errorf("the machine is running from %s; stop it first with 'slipway down'", o.Dir)
	}
	lock, err := claim(o.Dir)
	if err != nil {
		return nil, err
	}
	// Beneath run/, which every start empties.
	v := &revival{Options: o, say: say, lock: lock, staging: o.Dir.Path("run", "restore")}
	if err := errors.Join(os.RemoveAll(v.staging), os.MkdirAll(filepath.Dir(etcd.Database(v.staged(controlplane.Etcd))), 0o700)); err != nil {
		v.close()
		return nil, err
	}
	return v, nil
}

func (v *revival) close() { _, _ = os.RemoveAll(v.staging), v.lock.Close() }

func (v *revival) staged(name string) string { return filepath.Join(v.staging, name) }

// receive stages the database that fill writes.
func (v *revival) receive(fill func(io.Writer) error) error {
	file, err := os.OpenFile(etcd.Database(v.staged(controlplane.Etcd)), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(fill(file), file.Sync(), file.Close())
}

func (v *revival) usePrograms(folder string) error {
	programs, err := component.Programs(folder)
	if err == nil {
		v.Engine, err = v.Engine.With(v.staged("engine"), programs)
	}
	if err != nil {
		return err
	}
	return v.Engine.Require(controlplane.Programs...)
}

// refuseLiveQuorum keeps one cluster from becoming two.
func (v *revival) refuseLiveQuorum(ctx context.Context, managers []membership.Peer, pins []string) error {
	pair, err := pki.NewNodeKey()
	if err != nil {
		return err
	}
	key, err := pair.TLS()
	if err != nil {
		return err
	}
	all, ctx := errgroup.WithContext(ctx)
	for _, peer := range managers {
		all.Go(func() error {
			manager, err := remote.DialManager(ctx, peer.Node.String(), key, pins)
			if err != nil {
				return nil
			}
			defer func() { _ = manager.Close() }()
			if _, err := nodepb.NewMembershipClient(manager).Standing(ctx, new(nodepb.StandingRequest)); err != nil {
				return nil
			}
			return fmt.Errorf("the manager at %s still has a quorum, so this would make two clusters of one; let this machine join that one, or stop every manager first", peer.Node)
		})
	}
	return all.Wait()
}

func (v *revival) finish(ctx context.Context, next record) (done Revival, err error) {
	v.say("starting etcd on the data")
	next.RaftID, err = etcd.Seed(ctx, v.Engine, v.staged(controlplane.Etcd), v.Settings.NodeName, controlplane.PeerURL(next.Address, v.ports().EtcdPeer))
	if err != nil {
		return done, fmt.Errorf("%w; nothing was changed", err)
	}
	// With no others to ask, a crash from here on ends in a plea for a restore.
	next.RaftPeers, next.Managers = "", nil
	done = Revival{Cluster: next.Cluster.Name, Node: v.Settings.NodeName, Address: next.Address}
	replaced := v.Dir.Path(replacedFolder, time.Now().UTC().Format("20060102T150405.000Z"))
	setAside := func(path string, move func(from, to string) error) error {
		if !exists(path) {
			return nil
		}
		if done.Replaced = replaced; os.MkdirAll(replaced, 0o700) != nil {
			return fmt.Errorf("cannot make %s", replaced)
		}
		return move(path, filepath.Join(replaced, filepath.Base(path)))
	}
	swap := func(path string, keepOld func(from, to string) error) error {
		staged := v.staged(filepath.Base(path))
		if !exists(staged) {
			return nil
		}
		if err := setAside(path, keepOld); err != nil {
			return err
		}
		return os.Rename(staged, path)
	}
	// etcd's data comes last: with that and no record, the next start would make up a cluster around it.
	for _, step := range []func() error{
		func() error { return setAside(recordFile(v.Dir), os.Link) },
		func() error { return v.Settings.save(v.Dir) },
		func() error { return (&recordKeeper{dir: v.Dir}).change(func(r *record) { *r = next }) },
		func() error { return swap(v.Dir.Path(componentsFolder), os.Rename) },
		func() error {
			// Restored keys take the place of locked ones, whose unlock key may be what was lost.
			if !exists(v.staged(filepath.Base(v.Dir.KeyringFile()))) {
				return nil
			}
			return setAside(v.Dir.LockedFile(), os.Rename)
		},
		func() error { return swap(v.Dir.KeyringFile(), os.Link) },
		func() error { return swap(v.Dir.Path(controlplane.Etcd), os.Rename) },
		func() error { return unix.Syncfs(int(v.lock.Fd())) },
	} {
		if err := step(); err != nil {
			return done, fmt.Errorf("put the data in place: %w; mend that, and run this again before the machine is started", err)
		}
	}
	return done, nil
}
