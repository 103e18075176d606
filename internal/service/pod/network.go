package pod

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"slipway.dev/slipway/internal/api/slipway"
)

// NetworkService names the headless Service under which a network's names are. Slipway's DNS knows the prefix.
func NetworkService(network string) string { return "net-" + network }

// Protocol gives a port's protocol as Kubernetes writes it.
func Protocol(port slipway.Port) corev1.Protocol {
	return corev1.Protocol(strings.ToUpper(cmp.Or(port.Protocol, "tcp")))
}

func (b *builder) network() {
	spec := &b.Pod.Spec
	var searches []string
	for _, attachment := range b.Template.Spec.Networks {
		if attachment.Network == slipway.HostNetwork {
			spec.HostNetwork, spec.DNSPolicy = true, corev1.DNSClusterFirstWithHostNet
			continue
		}
		b.Pod.Labels[slipway.LabelNetworkPrefix+attachment.Network] = "true"
		searches = append(searches, NetworkService(attachment.Network)+"."+b.Service.Namespace+".svc."+b.Cluster.Domain)
	}
	if b.Internal {
		b.Pod.Labels[LabelInternal] = "true"
	}
	b.resolver(searches)
	for _, line := range b.spec.Hosts {
		words := strings.Fields(strings.ToLower(line))
		if words[0] == slipway.HostGateway && b.Node != nil {
			words[0] = b.Node.Address.String()
		}
		spec.HostAliases = append(spec.HostAliases, corev1.HostAlias{IP: words[0], Hostnames: words[1:]})
	}
	if !spec.HostNetwork {
		b.hostname()
		b.hostPorts()
	}
}

func (b *builder) hostname() {
	wanted := b.expand(b.spec.Hostname)
	name := strings.ReplaceAll(strings.ToLower(wanted), "_", "-")
	if name != wanted {
		b.warn("hostname: Kubernetes allows no capitals or underscores, so they become small letters and hyphens")
	}
	if name == "" || len(validation.IsDNS1123Label(name)) == 0 {
		b.Pod.Spec.Hostname = name
	} else {
		b.Pod.Spec.HostnameOverride = &name
	}
}

func (b *builder) hostPorts() {
	chosen := b.Task.Task.HostPorts
	for _, port := range b.Template.HostPorts {
		if port.Published == 0 && len(chosen) > 0 {
			port.Published, chosen = chosen[0], chosen[1:]
		}
		b.container.Ports = append(b.container.Ports, corev1.ContainerPort{
			ContainerPort: port.Target, HostPort: port.Published, HostIP: port.HostIP, Protocol: Protocol(port),
		})
	}
}

// resolver puts the task's networks first in the search list, so that a Service of the namespace cannot hide a name.
func (b *builder) resolver(networks []string) {
	wanted := cmp.Or(b.spec.DNS, &slipway.DNS{})
	config := &corev1.PodDNSConfig{Nameservers: wanted.Nameservers, Searches: slices.Concat(networks, wanted.Search)}
	for _, option := range wanted.Options {
		name, value, has := strings.Cut(option, ":")
		config.Options = append(config.Options, corev1.PodDNSConfigOption{Name: name})
		if has {
			config.Options[len(config.Options)-1].Value = &value
		}
	}
	b.Pod.Spec.DNSConfig = config
	switch {
	case len(networks) == 0 && len(wanted.Nameservers) > 0:
		b.Pod.Spec.DNSPolicy = corev1.DNSNone
	case len(networks) > 0 && b.Cluster.DNS != "":
		b.Pod.Spec.DNSPolicy = corev1.DNSNone
		config.Nameservers = append([]string{b.Cluster.DNS}, wanted.Nameservers[:min(2, len(wanted.Nameservers))]...)
		config.Searches = append(config.Searches, b.Service.Namespace+".svc."+b.Cluster.Domain, "svc."+b.Cluster.Domain, b.Cluster.Domain)
		if !slices.ContainsFunc(config.Options, func(o corev1.PodDNSConfigOption) bool { return o.Name == "ndots" }) {
			config.Options = append(config.Options, corev1.PodDNSConfigOption{Name: "ndots", Value: new("5")})
		}
	}
	if len(networks) > 0 && len(wanted.Nameservers) > 0 {
		b.warn("dns: the servers are asked only when cluster DNS, which knows the services, does not answer")
	}
}
