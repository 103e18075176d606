package arbiter

import (
	"maps"
	"slices"
	"sort"
	"time"
)

// NodeStatus is a node with what it is doing.
type NodeStatus struct {
	Node
	// State is Ready, Cordoned, Draining, Unhealthy or Silent.
	State  string    `json:"state"`
	Used   Resources `json:"used"`
	Claims int       `json:"claims"`
}

// Claim returns one claim.
func (s *State) Claim(key Key) (Claim, bool) {
	if c := s.claims[key]; c != nil {
		return *c, true
	}
	return Claim{}, false
}

// Node returns one node. Its Warm is the state's own, to be read only.
func (s *State) Node(id string) (Node, bool) {
	if n := s.node(id); n != nil {
		return n.Node, true
	}
	return Node{}, false
}

// Held returns the claims that are granted a node.
func (s *State) Held(id string) (claims []Claim) {
	if n := s.node(id); n != nil {
		for _, c := range n.held {
			claims = append(claims, *c)
		}
	}
	return claims
}

// Tallies counts claims by workspace.
func (s *State) Tallies() map[string]Tally {
	all := map[string]Tally{}
	for workspace, t := range s.tally {
		all[workspace] = *t
	}
	return all
}

// Nodes returns every node, by ID and without Warm.
func (s *State) Nodes(now time.Time) []NodeStatus {
	all := make([]NodeStatus, len(s.nodes))
	for i, n := range s.nodes {
		all[i] = NodeStatus{Node: n.Node, State: "Ready", Used: n.used, Claims: n.claims}
		all[i].Warm = nil
		switch {
		case now.Sub(n.seen) > Silence:
			all[i].State = "Silent"
		case n.Problem != "":
			all[i].State = "Unhealthy"
		case n.Cordoned && n.claims > 0:
			all[i].State = "Draining"
		case n.Cordoned:
			all[i].State = "Cordoned"
		}
	}
	return all
}

// Export returns the change that turns an empty state into this one. Claims are oldest first.
func (s *State) Export() (all Change) {
	for _, n := range s.nodes {
		copied := n.Node
		copied.Warm = maps.Clone(n.Warm)
		all.Nodes = append(all.Nodes, copied)
	}
	for _, c := range slices.SortedFunc(maps.Values(s.claims), byAge) {
		all.Claims = append(all.Claims, *c)
	}
	return all
}

// Position is 1 for a queued claim that no other for the same nodes is ahead of, and 0 for one that is not queued.
func (s *State) Position(p Policy, c Claim) int {
	if c.Phase != Queued {
		return 0
	}
	position, own := 1, p.turn(&c)
	for key, l := range s.lines {
		if key.need.overlaps(c.Need.Place) {
			position += sort.Search(len(l.claims), func(i int) bool { return p.turn(l.claims[i]).compare(own) >= 0 })
		}
	}
	return position
}

// Obstacle says what a queued claim waits for.
func (s *State) Obstacle(p Policy, c Claim, now time.Time) string {
	switch {
	case c.Phase != Queued:
		return ""
	case p.full(c.Workspace, s.tally[c.Workspace].Granted):
		return "the workspace is at its quota"
	case !slices.ContainsFunc(s.nodes, func(n *node) bool { return n.suits(c.Need) }):
		return "no node of this kind and size is registered"
	case !slices.ContainsFunc(s.nodes, func(n *node) bool { return n.ready(now) && n.suits(c.Need) }):
		return "no node of this kind and size is ready"
	}
	return "the nodes are busy"
}

// LongestWait is the age of the oldest queued claim.
func (s *State) LongestWait(now time.Time) (longest time.Duration) {
	for _, l := range s.lines {
		longest = max(longest, now.Sub(l.claims[0].Requested))
	}
	return longest
}
