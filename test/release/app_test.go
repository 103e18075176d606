//go:build linux

package release_test

import (
	"encoding/json"
	"fmt"
	"strings"

	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/source/sourcetest"
)

// passwords has one that is made up at each render, and one that lookup keeps.
const passwords = `{{ $old := lookup "v1" "ConfigMap" .Release.Namespace "kept" }}
{apiVersion: v1, kind: ConfigMap, metadata: {name: kept}, data: {password: "{{ dig "data" "password" (randAlpha 20) $old }}"}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: fresh}, data: {password: "{{ randAlpha 20 }}"}}
`

// follow makes an Application, named as the namespace, that is a release of a new repository.
func (s *site) follow(project string, first files) *sourcetest.Repo {
	return s.followAs(project, true, first)
}

func (s *site) followAs(project string, release bool, first files) *sourcetest.Repo {
	root := s.TempDir()
	repo := sourcetest.NewRepo(s, root, "shop")
	repo.Commit(chartFiles(first))
	s.m.Apply(s, fmt.Sprintf(`apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: %s
  namespace: slipway
  annotations: {slipway.dev/helm-release: "%[4]t"}
  finalizers: [resources-finalizer.argocd.argoproj.io]
spec:
  project: %[2]s
  source: {repoURL: %[3]q, path: ., helm: {parameters: [{name: data.big, value: "10000000"}]}}
  destination: {name: in-cluster, namespace: %[1]s}
  syncPolicy: {automated: {prune: true, selfHeal: true}, retry: {limit: 0}}
`, s.ns, project, sourcetest.Daemon(s, root).URL+"/shop", release))
	return repo
}

func (s *site) app() (app v1alpha1.Application) {
	must(s, json.Unmarshal([]byte(s.m.Kubectl(s, "get", "application", s.ns, "-n", "slipway", "-o", "json")), &app))
	return app
}

// awaitSynced waits until the Application is at rest at a commit, or with "" at any.
func (s *site) awaitSynced(commit string) {
	s.Helper()
	s.await("at rest", func() any {
		app := s.app()
		state, sync := app.Status.OperationState, app.Status.Sync
		if app.Annotations[v1alpha1.AnnotationRefresh] == "" && app.Operation == nil && state != nil && state.Phase == v1alpha1.OperationSucceeded &&
			sync.Status == "Synced" && (commit == "" || sync.Revision == commit) {
			return "at rest"
		}
		return fmt.Sprint(sync.Status, app.Status.Conditions, state)
	})
}

func (s *site) refresh(kind string) {
	s.m.Kubectl(s, "annotate", "--overwrite", "application", s.ns, "-n", "slipway", v1alpha1.AnnotationRefresh+"="+kind)
}

func application(s *site) {
	repo := s.follow("default", files{
		"values.yaml": "data: {a: one}\n", "templates/passwords.yaml": passwords, "templates/extra.yaml": configMap("extra", ""),
		"templates/hooks.yaml": marks("pre-install", "post-install", "pre-upgrade", "post-upgrade", "pre-rollback", "post-rollback", "pre-delete", "post-delete"),
	})
	s.awaitSynced("")
	s.has(s.run("helm", "list"), "app", "deployed")
	s.equal(s.data("app")+s.data("post-install")+s.data("pre-upgrade"), "[a:one big:10000000][revision:1]absent")
	kept, fresh := s.data("kept"), s.data("fresh")

	// Neither drift, a new render, a sync nor a commit beside the chart's content adds a revision.
	s.kubectl("patch", "configmap", "app", "--patch", `{"data": {"a": "drifted"}}`)
	s.kubectl("delete", "configmap", "fresh")
	s.await("[a:one big:10000000]"+fresh, func() any { return s.data("app") + s.data("fresh") })
	s.refresh("hard")
	s.awaitSynced("")
	s.m.Slipway(s, "app", "sync", s.ns)
	s.awaitSynced(repo.Commit(files{"templates/.note": "no part of the chart"}))
	s.equal([]any{s.statuses("app"), s.data("fresh"), s.data("pre-upgrade")}, "[[deployed] "+fresh+" absent]")

	// A change that only removes a field is found too.
	s.awaitSynced(repo.Commit(files{"values.yaml": "data: {}\n", "templates/extra.yaml": sourcetest.Gone}))
	s.equal([]any{s.statuses("app"), s.data("app"), s.data("extra"), s.data("kept")}, "[[superseded deployed] [big:10000000] absent "+kept+"]")
	s.equal(s.data("pre-install")+s.data("post-upgrade")+s.data("pre-rollback"), "[revision:1][revision:2]absent")
	s.equal(s.kubectl("get", "configmap", "app", "-o", "jsonpath={.metadata.managedFields[*].manager}"), "helm")

	// A stored revision that somebody has changed is not what the Application deploys.
	s.rewrite("app", 2, `big: \"10000000\"`, `big: \"forged\"`)
	s.refresh("hard")
	s.awaitStatuses("app", "[superseded superseded deployed]")
	s.awaitSynced("")
	s.equal(s.data("app"), "[big:10000000]")

	s.m.Slipway(s, "app", "rollback", "--prune", s.ns, fmt.Sprint(s.app().Status.History[0].ID))
	s.equal(s.data("app")+s.data("post-rollback")+s.data("fresh"), "[a:one big:10000000][revision:1]"+fresh)
	s.has(s.run("helm", "history", "app"), "Rollback to 1")

	s.m.Kubectl(s, "delete", "application", s.ns, "-n", "slipway", "--timeout", "3m")
	s.equal([]any{s.statuses("app"), s.data("app"), s.data("pre-delete"), s.data("post-delete")}, "[[] absent [revision:1] [revision:1]]")
}

