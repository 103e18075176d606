//go:build linux

package console_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/cdproto/network"
	"github.com/golang-jwt/jwt/v5"

	"slipway.dev/slipway/internal/api/argo"
	"slipway.dev/slipway/internal/source/sourcetest"
	"slipway.dev/slipway/internal/testcluster"
)

const readerPassword = "only-looking"

func (s *site) readOnly(t *testing.T) {
	s.configure(t, "argocd-cm", map[string]string{"accounts.reader": "login"})
	s.configure(t, "argocd-rbac-cm", map[string]string{"policy.csv": "g, reader, role:readonly\np, reader, applications, get, default/payments, deny"})
	own, err := base64.StdEncoding.DecodeString(s.Kubectl(t, "get", "secret", "slipway-admin", "-n", "slipway", "-o", "jsonpath={.data.password}"))
	sourcetest.Must(t, err)
	testcluster.Eventually(t, "the account", func() error {
		cmd := s.Command("password", "reader", "--password-stdin")
		cmd.Stdin = strings.NewReader(string(own) + "\n" + readerPassword + "\n")
		return cmd.Run()
	})

	b := newBrowser(t, s.server)
	b.open("/applications/shop/history")
	b.signIn("reader", "wrong")
	b.sees(".error", "Invalid username or password")
	b.looks("signin")
	b.signIn("reader", readerPassword)
	b.sees("#history", "Open the shop")
	b.lacks("#sync, #delete, a[href*=rollback]")
	b.open("/applications/shop")
	b.click("#graph [data-kind=Deployment]")
	b.sees("#manifest", "kind: Deployment")
	b.lacks("#action-restart, #delete-object")
	b.open("/applications")
	b.sees("#apps", "shop")
	b.lacks("#new, #app-payments")
	b.open("/applications/payments")
	b.sees(".empty", "does not exist, or you may not see it")
	b.open("/applications/shop/sync")
	b.sees(".empty", "You may not do this")

	const deployment = "?group=apps&version=v1&kind=Deployment&namespace=shop&name=web"
	form := url.Values{"id": {"0"}, "confirm": {"shop"}, "run": {"restart"}, "name": {"mine"}, "project": {"default"}, "repo": {s.git + "/shop"}}
	state := []string{"get", "application", "shop", "-n", "slipway", "-o", "jsonpath={.operation}{.status.history[*].id}{.metadata.deletionTimestamp}"}
	before := s.Kubectl(t, state...)
	for _, path := range []string{"sync", "rollback", "terminate", "approve", "delete", "resource/action" + deployment, "resource/delete" + deployment, "../../new-application"} {
		if status := b.post("/applications/shop/"+path, form); status != http.StatusForbidden {
			t.Errorf("%s answered %d", path, status)
		}
	}
	if after := s.Kubectl(t, state...); after != before {
		t.Errorf("the application went from %q to %q", before, after)
	}

	// On services Kubernetes decides: first it shows this user nothing, then it lets the user look.
	b.open("/services/swarm-default/shop-web")
	b.sees(".empty", "you may not see it")
	b.open("/nodes")
	b.sees(".empty", "No nodes to show")
	b.looks("nodes-empty")
	s.Kubectl(t, "create", "role", "look", "-n", "swarm-default", "--verb", "get,list", "--resource", "stackservices.slipway.dev")
	s.Kubectl(t, "create", "rolebinding", "look", "-n", "swarm-default", "--role", "look", "--user", "slipway:reader")
	b.click(".rows .name")
	b.click("#tasks .name")
	b.sees("#slots", "Slot 1")
	b.lacks("#scale, #rollback")
	if status := b.post("/services/swarm-default/shop-web/scale", url.Values{"replicas": {"0"}}); status != http.StatusForbidden {
		t.Errorf("scaling answered %d", status)
	}

	// An open page lasts no longer than the right to it, nor than the account.
	b.open("/applications/shop/logs")
	b.sees(".log-lines", "listening on")
	s.configure(t, "argocd-rbac-cm", map[string]string{"policy.csv": ""})
	b.sees(".empty", "you may not see it")
	s.configure(t, "argocd-cm", map[string]string{"accounts.reader.enabled": "false"})
	b.sees("h1", "Sign in")
}

