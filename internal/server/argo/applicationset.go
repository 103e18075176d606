package argo

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"slipway.dev/slipway/internal/api/argo"
	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/appset"
	"slipway.dev/slipway/internal/auth"
	"slipway.dev/slipway/internal/server/gate"
	"slipway.dev/slipway/internal/source"
)

func setObject(set *v1alpha1.ApplicationSet) string {
	return auth.Object(set.Spec.Template.Spec.ProjectName(), set.Name)
}

func onSets(action string) auth.Permission {
	return auth.Permission{Resource: auth.ApplicationSets, Action: action}
}

func (a *API) listSets(c *gate.Call, q *argo.SetListQuery) (*v1alpha1.ApplicationSetList, error) {
	selector, err := labels.Parse(q.Selector)
	if err != nil {
		return nil, fault.Invalid.Errorf("the selector: %w", err)
	}
	sets, version := a.Store.Sets.Snapshot()
	list := &v1alpha1.ApplicationSetList{ListMeta: metav1.ListMeta{ResourceVersion: version}, Items: []v1alpha1.ApplicationSet{}}
	for _, set := range sets {
		if c.Allows(setObject(set)) && selector.Matches(labels.Set(set.Labels)) && (q.Namespace == "" || q.Namespace == set.Namespace) &&
			(len(q.Projects) == 0 || slices.Contains(q.Projects, set.Spec.Template.Spec.ProjectName())) {
			list.Items = append(list.Items, *set)
		}
	}
	return list, nil
}

// getSet tells only a caller who may do this to every set that one is missing.
func (a *API) getSet(c *gate.Call, q *argo.SetRef) (*v1alpha1.ApplicationSet, error) {
	set, exists := a.Store.Sets.Get(q.Name)
	exists = exists && (q.Namespace == "" || q.Namespace == set.Namespace)
	switch {
	case !exists && c.Allows(auth.Object("*", q.Name)):
		return nil, fault.NotFound.Errorf("applicationsets.argoproj.io %q not found", q.Name)
	case !exists || !c.Can(onSets("get"), setObject(set)) || !c.Allows(setObject(set)):
		return nil, fault.ErrDenied
	}
	return set, nil
}

func trial(c *gate.Call, r *argo.SetRequest) appset.Trial {
	return appset.Trial{Set: &r.Set, Revision: r.Revision, Base: source.Ref{URL: r.RepoURL, Revision: r.BaseRevision}, MayRead: func(url string) bool {
		return c.Can(auth.Permission{Resource: auth.Repositories, Action: "get"}, url)
	}}
}

// storedSet returns the set of the request's name, or nil.
func (a *API) storedSet(c *gate.Call, r *argo.SetRequest) (*v1alpha1.ApplicationSet, error) {
	stored, exists := a.Store.Sets.Get(r.Set.Name)
	if exists && !c.Can(onSets("get"), setObject(stored)) {
		return nil, fault.ErrDenied
	}
	return stored, nil
}

func (a *API) createSet(c *gate.Call, r *argo.SetRequest) (*v1alpha1.ApplicationSet, error) {
	r.Revision = ""
	stored, err := a.storedSet(c, r)
	if err != nil {
		return nil, err
	}
	_, resources, err := a.Sets.Preview(c, trial(c, r), stored)
	switch {
	case err != nil:
		return nil, err
	case r.DryRun:
		r.Set.Status = v1alpha1.ApplicationSetStatus{Resources: resources, ResourcesCount: int64(len(resources))}
		return &r.Set, nil
	case stored == nil:
	case appset.Same(stored, &r.Set):
		return stored, nil
	case !r.Upsert:
		return nil, fault.Invalid.Errorf("existing ApplicationSet spec is different, use upsert flag to force update")
	default:
		if err := c.Require(onSets("update"), setObject(stored)); err != nil {
			return nil, err
		}
	}
	return a.Sets.Put(c, stored, &r.Set)
}

func (a *API) deleteSet(c *gate.Call, q *argo.SetRef) (*argo.Empty, error) {
	set, err := a.getSet(c, q)
	if err != nil {
		return nil, err
	}
	return &argo.Empty{}, a.Sets.Delete(c, set)
}

func (a *API) generateSet(c *gate.Call, r *argo.SetRequest) (*argo.SetGenerateResponse, error) {
	apps, err := a.Sets.Try(c, trial(c, r))
	return &argo.SetGenerateResponse{Applications: apps}, err
}

func (a *API) previewSet(c *gate.Call, r *argo.SetRequest) (*argo.SetPreviewResponse, error) {
	stored, err := a.storedSet(c, r)
	if err != nil {
		return nil, err
	}
	plan, _, err := a.Sets.Preview(c, trial(c, r), stored)
	for _, change := range slices.Concat(plan.Writes, plan.Deletions) {
		if change.Before != nil && err == nil {
			err = mayApp(c, "get", change.Before)
		}
	}
	return &argo.SetPreviewResponse{Items: plan.Diffs(), NeedsApproval: plan.Large}, err
}

func (a *API) approveSet(c *gate.Call, q *argo.SetRef) (*v1alpha1.ApplicationSet, error) {
	set, err := a.getSet(c, q)
	if err != nil {
		return nil, err
	}
	list, err := a.Sets.Approve(c, set)
	c.Notef("approved deleting: %s", list)
	return set, err
}
