package v1alpha1

// Argo CD's annotations and finalizers on an Application.
const (
	// AnnotationRefresh asks for a comparison with the newest revision. The
	// controller removes it together with writing the result.
	AnnotationRefresh = "argocd.argoproj.io/refresh"
	// RefreshNormal asks the source for its newest revision.
	RefreshNormal = "normal"
	// RefreshHard also discards what was rendered before.
	RefreshHard = "hard"

	// AnnotationDeletionApproved holds an RFC 3339 time. It approves the
	// deletions that were waiting at that time.
	AnnotationDeletionApproved = "argocd.argoproj.io/deletion-approved"
	// AnnotationSkipReconcile set to "true" makes the controller leave the Application alone.
	AnnotationSkipReconcile = "argocd.argoproj.io/skip-reconcile"

	// FinalizerResources makes deleting the Application delete its objects.
	FinalizerResources = "resources-finalizer.argocd.argoproj.io"
	// FinalizerResourcesForeground is FinalizerResources by its longer name.
	FinalizerResourcesForeground = FinalizerResources + "/foreground"
	// FinalizerResourcesBackground deletes the objects without waiting for their dependents.
	FinalizerResourcesBackground = FinalizerResources + "/background"
	// FinalizerPreDelete and FinalizerPostDelete make deleting the Application run its delete hooks.
	FinalizerPreDelete  = "pre-delete-finalizer.argocd.argoproj.io"
	FinalizerPostDelete = "post-delete-finalizer.argocd.argoproj.io"
)

// Slipway's annotations on an Application.
const (
	// AnnotationDependsOn lists, with commas, the Applications that must be healthy first.
	AnnotationDependsOn = "slipway.dev/depends-on"
	// AnnotationAutoRollback set to "true" returns to the last healthy revision when a sync fails.
	AnnotationAutoRollback = "slipway.dev/auto-rollback"
	// AnnotationValuesFrom lists the Secrets and ConfigMaps that hold Helm values.
	AnnotationValuesFrom = "slipway.dev/values-from"
	// AnnotationHelmRelease set to "true" makes the Application's chart a Helm release.
	AnnotationHelmRelease = "slipway.dev/helm-release"
	// AnnotationTimeout is how long one attempt at a sync may take, such as "10m".
	AnnotationTimeout = "slipway.dev/timeout"
	// AnnotationStackVariables holds, in the form of a .env file, variables for the Application's stack files.
	AnnotationStackVariables = "slipway.dev/stack-variables"
)

// AnnotationHostAccess set to "true" on an AppProject lets its services use bind mounts and privileges.
const AnnotationHostAccess = "slipway.dev/host-access"

// Names in Operation.Info that Slipway gives a meaning.
const (
	// InfoRollback marks an operation as a rollback. Its value is the ID of the
	// history entry that it returns to. While it is the last operation,
	// automated sync holds back what the Application's source said at that time.
	InfoRollback = "slipway.dev/rollback-to"
	// InfoHeld is set by the controller on a rollback: the revisions held back.
	InfoHeld = "slipway.dev/held-revision"
	// InfoReason is set by the controller on an automatic rollback: why the held revision failed.
	InfoReason = "slipway.dev/reason"
)

// InClusterServer and InClusterName are the destination that means the server's own cluster.
const (
	InClusterServer = "https://kubernetes.default.svc"
	InClusterName   = "in-cluster"
)

// DefaultProject is the project of an Application that names none.
const DefaultProject = "default"
