package auth

import (
	"context"
	"crypto/rand"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"slipway.dev/slipway/internal/api/argo"
	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/keys"
)

// Admin is the account that always exists.
const Admin = "admin"

// maxTokens keeps an account's or a role's list of tokens far below the size limit of an object.
const maxTokens = 500

var (
	accountName = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)
	tokenName   = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._@-]{0,127}$`)
)

// declared returns an account as the settings declare it: accounts.NAME lists
// its capabilities, and accounts.NAME.enabled or admin.enabled can turn it off.
func (a *Authority) declared(name string) (argo.Account, bool) {
	enabled := func(key string) bool {
		return !strings.EqualFold(strings.TrimSpace(a.store.Setting(SettingsConfigMap, key)), "false")
	}
	if name == Admin {
		return argo.Account{Name: name, Enabled: enabled("admin.enabled"), Capabilities: []string{string(Session), string(APIToken)}}, true
	}
	account := argo.Account{Name: name, Enabled: enabled("accounts." + name + ".enabled")}
	for capability := range strings.SplitSeq(a.store.Setting(SettingsConfigMap, "accounts."+name), ",") {
		if capability = strings.TrimSpace(capability); capability == string(Session) || capability == string(APIToken) {
			account.Capabilities = append(account.Capabilities, capability)
		}
	}
	return account, accountName.MatchString(name) && len(account.Capabilities) > 0
}

func (a *Authority) permits(name string, credential Credential) bool {
	account, ok := a.declared(name)
	return ok && account.Enabled && slices.Contains(account.Capabilities, string(credential))
}

// Account returns a local account with the names of its tokens.
func (a *Authority) Account(name string) (argo.Account, error) {
	account, ok := a.declared(name)
	if !ok {
		return account, fault.NotFound.Errorf("account %q does not exist: declare it as accounts.NAME in the ConfigMap %s", name, SettingsConfigMap)
	}
	if name == Admin {
		if c, err := a.parse(string(keys.Read(a.store, AdminSecret, tokenKey))); err == nil {
			account.Tokens = append(account.Tokens, argo.Token{ID: c.ID, IssuedAt: c.IssuedAt.Unix()})
		}
	}
	for _, token := range a.readLedger().Accounts[name].Tokens {
		account.Tokens = append(account.Tokens, argo.Token{ID: token.ID, IssuedAt: token.IssuedAt, ExpiresAt: token.ExpiresAt})
	}
	return account, nil
}

// Accounts returns all local accounts, ordered by name.
func (a *Authority) Accounts() []argo.Account {
	names := []string{Admin}
	if settings, ok := a.store.ConfigMaps.Get(SettingsConfigMap); ok {
		for key := range settings.Data {
			if name, ok := strings.CutPrefix(key, "accounts."); ok && name != Admin {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	var accounts []argo.Account
	for _, name := range names {
		if account, err := a.Account(name); err == nil {
			accounts = append(accounts, account)
		}
	}
	return accounts
}

// tokenTerms checks a new token's name and lifetime, and makes up a name if there is none.
func tokenTerms(id string, seconds int64) (time.Duration, error) {
	const century = 100 * 365 * 24 * 60 * 60
	switch {
	case seconds < 0 || seconds > century:
		return 0, fault.Invalid.Errorf("a token's lifetime must be between 0, for no expiry, and 100 years")
	case !tokenName.MatchString(id):
		return 0, fault.Invalid.Errorf("a token's name has up to 128 letters, digits and . _ @ -, and begins with a letter or digit")
	}
	return time.Duration(seconds) * time.Second, nil
}

// TokenID returns the name that was asked for a new token or, if none was, a random one.
func TokenID(asked string) string {
	if asked == "" {
		return uuid.NewString()
	}
	return asked
}

// IssueToken makes an API token for an account. It never expires if seconds is 0.
func (a *Authority) IssueToken(ctx context.Context, name, id string, seconds int64) (string, error) {
	lifetime, err := tokenTerms(id, seconds)
	if err != nil {
		return "", err
	}
	if _, err := a.Account(name); err != nil {
		return "", err
	}
	if !a.permits(name, APIToken) {
		return "", fault.Precondition.Errorf("account %s is disabled, or lacks the apiKey capability", name)
	}
	c := newClaims(name+":"+string(APIToken), id, rand.Text(), lifetime)
	err = a.editLedger(ctx, func(book *ledger) error {
		entry := book.Accounts[name]
		entry.Tokens = slices.DeleteFunc(entry.Tokens, func(t issuedToken) bool { return t.ExpiresAt != 0 && t.ExpiresAt <= time.Now().Unix() })
		if id == adminTokenID || slices.ContainsFunc(entry.Tokens, func(t issuedToken) bool { return t.ID == id }) {
			return fault.Exists.Errorf("account %s already has a token named %s", name, id)
		}
		if len(entry.Tokens) >= maxTokens {
			return fault.Exhausted.Errorf("account %s has %d tokens: revoke some first", name, maxTokens)
		}
		entry.Tokens = append(entry.Tokens, issuedToken{ID: id, Stamp: c.Stamp, IssuedAt: c.IssuedAt.Unix(), ExpiresAt: c.expiry()})
		book.Accounts[name] = entry
		return nil
	})
	if err != nil {
		return "", err
	}
	return a.sign(c)
}

// RevokeToken ends an account's API token. The one in AdminSecret is replaced by a new one.
func (a *Authority) RevokeToken(ctx context.Context, name, id string) error {
	if name == Admin && id == adminTokenID {
		return keys.Edit(ctx, a.store, AdminSecret, a.replaceAdminToken)
	}
	return a.editLedger(ctx, func(book *ledger) error {
		entry := book.Accounts[name]
		i := slices.IndexFunc(entry.Tokens, func(t issuedToken) bool { return t.ID == id })
		if i < 0 {
			return fault.NotFound.Errorf("account %s has no token named %q", name, id)
		}
		entry.Tokens = slices.Delete(entry.Tokens, i, i+1)
		book.Accounts[name] = entry
		return nil
	})
}
