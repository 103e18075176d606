package pki

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"slices"
	"strings"
	"testing"
	"time"

	"slipway.dev/slipway/internal/api/clusterapi"
)

func made[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// steps returns the keyring before a rotation, that of each step, and that after it.
func steps(before, first *Keyring) []*Keyring {
	all := []*Keyring{before, first}
	for last := first; last.Rotation != nil; {
		last = last.Advance()
		all = append(all, last)
	}
	return all
}

func accepts(trust Authority, pair Pair) bool {
	_, err := verify(pair.Cert, trust.Bundle, x509.ExtKeyUsageClientAuth)
	return err == nil
}

func TestNeighbouringStepsOfARotationAcceptEachOther(t *testing.T) {
	before := made(NewKeyring())
	all := steps(before, made(before.BeginCA(1, nil, nil)))
	if len(all) != 6 {
		t.Fatalf("there are %d keyrings", len(all))
	}
	subject := Subject{Name: "x", Client: true}
	for i, keys := range all[1:] {
		if err := keys.check(); err != nil || keys.Revision != int64(i+1) {
			t.Fatalf("revision %d is numbered %d: %v", i+1, keys.Revision, err)
		}
		for name, mine := range keys.authorities() {
			theirs := all[i].authorities()[name]
			if !accepts(*mine, made(theirs.Issue(subject))) || !accepts(*theirs, made(mine.Issue(subject))) {
				t.Errorf("revisions %d and %d disagree on %s", i, i+1, name)
			}
		}
	}
	after := all[len(all)-1]
	if !after.SameKeys(all[4]) || all[4].SameKeys(all[3]) || all[3].SameKeys(all[2]) {
		t.Error("only the last revision should leave the keys as they are")
	}
	for name, old := range before.authorities() {
		if accepts(*after.authorities()[name], made(old.Issue(subject))) {
			t.Errorf("the old %s authority is still trusted", name)
		}
	}
	if strings.Contains(after.ServiceAccountBundle, before.ServiceAccountBundle) || after.ServiceAccountKey == before.ServiceAccountKey || after.TokenEpoch != 1 {
		t.Error("the service accounts' key was not replaced")
	}
	if before.Revision != 0 || before.Serving.Bundle != before.Serving.Signer.Cert {
		t.Error("the first keyring was changed")
	}
}

func TestAClientWithAnEarlierRootStillKnowsTheServer(t *testing.T) {
	generations := []*Keyring{made(NewKeyring())}
	for i := range keptForebears + 1 {
		all := steps(generations[i], made(generations[i].BeginCA(int64(i+1), nil, nil)))
		generations = append(generations, all[len(all)-1])
	}
	pair := made(generations[len(generations)-1].Serving.Issue(Subject{Name: "x", Client: true}))
	for i, keys := range generations {
		if got := accepts(keys.Serving, pair); got != (i > 0) {
			t.Errorf("the root of generation %d accepts it: %v", i, got)
		}
	}
}

func TestEveryStepDecryptsWhatItsNeighboursEncrypt(t *testing.T) {
	before := made(NewKeyring())
	all := steps(before, before.BeginSecretsKey(1))
	reads := func(reader, writer *Keyring) bool {
		return slices.ContainsFunc(reader.SecretKeys, func(key SecretKey) bool { return slices.Equal(key.Secret, writer.SecretKeys[0].Secret) })
	}
	for i, keys := range all[1:] {
		if !reads(keys, all[i]) || !reads(all[i], keys) {
			t.Errorf("revisions %d and %d cannot read each other's Secrets", i, i+1)
		}
		if rewriting := keys.Rotation != nil && keys.Rotation.Step == clusterapi.StepReissue; rewriting && !reads(keys, before) {
			t.Error("the old key is gone before the Secrets are rewritten")
		}
	}
	if after := all[len(all)-1]; reads(after, before) || after.Serving.Bundle != before.Serving.Bundle {
		t.Error("the old key is kept, or an authority has changed")
	}
}

func TestASuppliedRootIsChecked(t *testing.T) {
	good, other := made(newAuthority("company")), made(newAuthority("other"))
	windows := func(text string) string { return "subject=company\r\n" + strings.ReplaceAll(text, "\n", "\r\n") }
	if got := made(Supplied(Pair{Cert: windows(good.Signer.Cert), Key: windows(good.Signer.Key)})); got.Bundle != good.Bundle {
		t.Errorf("the root became %q", got.Bundle)
	}
	rsaRoot := func(bits int) Pair {
		key := made(rsa.GenerateKey(rand.Reader, bits))
		template := &x509.Certificate{Subject: pkix.Name{CommonName: "company"}, NotAfter: time.Now().Add(2 * LeafLifetime), IsCA: true, BasicConstraintsValid: true}
		der := made(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))
		return Pair{Cert: encode("CERTIFICATE", der), Key: encode("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(key))}
	}
	if _, err := Supplied(rsaRoot(2048)); err != nil {
		t.Errorf("a root with an RSA key: %v", err)
	}
	for want, pair := range map[string]Pair{
		"no PEM certificate":        {Cert: good.Signer.Key, Key: good.Signer.Key},
		"swap the two":              {Cert: good.Signer.Key, Key: good.Signer.Cert},
		"has a passphrase":          {Cert: good.Signer.Cert, Key: encode("ENCRYPTED PRIVATE KEY", []byte("sealed"))},
		"has 1024 bits":             rsaRoot(1024),
		"several certificates":      {Cert: good.Signer.Cert + other.Signer.Cert, Key: good.Signer.Key},
		"not the certificate of an": made(good.Issue(Subject{Name: "leaf"})),
		"does not match":            {Cert: good.Signer.Cert, Key: other.Signer.Key},
	} {
		if _, err := Supplied(pair); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
