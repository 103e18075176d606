//go:build linux

package release_test

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	helm2 "k8s.io/helm/pkg/helm"
	"k8s.io/helm/pkg/proto/hapi/release"
	"k8s.io/helm/pkg/proto/hapi/services"
	"k8s.io/helm/pkg/tlsutil"

	"slipway.dev/slipway/internal/source/sourcetest"
	"slipway.dev/slipway/internal/testcluster"
)

func (s *site) variable(name string) string {
	for _, entry := range slices.Backward(s.env) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	s.Fatalf("slipway env has no %s", name)
	return ""
}

func (s *site) tillerTLS() *tls.Config {
	config, err := tlsutil.ClientConfig(tlsutil.Options{
		CaCertFile: s.variable("HELM_TLS_CA_CERT"), CertFile: s.variable("HELM_TLS_CERT"), KeyFile: s.variable("HELM_TLS_KEY"), ServerName: s.variable("HELM_TLS_HOSTNAME"),
	})
	must(s, err)
	return config
}

// tiller returns a new client, because one remembers the options of its calls.
func (s *site) tiller() *helm2.Client {
	return helm2.NewClient(helm2.Host(s.variable("HELM_HOST")), helm2.WithTLS(s.tillerTLS()), helm2.ConnectTimeout(120))
}

func (s *site) oldChart(more files) string {
	more["Chart.yaml"] = cmp.Or(more["Chart.yaml"], "name: shop\nversion: 1.0.0\nengine: gotpl\ntillerVersion: '>=2.4'\n")
	return s.chart(more)
}

func (s *site) tillerInstall(chart, name, values string, more ...helm2.InstallOption) *release.Release {
	s.Helper()
	reply, err := s.tiller().InstallRelease(chart, s.ns, append(more, helm2.ReleaseName(name), helm2.ValueOverrides([]byte(values)))...)
	must(s, err)
	return reply.Release
}

func (s *site) tillerUpdate(chart, name, values string, more ...helm2.UpdateOption) (*release.Release, error) {
	reply, err := s.tiller().UpdateRelease(name, chart, append(more, helm2.UpdateValueOverrides([]byte(values)))...)
	return reply.GetRelease(), err
}

