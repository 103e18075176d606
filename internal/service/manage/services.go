package manage

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/api/slipway"
)

// Service is a StackService in a Session's view.
type Service struct {
	*slipway.StackService
	Origin
}

// SwarmName is the name that Swarm's clients see.
func (s Service) SwarmName() string { return s.Spec.Name }

// Services lists services by name.
func (s *Session) Services(ctx context.Context) ([]Service, error) {
	return gather(s, serviceKind, func(namespace string) ([]slipway.StackService, error) {
		list, err := s.own.Services(namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, err
		}
		return list.Items, nil
	}, func(object *slipway.StackService, o Origin) Service { return Service{object, o} })
}

// Service finds one by its ID, its name or the start of its ID, as do all methods that take a ref.
func (s *Session) Service(ctx context.Context, ref string) (Service, error) {
	all, err := s.Services(ctx)
	return findItem(serviceKind, ref, all, err)
}

// CreateService creates a service. In spec, a network is named by any ref, and a
// secret or config by its ID or Name. login, if not nil, is kept for pulling the image.
func (s *Session) CreateService(ctx context.Context, spec slipway.ServiceSpec, login *Login) (Service, error) {
	existing, err := s.Services(ctx)
	if err != nil {
		return Service{}, err
	}
	meta, rules, err := admit(s, serviceKind, spec.Name, existing)
	if err != nil {
		return Service{}, err
	}
	object := &slipway.StackService{ObjectMeta: meta, Spec: *spec.DeepCopy()}
	if err := s.complete(ctx, rules, object, nil); err != nil {
		return Service{}, err
	}
	create := func(dryRun ...string) error {
		return s.inNamespace(ctx, func() error {
			created, err := s.own.Services(meta.Namespace).Create(ctx, object, metav1.CreateOptions{DryRun: dryRun})
			if err == nil && dryRun == nil {
				object = created
			}
			return err
		})
	}
	if login != nil {
		// The login must be there before the first pull, and not be left by a service that is refused.
		if err := create(metav1.DryRunAll); err != nil {
			return Service{}, err
		}
		if err := s.keepLogin(ctx, object, login); err != nil {
			return Service{}, err
		}
	}
	if err := create(); err != nil {
		return Service{}, err
	}
	if login != nil {
		err = s.keepLogin(ctx, object, login) // Now it can name its owner.
	}
	return s.observed(ctx, Service{object, Origin{ID: slipway.ID(object.UID), Project: s.Project}}), err
}

// UpdateService replaces the spec of a service that is still at version. The
// spec is as for CreateService, or as it was read. With a nil login, one from before stays.
func (s *Session) UpdateService(ctx context.Context, ref string, version uint64, spec slipway.ServiceSpec, login *Login) (Service, error) {
	return s.change(ctx, ref, &version, login, func(_ Service, next *slipway.ServiceSpec) error {
		*next = *spec.DeepCopy()
		next.IsRollback = false
		return nil
	})
}

// ScaleService sets the replicas of a replicated service, or the completions of a replicated job.
func (s *Session) ScaleService(ctx context.Context, ref string, replicas int32) (Service, error) {
	return s.change(ctx, ref, nil, nil, func(_ Service, next *slipway.ServiceSpec) error {
		if next.Mode.Global() {
			return fault.Invalid.Errorf("service %s is %s, and has no count of replicas", next.Name, next.Mode)
		}
		next.Replicas, next.IsRollback = &replicas, false
		return nil
	})
}

// RollbackService swaps the spec of a service that is still at version with the one before it.
func (s *Session) RollbackService(ctx context.Context, ref string, version uint64) (Service, error) {
	return s.change(ctx, ref, &version, nil, func(service Service, next *slipway.ServiceSpec) error {
		_, previous := service.Specs()
		if previous == nil {
			return fault.Precondition.Errorf("service %s does not have a previous spec", next.Name)
		}
		*next = *previous.DeepCopy()
		next.IsRollback = true
		return nil
	})
}

type patchStep struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

