package daemon

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"slipway.dev/slipway/internal/fleet"
)

// caller is who the key of a call belongs to.
type caller struct {
	role fleet.Role
	name string
}

type handler func(t *term, who caller, body []byte, now time.Time) (any, error)

func handle[Request, Result any](serve func(*term, caller, Request, time.Time) (Result, error)) handler {
	return func(t *term, who caller, body []byte, now time.Time) (any, error) {
		var request Request
		if err := json.Unmarshal(body, &request); err != nil {
			return nil, fmt.Errorf("the request is malformed: %w", err)
		}
		return serve(t, who, request, now)
	}
}

var (
	claimants = []fleet.Role{fleet.RoleWorkspace, fleet.RoleOperator}
	operators = []fleet.Role{fleet.RoleOperator}
)

// calls is the one table of who may do what.
var calls = map[string]struct {
	roles []fleet.Role
	serve handler
}{
	fleet.OpClaim:     {claimants, handle((*term).claim)},
	fleet.OpRenew:     {claimants, handle((*term).renew)},
	fleet.OpRelease:   {claimants, handle((*term).release)},
	fleet.OpStatus:    {claimants, handle((*term).status)},
	fleet.OpHeartbeat: {[]fleet.Role{fleet.RoleNode}, handle((*term).heartbeat)},
	fleet.OpNode:      {operators, handle((*term).changeNode)},
	fleet.OpRestore:   {operators, handle((*term).restore)},
}

func (t *term) serve(msg *nats.Msg) {
	// The daemon may publish anywhere, so a caller must not choose where.
	if !strings.HasPrefix(msg.Reply, t.subjects.Replies()+".") {
		return
	}
	tokens := strings.Split(strings.TrimPrefix(msg.Subject, t.subjects.Calls()), ".")
	who := caller{fleet.Role(tokens[1]), strings.ReplaceAll(tokens[2], "~", ".")}
	key := t.Root.Key(string(who.role), who.name)
	var body json.RawMessage
	if key.Open(msg.Data, msg.Subject, &body) != nil {
		_ = msg.Respond([]byte(fleet.Unrecognised))
		return
	}
	var reply fleet.Reply[any]
	var err error
	if call, known := calls[tokens[0]]; !known {
		err = errors.New("the daemon does not know this call; upgrade it")
	} else if !slices.Contains(call.roles, who.role) {
		err = fmt.Errorf("this needs the credentials of %s, and these are of %s %s", describe(call.roles[0]), who.role, who.name)
	} else if !t.locked(func(now time.Time) { reply.Result, err = call.serve(t, who, body, now) }) {
		_ = msg.Respond(nil)
		return
	}
	if err != nil {
		reply = fleet.Reply[any]{Error: err.Error()}
	}
	sealed, err := key.Seal(reply, fleet.ReplyContext(msg.Data))
	if err == nil {
		err = msg.Respond(sealed)
	}
	if err != nil {
		t.Log.Warn("an answer was not sent", "call", msg.Subject, "error", err)
	}
}

func describe(role fleet.Role) string {
	if role == fleet.RoleOperator {
		return "an operator"
	}
	return "a " + string(role)
}
