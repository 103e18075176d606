//go:build linux

package console_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"slipway.dev/slipway/internal/source/sourcetest"
)

func secret(password string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: %s}}", password)
}

// job prints a text and ends. annotations are its own.
func job(name, text, annotations string) string {
	return fmt.Sprintf(`{apiVersion: batch/v1, kind: Job, metadata: {name: %s, annotations: {%s}}, spec: {template: {spec: {restartPolicy: Never,
  containers: [{name: job, image: "slipway.local/web:1", args: [exit, "0", %q], env: [{name: PASSWORD, valueFrom: {secretKeyRef: {name: db, key: password, optional: true}}}]}]}}}}`, name, annotations, text)
}

func (s *site) delivery(t *testing.T) {
	b, repo := s.admin.in(t), sourcetest.NewRepo(t, s.root, "shop")
	message := []string{"kubectl", "set", "env", "-n", "shop", "deployment/web", "--list"}
	commit(repo, "Open the shop", files{
		"web.yaml": web("web", "first", ""), "db.yaml": secret(canary), "old.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: banner}, data: {text: sale}}",
		"migrate.yaml": job("migrate", "migrated", "argocd.argoproj.io/hook: PreSync"),
	})

	b.open("/applications")
	b.click("#new")
	b.fill("[name=name]", "shop")
	b.fill("[name=repo]", s.git+"/absent\r")
	b.sees(".error", "absent")
	b.looks("new")
	b.fill("[name=repo]", s.git+"/shop\r")
	b.sees("#problems", "Nothing is deployed")
	b.click("#sync")
	b.sees("#tally", "Create 4")
	b.sees(".confirm", "Open the shop", "Job migrate")
	b.click("#confirm")
	b.sees("#phase", "Succeeded")
	b.sees(".waves", "PreSync hooks", "Wave 0", "Deployment web")
	b.looks("operation")
	b.click("#tabs a")
	b.sees("#health", "Healthy")
	b.sees("#graph .place:has(> [data-kind=ReplicaSet]) + ul [data-kind=Pod]", "1/1 ready")

	evaluate[bool](b, `window.notReloaded = true`)
	changed := files{"web.yaml": web("web", "second", ""), "db.yaml": secret(canary + "-2"), "old.yaml": sourcetest.Gone}
	commit(repo, "End the sale", changed)
	b.sees("#sync-state", "OutOfSync")
	b.sees("#graph", "To prune")
	b.sees("#facts", "End the sale")
	b.until(`window.notReloaded`)
	b.looks("overview")

	b.click("#problems a")
	b.sees(".changed .old", "value: first")
	b.sees(".changed .new", "value: second", "password: ++++++++")
	b.hides(canary)
	b.hides("aHVudGVyMi1jYW5hcn")
	b.looks("diff")

	b.click("#sync")
	b.sees(".change", "Prune ConfigMap banner")
	b.looks("sync")
	commit(repo, "Greet "+markup+"\n\nThe body has "+markup, files{"greet.yaml": job("greet", markup+" with $(PASSWORD)", `argocd.argoproj.io/sync-wave: "1"`)})
	b.click("#confirm")
	b.sees(".error", "moved on since this preview")
	b.do(chromedp.Reload())
	b.sees(".confirm", markup)
	b.click("[name=dry-run]")
	b.click("#confirm")
	b.sees("#progress", "Dry run to", "Succeeded")
	s.prints(t, "MESSAGE=first", message...)
	b.click("#sync")
	b.click("#prune")
	b.click("#confirm")
	b.sees("#phase", "Succeeded")
	b.sees(".waves", "Wave 1", "Pruned")
	s.prints(t, "MESSAGE=second", message...)
	s.prints(t, "NotFound", "kubectl", "get", "-n", "shop", "configmap/banner")

	b.click("#tabs a[href$=logs]")
	b.sees(".log-lines", "listening on :8080", markup+" with ++++++++")
	b.lacks("#injected, main img")
	b.hides(canary)
	// What the pod's first process prints from now on can only be seen by following.
	pod := strings.Fields(s.Kubectl(t, "get", "pods", "-n", "shop", "-l", "app=web", "--sort-by", ".metadata.creationTimestamp", "-o", "name"))
	s.Kubectl(t, "exec", "-n", "shop", pod[len(pod)-1], "--", "/web", "write", "/proc/1/fd/1", "a later line\n")
	b.sees(".log-lines", "a later line")
	b.looks("logs")
	b.fill("#search", "LATER")
	b.until(`document.querySelectorAll(".log-lines div:not([hidden])").length === 1`)

	b.click("#tabs a[href$=events]")
	b.sees("#events", "admin started a sync", "Scaled up replica set")
	b.looks("events")

	b.click("#tabs a[href$=history]")
	b.sees("#history", "Greet "+markup, "The body has "+markup, "by Release Team", "Open the shop")
	b.lacks("#injected, main img")
	b.looks("history")
	b.click("#history a[href*=rollback]")
	b.sees(".changed .new", "value: first")
	b.hides(canary)
	b.looks("rollback")
	b.click("#confirm")
	b.sees("#progress", "Rollback to", "Succeeded")
	s.prints(t, "MESSAGE=first", message...)
}

