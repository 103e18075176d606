package auth

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"sync"
	"time"

	"golang.org/x/crypto/bcrypt"

	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/keys"
)

const (
	minPassword = 8
	// maxPassword is as much as bcrypt reads.
	maxPassword = 72
)

var errWrongPassword = fault.Unauthenticated.Errorf("Invalid username or password")

// decoyHash is compared where no hash is stored, so that every name takes equally long.
var decoyHash = sync.OnceValue(func() []byte {
	hash, _ := bcrypt.GenerateFromPassword([]byte(rand.Text()), bcrypt.DefaultCost)
	return hash
})

// Login trades an account's password for a session token.
func (a *Authority) Login(ctx context.Context, name, password string) (string, error) {
	stamp := a.passwordStamp(name)
	if err := a.checkPassword(ctx, name, password); err != nil {
		return "", err
	}
	lifetime, _ := sessionLifetime(a.store.Setting(SettingsConfigMap, sessionLifetimeKey))
	return a.sign(newClaims(name+":"+string(Session), rand.Text(), stamp, lifetime))
}

// Logout ends a session, or this server's acceptance of an ID token. API tokens are revoked by name instead.
func (a *Authority) Logout(ctx context.Context, p Principal) error {
	if p.Credential != Session && p.Credential != OIDC {
		return nil
	}
	return a.editLedger(ctx, func(book *ledger) error {
		book.Ended[p.TokenID] = p.Expires.Unix()
		return nil
	})
}

// storedPassword returns a plain password or a hash. A password in AdminSecret
// comes first, so that whoever may write that Secret can reset it.
func (a *Authority) storedPassword(name string) (plain, hash []byte) {
	if name == Admin {
		if plain = bytes.TrimRight(keys.Read(a.store, AdminSecret, passwordKey), "\r\n"); len(plain) > 0 {
			return plain, nil
		}
	}
	return nil, []byte(a.readLedger().Accounts[name].PasswordHash)
}

// passwordStamp changes with an account's password and says nothing about it.
func (a *Authority) passwordStamp(name string) string {
	key, _ := a.key()
	plain, hash := a.storedPassword(name)
	mac := hmac.New(sha256.New, key)
	mac.Write(bytes.Join([][]byte{[]byte("password"), plain, hash}, []byte{0}))
	return hex.EncodeToString(mac.Sum(nil)[:12])
}

func (a *Authority) checkPassword(ctx context.Context, name, password string) error {
	select {
	case a.hashing <- struct{}{}:
		defer func() { <-a.hashing }()
	case <-time.After(20 * time.Second):
		return fault.Exhausted.Errorf("too many people are signing in: try again shortly")
	case <-ctx.Done():
		return ctx.Err()
	}
	known := a.permits(name, Session)
	if err := a.attempts.begin(name, known, time.Now()); err != nil {
		return err
	}
	plain, hash := a.storedPassword(name)
	if len(hash) == 0 {
		hash = decoyHash()
	}
	matches := bcrypt.CompareHashAndPassword(hash, []byte(password)) == nil
	if len(plain) > 0 {
		matches = subtle.ConstantTimeCompare(plain, []byte(password)) == 1
	}
	if !known || !matches {
		return errWrongPassword
	}
	a.attempts.succeeded(name)
	return nil
}

// SetPassword sets an account's password, which ends its sessions. A caller
// with a local account confirms with its own current password.
func (a *Authority) SetPassword(ctx context.Context, caller Principal, name, current, password string) error {
	if _, err := a.Account(name); err != nil {
		return err
	}
	if len(password) < minPassword || len(password) > maxPassword {
		return fault.Invalid.Errorf("a password has %d to %d bytes", minPassword, maxPassword)
	}
	if own := caller.Account(); own != "" {
		if err := a.checkPassword(ctx, own, current); fault.KindOf(err) == fault.Unauthenticated {
			return fault.Invalid.Errorf("the current password of %s does not match", own)
		} else if err != nil {
			return err
		}
	}
	hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.DefaultCost)
	if err != nil {
		return err
	}
	err = a.editLedger(ctx, func(book *ledger) error {
		entry := book.Accounts[name]
		entry.PasswordHash = string(hash)
		book.Accounts[name] = entry
		return nil
	})
	if err != nil || name != Admin {
		return err
	}
	return keys.Edit(ctx, a.store, AdminSecret, func(data keys.Data) error {
		delete(data, passwordKey)
		return nil
	})
}
