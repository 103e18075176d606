package auth

import (
	"strings"
	"testing"

	"slipway.dev/slipway/internal/api/v1alpha1"
)

// FuzzPolicy checks that no line, however it is spelt, outweighs a denial.
func FuzzPolicy(f *testing.F) {
	f.Add(testPolicy, "glob", "alice", "shop/web")
	f.Add("p, bob, app.*, get|sync, ^shop/, allow\ng, bob, bob", "regex", "bob", "shop/web")
	f.Fuzz(func(t *testing.T, lines, mode, subject, object string) {
		p, err := parsePolicy(map[string]string{"policy.csv": lines, "policy.matchMode": mode, "scopes": subject, "policy.z.csv": "p, eve, applications, get, secret, deny"})
		if err != nil {
			return
		}
		get := Permission{Resource: Applications, Action: "get"}
		if (policies{p}).allow("eve", get, "secret") {
			t.Fatal("the denial was lost")
		}
		if (policies{p}).allow(subject, get, object) && len(p.grants[subject])+len(p.roles[subject]) == 0 {
			t.Fatalf("%q is allowed by no line of its own", subject)
		}
	})
}

// FuzzRoles checks that a project's role grants nothing in another project.
func FuzzRoles(f *testing.F) {
	f.Add("ci", "p, proj:shop:ci, applications, *, shop/*, allow", "devs")
	f.Add("ci", `p, proj:shop:ci, applications, get, "shop/,*", allow`, `"a,b"`)
	f.Fuzz(func(t *testing.T, name, line, group string) {
		project := &v1alpha1.AppProject{}
		project.Name, project.Spec.Roles = "shop", []v1alpha1.ProjectRole{{Name: name, Policies: []string{line}, Groups: []string{group}}}
		p, _ := parseRoles(project)
		for _, subject := range []string{roleSubject("shop", name), group} {
			if (policies{p}).allow(subject, Permission{Resource: Applications, Action: "get"}, "bank/web") {
				t.Fatalf("%q may read another project's application", subject)
			}
		}
	})
}

func TestTokenLimit(t *testing.T) {
	_, err := new(Authority).Authenticate(t.Context(), strings.Repeat("x", maxTokenSize+1))
	if err == nil || !strings.Contains(err.Error(), "limit of 32 KiB") {
		t.Errorf("got %v", err)
	}
}
