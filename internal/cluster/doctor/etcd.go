package doctor

import (
	"cmp"
	"context"
	"strings"

	"github.com/docker/go-units"

	"slipway.dev/slipway/internal/cluster/etcd"
)

const (
	defaultQuota = 2 << 30
	fullRemedy   = "delete objects that are not needed, then defragment etcd and clear its alarm, as docs/doctor.md shows"
)

// CheckEtcd asks one member for its size, its leader and the group's alarms.
func CheckEtcd(ctx context.Context, client *etcd.Client, log string) []Finding {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	usage, err := client.Usage(ctx)
	if err != nil {
		return []Finding{Etcd.Found(Problem, "read "+log+"; if it hangs, kill it, and it is started again", "etcd does not answer: %v", err)}
	}
	var findings []Finding
	if usage.Leader == 0 {
		findings = append(findings, Etcd.Found(Problem, quorumRemedy, "etcd knows no leader"))
	}
	alarms := strings.Join(usage.Errors, " ")
	if strings.Contains(alarms, "NOSPACE") {
		findings = append(findings, Etcd.Found(Problem, fullRemedy, "etcd has the alarm NOSPACE, and takes no writes"))
	}
	if strings.Contains(alarms, "CORRUPT") {
		findings = append(findings, Etcd.Found(Problem, "demote and promote the manager that "+log+" names, or restore a backup", "etcd has the alarm CORRUPT: its members' data differ"))
	}
	quota := cmp.Or(max(usage.Quota, 0), defaultQuota)
	size := func(bytes int64) string { return units.BytesSize(float64(bytes)) }
	if usage.Size >= quota/5*4 {
		findings = append(findings, Etcd.Found(Problem, fullRemedy, "etcd's database is nearly full: it takes %s of %s, and uses %s of that", size(usage.Size), size(quota), size(usage.InUse)))
	}
	return Etcd.Or(findings, "its database takes %s of %s, and it has no alarm", size(usage.Size), size(quota))
}
