package manage

import (
	"cmp"
	"context"
	"slices"

	"github.com/distribution/reference"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/api/slipway"
	"slipway.dev/slipway/internal/project"
	"slipway.dev/slipway/internal/service/orchestrate"
)

// complete checks the spec that a service is about to get, and turns what it names into objects. before is nil for a new service.
func (s *Session) complete(ctx context.Context, rules project.Rules, service, before *slipway.StackService) error {
	spec := &service.Spec
	spec.Mode = cmp.Or(spec.Mode, slipway.ModeReplicated)
	var known slipway.TaskSpec
	if before != nil {
		current, _ := before.Specs()
		known = current.Task
		switch {
		case spec.Name != current.Name:
			return fault.Invalid.Errorf("service %s cannot be renamed", current.Name)
		case spec.Mode != current.Mode:
			return fault.Invalid.Errorf("the mode of service %s cannot change: remove the service and create it again", spec.Name)
		case spec.IsRollback:
			// The controller may still have the content that the files had then.
			known.Container = *spec.Task.Container.DeepCopy()
		}
	}
	if spec.Task.Container.Image == "" {
		return fault.Invalid.Errorf("service %s names no image", spec.Name)
	}
	if _, err := reference.ParseAnyReference(spec.Task.Container.Image); err != nil {
		return fault.Invalid.Errorf("service %s: the image %.200q: %w", spec.Name, spec.Task.Container.Image, err)
	}
	err := cmp.Or(
		s.linkNetworks(ctx, service),
		s.Secrets().link(ctx, service.Namespace, spec.Task.Container.Secrets, known.Container.Secrets),
		s.Configs().link(ctx, service.Namespace, spec.Task.Container.Configs, known.Container.Configs))
	if err != nil {
		return err
	}
	if err := orchestrate.Validate(spec); err != nil {
		return fault.Invalid.Errorf("service %s: %w", spec.Name, err)
	}
	if err := rules.Service(spec); err != nil {
		return fault.Denied.Errorf("%w", err)
	}
	return s.checkPorts(ctx, service)
}

// usable says why a service in a namespace cannot use something that was looked up for it.
func usable(k kind, found item, err error, namespace string) error {
	if err != nil || found.GetNamespace() == namespace {
		return err
	}
	return fault.Invalid.Errorf("%s %s is in the namespace %s of the application %s, and only services there can use it",
		k.word, found.SwarmName(), found.GetNamespace(), found.origin().App)
}

func (s *Session) linkNetworks(ctx context.Context, service *slipway.StackService) error {
	attachments := service.Spec.Task.Networks
	if len(attachments) == 0 {
		return nil
	}
	all, err := s.Networks(ctx)
	if err != nil {
		return err
	}
	for i, attachment := range attachments {
		ref := attachment.Network
		if ref == slipway.HostNetwork {
			continue
		}
		found, err := findItem(networkKind, ref, all, nil)
		// A spec that was read names objects.
		if at := slices.IndexFunc(all, func(n Network) bool { return n.Namespace == service.Namespace && n.Name == ref }); at >= 0 && (err != nil || service.Spec.IsRollback) {
			found, err = all[at], nil
		}
		if err := usable(networkKind, found, err, service.Namespace); err != nil {
			return err
		}
		attachments[i].Network = found.Name
	}
	return nil
}

// checkPorts refuses an ingress port that another service of the cluster has. One of another namespace stays unnamed.
func (s *Session) checkPorts(ctx context.Context, service *slipway.StackService) error {
	fixed := slices.DeleteFunc(slices.Clone(service.Spec.Ports), func(p slipway.Port) bool { return p.Published == 0 || p.Mode == slipway.PublishHost })
	if len(fixed) == 0 {
		return nil
	}
	server, err := s.manager.clientsOf(rest.ImpersonationConfig{})
	if err != nil {
		return err
	}
	all, err := server.own.Services(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, other := range all.Items {
		current, _ := other.Specs()
		holder := "another service"
		if other.Namespace == service.Namespace {
			holder = "service " + current.Name
		}
		if other.UID == service.UID || other.DeletionTimestamp != nil {
			continue
		}
		for _, taken := range slices.Concat(current.Ports, other.Status.Ports) {
			if taken.Mode != slipway.PublishHost && slices.ContainsFunc(fixed, func(p slipway.Port) bool {
				return p.Published == taken.Published && cmp.Or(p.Protocol, "tcp") == cmp.Or(taken.Protocol, "tcp")
			}) {
				return fault.Invalid.Errorf("port %d is already in use by %s as an ingress port", taken.Published, holder)
			}
		}
	}
	return nil
}
