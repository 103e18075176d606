package server_test

import (
	"fmt"
	"strings"
	"testing"

	"slipway.dev/slipway/internal/api/argo"
	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/source/sourcetest"
)

// TestSeveralSources has a chart in one repository take its values from another.
func TestSeveralSources(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	values := sourcetest.NewRepo(t, f.gitRoot, "values")
	say := func(repo *sourcetest.Repo, message string, files sourcetest.Files) string {
		repo.Commit(files)
		repo.Git("commit", "--amend", "-m", message)
		return repo.Git("rev-parse", "HEAD")
	}
	chart := func(word string) string {
		return say(f.repo, "Chart "+word, sourcetest.Files{
			"chart/Chart.yaml": "apiVersion: v2\nname: web\nversion: 1.0.0\n", "chart/templates/cm.yaml": configMap(word + "-{{ .Values.word }}"),
		})
	}
	chart1, values1 := chart("a"), say(values, "Values one", sourcetest.Files{"web.yaml": "word: one"})
	chart2, values2 := chart("b"), say(values, "Values two", sourcetest.Files{"web.yaml": "word: two"})
	at := func(position int64, revision string) argo.Revisions {
		return argo.Revisions{SourcePositions: []int64{position}, Revisions: []string{revision}}
	}

	for i, p := range protocols {
		c := f.as(p, f.token)
		app := f.application(f.name)
		app.Spec.Source, app.Spec.Sources = nil, []v1alpha1.ApplicationSource{
			{RepoURL: f.repoURL, Path: "chart", Helm: &v1alpha1.ApplicationSourceHelm{ValueFiles: []string{"$values/web.yaml"}}},
			{RepoURL: strings.TrimSuffix(f.repoURL, "shop") + "values", Ref: "other"},
		}
		wantKind(t, c.try(apps+"Create", &argo.ApplicationCreateRequest{Application: app}), fault.Invalid, "$values")
		app.Spec.Sources[1].Ref = "values"
		ok[v1alpha1.Application](c, apps+"Create", &argo.ApplicationCreateRequest{Application: app, Upsert: i > 0})

		var first v1alpha1.RevisionHistory
		for j, step := range []struct {
			picks              argo.Revisions
			message, revisions string
		}{
			{argo.Revisions{SourcePositions: []int64{2, 1}, Revisions: []string{values1, chart1}}, "a-one", chart1 + "," + values1},
			{at(2, values1), "b-one", chart2 + "," + values1},
			{argo.Revisions{}, "b-two", chart2 + "," + values2},
		} {
			rendered := ok[argo.ManifestResponse](c, apps+"GetManifests", &argo.ApplicationManifestQuery{AppRef: c.ref(), Revisions: step.picks})
			wantText(t, fmt.Sprint(*rendered), `"message":"`+step.message+`"`, step.revisions)
			history := c.sync(argo.ApplicationSyncRequest{Revisions: step.picks}).Status.History
			expect(t, "the message", f.message(), step.message)
			expect(t, "the history's revisions", strings.Join(history[len(history)-1].Revisions, ","), step.revisions)
			if j == 0 {
				first = history[len(history)-1]
			}
		}
		for says, picks := range map[string]argo.Revisions{
			"source positions": {Revision: chart1}, "position 3": at(3, chart1), "position 0": at(0, chart1),
			"twice": {SourcePositions: []int64{1, 1}, Revisions: []string{chart1, chart2}},
		} {
			wantKind(t, c.try(apps+"Sync", &argo.ApplicationSyncRequest{AppRef: c.ref(), Revisions: picks}), fault.Invalid, says)
			wantKind(t, c.try(apps+"GetManifests", &argo.ApplicationManifestQuery{AppRef: c.ref(), Revisions: picks}), fault.Invalid, says)
		}

		// From here on, the spec has the sources in the other order than the history.
		app.Spec.Sources[0], app.Spec.Sources[1] = app.Spec.Sources[1], app.Spec.Sources[0]
		ok[v1alpha1.Application](c, apps+"Update", &argo.ApplicationUpdateRequest{Application: app})
		for message, q := range map[string]argo.RevisionMetadataQuery{
			"Values two": {Revision: values2}, "Chart b": {Revision: chart2, SourceIndex: 1},
			"Values one": {Revision: values1, SourceIndex: 1, VersionID: new(int32(first.ID))},
		} {
			q.AppRef = c.ref()
			wantText(t, ok[argo.RevisionMetadata](c, apps+"RevisionMetadata", &q).Message, message)
		}
		wantKind(t, c.try(apps+"RevisionMetadata", &argo.RevisionMetadataQuery{AppRef: c.ref(), Revision: chart1, SourceIndex: 2}), fault.Invalid, "source index 2")
		ok[v1alpha1.Application](c, apps+"Rollback", &argo.ApplicationRollbackRequest{AppRef: c.ref(), ID: first.ID})
		f.awaitOperation(f.name, v1alpha1.OperationSucceeded)
		expect(t, "the message after the rollback", f.message(), "a-one")
	}
}
