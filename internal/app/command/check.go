package command

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/destination"
	"slipway.dev/slipway/internal/project"
	"slipway.dev/slipway/internal/source"
)

// check refuses early what the controller would refuse later. With render set it also reads the sources.
func (c *Commands) check(ctx context.Context, app *v1alpha1.Application, render bool) error {
	err := c.checkSpec(ctx, app)
	if err == nil && render {
		err = c.Render(ctx, app)
	}
	if err != nil {
		return fault.Invalid.Errorf("application spec for %s is invalid: %w", app.Name, err)
	}
	return nil
}

func (c *Commands) checkSpec(ctx context.Context, app *v1alpha1.Application) error {
	if len(validation.IsDNS1123Subdomain(app.Name)) > 0 {
		return errors.New("its name must consist of lower-case letters, digits, - and ., and begin and end with a letter or digit")
	}
	if app.Namespace != "" && app.Namespace != c.Store.Namespace {
		return fmt.Errorf("metadata.namespace is %s, but this server's applications live in %s", app.Namespace, c.Store.Namespace)
	}
	rules, cluster, err := c.placement(ctx, app)
	if err != nil {
		return err
	}
	sources := app.Spec.AllSources()
	if len(sources) == 0 {
		return errors.New("it has neither spec.source nor spec.sources")
	}
	names := map[string]bool{}
	for _, src := range sources {
		if src.RepoURL == "" {
			return errors.New("a source has no repoURL")
		}
		if src.Name != "" && names[src.Name] {
			return fmt.Errorf("two sources are named %s", src.Name)
		}
		names[src.Name] = true
		if err := rules.Source(src.RepoURL); err != nil {
			return err
		}
	}
	return rules.Destination(cluster.Identity(), app.Spec.Destination.Namespace)
}

// placement returns the rules of an Application's project, and its cluster.
func (c *Commands) placement(ctx context.Context, app *v1alpha1.Application) (project.Rules, *destination.Cluster, error) {
	name := app.Spec.ProjectName()
	found, err := c.Store.Projects.Client.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return project.Rules{}, nil, fmt.Errorf("project %s does not exist", name)
	} else if err != nil {
		return project.Rules{}, nil, err
	}
	rules := project.Rules{AppProject: found}
	for _, secret := range c.Store.Secrets.List() {
		if secret.Labels[source.LabelSecretType] == "repository" && strings.TrimSpace(string(secret.Data["project"])) == name {
			rules.Repositories = append(rules.Repositories, strings.TrimSpace(string(secret.Data["url"])))
		}
	}
	cluster, err := c.Clusters.Find(app.Spec.Destination)
	return rules, cluster, err
}

// Windows returns the sync windows that apply to an Application.
func (c *Commands) Windows(ctx context.Context, app *v1alpha1.Application) (project.Windows, error) {
	rules, cluster, err := c.placement(ctx, app)
	var windows project.Windows
	if err == nil {
		windows, err = rules.Windows(app, cluster.Identity())
	}
	if err != nil {
		return nil, fault.Precondition.Errorf("%w", err)
	}
	return windows, nil
}

func (c *Commands) checkWindows(ctx context.Context, app *v1alpha1.Application) error {
	windows, err := c.Windows(ctx, app)
	if err != nil {
		return err
	}
	if err := windows.Permit(time.Now(), true, time.Time{}); err != nil {
		return fault.Denied.Errorf("cannot sync: blocked by sync window: %w", err)
	}
	return nil
}
