package gate

import (
	"context"
	"time"

	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/auth"
)

// Within begins a call of another method by the same caller, which ends when this one does.
// As with Enter, Finish must be called on it whatever the error.
func (c *Call) Within(method string) (*Call, error) {
	inner := &Call{Principal: c.Principal, Header: c.Header, gate: c.gate, method: method, remote: c.remote, began: time.Now()}
	inner.Context, inner.cancel = context.WithCancelCause(c)
	var ok bool
	if inner.rule, ok = auth.Permissions[method]; !ok {
		return inner, fault.Internal.Errorf("%s has no row in the permission table", method)
	}
	if inner.rule.Scope == auth.Public {
		return inner, nil
	}
	return inner, c.Principal.Check()
}

// May reports whether the caller has the permission that the table lists for a method, on an object.
// detail is that of an auth.OnAppDetail method. It is for hiding what would be refused, and admits nothing.
func (c *Call) May(method, object, detail string) bool {
	rule := auth.Permissions[method]
	if rule.Scope == auth.OnAppDetail {
		rule.Action += "/" + detail
	}
	return rule.Resource != "" && c.Can(rule.Permission, object)
}
