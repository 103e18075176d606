package console

import (
	"cmp"
	"net/url"
	"time"

	"slipway.dev/slipway/internal/api/argo"
	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/appset"
	"slipway.dev/slipway/internal/auth"
	"slipway.dev/slipway/internal/server/rpc"
)

const (
	listSets   = rpc.Local[argo.SetListQuery, v1alpha1.ApplicationSetList]("applicationset.ApplicationSetService/List")
	getSet     = rpc.Local[argo.SetRef, v1alpha1.ApplicationSet]("applicationset.ApplicationSetService/Get")
	approveSet = rpc.Local[argo.SetRef, v1alpha1.ApplicationSet]("slipway.v1.DeliveryService/ApproveSet")
)

func sets() section {
	return section{Label: "Sets", Icon: "sets", forms: []form{{path: "/sets/{name}/approve", submit: submitSetApproval}}, pages: []page{
		{path: "/sets", render: show("sets", loadSetList), every: time.Second},
		{path: "/sets/{name}", render: show("set", loadSet), every: time.Second},
	}}
}

type setRow struct {
	Name, Project, Health, Message string
	Count                          int64
}

func setRowOf(set *v1alpha1.ApplicationSet) setRow {
	status := set.Status
	return setRow{set.Name, set.Spec.Template.Spec.ProjectName(), string(cmp.Or(status.Health.Status, v1alpha1.HealthProgressing)), status.Health.Message, status.ResourcesCount}
}

func loadSetList(v *visit) (l listing[setRow], err error) {
	v.title = "Sets"
	list, err := ask(v, listSets, &argo.SetListQuery{})
	if err != nil {
		return l, err
	}
	rows := make([]setRow, len(list.Items))
	for i := range rows {
		rows[i] = setRowOf(&list.Items[i])
	}
	return listOf(v, rows, func(r setRow) (tone, []string) { return stateOf(r.Health).Tone, []string{r.Name, r.Project, r.Health} }), nil
}

type setView struct {
	setRow
	About    appset.Description
	Problems []problem
	Apps     listing[setApp]
}

type setApp struct {
	Name, Path, Sync, Health string
	// Doomed is nil unless it is deleted once that is approved.
	Doomed *state
}

func loadSet(v *visit) (*setView, error) {
	set, err := ask(v, getSet, &argo.SetRef{Name: v.r.PathValue("name")})
	if err != nil {
		return nil, err
	}
	v.title = set.Name
	view := &setView{setRow: setRowOf(set), About: appset.Describe(set)}
	if failed := set.Status.Holding(v1alpha1.SetErrorOccurred); failed != nil {
		view.Problems = append(view.Problems, problem{Tone: stateOf(v1alpha1.HealthDegraded).Tone, Heading: "Not all applications are up to date", Detail: failed.Message})
	}
	if waiting := set.Status.Holding(string(v1alpha1.ConditionApproval)); waiting != nil {
		p := problem{Tone: stateOf(v1alpha1.OutOfSync).Tone, Heading: "Deletions wait for approval", Detail: waiting.Message}
		if may(v, approveSet, auth.Object(view.Project, set.Name)) {
			p.Form = &link{"Approve the deletions", "/sets/" + url.PathEscape(set.Name) + "/approve"}
		}
		view.Problems = append(view.Problems, p)
	}
	if ignored := set.Status.Holding(string(v1alpha1.ConditionUnsupported)); ignored != nil {
		view.Problems = append(view.Problems, problem{Tone: warn, Heading: conditionHeadings[v1alpha1.ConditionUnsupported], Detail: ignored.Message})
	}
	var apps []setApp
	for _, r := range set.Status.Resources {
		health := cmp.Or(r.Health, &v1alpha1.HealthStatus{Status: v1alpha1.HealthUnknown}).Status
		app := setApp{Name: r.Name, Path: appPath(r.Name), Sync: cmp.Or(string(r.Status), string(v1alpha1.HealthUnknown)), Health: string(health)}
		if r.RequiresPruning {
			app.Doomed = &state{"To delete", warn}
		}
		apps = append(apps, app)
	}
	view.Apps = listOf(v, apps, func(a setApp) (tone, []string) {
		if a.Doomed != nil {
			return bad, []string{a.Name, a.Sync, a.Health, a.Doomed.Word}
		}
		return stateOf(a.Health).Tone, []string{a.Name, a.Sync, a.Health}
	})
	return view, nil
}

func submitSetApproval(v *visit) (outcome, error) {
	name := v.r.PathValue("name")
	_, err := ask(v, approveSet, &argo.SetRef{Name: name})
	return outcome{Location: "/sets/" + url.PathEscape(name), Notice: "The deletions are approved."}, err
}
