// Package pki is the fleet's certificate authority.
//
// A renewal adds an authority. The newest signs, and the earlier ones are
// trusted until they expire, so nothing that they signed stops working early.
package pki

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"slices"
	"time"

	"slipway.dev/slipway/internal/fleet/config"
)

// backdate allows for clocks that differ.
const backdate = 5 * time.Minute

// Stored is an authority as it is kept.
type Stored struct {
	Certificate []byte `json:"certificate"`
	Seed        []byte `json:"seed"`
}

// Authority signs with the newest of several.
type Authority struct {
	Stored []Stored
	// Bundle is every certificate, as PEM.
	Bundle string

	certificate *x509.Certificate
	key         ed25519.PrivateKey
}

// Load drops the authorities that have expired or are given twice.
func Load(stored []Stored, now time.Time) (*Authority, error) {
	a := &Authority{}
	for _, s := range stored {
		certificate, err := x509.ParseCertificate(s.Certificate)
		if err != nil || len(s.Seed) != ed25519.SeedSize {
			return nil, errors.New("a stored certificate authority is malformed")
		}
		if now.After(certificate.NotAfter) || slices.ContainsFunc(a.Stored, func(o Stored) bool { return bytes.Equal(o.Seed, s.Seed) }) {
			continue
		}
		a.Stored, a.Bundle = append(a.Stored, s), a.Bundle+encode("CERTIFICATE", s.Certificate)
		if a.certificate == nil || !certificate.NotBefore.Before(a.certificate.NotBefore) {
			a.certificate, a.key = certificate, ed25519.NewKeyFromSeed(s.Seed)
		}
	}
	return a, nil
}

// Expires is when the authority that signs does.
func (a *Authority) Expires() time.Time { return a.certificate.NotAfter }

// Due reports whether it is time for a new authority.
func (a *Authority) Due(c config.PKI, now time.Time) bool {
	return a.certificate == nil || a.certificate.Subject.CommonName != c.CACommonName || !now.Before(a.Expires().Add(-c.CARenewBefore.Value()))
}

// Renewed returns a with a new authority if one is due, and otherwise a itself.
func (a *Authority) Renewed(c config.PKI, now time.Time) (*Authority, error) {
	if !a.Due(c, now) {
		return a, nil
	}
	public, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: c.CACommonName}, NotBefore: now.Add(-backdate), NotAfter: now.Add(c.CADuration.Value()),
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, key)
	if err != nil {
		return nil, err
	}
	return Load(append(slices.Clone(a.Stored), Stored{der, key.Seed()}), now)
}

// ServerName is the name in a node's certificate. It is a digest, because an ID need not be a DNS name.
func ServerName(node string) string {
	sum := sha256.Sum256([]byte(node))
	return hex.EncodeToString(sum[:16]) + ".node.fleet.internal"
}

// Client certifies a grant for one node.
func (a *Authority) Client(public []byte, grant, node string, c config.PKI, now time.Time) (string, error) {
	certificate, _, err := a.issue(public, &x509.Certificate{
		Subject: pkix.Name{CommonName: grant, OrganizationalUnit: []string{node}}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}, c, now)
	return certificate, err
}

// Server certifies a name, and says when to ask again.
func (a *Authority) Server(public []byte, name string, c config.PKI, now time.Time) (certificate string, renewAt time.Time, err error) {
	return a.issue(public, &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, DNSNames: []string{name}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}, c, now)
}

func (a *Authority) issue(public []byte, template *x509.Certificate, c config.PKI, now time.Time) (string, time.Time, error) {
	if len(public) != ed25519.PublicKeySize {
		return "", now, errors.New("the public key is not an Ed25519 key")
	}
	life := min(c.CertDuration.Value(), a.Expires().Sub(now))
	template.NotBefore, template.NotAfter, template.KeyUsage = now.Add(-backdate), now.Add(life), x509.KeyUsageDigitalSignature
	margin := c.CertRenewBefore.Value()
	if life < c.CertDuration.Value() {
		margin = min(margin, life/2) // The authority's own end has cut it short.
	}
	der, err := x509.CreateCertificate(rand.Reader, template, a.certificate, ed25519.PublicKey(public), a.key)
	return encode("CERTIFICATE", der), template.NotAfter.Add(-margin), err
}

// EncodeKey returns a private key as PEM.
func EncodeKey(key ed25519.PrivateKey) (string, error) {
	der, err := x509.MarshalPKCS8PrivateKey(key)
	return encode("PRIVATE KEY", der), err
}

// DER returns the content of the first block of a PEM text, or nil.
func DER(text string) []byte {
	if block, _ := pem.Decode([]byte(text)); block != nil {
		return block.Bytes
	}
	return nil
}

func encode(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}
