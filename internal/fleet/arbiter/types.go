// Package arbiter decides which claim gets which build node.
//
// It reads no clock and does no I/O. Request, Decide and Expire only read a
// State and return what should change; Apply is the one way to change it, both
// for the daemon that decides and for one that replays the log.
package arbiter

import (
	"slices"
	"strings"
	"time"
)

// NameRule words what ValidName accepts.
const NameRule = "a name of up to 63 letters, digits, dots, dashes and underscores"

// ValidName reports whether a workspace, node, claim or label may be called so.
func ValidName(name string) bool {
	return name != "" && len(name) <= 63 && !strings.ContainsAny(name[:1], ".-") && !strings.ContainsFunc(name, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '-' && r != '_' && r != '.'
	})
}

// Place is where a node is. In a claim, an empty field matches every node.
type Place struct {
	Fleet string `json:"fleet,omitempty"`
	Pool  string `json:"pool,omitempty"`
	Arch  string `json:"arch,omitempty"`
	Tier  string `json:"tier,omitempty"`
}

func (p Place) overlaps(q Place) bool {
	same := func(a, b string) bool { return a == "" || b == "" || a == b }
	return same(p.Pool, q.Pool) && same(p.Fleet, q.Fleet) && same(p.Arch, q.Arch) && same(p.Tier, q.Tier)
}

// Resources are a node's capacity, or a claim's share of it.
type Resources struct {
	CPU    float64 `json:"cpu"`
	RAMGB  float64 `json:"ramGB"`
	DiskGB float64 `json:"diskGB"`
}

// slack absorbs the rounding of sums such as ten times 0.1.
const slack = 1e-6

func (r Resources) plus(q Resources) Resources {
	return Resources{r.CPU + q.CPU, r.RAMGB + q.RAMGB, r.DiskGB + q.DiskGB}
}

func (r Resources) within(limit Resources) bool {
	return r.CPU <= limit.CPU+slack && r.RAMGB <= limit.RAMGB+slack && r.DiskGB <= limit.DiskGB+slack
}

// Offer is what an agent says of its node.
type Offer struct {
	Place
	Endpoint string    `json:"endpoint"`
	Capacity Resources `json:"capacity"`
	// Problem is why the node cannot build.
	Problem string `json:"problem,omitempty"`
}

// Node is a registered machine.
type Node struct {
	ID string `json:"id"`
	Offer
	Cordoned bool `json:"cordoned,omitempty"`
	// Warm holds when each workspace was last granted the node.
	Warm map[string]time.Time `json:"warm,omitempty"`
}

// Need is what a claim asks for.
type Need struct {
	Place
	Resources
	// Exclusive claims share their node with no other.
	Exclusive bool `json:"exclusive,omitempty"`
}

// Phase is where a claim is in its life.
type Phase string

// A claim is queued, then granted, and ends in one of the other phases from either.
const (
	Queued   Phase = "Queued"
	Granted  Phase = "Granted"
	Released Phase = "Released"
	Expired  Phase = "Expired"
	Revoked  Phase = "Revoked"
)

// Open reports whether a claim in this phase has yet to end.
func (p Phase) Open() bool { return p == Queued || p == Granted }

// Key names a claim. Its ID is chosen by the workspace, so that a request can be repeated.
type Key struct {
	Workspace string `json:"workspace"`
	ID        string `json:"id"`
}

func (k Key) String() string { return k.Workspace + "/" + k.ID }

// Claim is a workspace's wish for a node, or its hold on one.
type Claim struct {
	Key
	Need       Need      `json:"need"`
	TTLSeconds float64   `json:"ttlSeconds"`
	Phase      Phase     `json:"phase"`
	Node       string    `json:"node,omitempty"`
	Requested  time.Time `json:"requestedAt"`
	Granted    time.Time `json:"grantedAt,omitzero"`
	// Expires is when an open claim ends unless it is renewed, and when any other did end.
	Expires time.Time `json:"expiresAt"`
}

// TTL is how long the claim lasts after a renewal.
func (c Claim) TTL() time.Duration { return time.Duration(c.TTLSeconds * float64(time.Second)) }

// Ended returns the claim in a final phase.
func (c Claim) Ended(phase Phase, now time.Time) Claim {
	c.Phase, c.Expires = phase, now
	return c
}

// Policy holds the operator's rules.
type Policy struct {
	// Fleets are those that exist. With none, any may.
	Fleets   []string
	Accepted []string
	Quotas   map[string]int
	// Priority is higher for those who go first, and 0 for the unlisted.
	Priority map[string]int
}

// Accepts reports whether a workspace may claim.
func (p Policy) Accepts(workspace string) bool {
	return slices.Contains(p.Accepted, workspace) || slices.Contains(p.Accepted, "*")
}

// Serves reports whether a fleet exists.
func (p Policy) Serves(fleet string) bool {
	return len(p.Fleets) == 0 || slices.Contains(p.Fleets, fleet)
}

func (p Policy) full(workspace string, held int) bool {
	quota, limited := p.Quotas[workspace]
	return limited && held >= quota
}

// Change replaces whole nodes and claims, so applying one twice does no harm.
type Change struct {
	Nodes      []Node   `json:"nodes,omitempty"`
	Claims     []Claim  `json:"claims,omitempty"`
	DropNodes  []string `json:"dropNodes,omitempty"`
	DropClaims []Key    `json:"dropClaims,omitempty"`
}
