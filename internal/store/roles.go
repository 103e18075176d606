package store

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	rbac "k8s.io/client-go/applyconfigurations/rbac/v1"

	"slipway.dev/slipway/internal/api/slipway"
)

// installRoles makes Kubernetes' roles view, edit and admin cover services, as they
// do Deployments. A server that may not write roles leaves that to the operator.
func (s *Store) installRoles(ctx context.Context) error {
	for role, verbs := range map[string][]string{"view": {"get", "list", "watch"}, "edit": {"create", "update", "patch", "delete"}} {
		_, err := s.Kube.RbacV1().ClusterRoles().Apply(ctx, rbac.ClusterRole("slipway-services-"+role).
			WithLabels(map[string]string{managedBy: "slipway", "rbac.authorization.k8s.io/aggregate-to-" + role: "true"}).
			WithRules(rbac.PolicyRule().WithAPIGroups(slipway.GroupVersion.Group).WithResources("stackservices", "stacknetworks").WithVerbs(verbs...)),
			metav1.ApplyOptions{FieldManager: "slipway", Force: true})
		if err != nil && !apierrors.IsForbidden(err) {
			return err
		}
	}
	return nil
}
