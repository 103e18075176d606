package pki

import (
	"crypto/x509"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

func keyring(t *testing.T) *Keyring {
	t.Helper()
	keys, err := NewKeyring()
	if err != nil {
		t.Fatal(err)
	}
	return keys
}

func trusts(t *testing.T, verifier, issuer Authority, subject Subject, usage x509.ExtKeyUsage) bool {
	t.Helper()
	pair, err := issuer.Issue(subject)
	if err != nil {
		t.Fatal(err)
	}
	certificate, err := pair.TLS()
	if err != nil {
		t.Fatal(err)
	}
	_, err = certificate.Leaf.Verify(x509.VerifyOptions{Roots: verifier.Pool(), KeyUsages: []x509.ExtKeyUsage{usage}})
	return err == nil
}

var client = Subject{Name: "somebody", Client: true}

func TestAuthoritiesAreSeparate(t *testing.T) {
	authorities := keyring(t).authorities()
	for a, verifier := range authorities {
		for b, issuer := range authorities {
			if got := trusts(t, *verifier, *issuer, client, x509.ExtKeyUsageClientAuth); got != (a == b) {
				t.Errorf("%s trusts %s: %t", a, b, got)
			}
		}
	}
}

func TestACertificateHasOneUse(t *testing.T) {
	ca := keyring(t).Serving
	if trusts(t, ca, ca, client, x509.ExtKeyUsageServerAuth) || trusts(t, ca, ca, Subject{Name: "s", Hosts: []string{"s"}}, x509.ExtKeyUsageClientAuth) {
		t.Error("a client can serve, or a server can call")
	}
}

func TestABundleTrustsOldAndNew(t *testing.T) {
	old, next := keyring(t).Client, keyring(t).Client
	next.Bundle += old.Bundle
	if !trusts(t, next, old, client, x509.ExtKeyUsageClientAuth) || !trusts(t, next, next, client, x509.ExtKeyUsageClientAuth) {
		t.Error("a root of the bundle is not trusted")
	}
}

func TestSystemMastersIsRefused(t *testing.T) {
	if _, err := keyring(t).Client.Issue(Subject{Name: "admin", Groups: []string{"system:masters"}, Client: true}); err == nil {
		t.Error("it was issued")
	}
}

func TestLoadKeyring(t *testing.T) {
	path := filepath.Join(t.TempDir(), "keyring.json")
	load := func(change func(*Keyring)) (saved, loaded *Keyring, err error) {
		saved = keyring(t)
		change(saved)
		if err := saved.Save(path); err != nil {
			t.Fatal(err)
		}
		loaded, err = LoadKeyring(path)
		return saved, loaded, err
	}
	if saved, loaded, err := load(func(*Keyring) {}); err != nil || !reflect.DeepEqual(saved, loaded) {
		t.Errorf("the keyring came back changed: %v", err)
	}
	for want, change := range map[string]func(*Keyring){
		"newer slipway":             func(k *Keyring) { k.Version++ },
		"the etcd authority":        func(k *Keyring) { k.Etcd.Signer.Key = k.Client.Signer.Key },
		"the front-proxy authority": func(k *Keyring) { k.FrontProxy.Bundle = k.Client.Bundle },
		"no key for Secrets":        func(k *Keyring) { k.SecretKeys = nil },
	} {
		if _, _, err := load(change); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
	if err := os.Truncate(path, 100); err != nil {
		t.Fatal(err)
	}
	if _, err := LoadKeyring(path); err == nil || !strings.Contains(err.Error(), path+" is damaged") {
		t.Errorf("error %v", err)
	}
}
