package auth

import (
	"context"
	"crypto/rand"
	"slices"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/redact"
)

// Attempt is a browser's sign-in at the identity provider. The browser keeps it, so any replica can finish it.
type Attempt struct {
	State    string `json:"state"`
	Nonce    string `json:"nonce"`
	Verifier string `json:"verifier"`
}

func (a *Authority) flow(ctx context.Context, callback string) (*provider, *oauth2.Config, error) {
	p := a.currentProvider()
	if p == nil {
		return nil, nil, fault.Precondition.Errorf("no identity provider is configured")
	}
	if _, err := p.discover(ctx); err != nil {
		return nil, nil, fault.Unavailable.Errorf("reaching the identity provider %s: %w", p.settings.Issuer, err)
	}
	scopes := p.settings.RequestedScopes
	if len(scopes) == 0 {
		scopes = []string{"profile", "email", "groups"}
	}
	if !slices.Contains(scopes, oidc.ScopeOpenID) {
		scopes = append([]string{oidc.ScopeOpenID}, scopes...)
	}
	return p, &oauth2.Config{
		ClientID: a.resolve(p.settings.ClientID), ClientSecret: a.resolve(p.settings.ClientSecret),
		Endpoint: p.endpoint, RedirectURL: callback, Scopes: scopes,
	}, nil
}

// BeginOIDC starts the authorization code flow with PKCE, and returns where to send the browser.
func (a *Authority) BeginOIDC(ctx context.Context, callback string) (string, Attempt, error) {
	_, flow, err := a.flow(ctx, callback)
	if err != nil {
		return "", Attempt{}, err
	}
	attempt := Attempt{State: rand.Text(), Nonce: rand.Text(), Verifier: oauth2.GenerateVerifier()}
	return flow.AuthCodeURL(attempt.State, oidc.Nonce(attempt.Nonce), oauth2.S256ChallengeOption(attempt.Verifier)), attempt, nil
}

// FinishOIDC trades the provider's answer to an attempt for an ID token.
func (a *Authority) FinishOIDC(ctx context.Context, callback string, attempt Attempt, state, code string) (string, error) {
	if attempt.State == "" || state != attempt.State {
		return "", fault.Unauthenticated.Errorf("this is not the answer to a sign-in that this browser began: sign in again")
	}
	p, flow, err := a.flow(ctx, callback)
	if err != nil {
		return "", err
	}
	tokens, err := flow.Exchange(oidc.ClientContext(ctx, p.exchanger), code, oauth2.VerifierOption(attempt.Verifier))
	if err != nil {
		// The provider's answer may quote the request, which has the client's secret.
		a.log.Warn("the identity provider did not trade a code for a token", "error", redact.Values{}.With(flow.ClientSecret).Error(err))
		return "", fault.Unauthenticated.Errorf("the identity provider did not confirm the sign-in; the server's log has its answer")
	}
	raw, _ := tokens.Extra("id_token").(string)
	verifier, err := p.discover(ctx)
	if err != nil {
		return "", err
	}
	if token, err := verifier.Verify(ctx, raw); err != nil || token.Nonce != attempt.Nonce {
		return "", fault.Unauthenticated.Errorf("the identity provider sent no valid ID token for this sign-in")
	}
	return raw, nil
}
