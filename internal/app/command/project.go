package command

import (
	"context"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/auth"
	"slipway.dev/slipway/internal/project"
)

func checkProject(p *v1alpha1.AppProject) error {
	if p.Name == "" {
		return fault.Invalid.Errorf("the request has no project.metadata.name")
	}
	for i, window := range p.Spec.SyncWindows {
		if _, err := project.ParseWindow(window); err != nil {
			return fault.Invalid.Errorf("project %s, sync window %d: %w", p.Name, i, err)
		}
	}
	if err := (project.Rules{AppProject: p}).Check(); err != nil {
		return fault.Invalid.Errorf("%w", err)
	}
	return auth.CheckRoles(p)
}

// takeProject copies what users own. Tokens are the server's: a role keeps
// those that it has, so that an old copy of a project revives none.
func takeProject(into, from *v1alpha1.AppProject) {
	tokens := map[string][]v1alpha1.JWTToken{}
	for i := range into.Spec.Roles {
		tokens[into.Spec.Roles[i].Name] = auth.RoleTokens(into, &into.Spec.Roles[i])
	}
	into.Labels, into.Annotations, into.Finalizers = maps.Clone(from.Labels), maps.Clone(from.Annotations), slices.Clone(from.Finalizers)
	into.Spec = *from.Spec.DeepCopy()
	into.Status.JWTTokensByRole = map[string]v1alpha1.JWTTokens{}
	for i := range into.Spec.Roles {
		role := &into.Spec.Roles[i]
		if role.JWTTokens = tokens[role.Name]; len(role.JWTTokens) > 0 {
			into.Status.JWTTokensByRole[role.Name] = v1alpha1.JWTTokens{Items: role.JWTTokens}
		}
	}
}

// CreateProject adds a project. If the name is taken by one that differs, the error's kind is Exists.
func (c *Commands) CreateProject(ctx context.Context, wanted *v1alpha1.AppProject) (*v1alpha1.AppProject, error) {
	if err := checkProject(wanted); err != nil {
		return nil, err
	}
	projects := c.Store.Projects
	p := &v1alpha1.AppProject{ObjectMeta: metav1.ObjectMeta{Name: wanted.Name}}
	takeProject(p, wanted)
	p, err := projects.Client.Create(ctx, p, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		if p, err = projects.Client.Get(ctx, wanted.Name, metav1.GetOptions{}); err == nil {
			changed := p.DeepCopy()
			if takeProject(changed, wanted); !equality.Semantic.DeepEqual(changed.Spec, p.Spec) {
				err = fault.Exists.Errorf("project %s exists and differs", p.Name)
			}
		}
	}
	if err != nil {
		return nil, err
	}
	projects.Await(ctx, p)
	p.ManagedFields = nil
	return p, nil
}

// UpdateProject replaces a project. If wanted has a resource version, it must be the current one.
func (c *Commands) UpdateProject(ctx context.Context, wanted *v1alpha1.AppProject) (before, p *v1alpha1.AppProject, err error) {
	if err := checkProject(wanted); err != nil {
		return nil, nil, err
	}
	projects := c.Store.Projects
	err = retry.RetryOnConflict(patience, func() error {
		if p, err = projects.Client.Get(ctx, wanted.Name, metav1.GetOptions{}); err != nil {
			return err
		}
		if wanted.ResourceVersion != "" && wanted.ResourceVersion != p.ResourceVersion {
			return fault.Conflict.Errorf("project %s has changed since it was read: try again", p.Name)
		}
		before = p.DeepCopy()
		takeProject(p, wanted)
		p, err = projects.Client.Update(ctx, p, metav1.UpdateOptions{})
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	projects.Await(ctx, p)
	p.ManagedFields = nil
	return before, p, nil
}

// DeleteProject removes a project that no Application uses.
func (c *Commands) DeleteProject(ctx context.Context, p *v1alpha1.AppProject) error {
	if p.Name == v1alpha1.DefaultProject {
		return fault.Invalid.Errorf("the project %s cannot be deleted", p.Name)
	}
	var users []string
	for _, app := range c.Store.Apps.List() {
		if app.Spec.ProjectName() == p.Name {
			users = append(users, app.Name)
		}
	}
	if len(users) > 0 {
		return fault.Invalid.Errorf("project is referenced by %d applications, such as %s", len(users), strings.Join(users[:min(len(users), 3)], ", "))
	}
	if err := c.Store.Projects.Client.Delete(ctx, p.Name, metav1.DeleteOptions{}); err != nil {
		return err
	}
	c.Store.Projects.AwaitDeletion(ctx, p)
	return nil
}
