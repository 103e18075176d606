package expose

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"slipway.dev/slipway/internal/api/slipway"
	"slipway.dev/slipway/internal/service/pod"
)

// ownDNSPort is where the DNS of Slipway's clusters listens. It is a process of the node, which no pod selector names.
const ownDNSPort = 10053

// Policy closes a service's tasks to all, but for their published ports. Their networks' policies let their peers in.
func Policy(service *slipway.StackService) *networkingv1.NetworkPolicy {
	policy := &networkingv1.NetworkPolicy{ObjectMeta: pod.Owned(service, "service-"+service.Name), Spec: networkingv1.NetworkPolicySpec{
		PodSelector: metav1.LabelSelector{MatchLabels: map[string]string{slipway.LabelService: service.Name}},
		PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeIngress},
	}}
	published := slices.Clone(service.Status.Ports)
	// A task that an update has yet to replace still has its own host ports.
	for _, template := range service.Status.Templates {
		if slices.ContainsFunc(service.Status.Tasks, func(t slipway.Task) bool { return t.Template == template.Name && !t.State.Ended() }) {
			published = append(published, template.HostPorts...)
		}
	}
	var ports []networkingv1.NetworkPolicyPort
	for _, port := range published {
		if !slices.ContainsFunc(ports, func(p networkingv1.NetworkPolicyPort) bool {
			return p.Port.IntVal == port.Target && *p.Protocol == pod.Protocol(port)
		}) {
			ports = append(ports, policyPort(pod.Protocol(port), port.Target))
		}
	}
	if len(ports) > 0 {
		policy.Spec.Ingress = []networkingv1.NetworkPolicyIngressRule{{Ports: ports}}
	}
	return policy
}

func policyPort(protocol corev1.Protocol, number int32) networkingv1.NetworkPolicyPort {
	return networkingv1.NetworkPolicyPort{Protocol: &protocol, Port: new(intstr.FromInt32(number))}
}

// Network plans the Service that holds a network's names, and the policies that join its members.
func Network(network *slipway.StackNetwork, own bool) (*corev1.Service, []*networkingv1.NetworkPolicy) {
	owned := func(name string) metav1.ObjectMeta {
		return metav1.ObjectMeta{
			Name: name, Namespace: network.Namespace, Labels: map[string]string{},
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(network, slipway.GroupVersion.WithKind("StackNetwork"))},
		}
	}
	member := map[string]string{slipway.LabelNetworkPrefix + network.Name: "true"}
	members := []networkingv1.NetworkPolicyPeer{{PodSelector: &metav1.LabelSelector{MatchLabels: member}}}
	// Another pod that joins by the label is not closed off by it.
	having := func(label string) metav1.LabelSelector {
		return metav1.LabelSelector{MatchLabels: member, MatchExpressions: []metav1.LabelSelectorRequirement{{Key: label, Operator: metav1.LabelSelectorOpExists}}}
	}
	policies := []*networkingv1.NetworkPolicy{{ObjectMeta: owned("network-" + network.Name), Spec: networkingv1.NetworkPolicySpec{
		PodSelector: having(slipway.LabelTask),
		PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeIngress},
		Ingress:     []networkingv1.NetworkPolicyIngressRule{{From: members}},
	}}}
	if network.Spec.Internal {
		port, servers := int32(ownDNSPort), []networkingv1.NetworkPolicyPeer(nil)
		if !own {
			port, servers = 53, []networkingv1.NetworkPolicyPeer{{NamespaceSelector: &metav1.LabelSelector{}}}
		}
		policies = append(policies, &networkingv1.NetworkPolicy{ObjectMeta: owned("internal-" + network.Name), Spec: networkingv1.NetworkPolicySpec{
			PodSelector: having(pod.LabelInternal),
			PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeEgress},
			Egress: []networkingv1.NetworkPolicyEgressRule{
				{To: members},
				{To: servers, Ports: []networkingv1.NetworkPolicyPort{policyPort(corev1.ProtocolUDP, port), policyPort(corev1.ProtocolTCP, port)}},
			},
		}})
	}
	return headless(owned(pod.NetworkService(network.Name))), policies
}
