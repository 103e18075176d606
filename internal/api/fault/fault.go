// Package fault gives errors a kind that every protocol can express, so that
// the code which refuses a request need not know how the request arrived.
package fault

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Kind is a class of failure. Its number is the gRPC status code.
type Kind int

// The kinds of failure, and OK for none.
const (
	OK              Kind = 0
	Canceled        Kind = 1
	Unknown         Kind = 2
	Invalid         Kind = 3
	Deadline        Kind = 4
	NotFound        Kind = 5
	Exists          Kind = 6
	Denied          Kind = 7
	Exhausted       Kind = 8
	Precondition    Kind = 9
	Conflict        Kind = 10
	OutOfRange      Kind = 11
	Unimplemented   Kind = 12
	Internal        Kind = 13
	Unavailable     Kind = 14
	Unauthenticated Kind = 16
)

var kinds = map[Kind]struct {
	name   string
	status int
}{
	OK:              {"OK", http.StatusOK},
	Canceled:        {"Canceled", http.StatusRequestTimeout},
	Unknown:         {"Unknown", http.StatusInternalServerError},
	Invalid:         {"InvalidArgument", http.StatusBadRequest},
	Deadline:        {"DeadlineExceeded", http.StatusGatewayTimeout},
	NotFound:        {"NotFound", http.StatusNotFound},
	Exists:          {"AlreadyExists", http.StatusConflict},
	Denied:          {"PermissionDenied", http.StatusForbidden},
	Exhausted:       {"ResourceExhausted", http.StatusTooManyRequests},
	Precondition:    {"FailedPrecondition", http.StatusBadRequest},
	Conflict:        {"Aborted", http.StatusConflict},
	OutOfRange:      {"OutOfRange", http.StatusBadRequest},
	Unimplemented:   {"Unimplemented", http.StatusNotImplemented},
	Internal:        {"Internal", http.StatusInternalServerError},
	Unavailable:     {"Unavailable", http.StatusServiceUnavailable},
	Unauthenticated: {"Unauthenticated", http.StatusUnauthorized},
}

func (k Kind) String() string { return kinds[k].name }

// Errorf makes an error of this kind.
func (k Kind) Errorf(format string, args ...any) error {
	return &kindError{k, fmt.Errorf(format, args...)}
}

type kindError struct {
	kind Kind
	error
}

func (e *kindError) Unwrap() error { return e.error }

// ErrDenied answers for what is forbidden and for what is missing alike.
var ErrDenied = Denied.Errorf("permission denied")

// KindOf classifies any error, those of Kubernetes included.
func KindOf(err error) Kind {
	if known, ok := errors.AsType[*kindError](err); ok {
		return known.kind
	}
	switch {
	case err == nil:
		return OK
	case tooLarge(err), apierrors.IsTooManyRequests(err):
		return Exhausted
	case errors.Is(err, context.Canceled):
		return Canceled
	case errors.Is(err, context.DeadlineExceeded), apierrors.IsTimeout(err), apierrors.IsServerTimeout(err):
		return Deadline
	case apierrors.IsNotFound(err):
		return NotFound
	case apierrors.IsAlreadyExists(err):
		return Exists
	case apierrors.IsConflict(err):
		return Conflict
	case apierrors.IsInvalid(err), apierrors.IsBadRequest(err), apierrors.IsUnsupportedMediaType(err):
		return Invalid
	case apierrors.IsForbidden(err):
		return Denied
	case apierrors.IsServiceUnavailable(err):
		return Unavailable
	}
	return Unknown
}

// HTTPStatus returns the status code that stands for an error.
func HTTPStatus(err error) int {
	if tooLarge(err) {
		return http.StatusRequestEntityTooLarge
	}
	return kinds[KindOf(err)].status
}

func tooLarge(err error) bool {
	_, over := errors.AsType[*http.MaxBytesError](err)
	return over || Unstorable(err)
}

// Unstorable reports whether an API server has refused an object for its size. It passes etcd's own refusals on as 500.
func Unstorable(err error) bool {
	var status apierrors.APIStatus
	if !errors.As(err, &status) {
		return false
	}
	code, message := status.Status().Code, status.Status().Message
	return code == http.StatusRequestEntityTooLarge || code == http.StatusInternalServerError &&
		(strings.Contains(message, "etcdserver: request is too large") || strings.Contains(message, "trying to send message larger than max"))
}
