package auth

import (
	"fmt"
	"testing"
	"time"
)

func TestOtherNamesCannotResetAnAccountsCount(t *testing.T) {
	var a attempts
	now := time.Now()
	for range maxAttempts {
		if err := a.begin("admin", true, now); err != nil {
			t.Fatal(err)
		}
	}
	for i := range 100_000 {
		_ = a.begin(fmt.Sprint("name", i), false, now)
	}
	if a.begin("admin", true, now) == nil || len(a.accounts) != 1 {
		t.Errorf("the count was lost, or %d names are kept", len(a.accounts))
	}
	if err := a.begin("ghost", false, now); err != nil || a.others.Len() != maxOthers {
		t.Errorf("a name of no account gives itself away with %v, or %d of them are kept", err, a.others.Len())
	}
	if err := a.begin("alice", true, now); err != nil {
		t.Errorf("another account is locked: %v", err)
	}
	if err := a.begin("admin", true, now.Add(attemptWindow)); err != nil {
		t.Errorf("the lock outlasts its window: %v", err)
	}
}
