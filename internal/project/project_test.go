package project

import (
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/live"
)

func rules(t *testing.T, spec string) Rules {
	t.Helper()
	r := Rules{AppProject: &v1alpha1.AppProject{}}
	r.Name = "team"
	if err := yaml.UnmarshalStrict([]byte(spec), &r.Spec); err != nil {
		t.Fatal(err)
	}
	return r
}

func TestSources(t *testing.T) {
	r := rules(t, `sourceRepos: ["https://git.example.com/team/*", "git@git.example.com:ops/**", "!https://git.example.com/team/secret"]`)
	r.Repositories = []string{"https://git.example.com/team/secret"}
	for url, want := range map[string]bool{
		"https://git.example.com/team/shop.git":             true,
		"ssh://git@git.example.com/ops/a/b":                 true,
		"https://git.example.com/team/secret":               false,
		"https://Git.Example.com/team/Secret.git/":          false,
		"https://git.example.com:443/team/secret":           false,
		"https://someone@git.example.com/team/secret":       false,
		"https://git.example.com/team/shop/../secret":       false,
		"https://git.example.com/team/shop/%2e%2e/secret":   false,
		"https://git.example.com/anything-else-with-a-deny": true,
	} {
		if err := r.Source(url); (err == nil) != want {
			t.Errorf("%s: %v", url, err)
		}
	}
	r = rules(t, `sourceRepos: ["https://git.example.com/team/*", "https://*.example.org/**"]`)
	for _, url := range []string{
		"https://git.example.com/team/a/b", "http://git.example.com/team/a", "https://git.example.com/other/a",
		"https://git.example.org/team/../../x", "https://elsewhere.test?.example.org/x", "https://elsewhere.test#.example.org/x",
	} {
		if r.Source(url) == nil {
			t.Errorf("%s is permitted", url)
		}
	}
	if rules(t, `sourceRepos: ["![unclosed"]`).Check() == nil {
		t.Error("a malformed denial passes")
	}
}

func TestDestinationsAndKinds(t *testing.T) {
	r := rules(t, `
destinations: [{server: "https://*.example.com", namespace: "team-*"}, {name: lab, namespace: "!kube-system"}]
clusterResourceWhitelist: [{group: "", kind: Namespace, name: "team-*"}]
namespaceResourceBlacklist: [{group: "*", kind: ResourceQuota}]`)
	prod, lab := Cluster{Server: "https://prod.example.com", Name: "prod"}, Cluster{Server: "https://lab.test", Name: "lab"}
	for _, c := range []struct {
		cluster Cluster
		key     live.Key
		want    bool
	}{
		{prod, live.Key{Kind: "ConfigMap", Namespace: "team-a"}, true},
		{prod, live.Key{Kind: "ConfigMap", Namespace: "default"}, false},
		{prod, live.Key{Kind: "ResourceQuota", Namespace: "team-a"}, false},
		{lab, live.Key{Kind: "ConfigMap", Namespace: "default"}, true},
		{lab, live.Key{Kind: "ConfigMap", Namespace: "kube-system"}, false},
		{prod, live.Key{Kind: "Namespace", Name: "team-a"}, true},
		{prod, live.Key{Kind: "Namespace", Name: "kube-system"}, false},
		{prod, live.Key{Kind: "Node", Name: "team-a"}, false},
		{Cluster{Server: "https://own.test", Project: "team"}, live.Key{Kind: "ConfigMap", Namespace: "any"}, true},
	} {
		if err := r.Object(c.cluster, c.key); (err == nil) != c.want {
			t.Errorf("%s in %s: %v", c.key, c.cluster.Server, err)
		}
	}
	if r.Spec.PermitOnlyProjectScopedClusters = true; r.Destination(prod, "team-a") == nil {
		t.Error("a cluster that is not the project's own is permitted")
	}
}

func TestWindows(t *testing.T) {
	r := rules(t, `syncWindows:
- {kind: allow, schedule: "0 9 * * 1-5", duration: 8h, timeZone: Europe/Berlin, applications: ["shop-*"], manualSync: true, syncOverrun: true}
- {kind: deny, schedule: "0 12 * * *", duration: 1h, namespaces: [shop], clusters: [prod], andOperator: true}`)
	app := &v1alpha1.Application{}
	app.Name, app.Spec.Destination.Namespace = "shop-web", "shop"
	at := func(text string) time.Time { parsed, _ := time.Parse(time.DateTime, text); return parsed }
	for _, c := range []struct {
		cluster, now, started string
		manual, want          bool
	}{
		{"prod", "2026-01-05 07:59:00", "", false, false},
		{"prod", "2026-01-05 08:00:00", "", false, true},
		{"prod", "2026-07-06 07:00:00", "", false, true}, // summer time
		{"prod", "2026-01-05 16:00:00", "", false, false},
		{"prod", "2026-01-05 16:00:00", "2026-01-05 15:59:00", false, true},
		{"prod", "2026-01-04 10:00:00", "", true, true},
		{"prod", "2026-01-05 12:30:00", "2026-01-05 11:59:00", true, false},
		{"lab", "2026-01-05 12:30:00", "", false, true},
	} {
		windows, err := r.Windows(app, Cluster{Name: c.cluster})
		if err != nil {
			t.Fatal(err)
		}
		if err := windows.Permit(at(c.now), c.manual, at(c.started)); (err == nil) != c.want {
			t.Errorf("%+v: %v", c, err)
		}
	}
	if _, err := rules(t, `syncWindows: [{kind: deny, schedule: "* * * * *", duration: 1h, timeZone: Mars/Base, applications: ["*"]}]`).Windows(app, Cluster{}); err == nil {
		t.Error("an unknown time zone passes")
	}
}
