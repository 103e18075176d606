// Package expose plans the objects by which tasks are found and reached: DNS
// names, NetworkPolicies and load balancers. It makes no requests.
//
// Each network is a headless Service with no selector. Every service on it
// adds endpoints whose hostnames are its names, and a task searches the
// Services of its networks. So a name means something only on its network, as
// in Swarm, and stacks can share a namespace.
package expose

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"slipway.dev/slipway/internal/api/slipway"
	"slipway.dev/slipway/internal/service/orchestrate"
	"slipway.dev/slipway/internal/service/pod"
)

const maxEndpoints = 1000

// spelling is the one that the DNS of Slipway's clusters gives to a query.
var spelling = strings.NewReplacer("_", "-u-", ".", "-d-")

// Names is how a service is found.
type Names struct {
	Slices []*discoveryv1.EndpointSlice
	// Services answer for tasks.NAME where DNS is not Slipway's.
	Services []*corev1.Service
	Warnings []string
}

// NamesOf plans the names of a service's running tasks. hostname gives a task's own.
func NamesOf(service *slipway.StackService, own bool, hostname func(*slipway.Task) string) Names {
	var names Names
	spec := service.Status.Current
	endpoints := map[string][]discoveryv1.Endpoint{}
	add := func(under, name string, task *slipway.Task) {
		endpoints[under] = append(endpoints[under], discoveryv1.Endpoint{Addresses: []string{task.Address}, Hostname: &name})
	}
	for _, attachment := range spec.Task.Networks {
		for _, alias := range attachment.Aliases {
			switch label := spell(alias, own); {
			case label == "":
				names.Warnings = append(names.Warnings, fmt.Sprintf("networks.aliases: %s cannot be made a DNS name", alias))
			case !own && label != strings.ToLower(alias):
				names.Warnings = append(names.Warnings, fmt.Sprintf("the name %s resolves only on Slipway's own clusters; here, use %s", alias, label))
			case !own && len(validation.IsDNS1035Label(label)) == 0 && !slices.ContainsFunc(names.Services, func(s *corev1.Service) bool { return s.Name == label }):
				names.Services = append(names.Services, headless(pod.Owned(service, label)))
			}
		}
	}
	for i := range service.Status.Tasks {
		task := &service.Status.Tasks[i]
		if !orchestrate.Wanted(task) || task.State != slipway.TaskRunning || task.Address == "" {
			continue
		}
		for _, attachment := range service.Status.Template(task.Template).Spec.Networks {
			labels := map[string]bool{}
			for _, name := range append([]string{spec.Name, hostname(task)}, attachment.Aliases...) {
				labels[spell(name, own)] = true
			}
			for _, label := range slices.Sorted(maps.Keys(labels)) {
				if label != "" && attachment.Network != slipway.HostNetwork {
					add(pod.NetworkService(attachment.Network), label, task)
				}
			}
		}
		for _, short := range names.Services {
			add(short.Name, "tasks", task)
		}
	}
	for _, under := range slices.Sorted(maps.Keys(endpoints)) {
		for part := range slices.Chunk(endpoints[under], maxEndpoints) {
			meta := pod.Owned(service, service.Name+"-"+slipway.ID(fmt.Sprint(service.Name, "/", under, "/", len(names.Slices)))[:8])
			meta.Labels[discoveryv1.LabelServiceName], meta.Labels[discoveryv1.LabelManagedBy] = under, "services.slipway.dev"
			meta.Labels[corev1.IsHeadlessService] = ""
			kind := discoveryv1.AddressTypeIPv4
			if strings.Contains(part[0].Addresses[0], ":") {
				kind = discoveryv1.AddressTypeIPv6
			}
			names.Slices = append(names.Slices, &discoveryv1.EndpointSlice{ObjectMeta: meta, AddressType: kind, Endpoints: part})
		}
	}
	return names
}

// spell gives the DNS label for a name, or "" if there is none.
func spell(name string, own bool) string {
	label := strings.NewReplacer("_", "-", ".", "-").Replace(strings.ToLower(name))
	if own {
		label = spelling.Replace(strings.ToLower(name))
	}
	if len(validation.IsDNS1123Label(label)) > 0 {
		return ""
	}
	return label
}

func headless(meta metav1.ObjectMeta) *corev1.Service {
	return &corev1.Service{ObjectMeta: meta, Spec: corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone}}
}

func ingressPorts(service *slipway.StackService) []slipway.Port {
	return slices.DeleteFunc(slices.Clone(service.Status.Ports), func(p slipway.Port) bool {
		return cmp.Or(p.Mode, slipway.PublishIngress) != slipway.PublishIngress
	})
}
