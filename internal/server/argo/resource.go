package argo

import (
	"cmp"
	"encoding/json"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"slipway.dev/slipway/internal/api/argo"
	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/app/command"
	"slipway.dev/slipway/internal/app/inspect"
	"slipway.dev/slipway/internal/server/gate"
)

func (a *API) manifests(c *gate.Call, q *argo.ApplicationManifestQuery) (*argo.ManifestResponse, error) {
	revisions, err := command.Pick(c.App, q.Revisions)
	if err == nil && (q.NoCache || slices.ContainsFunc(revisions, func(revision string) bool { return revision != "" })) {
		revisions, err = a.Commands.Resolve(c, c.App, revisions)
	}
	if err != nil {
		return nil, err
	}
	rendered, err := a.Inspect.Manifests(c, c.App, revisions)
	if err != nil {
		return nil, err
	}
	to := c.App.Spec.Destination
	response := &argo.ManifestResponse{Manifests: rendered.Objects, Namespace: to.Namespace, Server: to.Server, Revision: strings.Join(rendered.Revisions, ",")}
	if len(rendered.Types) == 1 {
		response.SourceType = string(rendered.Types[0])
	}
	return response, nil
}

func picks(q *argo.ResourcesQuery, ref v1alpha1.ResourceRef) bool {
	same := func(wanted, value string) bool { return wanted == "" || wanted == value }
	return same(q.Group, ref.Group) && same(q.Version, ref.Version) && same(q.Kind, ref.Kind) && same(q.Namespace, ref.Namespace) && same(q.Name, ref.Name)
}

func (a *API) managedResources(c *gate.Call, q *argo.ResourcesQuery) (*argo.ManagedResourcesResponse, error) {
	diffs, err := a.Inspect.Diff(c, c.App)
	return &argo.ManagedResourcesResponse{Items: slices.DeleteFunc(diffs, func(d v1alpha1.ResourceDiff) bool {
		var kind metav1.TypeMeta
		if q.Version != "" {
			// A state that is absent is "null", which changes nothing.
			_, _ = json.Unmarshal([]byte(d.LiveState), &kind), json.Unmarshal([]byte(d.TargetState), &kind)
		}
		return d.Hook || !picks(q, v1alpha1.ResourceRef{Group: d.Group, Version: path.Base(kind.APIVersion), Kind: d.Kind, Namespace: d.Namespace, Name: d.Name})
	})}, err
}

func (a *API) resourceTree(c *gate.Call, q *argo.ResourcesQuery) (*v1alpha1.ApplicationTree, error) {
	// The argocd client fills the query's name with the application's, and means the whole tree.
	if q.Name == q.ApplicationName && q.Kind == "" {
		q.Name = ""
	}
	tree, err := a.Inspect.Tree(c, c.App)
	if err != nil {
		return nil, err
	}
	unwanted := func(node v1alpha1.ResourceNode) bool { return !picks(q, node.ResourceRef) }
	tree.Nodes = slices.DeleteFunc(tree.Nodes, unwanted)
	return tree, nil
}

func (a *API) events(c *gate.Call, q *argo.ApplicationResourceEventsQuery) (*corev1.EventList, error) {
	var ref v1alpha1.ResourceRef
	if q.ResourceName != "" || q.ResourceUID != "" {
		ref = v1alpha1.ResourceRef{Namespace: q.ResourceNamespace, Name: q.ResourceName, UID: q.ResourceUID}
	} else if q.ResourceNamespace != "" && q.ResourceNamespace != c.App.Namespace {
		return nil, fault.Invalid.Errorf("resourceNamespace needs resourceName or resourceUID")
	}
	events, err := a.Inspect.Events(c, c.App, ref)
	return &corev1.EventList{Items: append([]corev1.Event{}, events...)}, err
}

func (a *API) getResource(c *gate.Call, r *argo.ApplicationResourceRequest) (*argo.ApplicationResourceResponse, error) {
	manifest, err := a.Inspect.Resource(c, c.App, r.Ref())
	return &argo.ApplicationResourceResponse{Manifest: manifest}, err
}

func (a *API) patchResource(c *gate.Call, r *argo.ApplicationResourcePatchRequest) (*argo.ApplicationResourceResponse, error) {
	patchType := cmp.Or(types.PatchType(r.PatchType), types.MergePatchType)
	if !slices.Contains([]types.PatchType{types.MergePatchType, types.JSONPatchType, types.StrategicMergePatchType}, patchType) {
		return nil, fault.Invalid.Errorf("the patch type must be %s, %s or %s", types.MergePatchType, types.JSONPatchType, types.StrategicMergePatchType)
	}
	c.Notef("patched %s %s", r.Kind, r.ResourceName)
	manifest, err := a.Inspect.PatchResource(c, c.App, r.Ref(), patchType, []byte(r.Patch))
	return &argo.ApplicationResourceResponse{Manifest: manifest}, err
}

func (a *API) deleteResource(c *gate.Call, r *argo.ApplicationResourceDeleteRequest) (*argo.Empty, error) {
	c.Notef("deleted %s %s", r.Kind, r.ResourceName)
	return &argo.Empty{}, a.Inspect.DeleteResource(c, c.App, r.Ref(), r.Force, r.Orphan)
}

// isItself reports whether a request is about the application, which the argocd client counts among its objects.
func isItself(app *v1alpha1.Application, r *argo.ApplicationResourceRequest) bool {
	return r.Group == v1alpha1.GroupVersion.Group && r.Kind == "Application" && r.ResourceName == app.Name && cmp.Or(r.Namespace, app.Namespace) == app.Namespace
}

func (a *API) listActions(c *gate.Call, r *argo.ApplicationResourceRequest) (*argo.ResourceActionsListResponse, error) {
	if isItself(c.App, r) {
		return &argo.ResourceActionsListResponse{Actions: []v1alpha1.ResourceAction{{Name: inspect.ToggleAutoSync}}}, nil
	}
	actions, err := a.Inspect.Actions(c, c.App, r.Ref())
	return &argo.ResourceActionsListResponse{Actions: actions}, err
}

func (a *API) runAction(c *gate.Call, r *argo.ResourceActionRunRequest) (*argo.Empty, error) {
	if isItself(c.App, &r.ApplicationResourceRequest) {
		if r.Action != inspect.ToggleAutoSync {
			return nil, fault.Invalid.Errorf("application %s has no action %q; it has: %s", c.App.Name, r.Action, inspect.ToggleAutoSync)
		}
		_, err := a.change(c, command.ToggleAutomation, false)
		return &argo.Empty{}, err
	}
	parameters := map[string]string{}
	for _, parameter := range r.Parameters {
		parameters[parameter.Name] = parameter.Value
	}
	c.Notef("ran %s on %s %s", r.Action, r.Kind, r.ResourceName)
	return &argo.Empty{}, a.Inspect.RunAction(c, c.App, r.Ref(), r.Action, parameters)
}
