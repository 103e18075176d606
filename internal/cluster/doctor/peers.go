package doctor

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"syscall"

	"golang.org/x/sync/errgroup"

	"slipway.dev/slipway/internal/api/clusterapi"
	"slipway.dev/slipway/internal/cluster/wireguard"
)

const (
	etcdPeerPort = 2380
	kubeletPort  = 10250
)

// Door is a TLS port of another machine.
type Door struct {
	Name    string // such as "the node port of n1"
	Address netip.AddrPort
	Through string // the ports that a firewall must let through, if not its own
}

// doorsOf lists the ports that the machine with the key self must reach. One that is no member needs only a user's.
func doorsOf(members []clusterapi.ClusterMember, self clusterapi.Fingerprint) (doors []Door) {
	own := slices.IndexFunc(members, func(m clusterapi.ClusterMember) bool { return m.Spec.Key == self })
	for i, m := range members {
		address, err := netip.ParseAddr(m.Spec.Address)
		if err != nil || i == own || m.Spec.Pending {
			continue
		}
		add := func(name string, port int32) {
			doors = append(doors, Door{Name: name + " of " + m.Name, Address: netip.AddrPortFrom(address, uint16(port))})
		}
		if add("the node port", m.Spec.Port); m.Status.Raft != nil {
			add("the Kubernetes API", m.Spec.APIPort)
		}
		if own < 0 {
			continue
		}
		if m.Status.Raft != nil && members[own].Status.Raft != nil {
			add("the etcd", etcdPeerPort)
		}
		// kubelet listens in the pods' network, so this tries the UDP ports that carry it.
		if subnet, err := netip.ParsePrefix(m.Spec.Subnet); err == nil {
			doors = append(doors, Door{
				Name: "the pod network of " + m.Name, Address: netip.AddrPortFrom(subnet.Addr().Next(), kubeletPort),
				Through: "8472/udp, or with encryption " + wireguard.PortNames + ",",
			})
		}
	}
	return doors
}

// CheckDoors tries each port.
func CheckDoors(ctx context.Context, doors []Door) []Finding {
	findings, _ := probe(ctx, doors)
	return findings
}

func probe(ctx context.Context, doors []Door) ([]Finding, []Held) {
	if len(doors) == 0 {
		return nil, nil
	}
	held, failures := make([][]Held, len(doors)), make([]error, len(doors))
	var all errgroup.Group
	all.SetLimit(64)
	for i, door := range doors {
		all.Go(func() error {
			held[i], failures[i] = Served(ctx, door.Address.String(), door.Name)
			return nil
		})
	}
	_ = all.Wait()
	var findings []Finding
	for i, err := range failures {
		if err == nil {
			continue
		}
		door := doors[i]
		if door.Through == "" {
			door.Through = fmt.Sprint(door.Address.Port(), "/tcp")
		}
		remedy, cause := "see that the machine is up, and open "+door.Through+" between the two", err.Error()
		if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
			cause = "it does not answer"
		} else if errors.Is(err, syscall.ECONNREFUSED) {
			remedy, cause = "run 'sudo slipway doctor' on that machine", "the connection is refused"
		}
		findings = append(findings, Peers.Found(Problem, remedy, "%s cannot be reached from here at %s: %s", door.Name, door.Address, cause))
	}
	return Peers.Or(findings, "%d ports of other machines answer from here", len(doors)), slices.Concat(held...)
}
