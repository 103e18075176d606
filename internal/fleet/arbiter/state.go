package arbiter

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"
)

// Silence is how long after its last heartbeat a node is still granted.
const Silence = 15 * time.Second

// State is every node and claim, indexed so that a decision does not read the whole queue.
type State struct {
	nodes  []*node // by ID
	claims map[Key]*Claim
	lines  map[lineKey]*line
	tally  map[string]*Tally
}

// Tally counts the claims of a workspace.
type Tally struct{ Queued, Granted, Ended int }

type node struct {
	load
	seen time.Time
	Node
	held []*Claim
}

type load struct {
	used      Resources
	claims    int
	exclusive bool
}

func (l load) with(need Need) load {
	return load{l.used.plus(need.Resources), l.claims + 1, l.exclusive || need.Exclusive}
}

type lineKey struct {
	workspace string
	need      Need
}

// line holds the queued claims that differ only in their age, oldest first. If the first cannot be granted, none can.
type line struct{ claims []*Claim }

// NewState has no nodes and no claims.
func NewState() *State {
	return &State{claims: map[Key]*Claim{}, lines: map[lineKey]*line{}, tally: map[string]*Tally{}}
}

func (s *State) find(id string) (int, bool) {
	return slices.BinarySearchFunc(s.nodes, id, func(n *node, id string) int { return strings.Compare(n.ID, id) })
}

func (s *State) node(id string) *node {
	if i, ok := s.find(id); ok {
		return s.nodes[i]
	}
	return nil
}

// Apply makes a change.
func (s *State) Apply(change Change) {
	for _, n := range change.Nodes {
		i, ok := s.find(n.ID)
		if !ok {
			s.nodes = slices.Insert(s.nodes, i, &node{})
		}
		s.nodes[i].Node = n
		s.nodes[i].Warm = map[string]time.Time{}
		maps.Copy(s.nodes[i].Warm, n.Warm)
	}
	for _, c := range change.Claims {
		s.remove(c.Key)
		s.add(&c)
	}
	for _, key := range change.DropClaims {
		s.remove(key)
	}
	for _, id := range change.DropNodes {
		if i, ok := s.find(id); ok {
			s.nodes = slices.Delete(s.nodes, i, i+1)
		}
	}
}

func byAge(a, b *Claim) int {
	if order := a.Requested.Compare(b.Requested); order != 0 {
		return order
	}
	return cmp.Or(strings.Compare(a.Workspace, b.Workspace), strings.Compare(a.ID, b.ID))
}

func (s *State) add(c *Claim) {
	s.claims[c.Key] = c
	s.count(c, 1)
	if c.Phase == Queued {
		key := lineKey{c.Workspace, c.Need}
		if s.lines[key] == nil {
			s.lines[key] = &line{}
		}
		l := s.lines[key]
		i, _ := slices.BinarySearchFunc(l.claims, c, byAge)
		l.claims = slices.Insert(l.claims, i, c)
	} else if n := s.node(c.Node); n != nil && c.Phase == Granted {
		n.held, n.load = append(n.held, c), n.with(c.Need)
		if c.Granted.After(n.Warm[c.Workspace]) {
			n.Warm[c.Workspace] = c.Granted
		}
	}
}

func (s *State) remove(key Key) {
	c := s.claims[key]
	if c == nil {
		return
	}
	delete(s.claims, key)
	s.count(c, -1)
	if c.Phase == Queued {
		l := s.lines[lineKey{c.Workspace, c.Need}]
		i, _ := slices.BinarySearchFunc(l.claims, c, byAge)
		if l.claims = slices.Delete(l.claims, i, i+1); len(l.claims) == 0 {
			delete(s.lines, lineKey{c.Workspace, c.Need})
		}
	} else if n := s.node(c.Node); n != nil && c.Phase == Granted {
		n.held, n.load = slices.DeleteFunc(n.held, func(other *Claim) bool { return other == c }), load{}
		for _, other := range n.held {
			n.load = n.with(other.Need)
		}
	}
}

func (s *State) count(c *Claim, delta int) {
	if s.tally[c.Workspace] == nil {
		s.tally[c.Workspace] = &Tally{}
	}
	switch t := s.tally[c.Workspace]; c.Phase {
	case Queued:
		t.Queued += delta
	case Granted:
		t.Granted += delta
	default:
		t.Ended += delta
	}
}

// Heard notes a heartbeat, and reports whether the node had been silent. Like Renew, it need not be stored.
func (s *State) Heard(id string, now time.Time) (back bool) {
	if n := s.node(id); n != nil {
		back, n.seen = now.Sub(n.seen) > Silence, now
	}
	return back
}

// Renew gives an open claim its whole time again.
func (s *State) Renew(key Key, now time.Time) {
	if c := s.claims[key]; c != nil && c.Phase.Open() {
		c.Expires = now.Add(c.TTL())
	}
}

// RenewAll is for a daemon that takes over: it cannot know which claims its predecessor renewed.
func (s *State) RenewAll(now time.Time) {
	for key := range s.claims {
		s.Renew(key, now)
	}
}
