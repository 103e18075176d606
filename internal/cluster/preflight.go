//go:build linux

package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"slipway.dev/slipway/internal/cluster/controlplane"
	"slipway.dev/slipway/internal/cluster/host"
	"slipway.dev/slipway/internal/cluster/network"
	"slipway.dev/slipway/internal/cluster/node"
	"slipway.dev/slipway/internal/cluster/wireguard"
)

const (
	diskForControlPlane = 256 << 20
	diskForNode         = 1 << 30 // kubelet evicts every pod below 500 MiB
)

// preflight settles the address ranges, and reports every reason why the cluster could not run here.
func (o *Options) preflight(ctx context.Context, notice func(string)) error {
	if !o.NoNode && !host.Root() {
		notice("Not root: starting the control plane alone, so no pod can run. For a node, run 'sudo slipway up'.")
	}
	if err := o.settleRanges(notice); err != nil {
		return err
	}
	problems := append(o.checkPorts(), o.checkDisk())
	if o.WithNode() {
		privileges := host.CheckPrivileges()
		problems = append(problems, privileges, host.CheckPrograms(), host.CheckCgroups())
		if privileges == nil {
			problems = append(problems, network.Check(ctx, o.Dir.ID()))
		}
	}
	if problems = slices.DeleteFunc(problems, func(err error) bool { return err == nil }); len(problems) > 0 {
		return fmt.Errorf("this machine is not ready for a cluster:\n  - %s", strings.ReplaceAll(errors.Join(problems...).Error(), "\n", "\n  - "))
	}
	for _, advice := range o.advice(ctx) {
		notice(advice)
	}
	return nil
}

func (o Options) checkDisk() error {
	if o.WithNode() {
		return host.CheckDisk(o.Dir.Path(), diskForNode)
	}
	return host.CheckDisk(o.Dir.Path(), diskForControlPlane)
}

func (o *Options) settleRanges(notice func(string)) error {
	uses, err := network.Uses()
	if err != nil {
		return err
	}
	s := &o.Settings
	if !hasEtcdData(o.Dir) && (s.Agent == nil || !exists(recordFile(o.Dir))) {
		if s.Ranges, err = s.Ranges.Fill(uses); err != nil {
			return err
		}
		if err := s.Ranges.Clash(uses); err != nil && o.WithNode() {
			return fmt.Errorf("%w; choose another with --pod-range or --service-range", err)
		}
		return nil
	}
	kept, err := LoadSettings(o.Dir)
	switch {
	case err != nil:
		return err
	case !s.Ranges.Pods.IsValid() || !s.Ranges.Services.IsValid():
		return fmt.Errorf("%s does not name the cluster's address ranges; give the ones that it had with --pod-range and --service-range", o.Dir.SettingsFile())
	case kept.Ranges.Pods.IsValid() && (kept.Ranges != s.Ranges || kept.NodeName != s.NodeName):
		return fmt.Errorf("this cluster has the node name %s, the pod range %s and the service range %s, which cannot change; for others, start afresh with 'slipway down --purge'",
			kept.NodeName, kept.Ranges.Pods, kept.Ranges.Services)
	}
	if err := s.Ranges.Clash(uses); err != nil && o.WithNode() {
		notice(fmt.Sprintf("Warning: %v. That network may be out of reach while the cluster runs.", err))
	}
	return nil
}

// listener is a port that the cluster holds.
type listener struct {
	component string
	protocol  string // as Kubernetes spells it
	address   netip.AddrPort
	flag      string // that moves it, if any
}

