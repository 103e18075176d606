//go:build linux

package cluster

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"

	"slipway.dev/slipway/internal/cluster/controlplane"
	"slipway.dev/slipway/internal/cluster/loadbalancer"
	"slipway.dev/slipway/internal/cluster/node"
	"slipway.dev/slipway/internal/cluster/pki"
	"slipway.dev/slipway/internal/cluster/supervisor"
	"slipway.dev/slipway/internal/cluster/volume"
)

const (
	dnsUser      = "system:slipway:dns"
	volumesUser  = "system:slipway:volumes"
	balancerUser = "system:slipway:load-balancer"
)

var nodeGrants = []controlplane.Grant{
	{User: dnsUser, Rules: node.DNSRules},
	{User: node.PolicyUser, Rules: node.PolicyRules},
	{User: volumesUser, Rules: volume.Rules},
	{User: balancerUser, Rules: loadbalancer.Rules},
}

func (m *machine) addNode(ctx context.Context) error {
	credentials, err := m.nodeCredentials()
	if err != nil {
		return err
	}
	granted := []string{controlplane.Roles}
	prepared, err := node.Prepare(ctx, node.Config{
		Dir: m.Dir, Engine: m.Engine, Name: m.Settings.NodeName, Domain: controlplane.Domain,
		Network: m.network(), Listen: m.Settings.Listen.Addr(),
		Registries: m.Settings.Registries, ProxyEnv: m.Settings.outboundEnv(),
		Credentials: credentials, Needs: granted,
	})
	if err != nil {
		return err
	}
	m.node = prepared
	components, err := m.node.Components()
	manager, managerErr := m.manager.SupervisorClient()
	volumes, volumesErr := m.client(volumesUser)
	balancer, balancerErr := m.client(balancerUser)
	if err := errors.Join(err, managerErr, volumesErr, balancerErr); err != nil {
		return err
	}
	reserved := map[loadbalancer.Port]string{}
	for _, port := range m.listeners() {
		reserved[loadbalancer.Port{Protocol: corev1.Protocol(port.protocol), Number: int32(port.address.Port())}] = "the cluster's " + port.component
	}
	m.components = append(append(m.components, components...),
		supervisor.Component{Name: "defaults", Needs: granted, Ready: func(ctx context.Context) error {
			return errors.Join(m.node.PublishDNS(ctx, manager, controlplane.Apply), volume.EnsureClass(ctx, manager))
		}},
		supervisor.Component{Name: "volumes", Needs: granted, Run: volume.Provisioner{
			Client: volumes, Node: m.node.Name, Dir: m.Dir.Path("volumes"),
		}.Run},
		supervisor.Component{Name: "load-balancer", Needs: granted, Run: loadbalancer.Balancer{
			Client: balancer, Address: m.node.Network.Address(), Listen: m.node.Listen, Reserved: reserved,
		}.Run},
	)
	return nil
}

func (m *machine) nodeCredentials() (node.Credentials, error) {
	user := "system:node:" + m.Settings.NodeName
	kubelet, kubeletErr := m.manager.Access(user, "system:nodes")
	proxy, proxyErr := m.manager.Access("system:kube-proxy")
	dns, dnsErr := m.manager.Access(dnsUser)
	// For its address alone: with a name of the API server's, it could pose as that.
	serving, err := m.manager.Keys.Serving.Issue(pki.Subject{Name: user, Hosts: []string{m.network().Address().String()}})
	return node.Credentials{Kubelet: kubelet, Proxy: proxy, DNS: dns, Serving: serving, Clients: m.manager.Keys.Client.Bundle},
		errors.Join(kubeletErr, proxyErr, dnsErr, err)
}

func (m *machine) client(user string) (*kubernetes.Clientset, error) {
	access, err := m.manager.Access(user)
	if err != nil {
		return nil, err
	}
	return kubernetes.NewForConfig(access.RESTConfig())
}
