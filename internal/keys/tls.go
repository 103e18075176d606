package keys

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"slipway.dev/slipway/internal/store"
)

// TLSSecret holds the server's certificate and the CA that clients trust.
const TLSSecret = "slipway-tls"

const (
	caCert   = "ca.crt"
	caKey    = "ca.key"
	leafCert = corev1.TLSCertKey
	leafKey  = corev1.TLSPrivateKeyKey

	caLifetime   = 20 * 365 * 24 * time.Hour
	leafLifetime = 365 * 24 * time.Hour
)

// EnsureTLS makes or renews the server's certificate, for localhost and names.
// A certificate that came without its CA's key is somebody else's to renew.
func EnsureTLS(ctx context.Context, s *store.Store, names []string) error {
	return Edit(ctx, s, TLSSecret, func(data Data) error {
		if err := renew(data, names, time.Now()); err != nil {
			return fmt.Errorf("the certificate in Secret %s: %w", TLSSecret, err)
		}
		return nil
	})
}

func renew(data Data, names []string, now time.Time) error {
	leaf, leafErr := tls.X509KeyPair(data[leafCert], data[leafKey])
	if len(data[caKey]) == 0 && len(data[leafCert]) > 0 {
		return leafErr
	}
	ca, err := ensureCA(data, now)
	if err != nil {
		return err
	}
	names = append([]string{"localhost", "127.0.0.1", "::1"}, names...)
	if leafErr == nil {
		had := namesOf(leaf.Leaf)
		lacking := slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(had, canonical(name)) })
		if !lacking && leaf.Leaf.NotAfter.Sub(now) > leafLifetime/3 && leaf.Leaf.CheckSignatureFrom(ca.Leaf) == nil {
			return nil
		}
		// Keeping the old names stops replicas with different ones from taking turns.
		names = append(names, had...)
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "slipway"},
		NotAfter:    now.Add(leafLifetime),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	for _, name := range names {
		if slices.Contains(namesOf(template), canonical(name)) {
			continue
		}
		if ip := net.ParseIP(name); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, name)
		}
	}
	data[leafCert], data[leafKey], err = issue(template, &ca, now)
	return err
}

// ensureCA returns the CA. One near its end gets a successor, in front of it in the bundle.
func ensureCA(data Data, now time.Time) (tls.Certificate, error) {
	if len(data[caKey]) > 0 {
		ca, err := tls.X509KeyPair(data[caCert], data[caKey])
		if err != nil || ca.Leaf.NotAfter.Sub(now) > leafLifetime/3 {
			return ca, err
		}
	}
	cert, key, err := issue(&x509.Certificate{
		Subject:  pkix.Name{CommonName: "Slipway server CA"},
		NotAfter: now.Add(caLifetime),
		KeyUsage: x509.KeyUsageCertSign,
		IsCA:     true, BasicConstraintsValid: true, MaxPathLenZero: true,
	}, nil, now)
	if err != nil {
		return tls.Certificate{}, err
	}
	data[caCert], data[caKey] = slices.Concat(cert, data[caCert]), key
	return tls.X509KeyPair(cert, key)
}

// issue makes a key and its certificate, signed by ca or else by itself.
func issue(template *x509.Certificate, ca *tls.Certificate, now time.Time) (certPEM, keyPEM []byte, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	if ca == nil {
		ca = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	template.NotBefore = now.Add(-time.Hour)
	cert, err := x509.CreateCertificate(rand.Reader, template, ca.Leaf, key.Public(), ca.PrivateKey)
	if err != nil {
		return nil, nil, err
	}
	encoded, err := x509.MarshalPKCS8PrivateKey(key)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encoded}), err
}

func namesOf(cert *x509.Certificate) []string {
	names := slices.Clone(cert.DNSNames)
	for _, ip := range cert.IPAddresses {
		names = append(names, ip.String())
	}
	return names
}

func canonical(name string) string {
	if ip := net.ParseIP(name); ip != nil {
		return ip.String()
	}
	return name
}

// Certificate returns a tls.Config's GetCertificate that follows the Secret.
// While the Secret is missing or broken, the last good certificate is served.
func Certificate(s *store.Store) func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	var (
		mu     sync.Mutex
		seen   *corev1.Secret
		served *tls.Certificate
	)
	return func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		mu.Lock()
		defer mu.Unlock()
		if secret, ok := s.Secrets.Get(TLSSecret); ok && secret != seen {
			seen = secret
			if cert, err := tls.X509KeyPair(secret.Data[leafCert], secret.Data[leafKey]); err == nil {
				served = &cert
			}
		}
		if served == nil {
			return nil, fmt.Errorf("the Secret %s holds no certificate", TLSSecret)
		}
		return served, nil
	}
}