func (o Options) listeners() []listener {
	ports, listen := o.ports(), o.Settings.Listen
	local := func(port uint16) netip.AddrPort { return netip.AddrPortFrom(loopback, port) }
	serverFlag := "--listen"
	if o.Settings.Agent != nil {
		serverFlag = "--server-port"
	}
	all := []listener{
		{Server, "TCP", listen, serverFlag},
		{controlplane.APIServer, "TCP", netip.AddrPortFrom(listen.Addr(), ports.API), "--api-port"},
		{controlplane.APIServer, "TCP", local(ports.API), "--api-port"},
		{controlplane.Etcd, "TCP", local(ports.Etcd), ""},
		{controlplane.Etcd, "TCP", local(ports.EtcdPeer), ""},
		{controlplane.ControllerManager, "TCP", local(ports.ControllerManager), ""},
		{controlplane.Scheduler, "TCP", local(ports.Scheduler), ""},
	}
	if agent := o.Settings.Agent; agent != nil {
		all = append(all,
			listener{"agent", "TCP", agent.Listen, "--listen"},
			listener{controlplane.Authorizer, "TCP", local(ports.Authorizer), ""},
			listener{"overlay", "UDP", netip.AddrPortFrom(netip.IPv4Unspecified(), network.OverlayPort), ""})
		for _, port := range wireguard.Ports {
			all = append(all, listener{"WireGuard", "UDP", netip.AddrPortFrom(netip.IPv4Unspecified(), port), ""})
		}
	}
	if o.WithNode() {
		// The node's address does not exist yet, so only a holder of every address can be in the way.
		every := func(port uint16) netip.AddrPort { return netip.AddrPortFrom(netip.IPv4Unspecified(), port) }
		all = append(all,
			listener{node.Kubelet, "TCP", every(node.KubeletPort), ""},
			listener{node.DNS, "TCP", every(node.DNSPort), ""},
			listener{node.DNS, "UDP", every(node.DNSPort), ""})
	}
	return all
}

func (o Options) checkPorts() []error {
	var problems []error
	owners, failed := map[uint16]listener{}, map[uint16]bool{}
	for _, l := range o.listeners() {
		port := l.address.Port()
		if other, ok := owners[port]; ok && other.component != l.component {
			problems = append(problems, fmt.Errorf("%s and %s cannot both have port %d; change %s", other.component, l.component, port, cmp.Or(other.flag, l.flag)))
			continue
		}
		owners[port] = l
		err := host.CheckPort(strings.ToLower(l.protocol), l.address)
		if err == nil || failed[port] {
			continue
		}
		failed[port] = true
		switch {
		case errors.Is(err, host.ErrNoSuchAddress) && l.component != Server:
		case errors.Is(err, host.ErrNoSuchAddress):
			problems = append(problems, fmt.Errorf("%w; give another with --listen", err))
		case l.flag != "":
			problems = append(problems, fmt.Errorf("%w; stop that, or move %s with %s", err, l.component, l.flag))
		default:
			problems = append(problems, fmt.Errorf("%w, and %s needs it; if another Kubernetes or Slipway runs here, stop it first", err, l.component))
		}
	}
	if first := o.Settings.Listen.Port(); host.Root() && first < host.FirstUnprivilegedPort() {
		problems = append(problems, fmt.Errorf("the server runs without privileges, so it cannot have port %d; give %s a port from %d up", first, o.listeners()[0].flag, host.FirstUnprivilegedPort()))
	}
	return problems
}

func (o Options) advice(ctx context.Context) []string {
	var advice []string
	if o.WithNode() {
		advice = network.Advice(ctx)
	}
	for _, root := range o.Settings.FileRoots {
		if _, err := os.Stat(root); err != nil {
			advice = append(advice, fmt.Sprintf("Warning: the file root %s is gone, and is not allowed in this run.", root))
		} else if host.Root() && !host.Permits(root, serverAccount, unix.R_OK|unix.X_OK) {
			advice = append(advice, fmt.Sprintf("Warning: the server runs as user %d and cannot read the file root %s; open it with 'chmod -R o+rX'.", serverAccount.UID, root))
		}
	}
	if caller := o.Settings.Caller; caller != nil {
		if closed := host.ClosedAbove(o.Dir.Path("client"), *caller); closed != "" {
			advice = append(advice, fmt.Sprintf("Warning: user %d cannot enter %s, so clients will need sudo.", caller.UID, closed))
		}
	}
	return advice
}
