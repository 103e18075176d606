package argo

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway.dev/slipway/internal/api/v1alpha1"
)

// ResourcesQuery picks objects of an application. An empty field matches all.
type ResourcesQuery struct {
	ApplicationName string `json:"applicationName"`
	Namespace       string `json:"namespace,omitempty"`
	Name            string `json:"name,omitempty"`
	Version         string `json:"version,omitempty"`
	Group           string `json:"group,omitempty"`
	Kind            string `json:"kind,omitempty"`
	AppNamespace    string `json:"appNamespace,omitempty"`
	Project         string `json:"project,omitempty"`
}

// Target implements Targeted.
func (q *ResourcesQuery) Target() Target {
	return Target{Project: q.Project, Namespace: q.AppNamespace, Name: q.ApplicationName}
}

// ManagedResourcesResponse sets wanted states beside live ones.
type ManagedResourcesResponse struct {
	Items []v1alpha1.ResourceDiff `json:"items,omitempty"`
}

// ApplicationResourceEventsQuery asks for the events of an application, or of one of its objects.
type ApplicationResourceEventsQuery struct {
	AppRef
	ResourceNamespace string `json:"resourceNamespace,omitempty"`
	ResourceName      string `json:"resourceName,omitempty"`
	ResourceUID       string `json:"resourceUID,omitempty"`
}

// ApplicationResourceRequest names one live object of an application.
type ApplicationResourceRequest struct {
	AppRef
	Namespace    string `json:"namespace,omitempty"`
	ResourceName string `json:"resourceName"`
	Version      string `json:"version"`
	Group        string `json:"group,omitempty"`
	Kind         string `json:"kind"`
}

// Ref returns the object's name.
func (r *ApplicationResourceRequest) Ref() v1alpha1.ResourceRef {
	return v1alpha1.ResourceRef{Group: r.Group, Version: r.Version, Kind: r.Kind, Namespace: r.Namespace, Name: r.ResourceName}
}

// Target implements Targeted.
func (r *ApplicationResourceRequest) Target() Target { return r.detailed(r.Namespace, r.ResourceName) }

func (r *ApplicationResourceRequest) detailed(parts ...string) Target {
	target := r.AppRef.Target()
	target.Detail = r.Group + "/" + r.Kind + "/" + strings.Join(parts, "/")
	return target
}

// ApplicationResourceResponse holds a live object as JSON.
type ApplicationResourceResponse struct {
	Manifest string `json:"manifest"`
}

// ApplicationResourcePatchRequest patches a live object. PatchType is a Kubernetes content type.
type ApplicationResourcePatchRequest struct {
	ApplicationResourceRequest
	Patch     string `json:"patch"`
	PatchType string `json:"patchType"`
}

// ApplicationResourceDeleteRequest removes a live object.
type ApplicationResourceDeleteRequest struct {
	ApplicationResourceRequest
	Force  bool `json:"force,omitempty"`
	Orphan bool `json:"orphan,omitempty"`
}

// ResourceActionsListResponse says what can be done to a live object.
type ResourceActionsListResponse struct {
	Actions []v1alpha1.ResourceAction `json:"actions,omitempty"`
}

// ResourceActionRunRequest runs an action on a live object.
type ResourceActionRunRequest struct {
	ApplicationResourceRequest
	Action     string          `json:"action"`
	Parameters []v1alpha1.Info `json:"resourceActionParameters,omitempty"`
}

// Target implements Targeted.
func (r *ResourceActionRunRequest) Target() Target { return r.detailed(r.Action) }

// ApplicationPodLogsQuery picks pods, by name or by an object that owns them, and lines of their logs.
type ApplicationPodLogsQuery struct {
	AppRef
	Namespace    string       `json:"namespace,omitempty"`
	PodName      string       `json:"podName,omitempty"`
	Container    string       `json:"container,omitempty"`
	SinceSeconds int64        `json:"sinceSeconds,omitempty"`
	SinceTime    *metav1.Time `json:"sinceTime,omitempty"`
	TailLines    int64        `json:"tailLines,omitempty"`
	Follow       bool         `json:"follow,omitempty"`
	UntilTime    string       `json:"untilTime,omitempty"`
	// Filter keeps the lines that contain it, or after a leading ! those that do not.
	Filter       string `json:"filter,omitempty"`
	Kind         string `json:"kind,omitempty"`
	Group        string `json:"group,omitempty"`
	ResourceName string `json:"resourceName,omitempty"`
	Previous     bool   `json:"previous,omitempty"`
	MatchCase    bool   `json:"matchCase,omitempty"`
}

// LogEntry is a line of a log, or with Last the mark that none follows.
type LogEntry struct {
	Content      string      `json:"content"`
	TimeStamp    metav1.Time `json:"timeStamp"`
	Last         bool        `json:"last"`
	TimeStampStr string      `json:"timeStampStr"`
	PodName      string      `json:"podName"`
}
