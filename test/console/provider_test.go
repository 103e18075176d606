//go:build linux

package console_test

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/oauth2"

	"slipway.dev/slipway/internal/source/sourcetest"
)

// provider is an OpenID provider that wants PKCE and the client's secret. Its one user is in hundreds of groups.
type provider struct {
	*httptest.Server
	// replaying makes it answer with a token of another sign-in.
	replaying atomic.Bool
}

func newProvider(t testing.TB) *provider {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	sourcetest.Must(t, err)
	p, mux := &provider{}, http.NewServeMux()
	var asked sync.Map
	reply := func(w http.ResponseWriter, format string, args ...any) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, format, args...)
	}
	mux.HandleFunc("/.well-known/openid-configuration", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, `{"issuer":%[1]q,"jwks_uri":"%[1]s/keys","authorization_endpoint":"%[1]s/authorize","token_endpoint":"%[1]s/token"}`, p.URL)
	})
	mux.HandleFunc("/keys", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, `{"keys":[{"kty":"RSA","e":"AQAB","n":%q}]}`, base64.RawURLEncoding.EncodeToString(key.N.Bytes()))
	})
	mux.HandleFunc("/authorize", func(w http.ResponseWriter, r *http.Request) {
		code, query := rand.Text(), r.URL.Query()
		asked.Store(code, query)
		http.Redirect(w, r, query.Get("redirect_uri")+"?"+url.Values{"code": {code}, "state": {query.Get("state")}}.Encode(), http.StatusFound)
	})
	mux.HandleFunc("/token", func(w http.ResponseWriter, r *http.Request) {
		stored, _ := asked.LoadAndDelete(r.FormValue("code"))
		query, _ := stored.(url.Values)
		if _, secret, _ := r.BasicAuth(); secret != canary || query.Get("code_challenge") != oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) {
			http.Error(w, "wrong secret or verifier", http.StatusBadRequest)
			return
		}
		groups := []string{"readers"}
		for i := range 300 {
			groups = append(groups, fmt.Sprint("department-", i))
		}
		claims := jwt.MapClaims{"iss": p.URL, "sub": "1", "aud": "web", "exp": time.Now().Add(time.Hour).Unix(), "email": "reader@example.com", "groups": groups, "nonce": query.Get("nonce")}
		if p.replaying.Load() {
			claims["nonce"] = "another"
		}
		token, _ := jwt.NewWithClaims(jwt.SigningMethodRS256, claims).SignedString(key)
		reply(w, `{"access_token":"unused","token_type":"Bearer","id_token":%q}`, token)
	})
	p.Server = httptest.NewServer(mux)
	t.Cleanup(p.Close)
	return p
}
