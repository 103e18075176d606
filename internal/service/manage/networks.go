package manage

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/api/slipway"
)

// Network is a StackNetwork in a Session's view.
type Network struct {
	*slipway.StackNetwork
	Origin
}

// SwarmName is the name that Swarm's clients see.
func (n Network) SwarmName() string { return n.Spec.Name }

// Networks lists networks by name.
func (s *Session) Networks(ctx context.Context) ([]Network, error) {
	return gather(s, networkKind, func(namespace string) ([]slipway.StackNetwork, error) {
		list, err := s.own.Networks(namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, err
		}
		return list.Items, nil
	}, func(object *slipway.StackNetwork, o Origin) Network { return Network{object, o} })
}

// Network finds one network.
func (s *Session) Network(ctx context.Context, ref string) (Network, error) {
	all, err := s.Networks(ctx)
	return findItem(networkKind, ref, all, err)
}

// CreateNetwork creates a network.
func (s *Session) CreateNetwork(ctx context.Context, spec slipway.NetworkSpec) (Network, error) {
	if spec.Name == slipway.HostNetwork {
		return Network{}, fault.Exists.Errorf("%s is a pre-defined network and cannot be created", spec.Name)
	}
	existing, err := s.Networks(ctx)
	if err != nil {
		return Network{}, err
	}
	meta, _, err := admit(s, networkKind, spec.Name, existing)
	if err != nil {
		return Network{}, err
	}
	created := Network{Origin: Origin{Project: s.Project}}
	err = s.inNamespace(ctx, func() (err error) {
		created.StackNetwork, err = s.own.Networks(meta.Namespace).Create(ctx, &slipway.StackNetwork{ObjectMeta: meta, Spec: spec}, metav1.CreateOptions{})
		return err
	})
	if err == nil {
		created.ID = slipway.ID(created.UID)
	}
	return created, err
}

// RemoveNetwork removes a network that no service is on.
func (s *Session) RemoveNetwork(ctx context.Context, ref string) (Network, error) {
	network, err := s.Network(ctx, ref)
	if err != nil {
		return network, err
	}
	if _, err := s.permit(networkKind, network.Origin, network.Namespace, network.SwarmName()); err != nil {
		return network, err
	}
	if err := s.refuseIfUsed(ctx, networkKind, network, func(task *slipway.TaskSpec) bool {
		return slices.ContainsFunc(task.Networks, func(a slipway.NetworkAttachment) bool { return a.Network == network.Name })
	}); err != nil {
		return network, err
	}
	return network, s.own.Networks(network.Namespace).Delete(ctx, network.Name, exactly(network))
}