func (s *site) links(t *testing.T, used string) {
	b := newBrowser(t, s.server)
	b.open(used)
	b.sees(".error", "has been used")
	b.open(strings.TrimPrefix(strings.TrimSpace(s.Slipway(t, "console")), s.server))
	b.sees(".user", "admin")
	session := b.session()
	b.click("[action='/logout'] button")
	b.sees("h1", "Sign in")
	if response, _ := s.send(t, "GET /applications", "", "Cookie", session); response.StatusCode != http.StatusSeeOther {
		t.Errorf("after signing out, the cookie gets %s", response.Status)
	}

	// A token cannot outlive itself by way of a link.
	brief := strings.TrimSpace(s.Slipway(t, "token", "create", "brief", "--expires", "1h"))
	_, answer := s.send(t, "POST /api/slipway/v1/sign-in-links", "", "Authorization", "Bearer "+brief)
	var link argo.SignInLink
	sourcetest.Must(t, json.Unmarshal([]byte(answer), &link))
	b.open(link.Path)
	b.sees(".user", "admin")
	var claims jwt.RegisteredClaims
	_, _, err := jwt.NewParser().ParseUnverified(strings.TrimPrefix(b.session(), "argocd.token="), &claims)
	sourcetest.Must(t, err)
	if left := time.Until(claims.ExpiresAt.Time); left > time.Hour {
		t.Errorf("the session lasts another %s", left)
	}

	const background = `getComputedStyle(document.body).backgroundColor`
	light := evaluate[string](b, background)
	b.click("#theme")
	b.open("/nodes")
	if evaluate[string](b, background) == light {
		t.Error("the chosen theme does not hold on the next page")
	}
}

// session returns the browser's cookies as a header, having checked that scripts and other sites cannot use them.
func (b *browser) session() string {
	var pairs []string
	for _, c := range call(b, network.GetCookies, network.GetCookiesParams{}).Cookies {
		if !c.HTTPOnly || !c.Secure || c.SameSite != network.CookieSameSiteLax {
			b.Errorf("the cookie %s is not HttpOnly, Secure and SameSite", c.Name)
		}
		pairs = append(pairs, c.Name+"="+c.Value)
	}
	if len(pairs) == 0 {
		b.Fatal("the browser has no cookie")
	}
	return strings.Join(pairs, "; ")
}

