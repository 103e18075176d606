//go:build linux

package controlplane

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"math/big"
	"strings"
	"sync"
	"time"

	"slipway.dev/slipway/internal/api/clusterapi"
	"slipway.dev/slipway/internal/cluster/pki"
	"slipway.dev/slipway/internal/cluster/supervisor"
)

// NodeGroupPrefix begins the group that is in each client certificate of a machine, by which all can be refused.
const NodeGroupPrefix = "system:slipway:node:"

// NodeGroup names a machine by its key, since another may take its name once it is removed.
func NodeGroup(key clusterapi.Fingerprint) string {
	return fmt.Sprintf("%s%.32s", NodeGroupPrefix, strings.TrimPrefix(string(key), "sha256:"))
}

// etcdSerial is the serial number of every certificate that a machine's etcd gets. So one entry revokes them all.
func etcdSerial(key clusterapi.Fingerprint) *big.Int {
	sum := sha256.Sum256([]byte(key))
	return new(big.Int).SetBytes(sum[:16])
}

// Lifetime is how long the certificates of a machine last.
func (t Tuning) Lifetime() time.Duration { return cmp.Or(t.CertExpiry.Duration, pki.LeafLifetime) }

// Present returns the configuration with the keys and settings that are in force.
func (c Config) Present() Config {
	if c.Latest == nil {
		return c
	}
	present := c.Latest()
	present.Latest = c.Latest
	return present
}

// own completes the subject of a certificate that this machine uses.
func (c Config) own(subject pki.Subject) pki.Subject {
	if subject.Lifetime = max(subject.Lifetime, c.Tuning.Lifetime()); subject.Client && c.Key != "" {
		subject.Groups = append(subject.Groups, NodeGroup(c.Key))
	}
	return subject
}

// Access issues a credential for user, which reaches the API server on this machine. Clients made from it renew it.
func (c Config) Access(user string) (pki.Access, error) {
	return c.renewing(func(c Config) (pki.Access, error) {
		pair, err := c.Keys.Client.Issue(c.own(pki.Subject{Name: user, Client: true}))
		return c.AccessWith(pair), err
	})
}

// AdminAccess is for people, who copy it: it lasts at least a year, and outlasts this machine's membership.
func (c Config) AdminAccess() (pki.Access, error) {
	pair, err := c.Keys.Client.Issue(pki.Subject{Name: AdminUser, Client: true, Lifetime: max(c.Tuning.Lifetime(), pki.LeafLifetime)})
	return c.AccessWith(pair), err
}

// AccessWith leads the holder of pair to the API server on its own machine.
func (c Config) AccessWith(pair pki.Pair) pki.Access {
	return pki.Access{Cluster: c.ClusterName, Server: localURL(c.Ports.API), Trust: c.Keys.Serving.Bundle, Pair: pair}
}

// renewing issues now, and again when a client needs it after half its life or a change of keys.
func (c Config) renewing(issue func(Config) (pki.Access, error)) (pki.Access, error) {
	c = c.Present()
	access, err := issue(c)
	if err != nil || c.Latest == nil {
		return access, err
	}
	var mu sync.Mutex
	held, keys, due := access, c.Keys, pki.Halfway(access.Pair.Expires())
	return access.Following(func() pki.Access {
		mu.Lock()
		defer mu.Unlock()
		if now := c.Present(); now.Keys != keys || time.Now().After(due) {
			// What failed is tried again by the next request.
			if next, err := issue(now); err == nil {
				held, keys, due = next, now.Keys, pki.Halfway(next.Pair.Expires())
			}
		}
		return held
	}), nil
}

// probe wants status 200 from url, with the credentials that are in force when it is called.
func probe(access pki.Access, url string) func(context.Context) error {
	return func(ctx context.Context) error {
		config, err := access.TLS()
		if err != nil {
			return err
		}
		return supervisor.HTTPProbe(url, config)(ctx)
	}
}
