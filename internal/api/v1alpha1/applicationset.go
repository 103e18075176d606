package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/json"
)

// ApplicationSet keeps one Application for each set of parameters that its generators give.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=applicationsets,shortName=appset;appsets
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Applications",type=integer,JSONPath=`.status.resourcesCount`
// +kubebuilder:printcolumn:name="Health Status",type=string,JSONPath=`.status.health.status`
type ApplicationSet struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	// Spec is checked by the controller. A schema would repeat an Application's for every generator.
	//
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	Spec   ApplicationSetSpec   `json:"spec"`
	Status ApplicationSetStatus `json:"status,omitempty,omitzero"`
}

// ApplicationSetList is a list of ApplicationSets.
//
// +kubebuilder:object:root=true
type ApplicationSetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`

	Items []ApplicationSet `json:"items"`
}

// ApplicationSetSpec says which Applications to keep.
type ApplicationSetSpec struct {
	// GoTemplate picks Go's templates over plain {{name}} substitution.
	GoTemplate        bool                      `json:"goTemplate,omitempty"`
	GoTemplateOptions []string                  `json:"goTemplateOptions,omitempty"`
	Generators        []ApplicationSetGenerator `json:"generators"`
	Template          ApplicationSetTemplate    `json:"template"`
	// TemplatePatch is a template whose result is merged into each Application.
	TemplatePatch *string                   `json:"templatePatch,omitempty"`
	SyncPolicy    *ApplicationSetSyncPolicy `json:"syncPolicy,omitempty"`
	// Strategy is not supported, and is reported when set.
	Strategy *runtime.RawExtension `json:"strategy,omitempty"`
	// PreservedFields and IgnoreApplicationDifferences name what others may change in the Applications.
	PreservedFields              *ApplicationPreservedFields `json:"preservedFields,omitempty"`
	IgnoreApplicationDifferences []ApplicationSetIgnored     `json:"ignoreApplicationDifferences,omitempty"`
	// ApplyNestedSelectors has no effect, as in Argo CD: they always apply.
	ApplyNestedSelectors bool `json:"applyNestedSelectors,omitempty"`

	// Faults say which fields could not be read, or are unknown.
	Faults []string `json:"-"`
}

// UnmarshalJSON never fails, so that one faulty set cannot make a listing unreadable.
func (s *ApplicationSetSpec) UnmarshalJSON(data []byte) error {
	type plain ApplicationSetSpec
	*s = ApplicationSetSpec{}
	faults, err := json.UnmarshalStrict(data, (*plain)(s), json.DisallowUnknownFields)
	if err != nil {
		faults = append(faults, err)
	}
	for _, fault := range faults {
		s.Faults = append(s.Faults, fault.Error())
	}
	return nil
}

// ApplicationSetTemplate is an Application with templates in its texts.
type ApplicationSetTemplate struct {
	Metadata ApplicationSetTemplateMeta `json:"metadata"`
	Spec     ApplicationSpec            `json:"spec"`
}

// ApplicationSetTemplateMeta is the metadata that a template can set. The namespace is always the set's.
type ApplicationSetTemplateMeta struct {
	Name        string            `json:"name,omitempty"`
	Namespace   string            `json:"namespace,omitempty"`
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	Finalizers  []string          `json:"finalizers,omitempty"`
}

// ApplicationSetSyncPolicy limits what the set does to its Applications.
type ApplicationSetSyncPolicy struct {
	// PreserveResourcesOnDeletion leaves an Application's objects when it is deleted.
	PreserveResourcesOnDeletion bool `json:"preserveResourcesOnDeletion,omitempty"`
	// ApplicationsSync is sync, create-only, create-update or create-delete.
	ApplicationsSync *string `json:"applicationsSync,omitempty"`
}

// ApplicationPreservedFields lists keys that keep whatever value an Application has.
type ApplicationPreservedFields struct {
	Annotations []string `json:"annotations,omitempty"`
	Labels      []string `json:"labels,omitempty"`
}

// ApplicationSetIgnored lists fields that keep whatever value an Application has.
type ApplicationSetIgnored struct {
	// Name limits the rule to one Application.
	Name              string   `json:"name,omitempty"`
	JSONPointers      []string `json:"jsonPointers,omitempty"`
	JQPathExpressions []string `json:"jqPathExpressions,omitempty"`
}

// ApplicationSetStatus is written by the controller.
type ApplicationSetStatus struct {
	Conditions []ApplicationSetCondition `json:"conditions,omitempty"`
	// Resources are the set's Applications, or the first 1,000 of them.
	Resources      []ResourceStatus `json:"resources,omitempty"`
	ResourcesCount int64            `json:"resourcesCount,omitempty"`
	Health         HealthStatus     `json:"health,omitempty,omitzero"`
}

// ApplicationSetCondition is one finding about a set.
type ApplicationSetCondition struct {
	Type               string       `json:"type"`
	Message            string       `json:"message"`
	LastTransitionTime *metav1.Time `json:"lastTransitionTime,omitempty"`
	// Status is True or False.
	Status string `json:"status"`
	Reason string `json:"reason"`
}

// The types of an ApplicationSetCondition. A set can also have ConditionApproval and ConditionUnsupported.
const (
	SetErrorOccurred       = "ErrorOccurred"
	SetParametersGenerated = "ParametersGenerated"
	SetResourcesUpToDate   = "ResourcesUpToDate"
)

// AnnotationSetRefresh asks for a set's generators to read their repositories again. The controller removes it.
const AnnotationSetRefresh = "argocd.argoproj.io/application-set-refresh"

// Holding returns the set's condition of a type if it is true, or nil.
func (s *ApplicationSetStatus) Holding(kind string) *ApplicationSetCondition {
	for i := range s.Conditions {
		if s.Conditions[i].Type == kind && s.Conditions[i].Status == string(metav1.ConditionTrue) {
			return &s.Conditions[i]
		}
	}
	return nil
}
