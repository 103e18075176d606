package source

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

// githubApp trades a GitHub App's key for installation tokens.
type githubApp struct {
	web *web

	mu      sync.Mutex
	token   string
	expires time.Time
}

func (g *githubApp) authorize(ctx context.Context) (string, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if time.Until(g.expires) < fetchTimeout {
		if err := g.renew(ctx); err != nil {
			return "", fmt.Errorf("signing in as the GitHub App in the Secret %s: %w", g.web.access.secret, err)
		}
	}
	return basic("x-access-token", g.token), nil
}

func (g *githubApp) renew(ctx context.Context) error {
	a := g.web.access
	key, err := jwt.ParseRSAPrivateKeyFromPEM([]byte(a.get("githubAppPrivateKey")))
	if err != nil {
		return fmt.Errorf("githubAppPrivateKey: %w", err)
	}
	now := time.Now()
	assertion, err := jwt.NewWithClaims(jwt.SigningMethodRS256, jwt.RegisteredClaims{
		Issuer:    a.get("githubAppID"),
		IssuedAt:  jwt.NewNumericDate(now.Add(-time.Minute)),
		ExpiresAt: jwt.NewNumericDate(now.Add(5 * time.Minute)),
	}).SignedString(key)
	if err != nil {
		return err
	}
	var answer struct {
		ID      json.Number `json:"id"`
		Token   string      `json:"token"`
		Expires time.Time   `json:"expires_at"`
	}
	api := strings.TrimRight(cmp.Or(a.get("githubAppEnterpriseBaseUrl"), "https://api.github.com"), "/")
	call := func(method, path string) error {
		req, err := http.NewRequestWithContext(ctx, method, api+path, nil)
		if err != nil {
			return err
		}
		req.Header.Set("Authorization", "Bearer "+assertion)
		req.Header.Set("Accept", "application/vnd.github+json")
		// A client of its own, so that a redirect cannot lead back into authorize.
		anonymous := newWeb(g.web.home, a)
		anonymous.authorize = nil
		resp, err := anonymous.do(req)
		if err != nil {
			return err
		}
		defer func() { _ = resp.Body.Close() }()
		return json.NewDecoder(io.LimitReader(resp.Body, 1<<20)).Decode(&answer)
	}
	installation := a.get("githubAppInstallationID")
	if installation == "" || installation == "0" {
		if err := call(http.MethodGet, "/repos/"+normalPath(g.web.home)+"/installation"); err != nil {
			return fmt.Errorf("finding its installation: %w", err)
		}
		installation = answer.ID.String()
	}
	if err := call(http.MethodPost, "/app/installations/"+url.PathEscape(installation)+"/access_tokens"); err != nil {
		return err
	}
	g.token, g.expires = answer.Token, answer.Expires
	return nil
}
