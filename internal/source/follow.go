package source

import (
	"slices"
	"time"
)

type owner struct {
	refs    []Ref
	changed func()
}

// Follow replaces the refs that are polled for an owner; none forgets it. changed
// is called when one of them resolves differently, or starts or stops failing. It must not block.
func (s *Store) Follow(name string, refs []Ref, changed func()) {
	s.mu.Lock()
	old := s.owners[name]
	if old != nil && len(refs) > 0 && slices.Equal(old.refs, refs) {
		old.changed = changed
		s.mu.Unlock()
		return
	}
	now, missed := time.Now(), false
	o := &owner{slices.Clone(refs), changed}
	for _, ref := range refs {
		t := s.target(ref, now)
		if t.followers[o] {
			continue
		}
		if old == nil || !t.followers[old] {
			// The target may have moved between the owner's reading it and this call.
			missed = missed || now.Sub(t.changed) < time.Minute
			s.stir(t.repo, now)
		}
		if t.followers[o] = true; len(t.followers) == 1 {
			t.repo.followed++
		}
	}
	if old != nil {
		for _, ref := range old.refs {
			if t := s.targets[ref]; t != nil && t.followers[old] {
				if delete(t.followers, old); len(t.followers) == 0 {
					t.repo.followed--
					t.used = now
				}
			}
		}
	}
	if s.owners[name] = o; len(refs) == 0 {
		delete(s.owners, name)
	}
	s.mu.Unlock()
	if missed && changed != nil {
		changed()
	}
}

// Poke polls the repositories at these addresses as soon as their hosts' budgets allow.
func (s *Store) Poke(urls ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, url := range urls {
		name := NormalizeURL(url)
		for _, r := range s.repositories {
			if r.name == name {
				r.active, r.poked = time.Now(), true
			}
		}
	}
	s.rouse()
}

// Reconfigured takes up changed credentials and trust, and tries failing repositories again.
func (s *Store) Reconfigured() {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	for _, r := range s.repositories {
		if r.err != nil {
			r.err, r.failures = nil, 0
		}
	}
	type place struct {
		url, project, chart string
		file                bool
	}
	bound := map[place]*repository{}
	for _, t := range s.targets {
		at := place{t.ref.URL, t.ref.Project, t.ref.Chart, t.ref.File}
		if bound[at] == nil {
			bound[at] = s.repository(t.ref, now)
		}
		r := bound[at]
		if r == t.repo && t.err == nil {
			continue
		}
		if len(t.followers) > 0 {
			t.repo.followed--
			r.followed++
		}
		delete(t.repo.targets, t)
		t.repo, r.targets[t] = r, true
		// Forgetting the state makes the next Snapshot wait for an answer under the new settings.
		t.checked, t.fixed, t.failures = time.Time{}, false, 0
		if len(t.followers) > 0 || t.pending != nil {
			s.enqueue(r, t)
		}
	}
}
