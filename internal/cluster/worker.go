//go:build linux

package cluster

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"

	"k8s.io/client-go/rest"

	"slipway.dev/slipway/internal/cluster/host"
	"slipway.dev/slipway/internal/cluster/membership"
	"slipway.dev/slipway/internal/cluster/network"
	"slipway.dev/slipway/internal/cluster/roster"
	"slipway.dev/slipway/internal/cluster/supervisor"
)

// assembleWorker has every component call loopback, as on a manager. There a relay leads to a manager that answers.
func (m *machine) assembleWorker(ctx context.Context, ticket membership.Ticket) error {
	if ticket.Credentials == nil {
		return errors.New("the manager sent no credentials")
	}
	m.credentials.Store(ticket.Credentials)
	config := m.followCredentials().Member.RESTConfig()
	members, membersErr := roster.New(config)
	client, err := rest.HTTPClientFor(config)
	if err := errors.Join(membersErr, err); err != nil {
		return err
	}
	local := netip.AddrPortFrom(loopback, m.Settings.APIPort)
	f := &follower{machine: m, roster: members, issued: issuedNow(ticket.KeysRevision, ticket.Lifetime, ticket.Credentials.Expires())}
	check := func(ctx context.Context, address netip.AddrPort) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+address.String()+"/readyz", nil)
		if err != nil {
			return err
		}
		reply, err := client.Do(request)
		if err != nil {
			if errors.As(err, new(*tls.CertificateVerificationError)) {
				f.refused.Store(true)
			}
			return err
		}
		f.refused.Store(reply.StatusCode == http.StatusUnauthorized || reply.StatusCode == http.StatusForbidden)
		if _ = reply.Body.Close(); reply.StatusCode != http.StatusOK {
			return fmt.Errorf("it answered %s", reply.Status)
		}
		return nil
	}
	m.components = append(m.components, supervisor.Component{
		Name: apiRelay,
		Run: func(ctx context.Context) error {
			socket, err := host.Listen("tcp", local)
			if err == nil {
				(&network.Failover{Servers: m.apiServers, Check: check}).Serve(ctx, socket.(net.Listener))
			}
			return err
		},
		Ready: func(ctx context.Context) error { return check(ctx, local) },
	})
	m.addFollower(f, apiRelay, nil)
	return m.addNode(ctx, apiRelay)
}

func (m *machine) apiServers() (addresses []netip.AddrPort) {
	for _, manager := range m.record.get().Managers {
		addresses = append(addresses, manager.API)
	}
	return addresses
}
