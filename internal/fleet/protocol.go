// Package fleet is the protocol by which BuildKit nodes are lent: its
// credentials, its messages and its client.
//
// NATS does not tell a subscriber who published. So every call is sealed with a
// key that only its caller and the daemons have, and the key that opens it is
// the caller's identity.
package fleet

import (
	"strconv"
	"strings"
	"time"

	"slipway.dev/slipway/internal/fleet/arbiter"
)

// Role is what a credential may do.
type Role string

// An operator may also claim, as the workspace of its own name.
const (
	RoleWorkspace Role = "workspace"
	RoleNode      Role = "node"
	RoleOperator  Role = "operator"
)

// The calls. Each is a NATS request to PREFIX.v1.call.OP.ROLE.NAME.
const (
	OpClaim     = "claim"
	OpRenew     = "renew"
	OpRelease   = "release"
	OpStatus    = "status"
	OpHeartbeat = "heartbeat"
	OpNode      = "node"
	OpRestore   = "restore"
)

// Subjects is a fleet's subject prefix.
type Subjects string

// Calls begins the subject of every call.
func (s Subjects) Calls() string { return string(s) + ".v1.call." }

// Outbound begins every subject that a member may hear.
func (s Subjects) Outbound() string { return string(s) + ".v1.to." }

// Replies begins the subjects of answers.
func (s Subjects) Replies() string { return s.Outbound() + "reply" }

// Wake carries empty messages that tell a claim's holder or a node to call now, not at its next interval.
func (s Subjects) Wake(names ...string) string {
	subject := s.Outbound() + "wake"
	for _, name := range names {
		subject += "." + Token(name)
	}
	return subject
}

// Token makes a name one token of a subject.
func Token(name string) string { return strings.ReplaceAll(name, ".", "~") }

// Reply wraps every answer.
type Reply[T any] struct {
	Result T      `json:"result,omitzero"`
	Error  string `json:"error,omitempty"`
}

// ClaimRequest serves OpClaim, and by its ID alone OpRenew and OpRelease.
type ClaimRequest struct {
	ID         string       `json:"id"`
	Need       arbiter.Need `json:"need,omitzero"`
	TTLSeconds float64      `json:"ttlSeconds,omitempty"`
	// PublicKey is an Ed25519 key to certify once the claim is granted.
	PublicKey []byte `json:"publicKey,omitempty"`
}

// Claim is a claim as its holder sees it.
type Claim struct {
	arbiter.Claim
	Position int     `json:"position,omitempty"`
	Waiting  string  `json:"waiting,omitempty"`
	Access   *Access `json:"access,omitempty"`
}

// Access is what buildctl needs besides the private key. Certificates are PEM.
type Access struct {
	Endpoint    string `json:"endpoint"`
	ServerName  string `json:"serverName"`
	CA          string `json:"ca"`
	Certificate string `json:"certificate"`
}

// GrantName is the common name of a grant's certificate. It differs from that of an earlier claim with the same ID.
func GrantName(c arbiter.Claim) string {
	return c.String() + "/" + strconv.FormatInt(c.Granted.UnixNano(), 36)
}

// Heartbeat registers a node and keeps it ready.
type Heartbeat struct {
	Offer arbiter.Offer `json:"offer"`
	// PublicKey is sent when the node wants a new certificate.
	PublicKey []byte `json:"publicKey,omitempty"`
}

// Orders answer a heartbeat.
type Orders struct {
	// Grants holds, by GrantName, the seconds that each claim on the node has left.
	Grants map[string]float64 `json:"grants"`
	// Sequence is the place in the log that the answer reflects.
	Sequence    uint64    `json:"sequence"`
	CA          string    `json:"ca"`
	Certificate string    `json:"certificate,omitempty"`
	RenewAt     time.Time `json:"renewAt,omitzero"`
}

// NodeRequest changes a node. Action is cordon, uncordon, evict or remove.
type NodeRequest struct {
	ID     string `json:"id"`
	Action string `json:"action"`
}

// Status is the fleet as the caller may see it: a workspace sees only its own claims.
type Status struct {
	Daemon     string               `json:"daemon"`
	CA         string               `json:"ca"`
	Nodes      []arbiter.NodeStatus `json:"nodes"`
	Workspaces []Workspace          `json:"workspaces"`
	// Claims are the oldest open ones, and Omitted counts the rest.
	Claims  []Claim `json:"claims"`
	Omitted int     `json:"omitted,omitempty"`
}

// Workspace is the use that one makes of the fleet.
type Workspace struct {
	Name    string `json:"name"`
	Granted int    `json:"granted"`
	Queued  int    `json:"queued"`
	Quota   *int   `json:"quota,omitempty"`
}

// Restore adds a part of a snapshot to the state. Its answer is a Restored.
type Restore struct {
	arbiter.Change
	// SealedAuthorities are a snapshot's, which only the daemons can open.
	SealedAuthorities []byte `json:"sealedAuthorities,omitempty"`
}

// Restored counts what a Restore added.
type Restored struct {
	Nodes  int `json:"nodes"`
	Claims int `json:"claims"`
}