func applicationProject(s *site) {
	s.m.Apply(s, `{apiVersion: argoproj.io/v1alpha1, kind: AppProject, metadata: {name: narrow, namespace: slipway},
  spec: {sourceRepos: ["*"], destinations: [{name: in-cluster, namespace: app-project}]}}`)
	repo := s.follow("narrow", files{"templates/x.yaml": `{{ $_ := lookup "v1" "ConfigMap" "kube-public" "kube-root-ca.crt" }}`})
	reports := func(text string) {
		s.Helper()
		s.await("true", func() any {
			status := s.app().Status
			if report := fmt.Sprint(status.Conditions, status.OperationState); !strings.Contains(report, text) || !strings.Contains(report, "not permitted") {
				return report
			}
			return true
		})
		s.equal(s.statuses(s.ns), "[]")
	}
	reports("error calling lookup")
	repo.Commit(files{"templates/x.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: stray, namespace: default, annotations: {helm.sh/hook: pre-install}}}"})
	reports("default/stray")
	s.awaitSynced(repo.Commit(files{"templates/x.yaml": `{apiVersion: v1, kind: ConfigMap, metadata: {name: seen}, data: {in: "
{{- range (lookup "v1" "ConfigMap" "" "").items }}{{ if eq .metadata.name "kube-root-ca.crt" }}{{ .metadata.namespace }}{{ end }}{{ end }}"}}`}))
	s.equal(s.data("seen"), "[in:app-project]")
}

func applicationFailure(s *site) {
	repo := s.follow("default", files{"templates/stall.yaml": stall("pre-upgrade")})
	s.awaitSynced("")
	repo.Commit(files{"values.yaml": "stall: true\ndata: {a: stuck}\n"})
	s.awaitStatuses(s.ns, "[deployed pending-upgrade]")
	s.m.Slipway(s, "app", "terminate", s.ns)
	s.awaitStatuses(s.ns, "[deployed failed]")
	s.awaitSynced(repo.Commit(files{"values.yaml": "data: {a: fixed}\n"}))
	s.equal([]any{s.statuses(s.ns), s.data(s.ns)}, "[[superseded failed deployed] [a:fixed big:10000000]]")
}

// applicationConversion makes a release of an Application that is running already.
func applicationConversion(s *site) {
	repo := s.followAs("default", false, files{
		".helmignore": ".git/\n",
		"values.yaml": "data: {a: one}\n", "crds/widget.yaml": crd("conversion.example.com", ""),
		"templates/kept.yaml": configMap("kept", "helm.sh/resource-policy: keep"), "templates/extra.yaml": configMap("extra", ""),
	})
	s.awaitSynced("")
	s.equal(s.statuses(s.ns), "[]")
	uid := s.kubectl("get", "configmap", s.ns, "-o", "jsonpath={.metadata.uid}")
	s.m.Kubectl(s, "annotate", "--overwrite", "application", s.ns, "-n", "slipway", v1alpha1.AnnotationHelmRelease+"=true")
	s.awaitStatuses(s.ns, "[deployed]")
	s.awaitSynced("")
	s.equal(s.kubectl("get", "configmap", s.ns, "-o", "jsonpath={.metadata.uid} {.metadata.managedFields[*].manager}"), uid+" helm")

	// What the helm command changes is drift.
	s.run("helm", "upgrade", s.ns, repo.Dir, "--set", "data.a=by-hand")
	s.awaitStatuses(s.ns, "[superseded superseded deployed]")
	s.awaitSynced("")
	s.equal(s.data(s.ns), "[a:one big:10000000]")

	repo.Commit(files{"templates/kept.yaml": sourcetest.Gone, "templates/extra.yaml": sourcetest.Gone, "crds/widget.yaml": sourcetest.Gone})
	s.await("absent", func() any { return s.data("extra") })
	s.m.Run(s, "app", "sync", "--prune", s.ns)
	s.equal(s.data("kept"), "[revision:3]")
	s.kubectl("get", "crd", "widgets.conversion.example.com")
}

// applicationHookFails wants an automatic rollback only when there is something to undo.
func applicationHookFails(s *site) {
	repo := s.follow("default", files{"values.yaml": "data: {a: one}\n"})
	s.awaitSynced("")
	s.m.Kubectl(s, "annotate", "application", s.ns, "-n", "slipway", v1alpha1.AnnotationAutoRollback+"=true")

	repo.Commit(files{"values.yaml": "data: {a: two}\n", "templates/hook.yaml": pod("before", "helm.sh/hook: pre-upgrade", "3")})
	s.await("Failed true", func() any {
		app := s.app()
		return fmt.Sprint(app.Status.OperationState.Phase, " ", app.Operation == nil)
	})
	s.equal(s.statuses(s.ns), "[deployed failed]")

	repo.Commit(files{"templates/hook.yaml": pod("after", "helm.sh/hook: post-upgrade", "3"), "values.yaml": "data: {a: three}\n"})
	s.awaitStatuses(s.ns, "[superseded failed failed deployed]")
	s.equal(s.data(s.ns), "[a:one big:10000000]")
	s.has(s.release("history", s.ns), "Rollback to 1")
	s.await("true", func() any {
		return strings.Contains(fmt.Sprint(s.app().Status.Conditions), string(v1alpha1.ConditionRolledBack))
	})
	s.has(s.release("uninstall", s.ns, "--dry-run"), "deployed by the Application "+s.ns)
}
