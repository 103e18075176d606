package live

import (
	"fmt"
	"io"
	"net/http"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"slipway.dev/slipway/internal/bound"
)

// maxNesting leaves room for a patch or a status around the deepest object that a source may hold.
const maxNesting = 256

// ErrNesting refuses an object that is nested too deep to be written.
//
// An API server takes JSON that is nested almost 10,000 deep, stores it, and cannot
// read it back. From then on nobody can list that kind, or delete the object.
var ErrNesting = fmt.Errorf("the object is nested deeper than the limit of %d", maxNesting)

// CheckNesting returns ErrNesting for JSON that is past the limit. It does not check the syntax.
func CheckNesting(data []byte) error {
	if bound.JSONDepth(data) > maxNesting {
		return ErrNesting
	}
	return nil
}

// LimitNesting makes the clients of a configuration answer a write past the limit with 400, and not send it.
func LimitNesting(config *rest.Config) {
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return nestingTransport{next} })
}

type nestingTransport struct{ next http.RoundTripper }

// WrappedRoundTripper lets client-go reach the connections beneath.
func (t nestingTransport) WrappedRoundTripper() http.RoundTripper { return t.next }

func (t nestingTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	// Only built-in kinds go as protobuf. What is applied as YAML is JSON too.
	if request.GetBody == nil || strings.HasSuffix(request.Header.Get("Content-Type"), "protobuf") {
		return t.next.RoundTrip(request)
	}
	body, err := request.GetBody()
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(body)
	if err != nil {
		return nil, err
	}
	if CheckNesting(data) == nil {
		return t.next.RoundTrip(request)
	}
	_ = request.Body.Close()
	return refusal(request, metav1.Status{Code: http.StatusBadRequest, Reason: metav1.StatusReasonBadRequest, Message: ErrNesting.Error()})
}
