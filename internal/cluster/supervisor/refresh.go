//go:build linux

package supervisor

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"slices"
	"strings"
)

// Stamp returns the digest of parts, for a Component.
func Stamp(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:8])
}

// Refresh reports whether all of components that have a Stamp run with it, and are ready.
// If not, and it may, each call takes one step towards that: the first that is out of date is restarted
// once those before it are ready. Those that need it and are out of date too are stopped before it is.
func (s *Supervisor) Refresh(components []Component, may bool) bool {
	stamps := map[string]string{}
	for _, component := range components {
		stamps[component.Name] = component.Stamp
	}
	for _, component := range components {
		i := slices.IndexFunc(s.units, func(u *unit) bool { return u.Name == component.Name })
		if i < 0 || component.Stamp == "" {
			continue
		}
		u := s.units[i]
		stale, _, settled := s.compare(u, stamps)
		if stale && may && s.holdDependents(u, stamps) {
			s.Replace(component)
		}
		if stale || !settled || !s.IsReady(u.Name) {
			return false
		}
	}
	return true
}

// compare tells how a unit stands. It has settled once the last component that it was given runs.
func (s *Supervisor) compare(u *unit, stamps map[string]string) (stale, held, settled bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return stamps[u.Name] != "" && stamps[u.Name] != u.stamp, u.held, u.next == nil
}

// holdDependents reports whether they have stopped.
func (s *Supervisor) holdDependents(u *unit, stamps map[string]string) bool {
	stopped := true
	for _, dependent := range u.dependents {
		stale, held, settled := s.compare(dependent, stamps)
		if !stale || !dependent.wasReady() {
			continue
		}
		if stopped = stopped && held && settled; held || !s.holdDependents(dependent, stamps) {
			continue
		}
		s.Replace(Component{Name: dependent.Name, Ready: func(context.Context) error { return errors.New("it waits for " + u.Name + " to restart") }})
		s.mu.Lock()
		dependent.held = true
		s.mu.Unlock()
	}
	return stopped
}
