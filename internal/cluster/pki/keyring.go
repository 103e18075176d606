package pki

import (
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"slipway.dev/slipway/internal/api/clusterapi"
	"slipway.dev/slipway/internal/cluster/datadir"
)

const (
	keyringVersion = 1
	secretKeySize  = 32
)

// Keyring is every key that a cluster cannot make again. It is one file, so
// that it is written, backed up or locked in one step. One that is in use
// is never changed: Advance makes the next.
type Keyring struct {
	Version  int   `json:"version"`
	Revision int64 `json:"revision,omitempty"`

	Serving       Authority `json:"serving"`       // Kubernetes' servers: API server, kubelet and the rest
	Client        Authority `json:"client"`        // callers of those servers
	Etcd          Authority `json:"etcd"`          // etcd's members and clients
	FrontProxy    Authority `json:"frontProxy"`    // the API server, towards aggregated APIs
	SlipwayClient Authority `json:"slipwayClient"` // callers of the Slipway server

	ServiceAccountKey    string      `json:"serviceAccountKey"`
	ServiceAccountBundle string      `json:"serviceAccountBundle"` // public keys whose tokens are accepted
	SecretKeys           []SecretKey `json:"secretKeys"`           // the first encrypts; all decrypt

	External  *clusterapi.ExternalCA `json:"external,omitempty"`  // signs for nodes, if set
	NodeRoots string                 `json:"nodeRoots,omitempty"` // bundle of the external roots that vouch for nodes

	Rotation *Rotation   `json:"rotation,omitempty"`
	Begun    Generations `json:"begun,omitzero"`
	// RootsSince is the revision in which the oldest authority that is still trusted was made.
	RootsSince int64 `json:"rootsSince,omitempty"`
	// TokenEpoch rises when every pod needs a new token.
	TokenEpoch int64 `json:"tokenEpoch,omitempty"`
}

// SecretKey encrypts Kubernetes Secrets in etcd.
type SecretKey struct {
	Name   string `json:"name"`
	Secret []byte `json:"secret"`
}

func (k *Keyring) authorities() map[string]*Authority {
	return map[string]*Authority{
		"kubernetes-serving": &k.Serving,
		"kubernetes-client":  &k.Client,
		"etcd":               &k.Etcd,
		"front-proxy":        &k.FrontProxy,
		"slipway-client":     &k.SlipwayClient,
	}
}

// RootsExpire returns when the first of the authorities ends.
func (k *Keyring) RootsExpire() time.Time {
	first := k.Serving.Signer.Expires()
	for _, authority := range k.authorities() {
		if end := authority.Signer.Expires(); end.Before(first) {
			first = end
		}
	}
	return first
}

// NewKeyring makes the keys of a new cluster.
func NewKeyring() (*Keyring, error) {
	k := &Keyring{Version: keyringVersion, SecretKeys: []SecretKey{{Name: "key1", Secret: make([]byte, secretKeySize)}}}
	if _, err := rand.Read(k.SecretKeys[0].Secret); err != nil {
		return nil, err
	}
	for name, authority := range k.authorities() {
		var err error
		if *authority, err = newAuthority(name + "-ca"); err != nil {
			return nil, fmt.Errorf("make the %s authority: %w", name, err)
		}
	}
	key, keyPEM, err := newKey()
	if err != nil {
		return nil, err
	}
	public, err := x509.MarshalPKIXPublicKey(key.Public())
	if err != nil {
		return nil, err
	}
	k.ServiceAccountKey, k.ServiceAccountBundle = keyPEM, encode("PUBLIC KEY", public)
	return k, nil
}

// Save writes the keyring to path with mode 0600.
func (k *Keyring) Save(path string) error {
	data, err := json.MarshalIndent(k, "", "  ")
	if err != nil {
		return err
	}
	return datadir.File{Data: append(data, '\n'), Durable: true}.Write(path)
}

// LoadKeyring reads and checks what Save wrote.
func LoadKeyring(path string) (*Keyring, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return ParseKeyring(data, path)
}

// ParseKeyring checks a keyring in JSON. Errors call it by source.
func ParseKeyring(data []byte, source string) (*Keyring, error) {
	k := new(Keyring)
	err := json.Unmarshal(data, k)
	if err == nil {
		if k.Version > keyringVersion {
			return nil, fmt.Errorf("%s has version %d, which needs a newer slipway", source, k.Version)
		}
		err = k.check()
	}
	if err != nil {
		return nil, fmt.Errorf("%s is damaged (%w); restore it from a backup", source, err)
	}
	return k, nil
}

func (k *Keyring) check() error {
	for name, authority := range k.authorities() {
		signer, err := authority.Signer.TLS()
		if err == nil {
			// At its own start, so that a wrong clock is not reported as damage.
			_, err = signer.Leaf.Verify(x509.VerifyOptions{Roots: authority.Pool(), CurrentTime: signer.Leaf.NotBefore})
		}
		if err != nil {
			return fmt.Errorf("the %s authority: %w", name, err)
		}
	}
	if k.ServiceAccountKey == "" || k.ServiceAccountBundle == "" {
		return errors.New("no key for service accounts")
	}
	if len(k.SecretKeys) == 0 || len(k.SecretKeys[0].Secret) != secretKeySize {
		return errors.New("no key for Secrets")
	}
	return nil
}
