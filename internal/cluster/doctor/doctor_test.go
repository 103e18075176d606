package doctor

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"slipway.dev/slipway/internal/api/clusterapi"
	"slipway.dev/slipway/internal/cluster/pki"
	"slipway.dev/slipway/internal/cluster/roster"
)

func want(t *testing.T, findings []Finding, severity Severity, text string) {
	t.Helper()
	if !slices.ContainsFunc(findings, func(f Finding) bool { return f.Severity == severity && strings.Contains(f.Message+" "+f.Remedy, text) }) {
		t.Errorf("want %s %q in %+v", severity, text, findings)
	}
}

func TestCertificatesAreJudgedByTheirOwnLife(t *testing.T) {
	const day = 24 * time.Hour
	keys, err := pki.NewKeyring()
	if err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct {
		life, age time.Duration
		severity  Severity
		text      string
	}{
		{time.Minute, 41 * time.Second, OK, "expires in"},
		{time.Minute, 55 * time.Second, Problem, `"kubelet" of a file expires in`},
		{365 * day, 330 * day, OK, "expires in 34d"},
		{365 * day, 340 * day, Problem, "expires in 24d"},
		{365 * day, 375 * day, Problem, "expired 10d ago"},
		{365 * day, -2 * day, Problem, "is not valid for another"},
	} {
		pair, err := keys.Client.Issue(pki.Subject{Name: "kubelet", Client: true, Lifetime: test.life})
		if err != nil {
			t.Fatal(err)
		}
		want(t, CheckCertificates(ParseHeld([]byte(pair.Cert+pair.Key), "a file", ""), time.Now().Add(test.age)), test.severity, test.text)
	}
	roots := ParseHeld([]byte(keys.Client.Bundle), "a bundle", "")
	want(t, CheckCertificates(roots, roots[0].NotAfter.Add(-day)), Problem, "ca rotate")
}

func TestAManagerWithAnotherTime(t *testing.T) {
	for offset, text := range map[time.Duration]string{time.Hour: "behind that of the manager", -time.Hour: "ahead of that of the manager"} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Date", time.Now().Add(offset).UTC().Format(http.TimeFormat))
		}))
		want(t, CheckAPI(t.Context(), &rest.Config{Host: server.URL}), Problem, text)
		server.Close()
	}
}

func TestQuorum(t *testing.T) {
	manager := func(name string, reachable bool) roster.Node {
		return roster.Node{Name: name, Role: clusterapi.Manager, Raft: &clusterapi.RaftStatus{Reachable: reachable}}
	}
	a, b := manager("a", true), manager("b", true)
	want(t, checkQuorum([]roster.Node{a, b, manager("c", true)}), OK, "1 may be lost")
	want(t, checkQuorum([]roster.Node{a, b, manager("c", false)}), Problem, "on c, so the cluster can lose 0 more of its 3")
	want(t, checkQuorum([]roster.Node{a, b}), Warning, "2 managers survive no more losses than 1")
	b.Raft.Learner = true
	want(t, checkQuorum([]roster.Node{a, b}), Warning, "b has not finished its change of role (learner)")
}
