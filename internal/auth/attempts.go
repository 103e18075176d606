package auth

import (
	"hash/maphash"
	"sync"
	"time"

	"slipway.dev/slipway/internal/api/fault"
)

const (
	maxAttempts   = 5
	attemptWindow = 5 * time.Minute
)

// attempts limits failed sign-ins. Each real account has its own count. All
// other names share a fixed table, so they are refused in the same way, take no
// more memory however many they are, and cannot push a real account's count out.
type attempts struct {
	mu       sync.Mutex
	accounts map[string]*tally
	others   [256]tally
}

type tally struct {
	count int
	since time.Time
}

// TooSoonError says how long a refused caller has to wait.
type TooSoonError struct{ Wait time.Duration }

func (e TooSoonError) Error() string { return "try again in " + e.Wait.Round(time.Second).String() }

var nameSeed = maphash.MakeSeed()

// begin counts an attempt as failed, or refuses it.
func (a *attempts) begin(name string, known bool, now time.Time) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	t := &a.others[maphash.String(nameSeed, name)%uint64(len(a.others))]
	if known {
		if a.accounts == nil {
			a.accounts = map[string]*tally{}
		}
		if a.accounts[name] == nil {
			a.accounts[name] = new(tally)
		}
		t = a.accounts[name]
	}
	if now.Sub(t.since) >= attemptWindow {
		*t = tally{since: now}
	}
	if t.count >= maxAttempts {
		return fault.Exhausted.Errorf("too many failed sign-ins: %w", TooSoonError{t.since.Add(attemptWindow).Sub(now)})
	}
	t.count++
	return nil
}

func (a *attempts) succeeded(name string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.accounts, name)
}
