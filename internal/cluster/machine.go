//go:build linux

package cluster

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"time"

	"slipway.dev/slipway/internal/cluster/controlplane"
	"slipway.dev/slipway/internal/cluster/datadir"
	"slipway.dev/slipway/internal/cluster/host"
	"slipway.dev/slipway/internal/cluster/network"
	"slipway.dev/slipway/internal/cluster/node"
	"slipway.dev/slipway/internal/cluster/supervisor"
)

// machine gathers the components of the roles that this machine has.
type machine struct {
	Options
	manager    controlplane.Config
	node       *node.Node // nil if no pods run here
	components []supervisor.Component
}

func (o Options) network() network.Network {
	return network.Network{Owner: o.Dir.ID(), Ranges: o.Settings.Ranges, Subnet: o.Settings.Ranges.FirstSubnet()}
}

func (o Options) ports() controlplane.Ports {
	ports := controlplane.DefaultPorts
	ports.API = o.Settings.APIPort
	return ports
}

func (m *machine) assemble(ctx context.Context) error {
	keys, err := controlplane.OpenKeyring(m.Dir)
	if err != nil {
		return err
	}
	m.manager = controlplane.Config{
		Dir: m.Dir, Engine: m.Engine, Keys: keys, Name: m.Settings.NodeName, Ports: m.ports(),
		Hosts: m.Settings.hosts(), ServiceRange: m.Settings.Ranges.Services,
		Grants: []controlplane.Grant{{User: serverUser, Role: "cluster-admin"}, {User: adminImpersonation, Role: "cluster-admin"}},
	}
	if listen := m.Settings.Listen.Addr(); listen.IsUnspecified() {
		m.manager.Bind = listen
	}
	if m.WithNode() {
		m.manager.Advertise = m.network().Address()
		m.manager.Grants = append(m.manager.Grants, nodeGrants...)
	}
	if m.components, err = m.manager.Components(); err != nil {
		return err
	}
	if err := m.writeKubeconfig(); err != nil {
		return err
	}
	m.addRelay()
	m.addDockerSocket()
	if m.WithNode() {
		if err := m.addNode(ctx); err != nil {
			return err
		}
	}
	return m.addServer()
}

func (m *machine) close() {
	if m.node != nil {
		_ = m.node.Close()
	}
}

func (m *machine) describe() Status {
	status := Status{
		DataDir:    m.Dir,
		Engine:     m.Engine,
		StartedAt:  time.Now().UTC().Truncate(time.Second),
		Server:     m.Settings.serverURL(),
		Kubernetes: "https://" + netip.AddrPortFrom(loopback, m.Settings.APIPort).String(),
	}
	if m.node != nil {
		status.Node = &NodeStatus{Name: m.node.Name, Address: m.node.Network.Address(), Snapshotter: m.node.Snapshotter}
	}
	return status
}

func (m *machine) writeKubeconfig() error {
	admin, err := m.manager.Access(controlplane.AdminUser)
	if err != nil {
		return err
	}
	kubeconfig, err := admin.Kubeconfig()
	if err != nil {
		return err
	}
	if err := (datadir.File{Data: kubeconfig, Owner: m.Settings.Caller}).Write(m.Dir.Kubeconfig()); err != nil {
		return err
	}
	// The folder as well, because kubectl makes a lock file beside the kubeconfig.
	return chown(m.Dir.Path("client"), m.Settings.Caller)
}

// addRelay serves the API on the addresses that need it besides loopback, since the API server binds only one.
func (m *machine) addRelay() {
	addresses := slices.DeleteFunc([]netip.Addr{m.manager.Advertise, m.Settings.Listen.Addr()}, func(a netip.Addr) bool {
		return !a.IsValid() || a == loopback || m.manager.Bind.IsUnspecified()
	})
	if len(addresses) == 0 {
		return
	}
	port := m.Settings.APIPort
	relay := supervisor.Component{Name: "api-relay"}
	relay.Run = func(ctx context.Context) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		for _, address := range addresses {
			socket, err := host.Listen("tcp", netip.AddrPortFrom(address, port))
			if err != nil {
				return err
			}
			go network.Relay(ctx, socket.(net.Listener), func(net.Conn) netip.AddrPort { return netip.AddrPortFrom(loopback, port) })
		}
		<-ctx.Done()
		return nil
	}
	relay.Ready = func(ctx context.Context) (err error) {
		for _, address := range addresses {
			conn, dialErr := new(net.Dialer).DialContext(ctx, "tcp", netip.AddrPortFrom(address, port).String())
			if err = errors.Join(err, dialErr); dialErr == nil {
				_ = conn.Close()
			}
		}
		return err
	}
	m.components = append(m.components, relay)
}
