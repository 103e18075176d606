package keys

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"maps"
	"testing"
	"time"
)

func verify(t *testing.T, data Data, trusted []byte, name string, at time.Time) {
	t.Helper()
	leaf, err := tls.X509KeyPair(data[leafCert], data[leafKey])
	if err != nil {
		t.Fatal(err)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(trusted)
	if _, err := leaf.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: name, CurrentTime: at}); err != nil {
		t.Errorf("%s at %s: %v", name, at, err)
	}
}

func TestRenew(t *testing.T) {
	data, now := Data{}, time.Now()
	step := func(at time.Time, names ...string) (changed bool) {
		t.Helper()
		before := maps.Clone(data)
		if err := renew(data, names, at); err != nil {
			t.Fatal(err)
		}
		return !maps.EqualFunc(before, data, bytes.Equal)
	}
	step(now, "a.example.com")
	firstCA := data[caCert]
	step(now, "2001:DB8:0::1")
	for _, name := range []string{"localhost", "127.0.0.1", "a.example.com", "2001:db8::1"} {
		verify(t, data, firstCA, name, now)
	}
	if step(now.Add(leafLifetime/2), "a.example.com") || step(now, "2001:DB8:0::1") {
		t.Error("a certificate that would do was replaced")
	}

	step(now.Add(leafLifetime * 3 / 4))
	verify(t, data, firstCA, "a.example.com", now.Add(leafLifetime*3/2))

	late := now.Add(caLifetime - time.Hour)
	step(late)
	verify(t, data, data[caCert], "localhost", late.Add(leafLifetime/2))
	if !bytes.Contains(data[caCert], firstCA) {
		t.Error("the bundle lost the old CA")
	}

	delete(data, caKey)
	if step(late.Add(2*leafLifetime), "b.example.com") {
		t.Error("somebody else's certificate was replaced")
	}
}
