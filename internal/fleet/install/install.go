// Package install puts a fleet's daemon in place: in Kubernetes, as a systemd unit or as a container.
package install

import (
	"context"
	"fmt"
	"io"

	"k8s.io/client-go/rest"

	"slipway.dev/slipway/internal/fleet/config"
)

// Options say where to install.
type Options struct {
	Config *config.Config
	// Cluster is called only for Kubernetes.
	Cluster func() (*rest.Config, error)
	// Root goes before the paths of the files that are written on this machine.
	Root     string
	Progress io.Writer
}

type mode interface {
	// plan is what apply would write or run.
	plan() (string, error)
	exists(context.Context) (bool, error)
	apply(context.Context) error
	remove(context.Context) error
	health(context.Context) error
	restart(context.Context) error
}

func (o Options) mode() mode {
	switch c := o.Config; {
	case c.Mode == config.ModeContainer:
		return container{host{o}}
	case c.Mode == config.ModeTaskserv || c.Deployment.Kind == config.ModeTaskserv:
		return unit{host{o}}
	}
	return &kubernetes{Options: o}
}

// Plan returns the objects, the unit or the command that an installation consists of.
func (o Options) Plan() (string, error) { return o.mode().plan() }

// Do carries out install, update, delete, health or restart, if the configuration permits it.
func (o Options) Do(ctx context.Context, operation string) error {
	m, switches := o.mode(), o.Config.Operations
	step := map[string]struct {
		permitted bool
		run       func(context.Context) error
	}{
		"install": {switches.Install, m.apply}, "update": {switches.Update, m.apply}, "delete": {switches.Delete, m.remove},
		"health": {switches.Health, m.health}, "restart": {switches.Restart, m.restart},
	}[operation]
	if !step.permitted {
		return fmt.Errorf("operations.%s is false in the configuration", operation)
	}
	// Otherwise either of install and update would do what the other's switch forbids.
	switch exists, err := m.exists(ctx); {
	case err != nil:
		return err
	case exists && operation == "install" && !switches.Update:
		return fmt.Errorf("%s is installed already, and operations.update is false", o.Config.Name)
	case !exists && operation != "install" && operation != "delete":
		return fmt.Errorf("%s is not installed; run 'slipway fleet install'", o.Config.Name)
	}
	return step.run(ctx)
}