// tillerOnPods drives all ten calls, with a chart that only Helm 2 could install.
func tillerOnPods(s *site) {
	must(s, s.tiller().PingTiller())
	version, err := s.tiller().GetVersion()
	must(s, err)
	s.equal(version.Version.SemVer, "v2.17.0")

	chart := s.oldChart(files{
		"templates/web.yaml":    deployment,
		"templates/crd.yaml":    strings.Replace(crd("old.example.com", ""), "metadata:\n", "metadata:\n  annotations: {helm.sh/hook: crd-install}\n", 1),
		"templates/widget.yaml": "{apiVersion: old.example.com/v1, kind: Widget, metadata: {name: w}}",
		"templates/hook.yaml":   pod("hook", "helm.sh/hook: pre-install, helm.sh/hook-delete-policy: before-hook-creation", "0"),
		"templates/tests.yaml": pod("a-passes", "helm.sh/hook: test-success", "0") + pod("b-must-fail", "helm.sh/hook: test-failure", "1") +
			pod("c-fails-to-fail", "helm.sh/hook: test-failure", "0"),
		"templates/NOTES.txt":   "{{ .Capabilities.TillerVersion.SemVer }} {{ gt .Release.Time.Seconds 0 }} {{ .Files.Get \"motto\" }} {{ .Capabilities.KubeVersion.Major }}",
		"motto":                 "steady",
		"requirements.yaml":     "dependencies: [{name: sub, version: 1.0.0, alias: renamed}, {name: sub, version: 1.0.0, alias: unwanted, condition: wanted}]",
		"values.yaml":           "wanted: false\n",
		"charts/sub/Chart.yaml": "name: sub\nversion: 1.0.0\n", "charts/sub/templates/x.yaml": configMap("{{ .Chart.Name }}", ""),
	})
	installed := s.tillerInstall(chart, "old", "data: {a: one}", helm2.InstallWait(true), helm2.InstallTimeout(180))
	s.equal([]any{installed.Version, installed.Info.Status.Code, installed.Info.Status.Notes, installed.Chart.Metadata.Name}, "[1 DEPLOYED v2.17.0 true steady 1 shop]")
	s.has(fmt.Sprint(installed.Hooks), "CRD_INSTALL", "RELEASE_TEST_FAILURE", "RELEASE_TEST_SUCCESS", "BEFORE_HOOK_CREATION")
	s.equal(s.data("renamed")+s.data("unwanted"), "[revision:1]absent")
	s.equal(s.kubectl("get", "pod", "hook", "-o", "jsonpath={.status.phase}"), "Succeeded")
	s.kubectl("get", "widgets.old.example.com", "w")

	var lines []string
	messages, failures := s.tiller().RunReleaseTest("old", helm2.ReleaseTestCleanup(true), helm2.ReleaseTestParallel(true), helm2.ReleaseTestLogs(true))
	for message := range messages {
		lines = append(lines, fmt.Sprint(message.Status, " ", message.Msg))
	}
	must(s, <-failures)
	s.has(strings.Join(lines, "\n"), "RUNNING RUNNING: a-passes", "SUCCESS PASSED: a-passes", "SUCCESS PASSED: b-must-fail", "FAILURE FAILED: c-fails-to-fail", "said by a-passes")
	s.lacks(s.kubectl("get", "pods"), "fail")
	status, err := s.tiller().ReleaseStatus("old")
	must(s, err)
	s.equal([]any{status.Namespace, len(status.Info.Status.LastTestSuiteRun.Results)}, "[tiller 3]")
	s.has(status.Info.Status.Resources, "Deployment", "Healthy")

	first := s.kubectl("get", "pods", "-l", "app=old", "-o", "name")
	_, err = s.tillerUpdate(chart, "old", "", helm2.UpgradeRecreate(true), helm2.UpgradeWait(true))
	must(s, err)
	s.await("false", func() any { return strings.Contains(s.kubectl("get", "pods", "-l", "app=old", "-o", "name"), first) })
	_, err = s.tillerUpdate(chart, "old", "data: {a: two}", helm2.UpgradeDescription("second thoughts"))
	must(s, err)
	s.equal(s.data("old"), "[a:two]")
	back, err := s.tiller().RollbackRelease("old", helm2.RollbackVersion(1))
	must(s, err)
	s.equal([]any{back.Release.Version, s.data("old")}, "[4 [a:one]]")

	content, err := s.tiller().ReleaseContent("old", helm2.ContentReleaseVersion(3))
	must(s, err)
	s.equal([]any{content.Release.Info.Status.Code, content.Release.Info.Description, content.Release.Config.Raw}, "[SUPERSEDED second thoughts data:\n  a: two\n]")
	s.has(fmt.Sprint(content.Release.Chart.Files), "motto", "steady")
	history, err := s.tiller().ReleaseHistory("old", helm2.WithMaxHistory(2))
	must(s, err)
	s.equal(names(history.Releases), "[old.4 old.3]")
	list, err := s.tiller().ListReleases(helm2.ReleaseListNamespace(s.ns))
	must(s, err)
	s.equal(names(list.Releases), "[old.4]")

	deleted, err := s.tiller().DeleteRelease("old")
	must(s, err)
	s.equal([]any{deleted.Release.Info.Status.Code, deleted.Release.Info.Deleted != nil, s.data("old")}, "[DELETED true absent]")
	_, err = s.tiller().DeleteRelease("old", helm2.DeletePurge(true))
	must(s, err)
	s.equal(s.statuses("old"), "[]")
	s.kubectl("get", "crd", "widgets.old.example.com")
}

func names(releases []*release.Release) (found []string) {
	for _, r := range releases {
		found = append(found, fmt.Sprint(r.Name, ".", r.Version))
	}
	return found
}

