package live

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

// startupTime is how long after a failed connection an API server may still be starting.
const startupTime = 5 * time.Minute

// RideOutStartup makes the clients of a configuration tell a refusal from a start.
//
// An API server listens before it has read its roles, and forbids everything
// meanwhile. That would fail a sync or a release for good. So after a connection has
// failed, 403 becomes 503 until the server has said that it is ready.
func RideOutStartup(config *rest.Config) {
	base, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return // Making a client reports it.
	}
	s := &startup{readyPath: strings.TrimSuffix(base.Path, "/") + "/readyz"}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return startupTransport{s, next} })
}

type startup struct {
	readyPath string

	mu               sync.Mutex
	brokeAt, readyAt time.Time
}

type startupTransport struct {
	*startup
	next http.RoundTripper
}

// WrappedRoundTripper lets client-go reach the connections beneath.
func (t startupTransport) WrappedRoundTripper() http.RoundTripper { return t.next }

func (t startupTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	began := time.Now()
	reply, err := t.next.RoundTrip(request)
	if err != nil && request.Context().Err() == nil {
		t.mu.Lock()
		t.brokeAt = time.Now()
		t.mu.Unlock()
	}
	if err != nil || reply.StatusCode != http.StatusForbidden || !t.tooEarly(request, began) {
		return reply, err
	}
	_ = reply.Body.Close()
	reply, err = refusal(request, apierrors.NewServiceUnavailable("the API server is starting, and has refused the request for now").ErrStatus)
	if err == nil {
		// client-go sends the request again by itself.
		reply.Header.Set("Retry-After", "1")
	}
	return reply, err
}

// refusal answers a request as an API server would.
func refusal(request *http.Request, status metav1.Status) (*http.Response, error) {
	status.APIVersion, status.Kind, status.Status = "v1", "Status", metav1.StatusFailure
	body, err := json.Marshal(status)
	if err != nil {
		return nil, err
	}
	return &http.Response{
		Request: request, StatusCode: int(status.Code), Status: http.StatusText(int(status.Code)),
		Header: http.Header{"Content-Type": {"application/json"}},
		Body:   io.NopCloser(bytes.NewReader(body)), ContentLength: int64(len(body)),
	}, nil
}

// tooEarly reports whether a refused request began before the server was known to be ready.
func (t startupTransport) tooEarly(refused *http.Request, began time.Time) bool {
	t.mu.Lock()
	brokeAt, readyAt := t.brokeAt, t.readyAt
	t.mu.Unlock()
	if brokeAt.IsZero() || time.Since(brokeAt) > startupTime || readyAt.After(brokeAt) {
		return began.Before(readyAt)
	}
	at := *refused.URL
	at.Path, at.RawPath, at.RawQuery = t.readyPath, "", ""
	probe := &http.Request{Method: http.MethodGet, URL: &at, Header: http.Header{"Authorization": refused.Header["Authorization"]}}
	asked := time.Now()
	if reply, err := t.next.RoundTrip(probe.WithContext(refused.Context())); err == nil {
		if _ = reply.Body.Close(); reply.StatusCode == http.StatusOK {
			t.mu.Lock()
			t.readyAt = asked
			t.mu.Unlock()
		}
	}
	return true
}
