package console

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"

	"slipway.dev/slipway/internal/api/argo"
	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/auth"
	"slipway.dev/slipway/internal/server/gate"
	"slipway.dev/slipway/internal/server/rpc"
)

const (
	createSession = rpc.Local[argo.SessionCreateRequest, argo.TokenResponse]("session.SessionService/Create")
	deleteSession = rpc.Local[argo.Empty, argo.TokenResponse]("session.SessionService/Delete")
)

func (c *console) mountSignIn() {
	c.route("GET /login", rowPublic, func(v *visit) error { return v.showSignIn(nil) })
	c.route("POST /login", rowPublic, form{submit: signInByPassword}.serve)
	c.route("POST /login/link", rowSignIn, form{submit: signInByLink}.serve)
	c.route("GET /auth/login", rowPublic, beginOIDC)
	c.route("GET /auth/callback", rowSignIn, finishOIDC)
	c.route("POST /logout", rowPage, form{submit: func(v *visit) (outcome, error) {
		_, err := ask(v, deleteSession, &argo.Empty{})
		return outcome{Location: "/login"}, err
	}}.serve)

	c.api.Handle("POST /api/slipway/v1/sign-in-links", func(call *gate.Call, w http.ResponseWriter, _ *http.Request) error {
		code, expires, err := c.Authority.IssueLink(call, call.Principal)
		if err != nil {
			return err
		}
		call.Notef("issued a sign-in link")
		// A fragment reaches no proxy's log, and a program that previews the link does not use it up.
		return rpc.WriteJSON(w, http.StatusOK, argo.SignInLink{Path: "/login#" + code, ExpiresAt: expires})
	})
}

// ownPath returns where to go after signing in: next if it is on this server.
func ownPath(next string) string {
	u, err := url.Parse(next)
	if err != nil || !strings.HasPrefix(next, "/") || strings.HasPrefix(next, "//") || strings.Contains(u.Path, `\`) || len(next) > 2000 {
		return "/"
	}
	return next
}

type signInView struct{ Next, Provider, Error string }

// showSignIn answers with the sign-in page, and returns the failure that it shows.
func (v *visit) showSignIn(failed error) error {
	view, status := signInView{Next: ownPath(v.query.Get("next"))}, fault.HTTPStatus(failed)
	if failed != nil {
		view.Error = failed.Error()
	}
	if provider := v.Authority.OIDCConfig(); provider != nil {
		view.Provider = cmp.Or(provider.Name, "single sign-on")
	}
	v.title = "Sign in"
	content, err := execute("signin", view)
	if err != nil {
		return v.fail(err)
	}
	return cmp.Or(v.write(status, content), failed)
}

func signInByPassword(v *visit) (outcome, error) {
	_, err := ask(v, createSession, &argo.SessionCreateRequest{Username: v.field("username"), Password: v.r.PostFormValue("password")})
	return outcome{Location: ownPath(v.field("next"))}, err
}

func signInByLink(v *visit) (outcome, error) {
	v.Principal = auth.Principal{}
	token, err := v.Authority.RedeemLink(v, v.field("code"))
	if err == nil {
		err = v.admit(token, "a link")
	}
	return outcome{Location: "/"}, err
}

func (v *visit) admit(token, by string) (err error) {
	if v.Principal, err = v.Authority.Authenticate(v, token); err == nil {
		v.SetCookie(token)
		v.Notef("signed in by %s", by)
	}
	return err
}

// pendingCookie holds a pending sign-in. Its prefix keeps other hosts of the domain from setting it.
const pendingCookie = "__Host-slipway.signin"

type pendingSignIn struct {
	auth.Attempt
	Next string `json:"next"`
}

func (v *visit) keepPending(value string, seconds int) {
	http.SetCookie(v.w, &http.Cookie{Name: pendingCookie, Value: value, MaxAge: seconds, Path: "/", Secure: true, HttpOnly: true, SameSite: http.SameSiteLaxMode})
}

// callback is where the provider sends the browser back to. The provider accepts only addresses that are registered with it.
func (v *visit) callback() string {
	return strings.TrimRight(cmp.Or(v.Store.Setting(auth.SettingsConfigMap, "url"), "https://"+v.r.Host), "/") + "/auth/callback"
}

func beginOIDC(v *visit) error {
	address, attempt, err := v.Authority.BeginOIDC(v, v.callback())
	if err != nil {
		return v.showSignIn(err)
	}
	pending, _ := json.Marshal(pendingSignIn{attempt, ownPath(v.query.Get("next"))})
	v.keepPending(base64.RawURLEncoding.EncodeToString(pending), 600)
	return v.redirect(address)
}

func finishOIDC(v *visit) error {
	v.Principal = auth.Principal{}
	var pending pendingSignIn
	if cookie, err := v.r.Cookie(pendingCookie); err == nil {
		// One that cannot be read has no state, and is refused for that.
		data, _ := base64.RawURLEncoding.DecodeString(cookie.Value)
		_ = json.Unmarshal(data, &pending)
	}
	v.keepPending("", -1)
	state := v.query.Get("state")
	// The state is checked first, or any link could put its own words on the page.
	if refusal := cmp.Or(v.query.Get("error_description"), v.query.Get("error")); refusal != "" && state != "" && state == pending.State {
		return v.showSignIn(fault.Unauthenticated.Errorf("the identity provider refused: %.300s", refusal))
	}
	token, err := v.Authority.FinishOIDC(v, v.callback(), pending.Attempt, state, v.query.Get("code"))
	if err == nil {
		err = v.admit(token, "OIDC")
	}
	if err != nil {
		return v.showSignIn(err)
	}
	return v.redirect(ownPath(pending.Next))
}