func tillerList(s *site) {
	for _, pair := range [][2]string{{"list-c", "q"}, {"list-a", "r"}, {"list-d", "s"}, {"list-b", "p"}} {
		s.tillerInstall(s.oldChart(files{"Chart.yaml": "name: " + pair[1] + "\nversion: 1.0.0\n"}), pair[0], "")
	}
	_, err := s.tiller().DeleteRelease("list-d")
	must(s, err)
	_, err = s.tiller().RollbackRelease("list-c", helm2.RollbackVersion(1))
	must(s, err)
	list := func(want string, options ...helm2.ReleaseListOption) {
		s.Helper()
		page, err := s.tiller().ListReleases(append(options, helm2.ReleaseListNamespace(s.ns))...)
		must(s, err)
		s.equal(fmt.Sprintf("%v %d of %d, next %q", names(page.Releases), page.Count, page.Total, page.Next), want)
	}
	byName := helm2.ReleaseListSort(int32(services.ListSort_NAME))
	list(`[list-a.1 list-b.1] 2 of 3, next "list-c"`, byName, helm2.ReleaseListLimit(2))
	list(`[list-c.2] 1 of 3, next ""`, byName, helm2.ReleaseListOffset("list-c"))
	list(`[list-c.2 list-b.1 list-a.1] 3 of 3, next ""`, helm2.ReleaseListSort(int32(services.ListSort_LAST_RELEASED)), helm2.ReleaseListOrder(int32(services.ListSort_DESC)))
	list(`[list-b.1 list-c.2 list-a.1] 3 of 3, next ""`, helm2.ReleaseListSort(int32(services.ListSort_CHART_NAME)))
	list(`[list-a.1 list-b.1] 2 of 2, next ""`, helm2.ReleaseListFilter("[ab]$"))
	list(`[] 0 of 0, next ""`, helm2.ReleaseListFilter("nothing"))
	list(`[list-c.1 list-d.1] 2 of 2, next ""`, helm2.ReleaseListStatuses([]release.Status_Code{release.Status_DELETED, release.Status_SUPERSEDED}))
	for want, option := range map[string]helm2.ReleaseListOption{
		`offset "none" not found`: helm2.ReleaseListOffset("none"), "the filter": helm2.ReleaseListFilter("("), "negative": helm2.ReleaseListLimit(-1),
	} {
		_, err := s.tiller().ListReleases(option)
		sourcetest.WantError(s, err, want)
	}
}

