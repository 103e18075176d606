package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// BasicGenerators are those that hold no others. The last four are not supported, and are reported by name.
type BasicGenerators struct {
	List     *ListGenerator    `json:"list,omitempty"`
	Clusters *ClusterGenerator `json:"clusters,omitempty"`
	Git      *GitGenerator     `json:"git,omitempty"`
	// Selector keeps only the parameters that match it.
	Selector *metav1.LabelSelector `json:"selector,omitempty"`

	SCMProvider             *runtime.RawExtension `json:"scmProvider,omitempty"`
	ClusterDecisionResource *runtime.RawExtension `json:"clusterDecisionResource,omitempty"`
	PullRequest             *runtime.RawExtension `json:"pullRequest,omitempty"`
	Plugin                  *runtime.RawExtension `json:"plugin,omitempty"`
}

// ApplicationSetGenerator gives sets of parameters.
type ApplicationSetGenerator struct {
	BasicGenerators `json:",inline"`
	Matrix          *CombiningGenerator `json:"matrix,omitempty"`
	Merge           *CombiningGenerator `json:"merge,omitempty"`
}

// NestedGenerator is one within a matrix or merge. Its own matrix or merge stays JSON, as on Argo CD's wire.
type NestedGenerator struct {
	BasicGenerators `json:",inline"`
	Matrix          *runtime.RawExtension `json:"matrix,omitempty"`
	Merge           *runtime.RawExtension `json:"merge,omitempty"`
}

// CombiningGenerator is a matrix, which pairs the parameters of two generators,
// or a merge, which lays those of the later ones over the first's with the same MergeKeys.
type CombiningGenerator struct {
	Generators []NestedGenerator      `json:"generators"`
	MergeKeys  []string               `json:"mergeKeys,omitempty"`
	Template   ApplicationSetTemplate `json:"template,omitzero"`
}

// ListGenerator gives fixed parameters.
type ListGenerator struct {
	Elements     []runtime.RawExtension `json:"elements"`
	ElementsYaml string                 `json:"elementsYaml,omitempty"`
	Template     ApplicationSetTemplate `json:"template,omitzero"`
}

// ClusterGenerator gives parameters for each destination cluster.
type ClusterGenerator struct {
	Selector metav1.LabelSelector `json:"selector,omitzero"`
	Values   map[string]string    `json:"values,omitempty"`
	// FlatList gives one set of parameters that lists all the clusters.
	FlatList bool                   `json:"flatList,omitempty"`
	Template ApplicationSetTemplate `json:"template,omitzero"`
}

// GitGenerator gives parameters for each matching folder or file of a repository.
type GitGenerator struct {
	RepoURL     string           `json:"repoURL"`
	Revision    string           `json:"revision"`
	Directories []GitPathPattern `json:"directories,omitempty"`
	Files       []GitPathPattern `json:"files,omitempty"`
	// RequeueAfterSeconds has no effect: the repository's one poll serves all that use it.
	RequeueAfterSeconds *int64                 `json:"requeueAfterSeconds,omitempty"`
	PathParamPrefix     string                 `json:"pathParamPrefix,omitempty"`
	Values              map[string]string      `json:"values,omitempty"`
	Template            ApplicationSetTemplate `json:"template,omitzero"`
}

// GitPathPattern includes or excludes paths. Exclusion wins.
type GitPathPattern struct {
	Path    string `json:"path"`
	Exclude bool   `json:"exclude,omitempty"`
}
