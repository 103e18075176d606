package manage

import (
	"errors"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"slipway.dev/slipway/internal/api/fault"
)

// Explain rewords Kubernetes' refusals for a caller who speaks Swarm, and returns any other error as it is.
func Explain(err error, project string) error {
	refusal, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || refusal.ErrStatus.Details == nil {
		return err
	}
	details := refusal.ErrStatus.Details
	// Quotas and admission also answer with Forbidden, and no binding helps there.
	if text := err.Error(); apierrors.IsForbidden(err) && strings.Contains(text, `" cannot `) {
		remedy := "a ClusterRoleBinding"
		if strings.Contains(text, " in the namespace ") {
			remedy = "a RoleBinding there"
		} else if details.Kind == "nodes" && details.Name == "" {
			remedy = "a RoleBinding in the namespace " + Namespace(project)
		}
		return fault.Denied.Errorf("%s. Slipway acts as the caller, who needs %s", strings.TrimSuffix(text, ": abac: No policy matched."), remedy)
	}
	if !apierrors.IsInvalid(err) || details.Kind != serviceKind.Kind {
		return err
	}
	var causes []string
	for _, cause := range details.Causes {
		// A cause without a field only says that further rules were not tried.
		if field, ok := strings.CutPrefix(cause.Field, "spec."); ok {
			causes = append(causes, field+": "+strings.Replace(cause.Message, cause.Field+" in body", "it", 1))
		}
	}
	if causes == nil {
		return err
	}
	return fault.Invalid.Errorf("the service is invalid: %s", strings.Join(causes, "; "))
}
