package health

import "slipway.dev/slipway/internal/api/v1alpha1"

// applicationSet goes by the conditions, which Argo CD's controller writes too.
func applicationSet(set *v1alpha1.ApplicationSet) Result {
	if failed := set.Status.Holding(v1alpha1.SetErrorOccurred); failed != nil {
		return degraded(failed.Message)
	}
	if waiting := set.Status.Holding(string(v1alpha1.ConditionApproval)); waiting != nil {
		return suspended(waiting.Message)
	}
	if set.Status.Holding(v1alpha1.SetResourcesUpToDate) == nil {
		return progressing("Waiting for its Applications to be generated")
	}
	return healthy()
}
