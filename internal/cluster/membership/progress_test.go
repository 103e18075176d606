//go:build linux

package membership

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway.dev/slipway/internal/api/clusterapi"
	"slipway.dev/slipway/internal/cluster/pki"
)

// machines takes words such as "m1", "w2+" for one that has revision 1, and "m3!" for one that is down.
func machines(words string) (members []*clusterapi.ClusterMember, up map[string]bool) {
	up = map[string]bool{}
	for _, word := range strings.Fields(words) {
		name := word[:2]
		member := &clusterapi.ClusterMember{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: clusterapi.MemberSpec{Role: clusterapi.Worker, Key: clusterapi.Fingerprint(name)}}
		if up[name] = !strings.Contains(word, "!"); name[0] == 'm' {
			member.Spec.Role, member.Status.Raft = clusterapi.Manager, &clusterapi.RaftStatus{Reachable: up[name]}
		}
		member.Status.Certificates.KeysRevision = int64(strings.Count(word, "+"))
		members = append(members, member)
	}
	return members, up
}

func TestWhoseTurnItIs(t *testing.T) {
	for _, c := range []struct{ machines, last, want string }{
		{"a1 m1 m2 m3", "", "0/4 m1"},
		{"a1 m1+ m2 m3", "m1", "1/4 m2"},
		{"a1 m1+ m2+ m3+", "m3", "3/4 a1"},
		{"m1 m2! m3", "m2", "0/3 m2"},
		{"m1 m2 m3!", "", "0/3  the manager m3 does not answer; bring it back, or demote it"},
		{"m1+ m2 m3+!", "m1", "2/3  the manager m3 does not answer; bring it back, or demote it"},
		{"m1+ w1! w2", "w1", "1/2 w2"},
		{"m1+ w1! w2+", "", "2/2"},
	} {
		members, up := machines(c.machines)
		s := progress(members, up, 1, c.last)
		if got := strings.TrimSpace(fmt.Sprintf("%d/%d %s %s", s.Done, s.Total, s.Turn, s.Message)); got != c.want {
			t.Errorf("%s after %q: got %q, want %q", c.machines, c.last, got, c.want)
		}
	}
}

func TestAFormerManagerIsListedUntilItsKeysAreRefused(t *testing.T) {
	var known []clusterapi.KeyHolder
	for _, step := range []struct {
		machines             string
		revision, rootsSince int64
		former               []string
	}{
		{"m1 m2 m3", 0, 0, nil},
		{"m1 m2", 0, 0, []string{"m3"}},
		{"m1 m2", 1, 0, []string{"m3"}},
		{"m1", 2, 0, []string{"m2", "m3"}},
		{"m1", 5, 1, []string{"m2"}}, // it left after it had seen the new keys
		{"m1 m2", 5, 1, nil},
	} {
		members, _ := machines(step.machines)
		known = holders(known, members, &pki.Keyring{Revision: step.revision, RootsSince: step.rootsSince})
		if got := (clusterapi.KeysStatus{Holders: known}).FormerManagers(); !slices.Equal(got, step.former) {
			t.Errorf("%+v: got %v", step, got)
		}
	}
}
