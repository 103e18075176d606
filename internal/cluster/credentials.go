//go:build linux

package cluster

import (
	"context"
	"log/slog"
	"net/netip"

	"slipway.dev/slipway/internal/api/clusterapi"
	"slipway.dev/slipway/internal/cluster/controlplane"
	"slipway.dev/slipway/internal/cluster/membership"
	"slipway.dev/slipway/internal/cluster/network"
	"slipway.dev/slipway/internal/cluster/node"
	"slipway.dev/slipway/internal/cluster/pki"
)

// followCredentials returns the node's credentials, in a form whose clients go on to those that replace them.
func (m *machine) followCredentials() membership.Credentials {
	credentials := *m.credentials.Load()
	for i, access := range credentials.Accesses() {
		*access = access.Following(func() pki.Access { return *m.credentials.Load().Accesses()[i] })
	}
	return credentials
}

// ownCredentials are a manager's for its node. It does not depend on an external CA: it holds the authorities anyway.
func (m *machine) ownCredentials(ctx context.Context, manager controlplane.Config, external bool) (membership.Credentials, error) {
	if external {
		credentials, err := issue(ctx, manager, m.Settings.NodeName, m.fingerprint(), m.network().Address())
		if err == nil {
			return credentials, nil
		}
		slog.Warn("signing this manager's node certificates here", "error", err)
	}
	keys := *manager.Keys
	keys.External, manager.Keys = nil, &keys
	return issue(ctx, manager, m.Settings.NodeName, m.fingerprint(), m.network().Address())
}

// equip gives a worker what a manager gives itself.
func equip(ctx context.Context, manager controlplane.Config, desk *membership.Desk, member *clusterapi.ClusterMember) (membership.Credentials, error) {
	subnet, err := netip.ParsePrefix(member.Spec.Subnet)
	if err == nil {
		err = publishDNS(ctx, desk, member)
	}
	if err != nil {
		return membership.Credentials{}, err
	}
	manager.Ports.API = uint16(member.Spec.APIPort)
	return issue(ctx, manager, member.Name, member.Spec.Key, network.Peer{Subnet: subnet}.Address())
}

func issue(ctx context.Context, manager controlplane.Config, name string, key clusterapi.Fingerprint, address netip.Addr) (_ membership.Credentials, err error) {
	sign := func(subject pki.Subject) (pair pki.Pair) {
		if subject.Lifetime = manager.Tuning.Lifetime(); err == nil {
			pair, err = manager.Keys.IssueForNode(ctx, subject)
		}
		return pair
	}
	access := func(user string, groups ...string) pki.Access {
		return manager.AccessWith(sign(pki.Subject{Name: user, Groups: append(groups, controlplane.NodeGroup(key)), Client: true}))
	}
	user := "system:node:" + name
	credentials := membership.Credentials{
		Node: node.Credentials{
			Kubelet: access(user, "system:nodes"), Proxy: access("system:kube-proxy"), DNS: access(dnsUser),
			// For its address alone: with a name of the API server's, it could pose as that.
			Serving: sign(pki.Subject{Name: user, Hosts: []string{address.String()}}),
			Clients: manager.Keys.Client.Bundle, TokenEpoch: manager.Keys.TokenEpoch,
		},
		Member: access(memberUser), Volumes: access(volumesUser), Balancer: access(balancerUser),
	}
	return credentials, err
}
