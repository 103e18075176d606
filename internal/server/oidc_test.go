package server_test

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/oauth2"

	"slipway.dev/slipway/internal/api/argo"
	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/server/rpc"
)

// provider is an OpenID provider at which dana, of the group readers, is always signed in.
type provider struct {
	*httptest.Server
	t   testing.TB
	key *rsa.PrivateKey
	// challenges holds the PKCE challenge of each code.
	challenges sync.Map
}

func newKey(t testing.TB) *rsa.PrivateKey {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	must(t, err)
	return key
}

// withProvider starts a provider, and returns once the server trusts it.
func (f *fixture) withProvider() *provider {
	p, mux := &provider{t: f, key: newKey(f)}, http.NewServeMux()
	p.Server = httptest.NewServer(mux)
	f.Cleanup(p.Close)
	reply := func(w http.ResponseWriter, value map[string]any) { _ = rpc.WriteJSON(w, http.StatusOK, value) }
	mux.HandleFunc("/.well-known/openid-configuration", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, map[string]any{
			"issuer": p.URL, "jwks_uri": p.URL + "/keys", "authorization_endpoint": p.URL + "/authorize", "token_endpoint": p.URL + "/token",
			"response_types_supported": []string{"code"},
		})
	})
	mux.HandleFunc("/keys", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, map[string]any{"keys": []map[string]string{{"kty": "RSA", "e": "AQAB", "n": base64.RawURLEncoding.EncodeToString(p.key.N.Bytes())}}})
	})
	mux.HandleFunc("/authorize", func(w http.ResponseWriter, r *http.Request) {
		code := rand.Text()
		p.challenges.Store(code, r.FormValue("code_challenge"))
		http.Redirect(w, r, r.FormValue("redirect_uri")+"?"+url.Values{"code": {code}, "state": {r.FormValue("state")}}.Encode(), http.StatusFound)
	})
	mux.HandleFunc("/token", func(w http.ResponseWriter, r *http.Request) {
		if challenge, _ := p.challenges.Load(r.FormValue("code")); challenge != oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) {
			http.Error(w, "wrong verifier", http.StatusBadRequest)
			return
		}
		reply(w, map[string]any{"access_token": "unused", "token_type": "Bearer", "id_token": p.token(p.key, nil)})
	})

	f.configure("argocd-rbac-cm", "policy.csv", "g, readers, role:readonly\ng, boss@example.com, role:admin", "scopes", "[groups, email]")
	f.configure("argocd-cm", "oidc.config", "name: Test\nissuer: "+p.URL+"\nclientID: web\ncliClientID: cli\nclientSecret: "+canary)
	f.eventually("the provider", func() error {
		if ok[argo.Settings](f.as(overREST, ""), "cluster.SettingsService/Get", &argo.Empty{}).OIDCConfig == nil {
			return fmt.Errorf("the settings do not have it")
		}
		return nil
	})
	return p
}

func (p *provider) token(key *rsa.PrivateKey, changes jwt.MapClaims) string {
	claims := jwt.MapClaims{"iss": p.URL, "sub": "1234", "aud": "cli", "exp": time.Now().Add(time.Hour).Unix(), "email": "dana@example.com", "groups": []string{"readers"}}
	maps.Copy(claims, changes)
	token, err := jwt.NewWithClaims(jwt.SigningMethodRS256, claims).SignedString(key)
	must(p.t, err)
	return token
}

func TestOIDC(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	p := f.withProvider()
	create := &argo.ProjectRequest{Project: teamProject()}
	for name, c := range map[string]struct {
		changes       jwt.MapClaims
		reads, writes fault.Kind
	}{
		"a reader":              {nil, fault.OK, fault.Denied},
		"one group as text":     {jwt.MapClaims{"groups": "readers", "aud": []string{"other", "web"}}, fault.OK, fault.Denied},
		"no group":              {jwt.MapClaims{"groups": nil}, fault.Denied, fault.Denied},
		"by address":            {jwt.MapClaims{"email": "boss@example.com", "email_verified": true}, fault.OK, fault.OK},
		"an unverified address": {jwt.MapClaims{"email": "boss@example.com", "email_verified": false}, fault.OK, fault.Denied},
		"named like admin":      {jwt.MapClaims{"sub": "admin", "groups": []string{"admin", "role:admin"}}, fault.Denied, fault.Denied},
		"another audience":      {jwt.MapClaims{"aud": "other"}, fault.Unauthenticated, fault.Unauthenticated},
		"no audience":           {jwt.MapClaims{"aud": nil}, fault.Unauthenticated, fault.Unauthenticated},
		"another issuer":        {jwt.MapClaims{"iss": p.URL + "/other"}, fault.Unauthenticated, fault.Unauthenticated},
		"expired":               {jwt.MapClaims{"exp": time.Now().Add(-time.Second).Unix()}, fault.Unauthenticated, fault.Unauthenticated},
		"no expiry":             {jwt.MapClaims{"exp": nil}, fault.Unauthenticated, fault.Unauthenticated},
	} {
		user := f.as(overGRPC, p.token(p.key, c.changes))
		expect(t, name+": reading", fault.KindOf(user.try(projects+"Get", &argo.Named{Name: v1alpha1.DefaultProject})), c.reads)
		expect(t, name+": writing", fault.KindOf(user.try(projects+"Create", create)), c.writes)
	}
	wantKind(t, f.as(overGRPC, p.token(newKey(t), nil)).try(apps+"List", &argo.ApplicationQuery{}), fault.Unauthenticated)
	leaving := f.as(overGRPC, p.token(p.key, jwt.MapClaims{"nonce": "one"}))
	ok[argo.TokenResponse](leaving, sessions+"Delete", &argo.Empty{})
	wantKind(t, leaving.try(apps+"List", &argo.ApplicationQuery{}), fault.Unauthenticated, "revoked")
	must(t, leaving.with(p.token(p.key, jwt.MapClaims{"nonce": "two"})).try(apps+"List", &argo.ApplicationQuery{}))
	f.wantLogged(t, "msg=audit user=boss@example.com method="+projects+"Create object=team result=OK")
}
