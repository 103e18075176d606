package pki

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"slipway.dev/slipway/internal/api/clusterapi"
)

const externalTimeout = 5 * time.Second

// External has a CFSSL server sign. The lifetime of what it signs is that of its profile.
type External struct {
	clusterapi.ExternalCA
	// Caller signs the certificate that is shown to a server which asks for one.
	Caller Authority
}

type signRequest struct {
	Request string   `json:"certificate_request"`
	Hosts   []string `json:"hosts,omitempty"`
	Profile string   `json:"profile,omitempty"`
	Label   string   `json:"label,omitempty"`
}

type signResponse struct {
	Success bool
	Result  struct{ Certificate string }
	Errors  []struct{ Message string }
}

// Issue makes a new key, and returns it with a certificate that has been checked.
func (e External) Issue(ctx context.Context, subject Subject) (Pair, error) {
	key, keyPEM, err := newKey()
	if err != nil {
		return Pair{}, err
	}
	request, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{Subject: pkix.Name{CommonName: subject.Name, Organization: subject.Groups}}, key)
	if err != nil {
		return Pair{}, err
	}
	body, bodyErr := json.Marshal(signRequest{encode("CERTIFICATE REQUEST", request), subject.Hosts, e.Profile, e.Label})
	client, err := e.client()
	if err := errors.Join(bodyErr, err); err != nil {
		return Pair{}, err
	}
	var errs []error
	for _, url := range e.URLs {
		pair := Pair{Key: keyPEM}
		if pair.Cert, err = post(ctx, client, url, body); err == nil {
			err = e.check(pair, subject)
		}
		if err == nil {
			return pair, nil
		}
		errs = append(errs, fmt.Errorf("the external CA at %s: %w", url, err))
	}
	return Pair{}, errors.Join(append(errs, errors.New("no external CA has signed"))...)
}

func (e External) client() (*http.Client, error) {
	pair, err := e.Caller.Issue(Subject{Name: "slipway-manager", Client: true, Lifetime: time.Hour})
	if err != nil {
		return nil, err
	}
	certificate, err := pair.TLS()
	roots, systemErr := x509.SystemCertPool()
	if systemErr != nil {
		roots = x509.NewCertPool()
	}
	roots.AppendCertsFromPEM([]byte(e.CACert))
	return &http.Client{
		Timeout:       externalTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			TLSClientConfig: &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}, DisableKeepAlives: true,
		},
	}, err
}

func post(ctx context.Context, client *http.Client, url string, body []byte) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return "", err
	}
	request.Header.Set("Content-Type", "application/json")
	reply, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer func() { _ = reply.Body.Close() }()
	var answer signResponse
	switch err := json.NewDecoder(io.LimitReader(reply.Body, 1<<20)).Decode(&answer); {
	case err == nil && len(answer.Errors) > 0:
		return "", fmt.Errorf("it refused: %.200q", answer.Errors[0].Message)
	case err != nil || !answer.Success:
		return "", fmt.Errorf("it answered %s, and not as CFSSL's /api/v1/cfssl/sign does", reply.Status)
	}
	var chain string
	for _, der := range certificates(answer.Result.Certificate) {
		chain += encode("CERTIFICATE", der)
	}
	return chain, nil
}

// check insists on the groups, since one of them is how a removed node is shut out.
func (e External) check(pair Pair, subject Subject) error {
	use, name := x509.ExtKeyUsageServerAuth, "server auth"
	if subject.Client {
		use, name = x509.ExtKeyUsageClientAuth, "client auth"
	}
	leaf, err := verify(pair.Cert, e.CACert, use)
	if err != nil {
		return fmt.Errorf("its certificate is not good for %q under the given root: %w", name, err)
	}
	if leaf.Subject.CommonName != subject.Name || !slices.Equal(slices.Sorted(slices.Values(leaf.Subject.Organization)), slices.Sorted(slices.Values(subject.Groups))) {
		return fmt.Errorf("it changed the subject to %q", leaf.Subject)
	}
	for _, host := range subject.Hosts {
		if err := leaf.VerifyHostname(host); err != nil {
			return err
		}
	}
	_, err = pair.TLS()
	return err
}

// IssueForNode has the external CA sign, if there is one, and else the authority for the purpose.
func (k *Keyring) IssueForNode(ctx context.Context, subject Subject) (Pair, error) {
	switch {
	case k.External != nil:
		return External{*k.External, k.Serving}.Issue(ctx, subject)
	case subject.Client:
		return k.Client.Issue(subject)
	}
	return k.Serving.Issue(subject)
}

// SameRoot reports whether two external CAs, or the lack of one, vouch for the same certificates.
func SameRoot(a, b *clusterapi.ExternalCA) bool {
	if a == nil || b == nil {
		return a == b
	}
	return slices.EqualFunc(certificates(a.CACert), certificates(b.CACert), bytes.Equal)
}
