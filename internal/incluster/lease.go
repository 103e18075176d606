package incluster

import (
	"context"
	"fmt"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// leaseName is leader.Lease, which this layer may not import.
const leaseName = "slipway"

// checkLease refuses a namespace that another server runs. The pods would be its
// replicas, and could take over without its flags and the folders of its machine.
func checkLease(ctx context.Context, kube kubernetes.Interface, namespace string) error {
	lease, err := kube.CoordinationV1().Leases(namespace).Get(ctx, leaseName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return fmt.Errorf("looking for a server in namespace %s: %w", namespace, err)
	}
	if host, held := foreignHolder(lease.Spec, time.Now()); held {
		return fmt.Errorf("namespace %s already has a server, on %s, that 'slipway install' did not make: it holds the Lease %q. "+
			"A cluster of 'slipway up' or 'slipway node run' needs no install; otherwise stop that server first", namespace, host, leaseName)
	}
	return nil
}

// foreignHolder returns the host of a server that holds the Lease now, unless that is a pod of the Deployment.
func foreignHolder(lease coordinationv1.LeaseSpec, now time.Time) (host string, held bool) {
	if lease.HolderIdentity == nil || *lease.HolderIdentity == "" || lease.RenewTime == nil || lease.LeaseDurationSeconds == nil {
		return "", false
	}
	host, _, _ = strings.Cut(*lease.HolderIdentity, "_")
	end := lease.RenewTime.Add(time.Duration(*lease.LeaseDurationSeconds) * time.Second)
	return host, now.Before(end) && !strings.HasPrefix(host, Name+"-")
}
