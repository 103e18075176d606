package auth

import (
	"hash/maphash"
	"sync"
	"time"

	"k8s.io/utils/lru"

	"slipway.dev/slipway/internal/api/fault"
)

const (
	maxAttempts   = 5
	attemptWindow = 5 * time.Minute
	maxOthers     = 20_000
)

// attempts limits failed sign-ins. Each name has its own count, so that all are refused in the same way.
// Those of no account are kept apart, the latest maxOthers of them, and cannot push a real account's count out.
type attempts struct {
	mu       sync.Mutex
	accounts map[string]*tally
	others   *lru.Cache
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
	t := a.tallyOf(name, known)
	if now.Sub(t.since) >= attemptWindow {
		*t = tally{since: now}
	}
	if t.count >= maxAttempts {
		return fault.Exhausted.Errorf("too many failed sign-ins: %w", TooSoonError{t.since.Add(attemptWindow).Sub(now)})
	}
	t.count++
	return nil
}

func (a *attempts) tallyOf(name string, known bool) *tally {
	if a.accounts == nil {
		a.accounts, a.others = map[string]*tally{}, lru.New(maxOthers)
	}
	if known {
		if a.accounts[name] == nil {
			a.accounts[name] = new(tally)
		}
		return a.accounts[name]
	}
	key := maphash.String(nameSeed, name)
	found, _ := a.others.Get(key)
	t, ok := found.(*tally)
	if !ok {
		t = new(tally)
		a.others.Add(key, t)
	}
	return t
}

func (a *attempts) succeeded(name string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.accounts, name)
}
