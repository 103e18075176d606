//go:build linux

package testcluster

import (
	"testing"
	"time"
)

// patience is long because it only matters when a test fails or the machine is overloaded.
const patience = 3 * time.Minute

// Eventually calls check until it returns nil, and fails the test with its last error if it never does.
func Eventually(t testing.TB, what string, check func() error) {
	t.Helper()
	began := time.Now()
	for {
		err := check()
		if err == nil {
			return
		}
		waited := time.Since(began)
		if waited > patience {
			t.Fatalf("waited %s for %s: %v", patience, what, err)
		}
		time.Sleep(min(20*time.Millisecond+waited/10, time.Second))
	}
}