func (s *site) failure(t *testing.T) {
	b, repo := s.admin.in(t), sourcetest.NewRepo(t, s.root, "payments")
	commit(repo, "Read the settings from a file", files{
		"web.yaml":   web("api", "broken", `args: [exit, "1", "cannot read the settings"]`),
		"later.yaml": `{apiVersion: v1, kind: ConfigMap, metadata: {name: later, annotations: {argocd.argoproj.io/sync-wave: "2"}}}`,
		// No node has this label, so the first wave waits for as long as it is let.
		"stuck.yaml": `{apiVersion: v1, kind: Pod, metadata: {name: stuck, annotations: {argocd.argoproj.io/sync-wave: "-1"}},
  spec: {nodeSelector: {absent: "true"}, containers: [{name: web, image: "slipway.local/web:1"}]}}`,
	})
	s.Apply(t, s.application("payments", "payments", ".", ""))
	b.open("/applications/payments/sync")
	b.click("#confirm")
	b.sees(".waves > .busy", "Wave -1", "Pod stuck")
	b.sees(".waves > .paused", "Wave 2", "Waiting")
	b.looks("progress")
	b.click("#terminate")
	b.sees("#phase", "Failed")

	commit(repo, "Drop the pod that has no node", files{"stuck.yaml": sourcetest.Gone, "later.yaml": sourcetest.Gone})
	s.Kubectl(t, "delete", "pod", "stuck", "-n", "payments")
	b.open("/applications/payments/sync")
	b.click("#confirm")
	b.sees("#phase", "Succeeded")
	b.open("/applications/payments")
	b.sees("#problems .bad", "keeps crashing", "exited with code 1")
	b.looks("failing")
	b.click("#problems a[href*=logs]")
	b.sees(".log-lines", "cannot read the settings")
}

func (s *site) list(t *testing.T) {
	b, repo := s.admin.in(t), sourcetest.NewRepo(t, s.root, "platform")
	b.open("/applications")
	for _, name := range []string{"accounts", "catalogue", "mail"} {
		repo.Commit(files{name + "/settings.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + "}}"})
	}
	s.Apply(t, s.application("accounts", "platform", "accounts", "automated: {}")+s.application("catalogue", "platform", "catalogue", "automated: {}")+
		s.application("mail", "platform", "mail", "")+s.application("warehouse", "platform", "absent", ""))
	const names = `[...document.querySelectorAll("#apps .name")].map((a) => a.innerText).join(" ")`
	b.until(`%s === "payments warehouse mail shop accounts catalogue"`, names)
	b.sees("#app-warehouse .reason", "absent")
	b.sees("#health-Healthy", "3")
	b.looks("applications")

	b.click("#health-Healthy")
	b.until(`%s === "shop accounts catalogue"`, names)
	b.shortcut("/")
	b.do(chromedp.KeyEvent("PLATFORM cat"))
	b.until(`%s === "catalogue" && location.search === "?health=Healthy&q=PLATFORM+cat"`, names)
	b.do(chromedp.Reload())
	b.until(`%s === "catalogue" && search.value === "PLATFORM cat"`, names)
	b.looks("filtered")
	b.shortcut("/")
	b.do(chromedp.KeyEvent(kb.ArrowDown), chromedp.KeyEvent(kb.Enter))
	b.sees("h1", "catalogue")
	b.open("/applications/warehouse")
	b.sees("#problems", "cannot be compared")
	b.looks("unreadable")
}

func (s *site) changes(t *testing.T) {
	b := s.admin.in(t)
	b.open("/applications/shop")
	b.click("#graph [data-kind=Secret]")
	b.sees("#manifest", "password: ++++++++")
	b.hides("aHVudGVyMi1jYW5hcn")
	b.click("#delete-object")
	b.sees("#toast", "Deleted Secret db")
	s.prints(t, "NotFound", "kubectl", "get", "-n", "shop", "secret/db")
	b.click("#graph [data-kind=Deployment]")
	b.sees("#manifest", "kind: Deployment")
	b.looks("resource")
	b.click("#action-restart")
	b.sees("#toast", "Ran restart")
	s.prints(t, "restartedAt", "kubectl", "get", "-n", "shop", "deployment/web", "-o", "yaml")

	repo := sourcetest.NewRepo(t, s.root, "archive")
	repo.Commit(files{"kept.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: kept}}",
		"guarded.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: guarded, annotations: {argocd.argoproj.io/sync-options: Prune=confirm}}}"})
	s.Apply(t, s.application("archive", "archive", ".", "automated: {prune: true}"))
	b.open("/applications/archive")
	b.sees("#sync-state", "Synced")
	repo.Commit(files{"guarded.yaml": sourcetest.Gone})
	b.sees("#problems", "waiting for approval", "guarded")
	b.looks("approval")
	b.click("#approve")
	b.sees("#toast", "approved")
	s.prints(t, "NotFound", "kubectl", "get", "-n", "archive", "configmap/guarded")

	b.click("#delete")
	b.fill("[name=confirm]", "shop\r")
	b.sees(".error", "archive, to confirm")
	b.looks("delete")
	b.fill("[name=confirm]", "archive\r")
	b.until(`document.querySelector("#apps") && !document.querySelector("#app-archive")`)
	s.prints(t, "NotFound", "kubectl", "get", "-n", "archive", "configmap/kept")
}
