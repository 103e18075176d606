package incluster

import (
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway.dev/slipway/internal/server/leader"
)

func TestTheLeaseIsTheServers(t *testing.T) {
	if leaseName != leader.Lease {
		t.Errorf("install looks at the Lease %q, and the server holds %q", leaseName, leader.Lease)
	}
}

func TestOnlyALiveForeignHolderIsInTheWay(t *testing.T) {
	now := time.Now()
	for _, c := range []struct {
		holder string
		age    time.Duration
		want   bool
	}{
		{"laptop_ABC", time.Second, true},
		{"laptop_ABC", time.Minute, false},
		{"slipway-server-5d8f7-x2x9k_ABC", time.Second, false},
		{"", 0, false},
	} {
		lease := coordinationv1.LeaseSpec{HolderIdentity: &c.holder, RenewTime: &metav1.MicroTime{Time: now.Add(-c.age)}, LeaseDurationSeconds: new(int32(20))}
		if _, held := foreignHolder(lease, now); held != c.want {
			t.Errorf("%q, renewed %s ago: held is %t", c.holder, c.age, held)
		}
	}
}
