//go:build linux

package fleet_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"slipway.dev/slipway/internal/fleet/arbiter"
)

// hold is a time during which a client was entitled to a node: from the answer
// that granted it until the client first sent its release. It uses only the clients' clock.
type hold struct {
	key         arbiter.Key
	node        string
	cpu         float64
	exclusive   bool
	from, until time.Time
	// lost is what the daemon said meanwhile, if that was not the same grant.
	lost string
}

// checkHistory shares no code with the arbiter.
func checkHistory(history []hold, capacity float64, quotas map[string]int) error {
	var faults []error
	for _, h := range history {
		if h.lost != "" {
			faults = append(faults, fmt.Errorf("the grant of %s was lost: %s", h.key, h.lost))
		}
		// Use only rises when a hold begins, so those are the moments to look at.
		cpu, sharers, held := 0.0, 0, 0
		exclusive := false
		for _, other := range history {
			if other.from.After(h.from) || other.until.Before(h.from) {
				continue
			}
			if other.node == h.node {
				cpu, sharers, exclusive = cpu+other.cpu, sharers+1, exclusive || other.exclusive
			}
			if other.key.Workspace == h.key.Workspace {
				held++
			}
		}
		if cpu > capacity || exclusive && sharers > 1 {
			faults = append(faults, fmt.Errorf("node %s is over capacity when %s is granted", h.node, h.key))
		}
		if quota, limited := quotas[h.key.Workspace]; limited && held > quota {
			faults = append(faults, fmt.Errorf("the quota is exceeded when %s is granted", h.key))
		}
	}
	return errors.Join(faults...)
}

// TestCheckerCatchesSplitFleet plants the fault that the expected sequence
// prevents: two daemons decide over the same node, each from a log of its own.
func TestCheckerCatchesSplitFleet(t *testing.T) {
	t.Parallel()
	var recorder recorder
	var rigs [2]*rig
	for i := range rigs {
		r := newRig(t)
		r.config.Node.CPU, rigs[i] = 2, r
		r.nats(1, "always")
		r.daemon(freeAddress())
		r.agent("builder", "")
	}
	var open []*holder
	for i := range 4 {
		open = append(open, must(recorder.acquire(t.Context(), rigs[i%2].client("workspace", "docs"), oneCPU(fmt.Sprint("c", i), 600))))
	}
	// The other daemon has never heard of this grant.
	open[0].client = open[1].client
	for _, h := range open {
		if err := h.release(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	err := checkHistory(recorder.history, 2, map[string]int{"docs": 2})
	for _, want := range []string{"over capacity", "quota is exceeded", "docs/c0 was lost"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
