//go:build linux

package loadbalancer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Port is a port number of one protocol.
type Port struct {
	Protocol corev1.Protocol
	Number   int32
}

func (p Port) String() string { return fmt.Sprintf("%s port %d", p.Protocol, p.Number) }

func ports(service *corev1.Service) []Port {
	var all []Port
	for _, port := range service.Spec.Ports {
		all = append(all, Port{port.Protocol, port.Port})
	}
	return all
}

// ours leaves a Service that names a class to the controller of that class.
func ours(service *corev1.Service) bool {
	return service.Spec.Type == corev1.ServiceTypeLoadBalancer && service.Spec.LoadBalancerClass == nil
}

func title(service *corev1.Service) string {
	return "the Service " + service.Namespace + "/" + service.Name
}

// verdict gives a Service all of its ports, or none and the reason.
type verdict struct {
	service *corev1.Service
	refusal error
}

// plan shares out the ports. holder tells which Service has a port at present,
// and take gets a Service's ports from the host. A port is never taken from a
// Service that still wants it; otherwise those that answer already come first, then the oldest.
func plan(services []*corev1.Service, reserved map[Port]string, holder func(Port) *corev1.Service, take func(*corev1.Service) error) []verdict {
	taken := map[Port]string{}
	for _, service := range services {
		for _, port := range service.Spec.Ports {
			// A Service's own node port leads to the same pods.
			if port.NodePort != 0 && (port.NodePort != port.Port || !ours(service)) {
				taken[Port{port.Protocol, port.NodePort}] = "a node port of " + title(service)
			}
		}
	}
	maps.Copy(taken, reserved)

	wanting := slices.DeleteFunc(slices.Clone(services), func(s *corev1.Service) bool { return !ours(s) })
	slices.SortFunc(wanting, func(a, b *corev1.Service) int {
		return cmp.Or(
			cmp.Compare(min(len(b.Status.LoadBalancer.Ingress), 1), min(len(a.Status.LoadBalancer.Ingress), 1)),
			a.CreationTimestamp.Compare(b.CreationTimestamp.Time),
			cmp.Compare(title(a), title(b)))
	})
	var verdicts []verdict
	for _, service := range wanting {
		var refusal error
		for _, port := range ports(service) {
			if other := holder(port); other != nil && other.UID != service.UID {
				refusal = fmt.Errorf("%s is held by %s", port, title(other))
			} else if by := taken[port]; by != "" {
				refusal = fmt.Errorf("%s is held by %s", port, by)
			}
		}
		if refusal == nil {
			refusal = take(service)
		}
		if refusal == nil {
			for _, port := range ports(service) {
				taken[port] = title(service)
			}
		}
		verdicts = append(verdicts, verdict{service, refusal})
	}
	return verdicts
}
