//go:build linux

package cluster

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"sync"

	"slipway.dev/slipway/internal/api/clusterapi"
	"slipway.dev/slipway/internal/cluster/controlplane"
	"slipway.dev/slipway/internal/cluster/datadir"
	"slipway.dev/slipway/internal/cluster/etcd"
	"slipway.dev/slipway/internal/cluster/membership"
)

const recordVersion = 1

// record is what a machine knows of its place in a cluster. Writing it is the
// one step that ends a machine's being blank, so a crash leaves all or nothing.
type record struct {
	Version int                 `json:"version"`
	Cluster membership.Charter  `json:"cluster"`
	Role    clusterapi.Role     `json:"role"`
	Address netip.Addr          `json:"address,omitzero"` // unset in a one-machine cluster
	Subnet  netip.Prefix        `json:"subnet"`
	Tuning  controlplane.Tuning `json:"tuning,omitzero"`

	Programs programs `json:"programs,omitzero"`

	Pins     []string          `json:"pins,omitempty"`
	Managers []membership.Peer `json:"managers,omitempty"` // the others, as last seen

	RaftID    etcd.ID `json:"raftID,string,omitempty"`
	RaftPeers string  `json:"raftPeers,omitempty"`
	// Revoked are the former managers, whom etcd must refuse before the list can be read from it.
	Revoked []clusterapi.Fingerprint `json:"revoked,omitempty"`

	// Request is the digest of the call that made the machine a member, and Kubeconfig its answer if it was Init.
	Request    string `json:"request,omitempty"`
	Kubeconfig string `json:"kubeconfig,omitempty"`
	// Founding lasts until a new cluster has been ready once. Until then it holds nothing, and can be given up.
	Founding bool `json:"founding,omitempty"`
	// PCRBefore is what the cluster's PCR held before it was last extended.
	PCRBefore []byte `json:"pcrBefore,omitempty"`
}

func (r record) blank() bool { return r.Version == 0 }

func recordFile(dir datadir.Dir) string { return dir.Path("pki", "member.json") }

// recordKeeper has the record in memory and on disk.
type recordKeeper struct {
	dir datadir.Dir
	mu  sync.Mutex
	now record
}

func loadRecord(dir datadir.Dir) (*recordKeeper, error) {
	k := &recordKeeper{dir: dir}
	data, err := datadir.ReadText(recordFile(dir))
	if errors.Is(err, fs.ErrNotExist) {
		return k, nil
	} else if err != nil {
		return nil, err
	}
	switch err := json.Unmarshal(data, &k.now); {
	case k.now.Version > recordVersion:
		return nil, fmt.Errorf("%s has version %d, which needs a newer slipway", recordFile(dir), k.now.Version)
	case err != nil || k.now.blank() || !k.now.Subnet.IsValid():
		return nil, fmt.Errorf("%s is damaged; restore it from a backup, or remove this node from its cluster and run 'slipway down --purge'", recordFile(dir))
	}
	return k, nil
}

func (k *recordKeeper) get() record {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.now
}

// change writes only if edit changed something. edit must replace a slice, not write into it.
func (k *recordKeeper) change(edit func(*record)) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	next := k.now
	edit(&next)
	next.Version = recordVersion
	before, _ := json.MarshalIndent(k.now, "", "  ")
	after, err := json.MarshalIndent(next, "", "  ")
	if err == nil && string(before) != string(after) {
		err = datadir.File{Data: append(after, '\n'), Durable: true}.Write(recordFile(k.dir))
	}
	if err == nil {
		k.now = next
	}
	return err
}

func (k *recordKeeper) erase() error {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.now = record{}
	return os.RemoveAll(recordFile(k.dir))
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// hasEtcdData reports whether this machine has been a member of etcd.
func hasEtcdData(dir datadir.Dir) bool { return exists(dir.Path(controlplane.Etcd, "member")) }