// change lets edit make a new spec of the one in force, and submits that.
func (s *Session) change(ctx context.Context, ref string, version *uint64, login *Login, edit func(Service, *slipway.ServiceSpec) error) (Service, error) {
	service, err := s.Service(ctx, ref)
	if err != nil {
		return service, err
	}
	rules, err := s.permit(serviceKind, service.Origin, service.Namespace, service.SwarmName())
	if err != nil {
		return service, err
	}
	if version != nil && *version != service.Version() {
		return service, ErrStale
	}
	current, _ := service.Specs()
	next := &slipway.StackService{ObjectMeta: service.ObjectMeta, Spec: *current.DeepCopy()}
	if err := edit(service, &next.Spec); err != nil {
		return service, err
	}
	next.Spec.Submission, next.Spec.Task.Container.PullSecrets = service.Spec.Submission+1, current.Task.Container.PullSecrets
	if err := s.complete(ctx, rules, next, service.StackService); err != nil {
		return service, err
	}
	if login != nil {
		if err := s.keepLogin(ctx, next, login); err != nil {
			return service, err
		}
	}
	// The resource version would not do as the condition, since it moves with every task.
	patch, err := json.Marshal([]patchStep{
		{"test", "/metadata/uid", service.UID}, {"test", "/metadata/generation", service.Generation}, {"replace", "/spec", next.Spec},
	})
	if err != nil {
		return service, err
	}
	client := s.own.Services(service.Namespace)
	written, err := client.Patch(ctx, service.Name, types.JSONPatchType, patch, metav1.PatchOptions{})
	if apierrors.IsInvalid(err) {
		if now, _ := client.Get(ctx, service.Name, metav1.GetOptions{}); now != nil && now.Generation > service.Generation {
			err = ErrStale
		}
	}
	if err != nil {
		return service, err
	}
	return s.observed(ctx, Service{written, service.Origin}), nil
}

// observeTimeout is how long a write waits for the controller. Without one, the service is returned as it was written.
const observeTimeout = 5 * time.Second

// observed returns a service once its status, with the warnings, answers to the spec just written.
func (s *Session) observed(ctx context.Context, service Service) Service {
	generation := service.Generation
	_ = wait.PollUntilContextTimeout(ctx, 25*time.Millisecond, observeTimeout, false, func(ctx context.Context) (bool, error) {
		now, err := s.own.Services(service.Namespace).Get(ctx, service.Name, metav1.GetOptions{})
		if err != nil {
			return false, err
		}
		service.StackService = now
		return now.Status.ObservedGeneration >= generation, nil
	})
	return service
}

// RemoveService removes a service. Its tasks stop afterwards, and its volumes stay.
func (s *Session) RemoveService(ctx context.Context, ref string) (Service, error) {
	service, err := s.Service(ctx, ref)
	if err != nil {
		return service, err
	}
	if _, err := s.permit(serviceKind, service.Origin, service.Namespace, service.SwarmName()); err != nil {
		return service, err
	}
	if err := s.own.Services(service.Namespace).Delete(ctx, service.Name, exactly(service)); err != nil {
		return service, err
	}
	if name := loginName(service.StackService); slices.Contains(service.Spec.Task.Container.PullSecrets, name) {
		// The garbage collector would too, but perhaps only after a new service has taken the name.
		_ = s.core.Secrets(service.Namespace).Delete(ctx, name, metav1.DeleteOptions{})
	}
	return service, nil
}

// refuseIfUsed names the services of a namespace whose spec in force uses something.
func (s *Session) refuseIfUsed(ctx context.Context, k kind, used item, uses func(*slipway.TaskSpec) bool) error {
	list, err := s.own.Services(used.GetNamespace()).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	var users []string
	for _, service := range list.Items {
		if current, _ := service.Specs(); service.DeletionTimestamp == nil && uses(&current.Task) {
			users = append(users, current.Name)
		}
	}
	if len(users) > 0 {
		return fault.Precondition.Errorf("%s %s is in use by these services: %s", k.word, used.SwarmName(), strings.Join(users, ", "))
	}
	return nil
}
