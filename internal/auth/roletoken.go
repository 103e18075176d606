package auth

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/api/v1alpha1"
)

func roleSubject(project, role string) string { return "proj:" + project + ":" + role }

func findRole(project *v1alpha1.AppProject, name string) *v1alpha1.ProjectRole {
	for i := range project.Spec.Roles {
		if project.Spec.Roles[i].Name == name {
			return &project.Spec.Roles[i]
		}
	}
	return nil
}

// RoleTokens returns the tokens of a role. They are recorded in the spec, where
// clients look, and in the status, which survives a spec that is applied from Git.
func RoleTokens(project *v1alpha1.AppProject, role *v1alpha1.ProjectRole) []v1alpha1.JWTToken {
	tokens := slices.Clone(role.JWTTokens)
	for _, token := range project.Status.JWTTokensByRole[role.Name].Items {
		if !slices.Contains(tokens, token) {
			tokens = append(tokens, token)
		}
	}
	return tokens
}

func (a *Authority) roleHasToken(projectName, roleName string, c claims) bool {
	project, ok := a.store.Projects.Get(projectName)
	if !ok {
		return false
	}
	role := findRole(project, roleName)
	return role != nil && slices.Contains(RoleTokens(project, role), v1alpha1.JWTToken{ID: c.ID, IssuedAt: c.IssuedAt.Unix(), ExpiresAt: c.expiry()})
}

// IssueRoleToken makes a token that acts as a project's role. It never expires if seconds is 0.
func (a *Authority) IssueRoleToken(ctx context.Context, project, role, id string, seconds int64) (string, error) {
	lifetime, err := tokenTerms(id, seconds)
	if err != nil {
		return "", err
	}
	c := newClaims(roleSubject(project, role), id, "", lifetime)
	err = a.editRoleTokens(ctx, project, role, func(tokens []v1alpha1.JWTToken) ([]v1alpha1.JWTToken, error) {
		tokens = slices.DeleteFunc(tokens, func(t v1alpha1.JWTToken) bool { return t.ExpiresAt != 0 && t.ExpiresAt <= c.IssuedAt.Unix() })
		if slices.ContainsFunc(tokens, func(t v1alpha1.JWTToken) bool { return t.ID == id }) {
			return nil, fault.Exists.Errorf("role %s already has a token named %s", role, id)
		}
		if len(tokens) >= maxTokens {
			return nil, fault.Exhausted.Errorf("role %s has %d tokens: revoke some first", role, maxTokens)
		}
		return append(tokens, v1alpha1.JWTToken{ID: id, IssuedAt: c.IssuedAt.Unix(), ExpiresAt: c.expiry()}), nil
	})
	if err != nil {
		return "", err
	}
	return a.sign(c)
}

// RevokeRoleToken ends the token with an ID or, if that is empty, with a time of issue.
func (a *Authority) RevokeRoleToken(ctx context.Context, project, role, id string, issuedAt int64) error {
	return a.editRoleTokens(ctx, project, role, func(tokens []v1alpha1.JWTToken) ([]v1alpha1.JWTToken, error) {
		before := len(tokens)
		tokens = slices.DeleteFunc(tokens, func(t v1alpha1.JWTToken) bool {
			return id != "" && t.ID == id || id == "" && t.IssuedAt == issuedAt
		})
		if len(tokens) == before {
			return nil, fault.NotFound.Errorf("role %s has no such token", role)
		}
		return tokens, nil
	})
}

func (a *Authority) editRoleTokens(ctx context.Context, projectName, roleName string, change func([]v1alpha1.JWTToken) ([]v1alpha1.JWTToken, error)) error {
	projects := a.store.Projects
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		project, err := projects.Client.Get(ctx, projectName, metav1.GetOptions{})
		if err != nil {
			return err
		}
		role := findRole(project, roleName)
		if role == nil {
			return fault.NotFound.Errorf("project %s has no role %q", projectName, roleName)
		}
		if role.JWTTokens, err = change(RoleTokens(project, role)); err != nil {
			return err
		}
		if project.Status.JWTTokensByRole == nil {
			project.Status.JWTTokensByRole = map[string]v1alpha1.JWTTokens{}
		}
		project.Status.JWTTokensByRole[roleName] = v1alpha1.JWTTokens{Items: role.JWTTokens}
		if project, err = projects.Client.Update(ctx, project, metav1.UpdateOptions{}); err == nil {
			projects.Await(ctx, project)
		}
		return err
	})
}
