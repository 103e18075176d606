package upgrade

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/util/version"

	"slipway.dev/slipway/internal/api/clusterapi"
)

// How many minor versions each may be behind an API server, by upstream's policy.
const (
	managerSkew = 1
	workerSkew  = 3
)

// Step is one machine's part in an upgrade.
type Step struct {
	Node string          `json:"node"`
	Role clusterapi.Role `json:"role"`
	From Versions        `json:"from"`
	To   Versions        `json:"to"`
}

// CheckSkew returns an error unless the cluster is in a supported state after each step, managers first.
func CheckSkew(steps []Step) error {
	for _, step := range steps {
		if first := steps[0]; step.To != first.To {
			return fmt.Errorf("%s would run %s, but %s would run %s; give every machine the same programs", first.Node, first.To, step.Node, step.To)
		}
		if err := step.check(); err != nil {
			return fmt.Errorf("%s: %w", step.Node, err)
		}
	}
	return nil
}

func (s Step) check() error {
	var errs []error
	minor := func(text string) *version.Version {
		parsed, err := version.ParseMajorMinor(text)
		errs = append(errs, err)
		return parsed
	}
	from, to, ownFrom, ownTo := minor(s.From.Kubernetes), minor(s.To.Kubernetes), minor(s.From.Slipway), minor(s.To.Slipway)
	limit := uint(workerSkew)
	if s.Role == clusterapi.Manager {
		limit = managerSkew
	}
	switch err := errors.Join(errs...); {
	case err != nil:
		return err
	case to.LessThan(from):
		return fmt.Errorf("it runs Kubernetes %s, which cannot go back to %s; restore a backup instead", s.From.Kubernetes, s.To.Kubernetes)
	case to.Major() != from.Major() || to.Minor() > from.Minor()+limit:
		return fmt.Errorf("it runs Kubernetes %s, and %s is too far ahead; upgrade to v%d.%d first", s.From.Kubernetes, s.To.Kubernetes, from.Major(), from.Minor()+limit)
	case ownTo.LessThan(ownFrom):
		return fmt.Errorf("it runs Slipway %s, which cannot go back to %s; restore a backup instead", s.From.Slipway, s.To.Slipway)
	}
	return nil
}
