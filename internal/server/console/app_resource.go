package console

import (
	"cmp"
	"slices"
	"strings"

	"slipway.dev/slipway/internal/api/argo"
	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/auth"
)

// resourceView is one live object of an application.
type resourceView struct {
	*appView
	Node v1alpha1.ResourceNode
	// Query names the object in the addresses of its forms.
	Query, Manifest string
	Actions         []actionView
	Events          []event
	MayDelete       bool
}

// Page returns the object's page in another part of the console, or nil.
func (r *resourceView) Page() *link { return pageOf(r.App, r.Node.ResourceRef) }

type actionView struct {
	v1alpha1.ResourceAction
	Href string
}

func (v *visit) resourceRequest() *argo.ApplicationResourceRequest {
	q := v.query
	return &argo.ApplicationResourceRequest{
		AppRef: v.appRef(), Group: q.Get("group"), Version: q.Get("version"), Kind: q.Get("kind"), Namespace: q.Get("namespace"), ResourceName: q.Get("name"),
	}
}

func loadResource(v *visit) (*resourceView, error) {
	app, err := loadApp(v, "Overview")
	if err != nil {
		return nil, err
	}
	request, nodes := v.resourceRequest(), app.nodes(v)
	ref := request.Ref()
	view := &resourceView{appView: app, Node: v1alpha1.ResourceNode{ResourceRef: ref}, Query: "?" + resourceQuery(ref)}
	v.title = app.App.Name + " · " + ref.Kind + " " + ref.Name
	at := slices.IndexFunc(nodes, func(n v1alpha1.ResourceNode) bool {
		return n.UID != "" && n.Group == ref.Group && n.Kind == ref.Kind && n.Namespace == ref.Namespace && n.Name == ref.Name
	})
	if at < 0 {
		app.Trouble = cmp.Or(app.Trouble, "It is not in the cluster, or not part of this application.")
		return view, nil
	}
	view.Node = nodes[at]
	for i, info := range view.Node.Info {
		view.Node.Info[i].Value = strings.TrimPrefix(info.Value, "Rev:")
	}
	live, err := ask(v, getResource, request)
	if app.troubled(err) {
		return view, nil
	}
	view.Manifest = asYAML(live.Manifest)
	view.Events, err = v.eventsOf(view.Node.ResourceRef)
	app.troubled(err)

	object := auth.AppObject(app.App)
	view.MayDelete = v.May(string(deleteResource), object, request.Target().Detail)
	if offered, err := ask(v, listActions, request); !app.troubled(err) {
		for _, action := range offered.Actions {
			run := argo.ResourceActionRunRequest{ApplicationResourceRequest: *request, Action: action.Name}
			if !action.Disabled && v.May(string(runAction), object, run.Target().Detail) {
				action.DisplayName = sentence(cmp.Or(action.DisplayName, action.Name))
				view.Actions = append(view.Actions, actionView{action, app.Path + "/resource/action" + view.Query})
			}
		}
	}
	return view, nil
}

// DeleteHref returns the address of the form that deletes the object.
func (r *resourceView) DeleteHref() string { return r.Path + "/resource/delete" + r.Query }

func submitAction(v *visit) (outcome, error) {
	request := &argo.ResourceActionRunRequest{ApplicationResourceRequest: *v.resourceRequest(), Action: v.field("run")}
	if request.Action == "" {
		return outcome{}, fault.Invalid.Errorf("the form names no action")
	}
	for field := range v.r.PostForm {
		if name, ok := strings.CutPrefix(field, "param."); ok {
			request.Parameters = append(request.Parameters, v1alpha1.Info{Name: name, Value: v.field(field)})
		}
	}
	_, err := ask(v, runAction, request)
	return v.backToApp("", "Ran "+request.Action+" on "+request.Kind+" "+request.ResourceName+"."), err
}

func submitResourceDeletion(v *visit) (outcome, error) {
	request := v.resourceRequest()
	_, err := ask(v, deleteResource, &argo.ApplicationResourceDeleteRequest{ApplicationResourceRequest: *request})
	return v.backToApp("", "Deleted "+request.Kind+" "+request.ResourceName+"."), err
}
