//go:build linux

package cluster

import (
	"context"
	"errors"
	"net/netip"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metaapply "k8s.io/client-go/applyconfigurations/meta/v1"
	"k8s.io/client-go/kubernetes"

	"slipway.dev/slipway/internal/api/clusterapi"
	"slipway.dev/slipway/internal/cluster/controlplane"
	"slipway.dev/slipway/internal/cluster/loadbalancer"
	"slipway.dev/slipway/internal/cluster/membership"
	"slipway.dev/slipway/internal/cluster/network"
	"slipway.dev/slipway/internal/cluster/node"
	"slipway.dev/slipway/internal/cluster/roster"
	"slipway.dev/slipway/internal/cluster/supervisor"
	"slipway.dev/slipway/internal/cluster/volume"
)

const (
	dnsUser      = "system:slipway:dns"
	volumesUser  = "system:slipway:volumes"
	balancerUser = "system:slipway:load-balancer"
	memberUser   = "system:slipway:member"
)

var nodeGrants = []controlplane.Grant{
	{User: dnsUser, Rules: node.DNSRules},
	{User: node.PolicyUser, Rules: node.PolicyRules},
	{User: volumesUser, Rules: volume.Rules},
	{User: balancerUser, Rules: loadbalancer.Rules},
	{User: memberUser, Rules: []rbacv1.PolicyRule{{
		APIGroups: []string{clusterapi.GroupVersion.Group}, Verbs: []string{"list", "watch"},
		Resources: []string{clusterapi.MemberResource.Resource, clusterapi.SettingsResource.Resource},
	}, {
		APIGroups: []string{""}, Verbs: []string{"list", "watch"}, Resources: []string{"nodes"}, // for their WireGuard keys
	}}},
}

// addOwnNode is addNode for a manager, which issues its own credentials.
func (m *machine) addOwnNode(ctx context.Context) error {
	credentials, credentialsErr := m.ownCredentials(ctx, m.manager, false)
	client, err := m.manager.SupervisorClient()
	if err := errors.Join(credentialsErr, err); err != nil {
		return err
	}
	m.credentials.Store(&credentials)
	if err := m.addNode(ctx, controlplane.Roles); err != nil {
		return err
	}
	m.components = append(m.components, supervisor.Component{Name: "role", Needs: []string{node.Kubelet}, Ready: func(ctx context.Context) error {
		return (&roster.Roster{Kube: client}).MarkManager(ctx, m.Settings.NodeName, true)
	}})
	return nil
}

// addNode adds what runs pods. api names the component after which the API server accepts the credentials.
func (m *machine) addNode(ctx context.Context, api string) error {
	r, credentials, granted := m.record.get(), m.followCredentials(), []string{api}
	config := node.Config{
		Dir: m.Dir, Engine: m.Engine, Name: m.Settings.NodeName, Domain: controlplane.Domain,
		Network: m.network(), Listen: m.Settings.Listen.Addr(),
		Registries: m.Settings.Registries, ProxyEnv: m.Settings.outboundEnv(),
		Credentials: credentials.Node, Needs: granted,
		Heartbeat: r.Tuning.Heartbeat.Duration, Conformance: r.Cluster.Conformance,
	}
	if m.node == nil {
		prepared, err := node.Prepare(ctx, config)
		if err != nil {
			return errors.Join(err, m.releaseHost())
		}
		m.node = prepared
	}
	m.node.Config = config
	components, err := m.node.Components()
	volumes, volumesErr := kubernetes.NewForConfig(credentials.Volumes.RESTConfig())
	balancer, balancerErr := kubernetes.NewForConfig(credentials.Balancer.RESTConfig())
	if err := errors.Join(err, volumesErr, balancerErr); err != nil {
		return err
	}
	// A manager's ports too, since any worker may be promoted.
	reserved := map[loadbalancer.Port]string{}
	for _, port := range m.listeners() {
		reserved[loadbalancer.Port{Protocol: corev1.Protocol(port.protocol), Number: int32(port.address.Port())}] = "the cluster's " + port.component
	}
	m.components = append(append(m.components, components...),
		supervisor.Component{Name: "volumes", Needs: granted, Run: volume.Provisioner{
			Client: volumes, Node: m.node.Name, Dir: m.Dir.Path("volumes"),
		}.Run},
		supervisor.Component{Name: "load-balancer", Needs: []string{following}, Run: loadbalancer.Balancer{
			Client: balancer, Address: config.Network.Address(), Listen: config.Listen, Reserved: reserved, Underlay: r.Address, Foreign: m.isPeer,
		}.Run},
	)
	return nil
}

func publishDNS(ctx context.Context, desk *membership.Desk, member *clusterapi.ClusterMember) error {
	subnet, err := netip.ParsePrefix(member.Spec.Subnet)
	if err != nil {
		return err
	}
	owner := metaapply.OwnerReference().WithAPIVersion(clusterapi.GroupVersion.String()).WithKind("ClusterMember").WithName(member.Name).WithUID(member.UID)
	return node.Config{Name: member.Name, Network: network.Network{Ranges: desk.Cluster.Ranges, Subnet: subnet}}.PublishDNS(ctx, desk.Roster.Kube, controlplane.Apply, owner)
}
