//go:build linux

package loadbalancer

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// TestPlanProperties edits random Services, and checks each plan against the one before it.
func TestPlanProperties(t *testing.T) {
	reserved, onHost, nodePort := Port{"TCP", 1}, Port{"TCP", 2}, Port{"UDP", 3}
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		services := []*corev1.Service{{Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeNodePort, Ports: []corev1.ServicePort{{Protocol: "UDP", Port: 9, NodePort: 3}}}}}
		for i := range 5 {
			name := fmt.Sprint("s", i)
			services = append(services, &corev1.Service{
				ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), CreationTimestamp: metav1.NewTime(time.Unix(random.Int64N(3), 0))},
				Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer},
			})
		}
		held := map[Port]*corev1.Service{}
		for range 20 {
			edited := services[1+random.IntN(5)]
			edited.Spec.Ports = nil
			for _, number := range random.Perm(7)[:1+random.IntN(2)] {
				edited.Spec.Ports = append(edited.Spec.Ports, corev1.ServicePort{Protocol: []corev1.Protocol{"TCP", "UDP"}[random.IntN(2)], Port: int32(number + 1)})
			}
			holder := func(port Port) *corev1.Service {
				if s := held[port]; s != nil && slices.Contains(ports(s), port) {
					return s
				}
				return nil
			}
			verdicts := plan(services, map[Port]string{reserved: "the cluster"}, holder, func(s *corev1.Service) error {
				if slices.Contains(ports(s), onHost) {
					return errors.New("in use")
				}
				return nil
			})
			next := map[Port]*corev1.Service{}
			for _, v := range verdicts {
				if answered := len(v.service.Status.LoadBalancer.Ingress) > 0; v.refusal != nil && answered && v.service != edited {
					t.Fatalf("seed %d: %s lost its ports through an edit of %s", seed, v.service.Name, edited.Name)
				}
				if v.service.Status.LoadBalancer.Ingress = nil; v.refusal != nil {
					continue
				}
				v.service.Status.LoadBalancer.Ingress = make([]corev1.LoadBalancerIngress, 1)
				for _, port := range ports(v.service) {
					if next[port] != nil || port == reserved || port == onHost || port == nodePort {
						t.Fatalf("seed %d: %s was given %s", seed, v.service.Name, port)
					}
					next[port] = v.service
				}
			}
			for _, v := range verdicts {
				if v.refusal != nil && !slices.ContainsFunc(ports(v.service), func(p Port) bool {
					return next[p] != nil || holder(p) != nil || p == reserved || p == onHost || p == nodePort
				}) {
					t.Fatalf("seed %d: %s was refused free ports: %v", seed, v.service.Name, v.refusal)
				}
			}
			held = next
		}
	}
}