// send makes one request of the server, with headers as names and values in turn.
func (s *site) send(t testing.TB, line, form string, headers ...string) (http.Response, string) {
	t.Helper()
	verb, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(t.Context(), verb, s.server+path, strings.NewReader(form))
	sourcetest.Must(t, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	ca, err := os.ReadFile(s.Dir.CAFile())
	sourcetest.Must(t, err)
	trust := &tls.Config{RootCAs: x509.NewCertPool()}
	trust.RootCAs.AppendCertsFromPEM(ca)
	response, err := (&http.Transport{TLSClientConfig: trust, DisableKeepAlives: true}).RoundTrip(request)
	sourcetest.Must(t, err)
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	sourcetest.Must(t, err)
	return *response, string(body)
}

func (s *site) guards(t *testing.T) {
	session := s.admin.in(t).session()
	for _, c := range []struct {
		line, form, site, cookie string
		status                   int
		text                     string
	}{
		{"POST /applications/shop/sync", "", "cross-site", session, http.StatusForbidden, "another site"},
		{"POST /applications/shop/delete", "confirm=shop", "same-site", session, http.StatusForbidden, "another site"},
		{"POST /login", "username=admin&password=x", "cross-site", "", http.StatusForbidden, "another site"},
		{"POST /applications/shop/sync", "", "same-origin", "", http.StatusUnauthorized, "sign in"},
		{"GET /applications/shop/logs/lines", "", "same-origin", "", http.StatusSeeOther, "/login"},
		{"GET /auth/callback?state=x&code=y", "", "cross-site", "", http.StatusUnauthorized, "that this browser began"},
		{"POST /login", "password=" + strings.Repeat("x", 20<<10), "same-origin", "", http.StatusRequestEntityTooLarge, "too large"},
		{"GET /applications/shop/rollback?id=" + url.QueryEscape(markup), "", "none", session, http.StatusBadRequest, "&lt;img"},
		{"GET /applications/shop/rollback?id=99", "", "none", session, http.StatusBadRequest, "id 99"},
		{"GET /applications?page=-9999999999999999999999&health=%ff", "", "none", session, http.StatusOK, "Nothing matches"},
		{"GET /login?next=//example.com", "", "none", "", http.StatusOK, `name="next" value="/"`},
	} {
		response, body := s.send(t, c.line, c.form, "Sec-Fetch-Site", c.site, "Cookie", c.cookie)
		if response.StatusCode != c.status || !strings.Contains(body, c.text) {
			t.Errorf("%s answered %s, want %d with %q:\n%s", c.line, response.Status, c.status, c.text, body[max(0, len(body)-700):])
		}
		if policy := response.Header.Get("Content-Security-Policy"); !strings.Contains(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("%s has the policy %q", c.line, policy)
		}
	}
	log, err := os.ReadFile(s.Dir.LogFile("server"))
	sourcetest.Must(t, err)
	for _, record := range []string{"Sync object=default/shop result=OK", "Rollback object=default/shop result=PermissionDenied", "signed in by a link", "object=swarm-default/shop-web result=OK"} {
		if !strings.Contains(string(log), record) {
			t.Errorf("the audit log lacks %q", record)
		}
	}
}

func (s *site) outage(t *testing.T) {
	b := s.admin.in(t)
	b.open("/applications")
	b.sees("#connection", "Live")
	evaluate[bool](b, `window.notReloaded = true`)
	// A server that hangs closes nothing, so only its silence tells.
	server := s.PID("server")
	if server <= 0 {
		t.Fatal("the server has no process")
	}
	sourcetest.Must(t, syscall.Kill(server, syscall.SIGSTOP))
	resume := func() { _ = syscall.Kill(server, syscall.SIGCONT) }
	defer resume()
	b.sees("#banner", "The connection is lost")
	b.looks("offline")
	s.Apply(t, s.application("meanwhile", "platform", "mail", ""))
	resume()
	b.sees("#apps", "meanwhile")
	b.until(`window.notReloaded && banner.hidden && connection.innerText === "Live"`)
}

func (s *site) oidc(t *testing.T) {
	issuer := newProvider(t)
	s.Apply(t, "{apiVersion: v1, kind: Secret, metadata: {name: argocd-secret, namespace: slipway}, stringData: {oidc.secret: "+canary+"}}")
	s.configure(t, "argocd-rbac-cm", map[string]string{"policy.csv": "g, readers, role:readonly"})
	s.configure(t, "argocd-cm", map[string]string{"oidc.config": fmt.Sprintf("{name: Example ID, issuer: %q, clientID: web, clientSecret: $oidc.secret}", issuer.URL)})
	testcluster.Eventually(t, "the provider", func() error {
		if _, body := s.send(t, "GET /login", ""); !strings.Contains(body, "Example ID") {
			return fmt.Errorf("the page does not offer it")
		}
		return nil
	})
	b := newBrowser(t, s.server)
	b.open("/applications/shop")
	b.looks("signin-oidc")
	issuer.replaying.Store(true)
	b.click("#provider")
	b.sees(".error", "no valid ID token for this sign-in")

	issuer.replaying.Store(false)
	b.open("/applications/shop")
	b.click("#provider")
	b.sees(".user", "reader@example.com")
	b.sees("h1", "shop")
	b.lacks("#sync")
	if session := b.session(); len(session) < 5000 {
		t.Errorf("the token, of %d bytes, was meant not to fit one cookie", len(session))
	}
}
