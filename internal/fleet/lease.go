package fleet

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"slipway.dev/slipway/internal/fleet/arbiter"
	"slipway.dev/slipway/internal/fleet/pki"
)

// DefaultTTL is how long a claim outlives a holder that has died.
const DefaultTTL = time.Minute

// Lease is a granted claim with its private key, which never leaves this process.
type Lease struct {
	Claim
	client *Client
	key    ed25519.PrivateKey
	wakes  <-chan struct{}
	stop   func()
}

// Acquire waits for a grant, and calls queued whenever the claim's position or
// obstacle changes. If it fails, it withdraws the claim.
func (c *Client) Acquire(ctx context.Context, r ClaimRequest, queued func(Claim)) (_ *Lease, err error) {
	l := &Lease{client: c}
	r.ID, r.TTLSeconds = cmp.Or(r.ID, strings.ToLower(rand.Text()[:16])), cmp.Or(r.TTLSeconds, DefaultTTL.Seconds())
	if !arbiter.ValidName(r.ID) {
		return nil, errors.New("a claim's ID must be " + arbiter.NameRule)
	}
	if r.PublicKey, l.key, err = ed25519.GenerateKey(nil); err != nil {
		return nil, err
	}
	if l.wakes, l.stop, err = c.Wakes(c.Name, r.ID); err != nil {
		return nil, err
	}
	for l.ID = r.ID; ; {
		claim, err := c.Claim(ctx, r)
		switch {
		case errors.As(err, new(Refusal)):
			l.stop()
			return nil, err
		case err != nil:
			_ = l.Release(ctx) // It expires otherwise.
			return nil, err
		case claim.Phase == arbiter.Granted:
			l.Claim = claim
			return l, nil
		case claim.Phase != arbiter.Queued:
			l.stop()
			if l.Phase == "" {
				return nil, fmt.Errorf("%w, and its ID stays taken for %.0f minutes; choose another", ended(claim), arbiter.Memory.Minutes())
			}
			return nil, ended(claim)
		case claim.Position != l.Position || claim.Waiting != l.Waiting:
			queued(claim)
		}
		l.Claim = claim
		select {
		case <-l.wakes:
		case <-time.After(min(2*time.Second, l.TTL()/3)):
		case <-ctx.Done():
			return nil, errors.Join(fmt.Errorf("gave up at position %d in the queue, where %s: %w", l.Position, l.Waiting, context.Cause(ctx)), l.Release(ctx))
		}
	}
}

func ended(c Claim) error {
	return fmt.Errorf("claim %s has ended: it was %s", c.ID, strings.ToLower(string(c.Phase)))
}

// Keep renews the claim until ctx ends or the claim does, and says which.
func (l *Lease) Keep(ctx context.Context) error {
	for {
		select {
		case <-l.wakes:
		case <-time.After(l.TTL() / 4):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		if claim, err := l.client.Renew(ctx, l.ID); errors.As(err, new(Refusal)) {
			return err
		} else if err == nil && !claim.Phase.Open() {
			return ended(claim)
		}
	}
}

// Release ends the claim, even if ctx has been cancelled.
func (l *Lease) Release(ctx context.Context) error {
	l.stop()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*attemptTime)
	defer cancel()
	if _, err := l.client.Release(ctx, l.ID); err != nil {
		return fmt.Errorf("releasing claim %s, which will expire: %w", l.ID, err)
	}
	return nil
}

// Save writes ca.pem, cert.pem and key.pem into dir, and returns the flags with which buildctl uses them.
func (l *Lease) Save(dir string) (flags []string, err error) {
	key, err := pki.EncodeKey(l.key)
	if err := errors.Join(err, os.MkdirAll(dir, 0o700)); err != nil {
		return nil, err
	}
	for name, text := range map[string]string{"ca.pem": l.Access.CA, "cert.pem": l.Access.Certificate, "key.pem": key} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			return nil, err
		}
	}
	return []string{"--addr", l.Access.Endpoint, "--tlsservername", l.Access.ServerName, "--tlsdir", dir}, nil
}
