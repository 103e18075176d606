package doctor

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/kubernetes"

	"slipway.dev/slipway/internal/cluster/roster"
)

const (
	// tolerance is more than the 10 s that kubelet allows a heartbeat to take.
	tolerance = 15 * time.Second
	// oldestKubelet is how many minor versions Kubernetes lets it lag.
	oldestKubelet = 3
)

func checkClock(whose, against string, ahead time.Duration) []Finding {
	if ahead.Abs() <= tolerance {
		return nil
	}
	way := "ahead of"
	if ahead < 0 {
		way = "behind"
	}
	return []Finding{Clocks.Found(Problem, clockRemedy, "the clock of %s is %s %s that of %s", whose, ahead.Abs().Round(time.Second), way, against)}
}

// checkClocks compares two times of each node's last heartbeat: the one that it wrote, and the one that the API server stamped on the write.
func checkClocks(ctx context.Context, client kubernetes.Interface, findings []Finding) []Finding {
	leases, err := client.CoordinationV1().Leases(corev1.NamespaceNodeLease).List(ctx, metav1.ListOptions{})
	if err != nil {
		return append(findings, unread(Clocks, err))
	}
	for _, lease := range leases.Items {
		var received time.Time
		for _, write := range lease.ManagedFields {
			if write.Manager == "kubelet" && write.Time != nil {
				received = write.Time.Time
			}
		}
		if !received.IsZero() && lease.Spec.RenewTime != nil {
			findings = append(findings, checkClock(lease.Name, "its manager", lease.Spec.RenewTime.Sub(received))...)
		}
	}
	return Clocks.Or(findings, "they agree to within %s", tolerance)
}

func checkVersions(client kubernetes.Interface, machines []roster.Node) []Finding {
	info, err := client.Discovery().ServerVersion()
	var server *version.Version
	if err == nil {
		server, err = version.ParseGeneric(info.GitVersion)
	}
	if err != nil {
		return []Finding{unread(Versions, err)}
	}
	const remedy = "bring all machines to one version, the managers first"
	var findings []Finding
	for _, m := range machines {
		kubelet, err := version.ParseGeneric(m.Version)
		if err != nil || kubelet.EqualTo(server) {
			continue
		}
		allowed := oldestKubelet
		if m.Raft != nil {
			allowed = 1 // its API server has the same version
		}
		// While managers are upgraded, this API server may be the one that lags.
		lag := int(server.Minor()) - int(kubelet.Minor())
		if kubelet.Major() != server.Major() || lag > allowed || lag < -1 || (lag < 0 && m.Raft == nil) {
			findings = append(findings, Versions.Found(Problem, remedy, "%s runs Kubernetes %s, which is not supported with an API server of %s", m.Name, kubelet, server))
		} else {
			findings = append(findings, Versions.Found(Warning, remedy, "%s runs Kubernetes %s, and the API server %s", m.Name, kubelet, server))
		}
	}
	return Versions.Or(findings, "all run Kubernetes %s", server)
}
