package console

import (
	"cmp"
	"slices"
	"strings"

	"slipway.dev/slipway/internal/api/argo"
	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/auth"
)

// appView is what all pages of one application show at the top.
type appView struct {
	appSummary
	Tab string
	May struct{ Sync, RollBack, Terminate, Delete, Logs bool }
	// Trouble says why the rest of the page is missing. The top is still shown, since it often has the cause.
	Trouble string
}

func loadApp(v *visit, tab string) (*appView, error) {
	app, err := ask(v, getApp, &argo.ApplicationQuery{Name: v.appRef().Name})
	if err != nil {
		return nil, err
	}
	v.title = app.Name + " · " + tab
	view, object := &appView{appSummary: summarize(app), Tab: tab}, auth.AppObject(app)
	view.May.Sync, view.May.RollBack, view.May.Terminate = may(v, syncApp, object), may(v, rollBackApp, object), may(v, terminateSync, object)
	view.May.Delete, view.May.Logs = may(v, deleteApp, object), may(v, podLogs, object)
	for i := range view.Problems {
		p := &view.Problems[i]
		if p.condition == v1alpha1.ConditionApproval && may(v, approveApp, object) {
			p.Form = &link{"Approve the deletions", view.Path + "/approve"}
		}
		p.Links = slices.DeleteFunc(p.Links, func(l link) bool { return l.Href == v.r.URL.Path })
	}
	return view, nil
}

// Tabs returns the pages of the application that the visitor may open.
func (a *appView) Tabs() []link {
	tabs := []link{{"Overview", a.Path}, {"Diff", a.Path + "/diff"}, {"Last sync", a.Path + "/operation"}, {"History", a.Path + "/history"}, {"Events", a.Path + "/events"}}
	if a.May.Logs {
		tabs = append(tabs, link{"Logs", a.Path + "/logs"})
	}
	return tabs
}

// troubled notes why a part of the page cannot be shown, and reports whether that is so.
func (a *appView) troubled(err error) bool {
	if err != nil {
		a.Trouble = err.Error()
	}
	return err != nil
}

// nodes returns the application's objects down to the pods, or notes why not.
func (a *appView) nodes(v *visit) []v1alpha1.ResourceNode {
	tree, err := ask(v, getTree, &argo.ResourcesQuery{ApplicationName: a.App.Name})
	if a.troubled(err) {
		return nil
	}
	return tree.Nodes
}

// commit is a revision of one source, with what Git says of it.
type commit struct {
	sourceView
	Author, Subject, Body string
}

// distinct leaves out the commit of a source that is at the same one as an earlier source.
func distinct(commits []commit) (kept []commit) {
	for _, c := range commits {
		if !slices.ContainsFunc(kept, func(k commit) bool { return k.Repo == c.Repo && k.Revision == c.Revision }) {
			kept = append(kept, c)
		}
	}
	return kept
}

type commitKey struct{ repo, revision string }

// describe adds authors and messages to sources: those of the spec, or with entry those of the history.
// A visit asks for each once, as a commit never changes.
func (v *visit) describe(sources []sourceView, entry *int32) []commit {
	commits := make([]commit, len(sources))
	for i, src := range sources {
		key := commitKey{src.Repo, src.Revision}
		known, asked := v.commits[key]
		if !asked && len(src.Revision) >= 40 && !strings.Contains(src.Revision, ":") {
			// A commit that cannot be fetched any more is shown by its hash alone.
			known, _ = ask(v, getCommit, &argo.RevisionMetadataQuery{AppRef: v.appRef(), Revision: src.Revision, SourceIndex: int32(i), VersionID: entry})
			v.commits[key] = known
		}
		known = cmp.Or(known, &argo.RevisionMetadata{})
		subject, body, _ := strings.Cut(strings.TrimSpace(known.Message), "\n")
		author, _, _ := strings.Cut(known.Author, " <")
		commits[i] = commit{sourceView: src, Author: author, Subject: strings.TrimSpace(subject), Body: strings.TrimSpace(body)}
	}
	return commits
}

type overview struct {
	*appView
	Commits  []commit
	Graph    []*graphNode
	Progress *progress
}

func loadOverview(v *visit) (*overview, error) {
	app, err := loadApp(v, "Overview")
	if err != nil {
		return nil, err
	}
	nodes := app.nodes(v)
	app.explainPods(nodes)
	o := &overview{appView: app, Commits: v.describe(app.Sources(), nil), Graph: graphOf(app.App, nodes)}
	if app.App.Operation != nil {
		o.Progress = progressOf(app.App)
	}
	return o, nil
}

type diffView struct {
	*appView
	changeSet
}

func loadDiff(v *visit) (*diffView, error) {
	app, err := loadApp(v, "Diff")
	if err != nil {
		return nil, err
	}
	return app.diff(v), nil
}

func (a *appView) diff(v *visit) *diffView {
	diffs, err := ask(v, getDiff, &argo.ResourcesQuery{ApplicationName: a.App.Name})
	if a.troubled(err) {
		return &diffView{appView: a}
	}
	return &diffView{a, changesOf(diffs.Items, "In the source")}
}
