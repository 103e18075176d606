package console

import (
	"encoding/json"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway.dev/slipway/internal/api/argo"
	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/app/command"
	"slipway.dev/slipway/internal/apply"
)

func forbidden(what string, app *appView) error {
	return fault.Denied.Errorf("your roles do not let you %s %s", what, app.App.Name)
}

// syncPreview is what a sync would do now.
type syncPreview struct {
	*diffView
	Revision string
	Commits  []commit
	Hooks    []string
}

// newest asks the application's repositories where they are now, and renders that.
func (v *visit) newest() (*argo.ManifestResponse, error) {
	return ask(v, getManifests, &argo.ApplicationManifestQuery{AppRef: v.appRef(), NoCache: true})
}

func loadSyncPreview(v *visit) (*syncPreview, error) {
	app, err := loadApp(v, "Sync")
	if err != nil {
		return nil, err
	} else if !app.May.Sync {
		return nil, forbidden("sync", app)
	}
	rendered, err := v.newest()
	if app.troubled(err) {
		return &syncPreview{diffView: &diffView{appView: app}}, nil
	}
	preview := &syncPreview{diffView: app.diff(v), Revision: rendered.Revision}
	preview.Commits = v.describe(sourcesOf(app.App.Spec.AllSources(), strings.Split(rendered.Revision, ",")), nil)
	for _, manifest := range rendered.Manifests {
		var object metav1.PartialObjectMetadata
		if json.Unmarshal([]byte(manifest), &object) == nil && apply.Directives(object.Annotations).Hook() {
			preview.Hooks = append(preview.Hooks, object.Kind+" "+object.GenerateName+object.Name)
		}
	}
	return preview, nil
}

func submitSync(v *visit) (outcome, error) {
	// Naming the revision in the sync itself would be an override, which automated sync and some policies refuse.
	if now, err := v.newest(); err != nil {
		return outcome{}, err
	} else if shown := v.field("revision"); shown != "" && shown != now.Revision {
		return outcome{}, fault.Conflict.Errorf("the source has moved on since this preview, so nothing was synced: reload the page to see what would change now")
	}
	_, err := ask(v, syncApp, &argo.ApplicationSyncRequest{AppRef: v.appRef(), Prune: v.ticked("prune"), DryRun: v.ticked("dry-run")})
	return v.backToApp("/operation", ""), err
}

func (v *visit) backToApp(page, notice string) outcome {
	return outcome{Location: appPath(v.appRef().Name) + page, Notice: notice}
}

func historyID(text string) (int64, error) {
	id, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0, fault.Invalid.Errorf("%.40q is not the number of an entry of the history", text)
	}
	return id, nil
}

type rollbackPreview struct {
	diffView
	Entry historyEntry
}

func loadRollbackPreview(v *visit) (*rollbackPreview, error) {
	app, err := loadApp(v, "Roll back")
	if err != nil {
		return nil, err
	} else if !app.May.RollBack {
		return nil, forbidden("roll back", app)
	}
	id, err := historyID(v.query.Get("id"))
	if err != nil {
		return nil, err
	}
	entry, err := command.HistoryEntry(app.App, id)
	if err != nil {
		return nil, err
	}
	preview := &rollbackPreview{diffView: diffView{appView: app}, Entry: v.historyEntry(entry)}
	// The API previews only the present sources, and an entry may have had others.
	then, revisions := app.App.DeepCopy(), entry.AllRevisions()
	then.Spec.Source, then.Spec.Sources = nil, entry.DeepCopy().AllSources()
	for i := range min(len(revisions), len(then.Spec.Sources)) {
		then.Spec.Sources[i].TargetRevision = revisions[i]
	}
	if diffs, err := v.Inspect.Diff(v, then); !app.troubled(err) {
		preview.changeSet = changesOf(diffs, "After the rollback")
	}
	return preview, nil
}

func submitRollback(v *visit) (outcome, error) {
	id, err := historyID(v.field("id"))
	if err == nil {
		_, err = ask(v, rollBackApp, &argo.ApplicationRollbackRequest{AppRef: v.appRef(), ID: id, Prune: v.ticked("prune")})
	}
	return v.backToApp("/operation", ""), err
}

func submitRefresh(v *visit) (outcome, error) {
	_, err := ask(v, getApp, &argo.ApplicationQuery{Name: v.appRef().Name, Refresh: v1alpha1.RefreshNormal})
	return v.backToApp("", "Compared with the newest revision."), err
}

func submitApproval(v *visit) (outcome, error) {
	_, err := ask(v, approveApp, new(v.appRef()))
	return v.backToApp("", "The deletions are approved."), err
}

func submitTermination(v *visit) (outcome, error) {
	_, err := ask(v, terminateSync, new(v.appRef()))
	return v.backToApp("/operation", "The sync is being stopped."), err
}

func loadDeletion(v *visit) (*appView, error) {
	app, err := loadApp(v, "Delete")
	if err == nil && !app.May.Delete {
		return nil, forbidden("delete", app)
	}
	return app, err
}

func submitDeletion(v *visit) (outcome, error) {
	ref := v.appRef()
	if v.field("confirm") != ref.Name {
		return outcome{}, fault.Invalid.Errorf("type the application's name, %s, to confirm", ref.Name)
	}
	_, err := ask(v, deleteApp, &argo.ApplicationDeleteRequest{AppRef: ref, Cascade: new(v.field("objects") == "delete")})
	return outcome{Location: "/applications", Notice: "Deleting " + ref.Name + "."}, err
}
