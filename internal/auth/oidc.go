package auth

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
	"golang.org/x/time/rate"
	"sigs.k8s.io/yaml"

	"slipway.dev/slipway/internal/api/argo"
	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/keys"
)

// oidcSettings is the oidc.config key of the settings.
type oidcSettings struct {
	Name             string   `json:"name"`
	Issuer           string   `json:"issuer"`
	ClientID         string   `json:"clientID"`
	ClientSecret     string   `json:"clientSecret"`
	CLIClientID      string   `json:"cliClientID"`
	RequestedScopes  []string `json:"requestedScopes"`
	AllowedAudiences []string `json:"allowedAudiences"`
	RootCA           string   `json:"rootCA"`
	EnablePKCE       bool     `json:"enablePKCEAuthentication"`
}

// provider is the identity provider. It is first contacted when one of its tokens arrives.
type provider struct {
	settings oidcSettings
	client   *http.Client
	// exchanger trades codes for tokens. It has its own budget, so that sign-ins cannot keep keys from being fetched.
	exchanger *http.Client

	mu       sync.Mutex
	verifier *oidc.IDTokenVerifier
	endpoint oauth2.Endpoint
}

// currentProvider returns nil if none is configured.
func (a *Authority) currentProvider() *provider {
	text := a.store.Setting(SettingsConfigMap, "oidc.config")
	return a.provider.get(text, func(*provider) *provider {
		if strings.TrimSpace(text) == "" {
			return nil
		}
		p, err := newProvider(text)
		if err != nil {
			a.log.Error("OIDC sign-in is off: oidc.config has a mistake", "configMap", SettingsConfigMap, "error", err)
		}
		return p
	})
}

func newProvider(text string) (*provider, error) {
	var settings oidcSettings
	if err := yaml.Unmarshal([]byte(text), &settings); err != nil {
		return nil, err
	}
	if settings.Issuer == "" || settings.ClientID == "" {
		return nil, errors.New("issuer and clientID are required")
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, IdleConnTimeout: time.Minute}
	if settings.RootCA != "" {
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM([]byte(settings.RootCA)) {
			return nil, errors.New("rootCA holds no PEM certificate")
		}
	}
	paced := func(every time.Duration, burst int) *http.Client {
		return &http.Client{Transport: pacedTransport{transport, rate.NewLimiter(rate.Every(every), burst)}, Timeout: 10 * time.Second}
	}
	return &provider{settings: settings, client: paced(2*time.Second, 10), exchanger: paced(50*time.Millisecond, 100)}, nil
}

// pacedTransport stops tokens with unknown keys from turning into a stream of requests to the provider.
type pacedTransport struct {
	next   http.RoundTripper
	budget *rate.Limiter
}

func (t pacedTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	if !t.budget.Allow() {
		return nil, errors.New("it was asked too often; try again shortly")
	}
	return t.next.RoundTrip(r)
}

func (p *provider) discover(ctx context.Context) (*oidc.IDTokenVerifier, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.verifier == nil {
		found, err := oidc.NewProvider(oidc.ClientContext(ctx, p.client), p.settings.Issuer)
		if err != nil {
			return nil, err
		}
		p.endpoint = found.Endpoint()
		// verifyOIDC checks the audience, against more than one name.
		p.verifier = found.Verifier(&oidc.Config{SkipClientIDCheck: true})
	}
	return p.verifier, nil
}

// resolve follows a value of the form $KEY, in argocd-secret, or $SECRET:KEY.
// Client IDs are shown to anybody, so the Secret must be labelled for the purpose.
func (a *Authority) resolve(value string) string {
	reference, ok := strings.CutPrefix(value, "$")
	if !ok {
		return value
	}
	name, key, ok := strings.Cut(reference, ":")
	if !ok {
		name, key = "argocd-secret", reference
	} else if secret, found := a.store.Secrets.Get(name); !found || secret.Labels["app.kubernetes.io/part-of"] != "argocd" {
		return ""
	}
	return strings.TrimSpace(string(keys.Read(a.store, name, key)))
}

// OIDCConfig returns what a client needs to sign in with the provider, or nil if there is none.
func (a *Authority) OIDCConfig() *argo.OIDCConfig {
	p := a.currentProvider()
	if p == nil {
		return nil
	}
	return &argo.OIDCConfig{
		Name: p.settings.Name, Issuer: p.settings.Issuer, Scopes: p.settings.RequestedScopes, EnablePKCE: p.settings.EnablePKCE,
		ClientID: a.resolve(p.settings.ClientID), CLIClientID: a.resolve(p.settings.CLIClientID),
	}
}

func (a *Authority) verifyOIDC(ctx context.Context, raw string) (Principal, error) {
	p := a.currentProvider()
	if p == nil {
		return Principal{}, errInvalid
	}
	verifier, err := p.discover(ctx)
	if err != nil {
		return Principal{}, fault.Unavailable.Errorf("reaching the identity provider %s: %w", p.settings.Issuer, err)
	}
	token, err := verifier.Verify(ctx, raw)
	if _, expired := errors.AsType[*oidc.TokenExpiredError](err); expired {
		return Principal{}, ErrExpired
	}
	var all map[string]any
	if err != nil || token.Subject == "" || !a.meantForUs(p.settings, token.Audience) || token.Claims(&all) != nil {
		return Principal{}, errInvalid
	}
	principal := a.identify(token.Subject, all)
	principal.Credential, principal.Issuer, principal.Expires = OIDC, token.Issuer, token.Expiry
	// An ID token need not have a name, and can be spelt in several ways. Its claims identify it.
	content, _ := json.Marshal(all)
	principal.TokenID = fmt.Sprintf("%.12x", sha256.Sum256(content))
	principal.stands = func() error {
		if _, ended := a.readLedger().Ended[principal.TokenID]; ended {
			return errRevoked
		}
		if now := a.currentProvider(); now == nil || now.settings.Issuer != p.settings.Issuer {
			return errRevoked
		}
		return nil
	}
	return principal, nil
}

func (a *Authority) meantForUs(settings oidcSettings, audiences []string) bool {
	ours := settings.AllowedAudiences
	if len(ours) == 0 {
		ours = []string{a.resolve(settings.ClientID), a.resolve(settings.CLIClientID)}
	}
	return slices.ContainsFunc(audiences, func(name string) bool { return name != "" && slices.Contains(ours, name) })
}

// identify reads names from an ID token's claims. Policies have one space of
// names, so those that would pass for a local account or a role are left out.
func (a *Authority) identify(subject string, all map[string]any) Principal {
	reserved := func(name string) bool {
		_, local := a.declared(name)
		return local || strings.HasPrefix(name, "role:") || strings.HasPrefix(name, "proj:")
	}
	if verified, stated := all["email_verified"]; stated && fmt.Sprint(verified) != "true" {
		delete(all, "email")
	}
	p := Principal{Name: subject}
	if email, _ := all["email"].(string); email != "" {
		p.Name = email
	}
	if reserved(p.Name) {
		p.Name = "oidc:" + p.Name
	}
	if !reserved(subject) {
		p.Subject = subject
	}
	for _, scope := range a.serverPolicy().scopes {
		values, isList := all[scope].([]any)
		if !isList {
			values = []any{all[scope]}
		}
		for _, value := range values {
			if group, _ := value.(string); group != "" && !reserved(group) {
				p.Groups = append(p.Groups, group)
			}
		}
	}
	return p
}
