// Package pki makes and keeps a cluster's keys.
//
// Each purpose has its own authority, so that a certificate for one opens
// nothing else. Trust is always a bundle, which during a rotation holds more
// than the signing certificate. Only the Keyring is kept at rest: every other
// certificate is issued afresh at each start, and again after half its life.
package pki

import (
	"cmp"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"math/big"
	"net"
	"slices"
	"time"
)

// LeafLifetime is how long a certificate lasts unless its subject says otherwise.
const LeafLifetime = 365 * 24 * time.Hour

const (
	authorityLifetime = 10 * 365 * 24 * time.Hour
	clockSkew         = time.Hour
)

// Pair is a certificate and its private key, both PEM.
type Pair struct {
	Cert string `json:"cert"`
	Key  string `json:"key"`
}

// TLS parses the pair.
func (p Pair) TLS() (tls.Certificate, error) {
	return tls.X509KeyPair([]byte(p.Cert), []byte(p.Key))
}

// Expires returns the end of the certificate, or the zero time if there is none.
func (p Pair) Expires() time.Time {
	certificate, err := ParseCertificate(p.Cert)
	if err != nil {
		return time.Time{}
	}
	return certificate.NotAfter
}

// ParseCertificate returns the first certificate in PEM text.
func ParseCertificate(text string) (*x509.Certificate, error) {
	all := certificates(text)
	if len(all) == 0 {
		return nil, errors.New("it holds no PEM certificate")
	}
	return x509.ParseCertificate(all[0])
}

func certificates(text string) (all [][]byte) {
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			all = append(all, block.Bytes)
		}
	}
	return all
}

// Halfway returns when to renew what was got just now. It is a time of the wall clock, which runs on while a machine sleeps.
func Halfway(expires time.Time) time.Time {
	return time.Now().Add(time.Until(expires) / 2).Round(0)
}

// Authority signs certificates for one purpose.
type Authority struct {
	Signer Pair   `json:"signer"`
	Bundle string `json:"bundle"` // PEM of every root that is trusted for the purpose
	// Forebears lead from the signer back through earlier roots, for clients that know only one of those.
	Forebears []Forebear `json:"forebears,omitempty"`
}

// Forebear is a root that was replaced, and its signature of the one that replaced it. Both are PEM.
type Forebear struct {
	Root  string `json:"root"`
	Cross string `json:"cross"`
}

// Subject says whom a certificate names and what it may be used for.
type Subject struct {
	Name   string
	Groups []string
	Hosts  []string // names and addresses at which it serves; none for a client alone
	Client bool

	Lifetime time.Duration
	Serial   *big.Int // random if nil
}

func newAuthority(name string) (Authority, error) {
	signer, err := sign(&x509.Certificate{
		Subject:               pkix.Name{CommonName: name, SerialNumber: rand.Text()[:8]}, // some clients tell roots apart by name alone
		NotAfter:              time.Now().Add(authorityLifetime),
		KeyUsage:              x509.KeyUsageCertSign | x509.KeyUsageCRLSign | x509.KeyUsageDigitalSignature,
		IsCA:                  true,
		BasicConstraintsValid: true,
	}, nil)
	return Authority{Signer: signer, Bundle: signer.Cert}, err
}

// Issue makes a new key and a certificate for it.
func (a Authority) Issue(subject Subject) (Pair, error) {
	if slices.Contains(subject.Groups, "system:masters") {
		return Pair{}, errors.New("no certificate may carry system:masters: that group bypasses authorization and cannot be revoked")
	}
	signer, err := a.Signer.TLS()
	if err != nil {
		return Pair{}, fmt.Errorf("issue a certificate for %s: %w", subject.Name, err)
	}
	template := &x509.Certificate{
		SerialNumber:          subject.Serial,
		Subject:               pkix.Name{CommonName: subject.Name, Organization: subject.Groups},
		NotAfter:              time.Now().Add(cmp.Or(subject.Lifetime, LeafLifetime)),
		KeyUsage:              x509.KeyUsageDigitalSignature,
		BasicConstraintsValid: true,
	}
	if subject.Client {
		template.ExtKeyUsage = append(template.ExtKeyUsage, x509.ExtKeyUsageClientAuth)
	}
	if len(subject.Hosts) > 0 {
		template.ExtKeyUsage = append(template.ExtKeyUsage, x509.ExtKeyUsageServerAuth)
	}
	for _, host := range slices.Compact(slices.Sorted(slices.Values(subject.Hosts))) {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	pair, err := sign(template, &signer)
	if err != nil {
		return Pair{}, fmt.Errorf("issue a certificate for %s: %w", subject.Name, err)
	}
	for _, forebear := range a.Forebears {
		pair.Cert += forebear.Cross
	}
	return pair, nil
}

// Pool returns the bundle for use in a TLS configuration.
func (a Authority) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM([]byte(a.Bundle))
	return pool
}

// Roots returns each certificate of the bundle in DER.
func (a Authority) Roots() [][]byte { return certificates(a.Bundle) }

// FormerRoots returns those of the forebears in DER.
func (a Authority) FormerRoots() (roots [][]byte) {
	for _, forebear := range a.Forebears {
		roots = append(roots, certificates(forebear.Root)...)
	}
	return roots
}

// RevocationList returns a CRL, in DER, that lasts as long as the signer.
func (a Authority) RevocationList(serials []*big.Int) ([]byte, error) {
	signer, err := a.Signer.TLS()
	if err != nil {
		return nil, err
	}
	now := time.Now()
	list := &x509.RevocationList{Number: big.NewInt(now.UnixNano()), ThisUpdate: signer.Leaf.NotBefore, NextUpdate: signer.Leaf.NotAfter}
	for _, serial := range serials {
		list.RevokedCertificateEntries = append(list.RevokedCertificateEntries, x509.RevocationListEntry{SerialNumber: serial, RevocationTime: now})
	}
	return x509.CreateRevocationList(rand.Reader, list, signer.Leaf, signer.PrivateKey.(crypto.Signer))
}

// NewNodeKey makes the key by which a machine is known. Only the key counts, so its certificate need never be renewed.
func NewNodeKey() (Pair, error) {
	return sign(&x509.Certificate{
		Subject:  pkix.Name{CommonName: "slipway-node"},
		NotAfter: time.Date(9999, time.December, 31, 23, 59, 59, 0, time.UTC),
		KeyUsage: x509.KeyUsageDigitalSignature,
	}, nil)
}

// sign certifies a new key, by itself if there is no signer.
func sign(template *x509.Certificate, signer *tls.Certificate) (Pair, error) {
	key, keyPEM, err := newKey()
	if err != nil {
		return Pair{}, err
	}
	if signer == nil {
		signer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	template.NotBefore = time.Now().Add(-clockSkew)
	der, err := x509.CreateCertificate(rand.Reader, template, signer.Leaf, key.Public(), signer.PrivateKey)
	if err != nil {
		return Pair{}, err
	}
	return Pair{Cert: encode("CERTIFICATE", der), Key: keyPEM}, nil
}

func newKey() (*ecdsa.PrivateKey, string, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, "", err
	}
	der, err := x509.MarshalECPrivateKey(key)
	return key, encode("EC PRIVATE KEY", der), err
}

func encode(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}
