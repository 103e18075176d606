package auth

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"time"

	"slipway.dev/slipway/internal/keys"
)

const (
	ledgerKey     = "accounts.json"
	ledgerVersion = 1
)

// ledger is what the server records about local accounts. It holds nothing that signs anybody in.
type ledger struct {
	Version  int               `json:"version"`
	Accounts map[string]record `json:"accounts,omitempty"`
	// Ended maps the sessions that were signed out to the time when they would have expired.
	Ended map[string]int64 `json:"endedSessions,omitempty"`
	Links map[string]link  `json:"signInLinks,omitempty"`
}

type record struct {
	PasswordHash string        `json:"passwordHash,omitempty"`
	Tokens       []issuedToken `json:"tokens,omitempty"`
}

type issuedToken struct {
	ID        string `json:"id"`
	Stamp     string `json:"stamp"`
	IssuedAt  int64  `json:"issuedAt"`
	ExpiresAt int64  `json:"expiresAt,omitempty"`
}

func parseLedger(data []byte) (ledger, error) {
	book := ledger{Version: ledgerVersion, Accounts: map[string]record{}, Ended: map[string]int64{}}
	if len(data) > 0 && (json.Unmarshal(data, &book) != nil || book.Version != ledgerVersion || book.Accounts == nil || book.Ended == nil) {
		return ledger{}, fmt.Errorf("%s of Secret %s is damaged, or from a newer Slipway", ledgerKey, AccountsSecret)
	}
	return book, nil
}

// readLedger returns the cached ledger, which the caller must not change.
func (a *Authority) readLedger() ledger {
	secret, ok := a.store.Secrets.Get(AccountsSecret)
	if !ok {
		return ledger{}
	}
	return a.ledger.get(secret.ResourceVersion, func(ledger) ledger {
		book, err := parseLedger(secret.Data[ledgerKey])
		if err != nil {
			a.log.Error("stored passwords and API tokens do not work", "error", err)
		}
		return book
	})
}

func (a *Authority) editLedger(ctx context.Context, change func(*ledger) error) error {
	return keys.Edit(ctx, a.store, AccountsSecret, func(data keys.Data) error {
		book, err := parseLedger(data[ledgerKey])
		if err != nil {
			return err
		}
		if err := change(&book); err != nil {
			return err
		}
		maps.DeleteFunc(book.Ended, func(_ string, expiry int64) bool { return expiry < time.Now().Unix() })
		data[ledgerKey], err = json.Marshal(book)
		return err
	})
}
