package console

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"slipway.dev/slipway/internal/api/helm"
	"slipway.dev/slipway/internal/api/v1alpha1"
)

func TestADiffAccountsForEveryChangedLine(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	text := func() (lines []string) {
		for range random.IntN(30) {
			lines = append(lines, fmt.Sprintf("%c: é %d", 'a'+random.IntN(4), random.IntN(3)))
		}
		return lines
	}
	for range 500 {
		before, after := text(), text()
		kept := [2][]string{slices.Clone(before), slices.Clone(after)}
		for _, row := range slices.Concat(compare("", strings.Join(before, "\n"), "", strings.Join(after, "\n")).Hunks...) {
			for side, line := range []diffLine{row.Old, row.New} {
				if line.Number == 0 {
					continue
				}
				if got, want := line.Head+line.Marked+line.Tail, kept[side][line.Number-1]; got != want {
					t.Fatalf("line %d is shown as %q, and is %q", line.Number, got, want)
				}
				if row.Changed {
					kept[side][line.Number-1] = ""
				}
			}
		}
		if strings.Join(kept[0], "") != strings.Join(kept[1], "") {
			t.Fatalf("%q and %q differ in more than is shown", before, after)
		}
	}
}

func TestAHugeDiffSaysWhatItLeavesOut(t *testing.T) {
	if c := compare("", "", "", strings.Repeat("line\n", maxDiffRows+7)); c.Omitted != 7 || c.Added != maxDiffRows+7 {
		t.Errorf("%d are added and %d left out", c.Added, c.Omitted)
	}
}

func TestSigningInLeadsOnlyToThisServer(t *testing.T) {
	for _, next := range []string{"", "https://example.com", "//example.com", `/\example.com`, "/\t/example.com", "/a/../\\example.com", "javascript:alert(1)"} {
		if got := ownPath(next); got != "/" {
			t.Errorf("%q leads to %q", next, got)
		}
	}
	if own := "/applications?q=a%5Cb"; ownPath(own) != own {
		t.Errorf("%q is refused", own)
	}
}

func TestOnlyWebAddressesBecomeLinks(t *testing.T) {
	for text, isLink := range map[string]bool{"https://example.com/a": true, "javascript:alert(1)": false, "mailto:a@example.com": false, "//example.com": false, "text": false} {
		if html, err := execute("address", text); err != nil || strings.Contains(string(html), "<a") != isLink {
			t.Errorf("%q is drawn as %s: %v", text, html, err)
		}
	}
}

func TestValuesNamedAsSecretsAreMasked(t *testing.T) {
	values := `{"db":{"password":"abc","port":5432},"pinToken":1234,"env":[{"name":"API_KEY","value":"long-enough"}],"url":"https://u:long-enough@host"}`
	release := &helm.Release{Values: values, AllValues: values}
	_, shown := maskedValues(secretsOf(release), &helm.Release{}, release, false)
	if strings.Contains(shown, "abc") || strings.Contains(shown, "1234") || strings.Contains(shown, "long-enough") || !strings.Contains(shown, "port: 5432") {
		t.Errorf("the values are shown as:\n%s", shown)
	}
}

func TestTheGraphSurvivesOwnersInACycle(t *testing.T) {
	node := func(name, owner string) v1alpha1.ResourceNode {
		return v1alpha1.ResourceNode{ResourceRef: v1alpha1.ResourceRef{Kind: "Thing", Name: name, UID: name}, ParentRefs: []v1alpha1.ResourceRef{{UID: owner}}}
	}
	app := &v1alpha1.Application{Status: v1alpha1.ApplicationStatus{Resources: []v1alpha1.ResourceStatus{{Kind: "Thing", Name: "a"}}}}
	graph := graphOf(app, []v1alpha1.ResourceNode{node("a", "b"), node("b", "a")})
	if len(graph) != 1 || len(graph[0].Children) != 1 || len(graph[0].Children[0].Children) != 0 {
		t.Errorf("the graph is %+v", graph)
	}
}

func TestACommandInAMessageIsCodeAndAllElseStaysText(t *testing.T) {
	html, err := execute("message", "run `slipway app sync <b>` for `this`")
	if want := "Run <code>slipway app sync &lt;b&gt;</code> for `this`"; err != nil || string(html) != want {
		t.Errorf("it is drawn as %s: %v", html, err)
	}
}

func TestSourcesAtOneCommitShowItOnce(t *testing.T) {
	app := &v1alpha1.Application{}
	app.Spec.Sources = []v1alpha1.ApplicationSource{{RepoURL: "a", Path: "web"}, {RepoURL: "b"}, {RepoURL: "a", Path: "db"}}
	app.Status.Sync.Revisions = []string{"first", "second", "first"}
	page := &overview{appView: &appView{appSummary: summarize(app)}}
	for _, src := range page.Sources() {
		page.Commits = append(page.Commits, commit{sourceView: src})
	}
	html, err := execute("app-overview", page)
	if err != nil || strings.Count(string(html), ">first<") != 1 || strings.Count(string(html), ">second<") != 1 || len(page.Revisions()) != 2 {
		t.Errorf("the list has %v, and the page is %s: %v", page.Revisions(), html, err)
	}
}

func TestObjectsLeadToTheirOwnPages(t *testing.T) {
	for _, c := range []struct{ cluster, group, kind, namespace, want string }{
		{"in-cluster", "argoproj.io", "Application", "slipway", "/applications/x"},
		{"in-cluster", "argoproj.io", "ApplicationSet", "slipway", "/sets/x"},
		{"in-cluster", "slipway.dev", "StackService", "shop", "/services/shop/x"},
		{"in-cluster", "argoproj.io", "Application", "elsewhere", ""},
		{"remote", "slipway.dev", "StackService", "shop", ""},
	} {
		app := &v1alpha1.Application{}
		app.Namespace, app.Spec.Destination.Name = "slipway", c.cluster
		node := v1alpha1.ResourceNode{ResourceRef: v1alpha1.ResourceRef{Group: c.group, Kind: c.kind, Namespace: c.namespace, Name: "x", UID: "1"}}
		html, err := execute("graph-node", graphOf(app, []v1alpha1.ResourceNode{node})[0])
		if _, got, _ := strings.Cut(string(html), `class="onward" href="`); err != nil || strings.Split(got, `"`)[0] != c.want {
			t.Errorf("%+v is drawn as %s: %v", c, html, err)
		}
	}
}
