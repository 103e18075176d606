package pki

import (
	"net/http"
	"net/url"
	"sync"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
)

func noProxy(*http.Request) (*url.URL, error) { return nil, nil }

// transport makes new connections once the credentials have changed: Kubernetes checks a
// connection's certificate at each request. Requests that are under way keep theirs.
type transport struct {
	access Access
	http2  bool

	mu          sync.Mutex
	cert, trust string
	present     *http.Transport
}

// Transport returns an HTTP/1.1 client's, which follows the credentials.
func (a Access) Transport() http.RoundTripper { return &transport{access: a} }

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	present, err := t.current()
	if err != nil {
		if request.Body != nil {
			_ = request.Body.Close()
		}
		return nil, err
	}
	return present.RoundTrip(request)
}

func (t *transport) current() (*http.Transport, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	access := t.access.Latest()
	if t.present != nil && access.Pair.Cert == t.cert && access.Trust == t.trust {
		return t.present, nil
	}
	config, err := access.TLS()
	if err != nil {
		return nil, err
	}
	if t.present != nil {
		t.present.CloseIdleConnections()
	}
	t.cert, t.trust = access.Pair.Cert, access.Trust
	if t.present = (&http.Transport{TLSClientConfig: config, Proxy: noProxy, IdleConnTimeout: time.Minute}); t.http2 {
		t.present = utilnet.SetTransportDefaults(t.present)
	}
	return t.present, nil
}