func tillerOptions(s *site) {
	chart := s.oldChart(files{
		"templates/hooks.yaml": marks("pre-install", "pre-upgrade", "pre-rollback", "pre-delete") + stall("post-install,post-upgrade"),
		"templates/fixed.yaml": `{apiVersion: v1, kind: ConfigMap, metadata: {name: "{{ .Release.Name }}-fixed"}, immutable: true, data: {a: "{{ .Values.fixed }}"}}`,
		"templates/kept.yaml":  configMap("{{ .Release.Name }}-kept", "helm.sh/resource-policy: keep"),
	})
	dry := s.tillerInstall(chart, "", "", helm2.InstallDryRun(true))
	s.has(dry.Name+dry.Manifest, "shop-", "kind: ConfigMap")
	s.equal([]any{dry.Info.Status.Code, s.statuses(dry.Name)}, "[PENDING_INSTALL []]")
	_, err := s.tiller().InstallRelease(chart, s.ns, helm2.ReleaseName("options"), helm2.ValueOverrides([]byte("stall: true")), helm2.InstallTimeout(1))
	sourcetest.WantError(s, err, "post-install hook Job", "timed out after 1s")
	_, err = s.tiller().InstallRelease(chart, s.ns, helm2.ReleaseName("options"))
	sourcetest.WantError(s, err, "already exists")
	s.equal(s.tillerInstall(chart, "options", "data: {a: 1}", helm2.InstallReuseName(true), helm2.InstallDisableHooks(true)).Version, "2")
	s.equal(s.data("pre-install"), "[revision:1]")
	_, err = s.tiller().InstallRelease(chart, s.ns, helm2.ReleaseName("options"), helm2.InstallReuseName(true))
	sourcetest.WantError(s, err, "still in use")

	update := func(want, values string, options ...helm2.UpdateOption) {
		s.Helper()
		_, err := s.tillerUpdate(chart, "options", values, append(options, helm2.UpgradeDisableHooks(true))...)
		must(s, err)
		s.equal(s.data("options"), want)
	}
	update("[a:1]", "{}")
	update("[a:1]", "data: {b: 2}", helm2.UpgradeDryRun(true))
	update("[a:1 b:2]", "data: {b: 2}", helm2.ReuseValues(true))
	update("[]", "", helm2.ResetValues(true), helm2.ReuseValues(true))
	_, err = s.tillerUpdate(chart, "options", "fixed: changed", helm2.UpgradeDisableHooks(true))
	sourcetest.WantError(s, err, "immutable", "--force")
	update("[]", "fixed: changed", helm2.UpgradeForce(true))
	s.equal(s.data("options-fixed"), "[a:changed]")
	for _, dryRun := range []bool{true, false} {
		back, err := s.tiller().RollbackRelease("options", helm2.RollbackDryRun(dryRun), helm2.RollbackForce(true), helm2.RollbackDisableHooks(true))
		must(s, err)
		s.equal([]any{back.Release.Version, s.data("options-fixed") == "[a:changed]"}, fmt.Sprintf("[7 %t]", dryRun))
	}
	history, err := s.tiller().ReleaseHistory("options")
	must(s, err)
	s.equal(len(history.Releases), "0")

	deleted, err := s.tiller().DeleteRelease("options", helm2.DeletePurge(true), helm2.DeleteDisableHooks(true))
	must(s, err)
	s.has(deleted.Info, "options-kept")
	s.equal(s.data("pre-upgrade")+s.data("pre-rollback")+s.data("pre-delete"), "absentabsentabsent")
	_, err = s.tiller().ReleaseHistory("options", helm2.WithMaxHistory(1))
	sourcetest.WantError(s, err, `release: "options" not found`)
	s.equal(s.statuses(s.tillerInstall(chart, "", "").Name), "[deployed]")
}

func tillerAccess(s *site) {
	chart := s.oldChart(files{})
	s.tillerInstall(chart, "twin", "")
	_, err := s.tiller().InstallRelease(chart, "tiller-twin", helm2.ReleaseName("twin"))
	sourcetest.WantError(s, err, "already exists in tiller-access")
	s.run("helm", "install", "twin", chart, "-n", "tiller-twin", "--create-namespace")
	_, err = s.tiller().DeleteRelease("twin")
	sourcetest.WantError(s, err, "tiller-access, tiller-twin")

	anonymous := s.tillerTLS()
	anonymous.Certificates = nil
	_, err = helm2.NewClient(helm2.Host(s.variable("HELM_HOST")), helm2.WithTLS(anonymous), helm2.ConnectTimeout(120)).GetVersion()
	sourcetest.WantError(s, err, "Unauthenticated")

	// To a token that can read only one of the namespaces, the name is not ambiguous.
	token := s.tenant()
	call := func(method, request string) string {
		return testcluster.Capture(s, exec.Command(sourcetest.Tool(s, "grpcurl"), "-cacert", s.variable("HELM_TLS_CA_CERT"), "-H", "authorization: Bearer "+token,
			"-d", request, s.variable("HELM_HOST"), "hapi.services.tiller.ReleaseService/"+method)).String()
	}
	s.has(call("GetReleaseStatus", `{"name": "twin"}`), `"namespace": "tiller-access"`, "DEPLOYED")
	s.has(call("InstallRelease", `{"name": "nope", "namespace": "tiller-twin", "chart": {"metadata": {"name": "x", "version": "1.0.0"}}}`), "PermissionDenied")
	s.has(call("InstallRelease", `{"name": "nope"}`), "InvalidArgument", "no chart")
}
