//go:build linux

package membership

import (
	"cmp"
	"fmt"
	"slices"

	"slipway.dev/slipway/internal/api/clusterapi"
	"slipway.dev/slipway/internal/cluster/pki"
)

// holdsKeys is true from a promotion until a demoted machine has left etcd.
func holdsKeys(member *clusterapi.ClusterMember) bool {
	return !member.Spec.Pending && (member.Spec.Role == clusterapi.Manager || member.Status.Raft != nil)
}

// progress says whose turn it is to take up a revision of the keys: the managers' and then the workers', by name.
// Workers that are not up take no part, since they get the newest keys when they return. The turn
// stays with last until it is done, and goes to a manager only while the others can keep the quorum.
func progress(members []*clusterapi.ClusterMember, up map[string]bool, revision int64, last string) (status clusterapi.RotationStatus) {
	var managers, workers []string
	var lost string
	for _, member := range members {
		manager := holdsKeys(member)
		if !manager && !up[member.Name] {
			continue
		}
		if raft := member.Status.Raft; raft != nil && !raft.Learner && !raft.Reachable && member.Name != last {
			lost = member.Name
		}
		switch status.Total++; {
		case member.Status.Certificates.KeysRevision >= revision:
			status.Done++
		case manager:
			managers = append(managers, member.Name)
		default:
			workers = append(workers, member.Name)
		}
	}
	switch behind := slices.Concat(managers, workers); {
	case slices.Contains(behind, last):
		status.Turn = last
	case len(managers) > 0 && lost != "":
		status.Message = fmt.Sprintf("the manager %s does not answer; bring it back, or demote it", lost)
	case len(behind) > 0:
		status.Turn = behind[0]
	}
	return status
}

// holders adds the present managers to those known, and forgets a former one once none of the keys that it saw is trusted.
func holders(known []clusterapi.KeyHolder, members []*clusterapi.ClusterMember, keys *pki.Keyring) (all []clusterapi.KeyHolder) {
	for _, member := range members {
		if holdsKeys(member) {
			all = append(all, clusterapi.KeyHolder{Name: member.Name, Key: member.Spec.Key, Revision: keys.Revision})
		}
	}
	for _, holder := range known {
		if holder.Revision >= keys.RootsSince && !slices.ContainsFunc(all, func(h clusterapi.KeyHolder) bool { return h.Key == holder.Key }) {
			holder.Former = true
			all = append(all, holder)
		}
	}
	slices.SortFunc(all, func(a, b clusterapi.KeyHolder) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Key, b.Key))
	})
	return all
}

// MayRestartFor reports whether a machine may now restart its components for a revision of the keys.
func MayRestartFor(status clusterapi.KeysStatus, name string, revision int64) bool {
	// A machine that is further ahead of what it can see has missed steps, and the cluster refuses its components.
	return revision > status.Revision+1 || (revision == status.Revision && (status.Rotation == nil || status.Rotation.Turn == name))
}
