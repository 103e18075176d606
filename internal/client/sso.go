package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"slipway.dev/slipway/internal/api/argo"
)

// SignInWithProvider gets an ID token through a browser, by the authorization
// code flow with PKCE. visit is given the address that the user must open; the
// provider then sends the browser back to a port of this machine.
func SignInWithProvider(ctx context.Context, config *argo.OIDCConfig, port int, visit func(url string)) (string, error) {
	provider, err := oidc.NewProvider(ctx, config.Issuer)
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return "", fmt.Errorf("reaching the identity provider: %w; give the file of its CA in SSL_CERT_FILE", err)
	} else if err != nil {
		return "", fmt.Errorf("reaching the identity provider: %w", err)
	}
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		return "", fmt.Errorf("listening for the provider's answer: %w", err)
	}
	_, bound, _ := net.SplitHostPort(listener.Addr().String())
	flow := oauth2.Config{
		ClientID: cmp.Or(config.CLIClientID, config.ClientID), Endpoint: provider.Endpoint(),
		RedirectURL: "http://localhost:" + bound + "/auth/callback", Scopes: config.Scopes,
	}
	if len(flow.Scopes) == 0 {
		flow.Scopes = []string{"profile", "email", "groups"}
	}
	if !slices.Contains(flow.Scopes, oidc.ScopeOpenID) {
		flow.Scopes = append([]string{oidc.ScopeOpenID}, flow.Scopes...)
	}
	state, verifier := rand.Text(), oauth2.GenerateVerifier()

	type answer struct{ code, refusal string }
	answers := make(chan answer, 1)
	callback := &http.Server{ReadHeaderTimeout: 10 * time.Second, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("state") != state {
			http.Error(w, "This is not the answer to the sign-in that is under way.", http.StatusBadRequest)
			return
		}
		fmt.Fprintln(w, "Return to the terminal. You can close this page.")
		select {
		case answers <- answer{r.FormValue("code"), cmp.Or(r.FormValue("error_description"), r.FormValue("error"))}:
		default:
		}
	})}
	go func() { _ = callback.Serve(listener) }()
	defer func() {
		grace, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		_ = callback.Shutdown(grace)
	}()

	visit(flow.AuthCodeURL(state, oauth2.S256ChallengeOption(verifier)))
	var got answer
	select {
	case got = <-answers:
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
	if got.refusal != "" {
		return "", fmt.Errorf("the identity provider refused: %q", got.refusal)
	}
	tokens, err := flow.Exchange(ctx, got.code, oauth2.VerifierOption(verifier))
	if err != nil {
		return "", fmt.Errorf("trading the provider's code for a token: %w", err)
	}
	token, _ := tokens.Extra("id_token").(string)
	if token == "" {
		return "", errors.New("the identity provider sent no ID token")
	}
	return token, nil
}
