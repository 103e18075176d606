package expose

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"slipway.dev/slipway/internal/api/slipway"
	"slipway.dev/slipway/internal/service/pod"
)

// Swarm's range for ingress ports that name no number.
const (
	firstChosenPort = 30000
	lastChosenPort  = 32767
)

// Publish numbers the spec's ports. One that was chosen before stays. claim reports whether a number was free, and takes it.
func Publish(wanted, before []slipway.Port, claim func(int32) bool) []slipway.Port {
	ports, before := slices.Clone(wanted), slices.Clone(before)
	for i := range ports {
		port := &ports[i]
		port.Protocol, port.Mode = cmp.Or(port.Protocol, "tcp"), cmp.Or(port.Mode, slipway.PublishIngress)
		if port.Published != 0 || port.Mode == slipway.PublishHost {
			continue
		}
		named := func(number int32) bool {
			return slices.ContainsFunc(ports, func(p slipway.Port) bool { return p.Published == number })
		}
		if j := slices.IndexFunc(before, func(p slipway.Port) bool {
			return p.Target == port.Target && p.Protocol == port.Protocol && p.Mode == port.Mode && !named(p.Published)
		}); j >= 0 {
			port.Published = before[j].Published
		}
		for number := int32(firstChosenPort); port.Published == 0 && number <= lastChosenPort; number++ {
			if !named(number) && claim(number) {
				port.Published = number
			}
		}
	}
	return ports
}

// LoadBalancer plans the Service behind the ingress ports. It is nil if there are none.
func LoadBalancer(service *slipway.StackService) *corev1.Service {
	balancer := &corev1.Service{ObjectMeta: pod.Owned(service, service.Name+"-ingress"), Spec: corev1.ServiceSpec{
		Type: corev1.ServiceTypeLoadBalancer, Selector: map[string]string{slipway.LabelService: service.Name},
	}}
	for _, port := range ingressPorts(service) {
		balancer.Spec.Ports = append(balancer.Spec.Ports, corev1.ServicePort{
			Name: fmt.Sprint(port.Protocol, "-", port.Published), Protocol: pod.Protocol(port), Port: port.Published, TargetPort: intstr.FromInt32(port.Target),
		})
	}
	if len(balancer.Spec.Ports) == 0 {
		return nil
	}
	return balancer
}

// PortsClosed begins the message of a service whose load balancer has no address.
const PortsClosed = "the ingress ports are not open yet: another service or a program of the node may hold one"
