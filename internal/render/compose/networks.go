package compose

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/compose-spec/compose-go/v2/types"

	"slipway.dev/slipway/internal/api/slipway"
)

func (s *service) networks() error {
	joined := s.in.Networks
	switch mode, other, _ := strings.Cut(s.in.NetworkMode, ":"); mode {
	case "", "bridge", "default":
	case "host":
		s.spec.Task.Networks = []slipway.NetworkAttachment{{Network: slipway.HostNetwork}}
	case "none":
		return s.join(types.NetworkConfig{Name: s.spec.Name + "_none", Internal: true}, nil)
	case "service":
		s.note("network_mode", "joins the networks of %s, but has an address of its own, since each task is a pod", other)
		joined = map[string]*types.ServiceNetworkConfig{}
		for name := range s.project.Services[other].Networks {
			joined[name] = nil
		}
	default:
		s.note("network_mode", "%q has no effect: use networks", s.in.NetworkMode)
	}
	for _, name := range slices.Sorted(maps.Keys(joined)) {
		options := cmp.Or(joined[name], &types.ServiceNetworkConfig{})
		aliases := slices.Concat(options.Aliases, s.linkedAs[s.in.Name], []string{s.in.ContainerName})
		if *cmp.Or(options.UseServiceNameAlias, new(true)) {
			aliases = append(aliases, s.in.Name)
		}
		slices.Sort(aliases)
		if err := s.join(s.project.Networks[name], slices.DeleteFunc(slices.Compact(aliases), func(alias string) bool { return alias == "" })); err != nil {
			return err
		}
	}
	return nil
}

func (s *service) join(network types.NetworkConfig, aliases []string) error {
	s.spec.Task.Networks = append(s.spec.Task.Networks, slipway.NetworkAttachment{Network: slipway.ObjectName(network.Name), Aliases: aliases})
	if bool(network.External) || network.Name == slipway.HostNetwork {
		return nil
	}
	object := &slipway.StackNetwork{TypeMeta: ownType("StackNetwork"), Spec: slipway.NetworkSpec{
		Name: network.Name, Labels: s.labelled(network.Labels), Internal: network.Internal, Attachable: network.Attachable,
	}}
	return s.add(object.Kind, network.Name, object)
}

func (s *service) ports() error {
	if len(s.in.Ports) > maxPorts {
		return errPorts
	}
	for _, in := range s.in.Ports {
		first, _, isRange := strings.Cut(cmp.Or(in.Published, "0"), "-")
		published, err := strconv.ParseUint(first, 10, 16)
		if err != nil || in.Target < 1 || in.Target > 65535 {
			return fmt.Errorf("ports: %s:%d is not a pair of ports", in.Published, in.Target)
		} else if isRange {
			s.note("ports", "takes the first port of the range %s", in.Published)
		}
		port := slipway.Port{Name: in.Name, Protocol: strings.ToLower(in.Protocol), Target: int32(in.Target), Published: int32(published), Mode: in.Mode}
		// Ingress would open it on every address.
		if in.HostIP != "" && in.HostIP != "0.0.0.0" && in.HostIP != "::" {
			port.Mode, port.HostIP = slipway.PublishHost, in.HostIP
		}
		if err := cmp.Or(oneOf("ports.protocol", port.Protocol, "tcp", "udp", "sctp"), oneOf("ports.mode", port.Mode, slipway.PublishIngress, slipway.PublishHost)); err != nil {
			return err
		}
		if !slices.Contains(s.spec.Ports, port) {
			s.spec.Ports = append(s.spec.Ports, port)
		}
	}
	return nil
}
