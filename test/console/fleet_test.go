//go:build linux

package console_test

import "testing"

func (s *site) fleet(t *testing.T) {
	b := s.admin.in(t)
	b.open("/fleet")
	b.sees("#builder-local", "Ready")
	s.Slipway(t, "fleet", "claim", t.TempDir(), "--id", "job", "--exclusive")
	b.sees("#claims", "local/job", "On local", "1 CPU, the node alone")
	b.looks("fleet")
	s.Slipway(t, "fleet", "release", "job")
	b.sees("#claims", "Nothing is building")
}
