package project

import (
	"fmt"
	"strings"

	"slipway.dev/slipway/internal/api/slipway"
	"slipway.dev/slipway/internal/api/v1alpha1"
)

// Service says why a service may not run in the project, or returns nil.
func (r Rules) Service(spec *slipway.ServiceSpec) error {
	access := spec.HostAccess()
	if len(access) == 0 || r.Annotations[v1alpha1.AnnotationHostAccess] == "true" {
		return nil
	}
	return fmt.Errorf("service %s needs access to its node for %s, which project %s does not permit: give the AppProject the annotation %s=true",
		spec.Name, strings.Join(access, ", "), r.Name, v1alpha1.AnnotationHostAccess)
}
