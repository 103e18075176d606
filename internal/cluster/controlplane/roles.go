//go:build linux

package controlplane

import (
	"context"
	"fmt"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	rbacapply "k8s.io/client-go/applyconfigurations/rbac/v1"
	"k8s.io/client-go/kubernetes"

	"slipway.dev/slipway/internal/cluster/pki"
	"slipway.dev/slipway/internal/cluster/supervisor"
)

// The cluster's own users. They are system: names, which the server never impersonates.
const (
	SupervisorUser    = "system:slipway:supervisor"
	AdminUser         = "system:slipway:admin"
	kubeletClientUser = "system:slipway:kubelet-client"
)

// Apply is how the supervisor writes the objects that it owns.
var Apply = metav1.ApplyOptions{FieldManager: "slipway-supervisor", Force: true}

// Grant gives a user rights in the whole cluster: an existing Role, or Rules
// from which a role of the user's name is made.
type Grant struct {
	User  string
	Role  string
	Rules []rbacv1.PolicyRule
}

// SupervisorClient may do anything. Its key never leaves memory.
func (c Config) SupervisorClient() (*kubernetes.Clientset, error) {
	access, err := c.Access(SupervisorUser)
	if err != nil {
		return nil, err
	}
	return kubernetes.NewForConfig(access.RESTConfig())
}

func (c Config) roles(*pki.Folder) (supervisor.Component, error) {
	client, err := c.SupervisorClient()
	grants := append([]Grant{
		{User: AdminUser, Role: "cluster-admin"},
		{User: kubeletClientUser, Role: "system:kubelet-api-admin"},
	}, c.Grants...)
	return supervisor.Component{Name: Roles, Needs: []string{APIServer}, Ready: func(ctx context.Context) error {
		for _, grant := range grants {
			if err := grant.apply(ctx, client); err != nil {
				return fmt.Errorf("grant rights to %s: %w", grant.User, err)
			}
		}
		return nil
	}}, err
}

func (g Grant) apply(ctx context.Context, client kubernetes.Interface) error {
	if g.Role == "" {
		g.Role = g.User
		role := rbacapply.ClusterRole(g.Role)
		for _, rule := range g.Rules {
			role.WithRules(rbacapply.PolicyRule().WithAPIGroups(rule.APIGroups...).WithResources(rule.Resources...).WithVerbs(rule.Verbs...))
		}
		if _, err := client.RbacV1().ClusterRoles().Apply(ctx, role, Apply); err != nil {
			return err
		}
	}
	_, err := client.RbacV1().ClusterRoleBindings().Apply(ctx, rbacapply.ClusterRoleBinding(g.User).
		WithRoleRef(rbacapply.RoleRef().WithAPIGroup(rbacv1.GroupName).WithKind("ClusterRole").WithName(g.Role)).
		WithSubjects(rbacapply.Subject().WithAPIGroup(rbacv1.GroupName).WithKind(rbacv1.UserKind).WithName(g.User)), Apply)
	return err
}
