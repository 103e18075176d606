//go:build linux

package cluster

import (
	"context"
	"log/slog"
	"sync"
)

const maxNews = 1000

// attempt is one try at making the machine a member. It outlives the call that
// began it, and any number of calls with the same request can follow it.
type attempt struct {
	request string                                // a digest
	work    func(context.Context, *attempt) error // writes the record, or fails
	own     bool                                  // begun by the machine's own settings, so that nobody else would hear of a failure

	mu       sync.Mutex
	news     []string
	finished bool
	err      error
	changed  chan struct{} // closed and replaced on each change
}

func newAttempt(request string, work func(context.Context, *attempt) error) *attempt {
	return &attempt{request: request, work: work, changed: make(chan struct{})}
}

func (a *attempt) update(change func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.finished {
		change()
		close(a.changed)
		a.changed = make(chan struct{})
	}
}

func (a *attempt) say(line string) {
	a.update(func() {
		if n := len(a.news); n < maxNews && (n == 0 || a.news[n-1] != line) {
			a.news = append(a.news, line)
		}
	})
}

// log is say for what is not in the log already.
func (a *attempt) log(line string) {
	slog.Info(line)
	a.say(line)
}

func (a *attempt) finish(err error) { a.update(func() { a.finished, a.err = true, err }) }

// follow passes on the news from the beginning, and returns the result.
func (a *attempt) follow(ctx context.Context, hear func(string)) error {
	for heard := 0; ; {
		a.mu.Lock()
		news, finished, err, changed := a.news[heard:], a.finished, a.err, a.changed
		a.mu.Unlock()
		for _, line := range news {
			hear(line)
		}
		if heard += len(news); finished {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-changed:
		}
	}
}
