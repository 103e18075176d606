package source

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"

	"slipway.dev/slipway/internal/version"
)

// web makes the HTTP requests of one repository. Its credentials, its client
// certificate and its leave to skip verification hold for its own origin only.
type web struct {
	access access
	home   *url.URL
	client *http.Client
	// authorize returns the Authorization header. It is nil where a library does the signing in.
	authorize func(context.Context) (string, error)

	mu         sync.Mutex
	transports map[string]*http.Transport
}

func newWeb(home *url.URL, a access) *web {
	w := &web{access: a, home: home, transports: map[string]*http.Transport{}}
	w.client = &http.Client{Transport: w, CheckRedirect: func(req *http.Request, via []*http.Request) error {
		switch {
		case len(via) >= 10:
			return errors.New("too many redirects")
		case via[0].URL.Scheme == "https" && req.URL.Scheme != "https":
			return errors.New("refusing a redirect from https to http")
		case origin(req.URL) != origin(via[0].URL):
			req.Header.Del("Authorization")
		}
		req.Header.Del("Referer")
		return nil
	}}
	user, password := a.get("username"), a.get("password")
	if home.User != nil && password == "" {
		user = home.User.Username()
		password, _ = home.User.Password()
	}
	header := ""
	switch {
	case a.get("githubAppPrivateKey") != "":
		w.authorize = (&githubApp{web: w}).authorize
		return w
	case a.get("bearerToken") != "":
		header = "Bearer " + a.get("bearerToken")
	case user == "" && password != "":
		header = basic("x-access-token", password)
	case user != "":
		header = basic(user, password)
	}
	w.authorize = func(context.Context) (string, error) { return header, nil }
	return w
}

func basic(user, password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
}

// alsoTrust is a context key. Its value is one more origin that gets the credentials.
type alsoTrust struct{}

// RoundTrip is called anew for each redirect, so it decides on credentials for each.
func (w *web) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	if req.Header.Get("User-Agent") == "" {
		req.Header.Set("User-Agent", "slipway/"+version.Version)
	}
	to := origin(req.URL)
	trusted := to == origin(w.home) || req.Context().Value(alsoTrust{}) == to
	if trusted && w.authorize != nil && req.Header.Get("Authorization") == "" {
		header, err := w.authorize(req.Context())
		if err != nil {
			return nil, err
		}
		if header != "" {
			req.Header.Set("Authorization", header)
		}
	}
	transport, err := w.transport(req.URL, trusted)
	if err != nil {
		return nil, err
	}
	resp, err := transport.RoundTrip(req)
	if err != nil {
		if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
			err = fmt.Errorf("%w; add the CA of %s to the ConfigMap %s", err, req.URL.Hostname(), TLSCertsConfigMap)
		}
		return nil, err
	}
	wait := resp.Header.Get("Retry-After")
	if resp.StatusCode == http.StatusTooManyRequests || wait != "" && resp.StatusCode >= http.StatusForbidden {
		_ = resp.Body.Close()
		return nil, &throttled{status: resp.StatusCode, wait: retryAfter(wait)}
	}
	return resp, nil
}

func (w *web) transport(to *url.URL, trusted bool) (*http.Transport, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	key := fmt.Sprint(to.Hostname(), trusted)
	if t := w.transports[key]; t != nil {
		return t, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: trusted && w.access.flag("insecure")}
	if bundle := w.access.certs[to.Hostname()]; bundle != "" {
		if config.RootCAs, _ = x509.SystemCertPool(); config.RootCAs == nil {
			config.RootCAs = x509.NewCertPool()
		}
		if !config.RootCAs.AppendCertsFromPEM([]byte(bundle)) {
			return nil, fmt.Errorf("the key %s of the ConfigMap %s holds no PEM certificate", to.Hostname(), TLSCertsConfigMap)
		}
	}
	if cert := w.access.get("tlsClientCertData"); trusted && cert != "" {
		pair, err := tls.X509KeyPair([]byte(cert), []byte(w.access.get("tlsClientCertKey")))
		if err != nil {
			return nil, fmt.Errorf("tlsClientCertData and tlsClientCertKey in the Secret %s: %w", w.access.secret, err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	proxy := w.access.proxyFor()
	t := &http.Transport{
		DialContext: dial, TLSClientConfig: config, TLSHandshakeTimeout: connectTimeout, ResponseHeaderTimeout: answerTimeout,
		MaxResponseHeaderBytes: 1 << 20,
		Proxy:                  func(req *http.Request) (*url.URL, error) { return proxy(req.URL) },
	}
	if len(w.transports) < 16 {
		w.transports[key] = t
	}
	return t, nil
}

func (w *web) get(ctx context.Context, address string, header http.Header) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, errors.New("not a valid URL")
	}
	if header != nil {
		req.Header = header
	}
	return w.do(req)
}

// do turns any answer but success, or Not Modified where that was asked, into
// an error. The body is left out of it: it might come from a server that is no repository.
func (w *web) do(req *http.Request) (*http.Response, error) {
	if req.URL.User != nil && origin(req.URL) == origin(w.home) {
		req.URL.User = nil // authorize has it, unless a Secret says better
	}
	resp, err := w.client.Do(req)
	if err != nil {
		if inner, ok := errors.AsType[*url.Error](err); ok {
			err = inner.Err
		}
		return nil, err
	}
	asked := req.Header.Get("If-None-Match") != "" || req.Header.Get("If-Modified-Since") != ""
	if resp.StatusCode/100 == 2 || asked && resp.StatusCode == http.StatusNotModified {
		return resp, nil
	}
	_ = resp.Body.Close()
	return nil, w.access.refusal(resp.StatusCode)
}

func (a access) refusal(code int) error {
	status := fmt.Sprintf("%d %s", code, http.StatusText(code))
	switch {
	case code != http.StatusUnauthorized && code != http.StatusForbidden:
		return fmt.Errorf("the host answered %s", status)
	case a.hasCredentials():
		return fmt.Errorf("authentication failed: the host answered %s to the credentials in the Secret %s", status, a.secret)
	}
	return fmt.Errorf("authentication required: the host answered %s; add a repository Secret with credentials", status)
}

// throttled is a host's request to be left alone for a while.
type throttled struct {
	status int
	wait   time.Duration
}

func (t *throttled) Error() string {
	return fmt.Sprintf("the host answered %d %s; it is left alone for %s", t.status, http.StatusText(t.status), t.wait)
}

func retryAfter(header string) time.Duration {
	wait := time.Minute
	if seconds, err := strconv.ParseUint(header, 10, 31); err == nil {
		wait = time.Duration(seconds) * time.Second
	} else if at, err := http.ParseTime(header); err == nil {
		wait = time.Until(at).Round(time.Second)
	}
	return min(max(wait, time.Second), 15*time.Minute)
}

// validators let a host answer that nothing has changed.
type validators struct{ etag, modified string }

func validatorsOf(resp *http.Response) validators {
	v := validators{etag: resp.Header.Get("ETag")}
	// Dates have whole seconds, so one from this very second would hide a second change within it.
	modified, err := http.ParseTime(resp.Header.Get("Last-Modified"))
	if now, _ := http.ParseTime(resp.Header.Get("Date")); err == nil && now.Sub(modified) > time.Second {
		v.modified = resp.Header.Get("Last-Modified")
	}
	return v
}

func (v validators) header() http.Header {
	switch {
	case v.etag != "":
		return http.Header{"If-None-Match": {v.etag}}
	case v.modified != "":
		return http.Header{"If-Modified-Since": {v.modified}}
	}
	return nil
}
