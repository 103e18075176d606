//go:build linux

package supervisor

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	minBackoff    = 250 * time.Millisecond
	maxBackoff    = 30 * time.Second
	steadyAfter   = time.Minute // a run this long clears the backoff
	startAttempts = 3
	probeTimeout  = time.Minute
	reportEvery   = 5 * time.Second // a failing probe is normal at first, and its error differs each time
)

// keep owns u's state from before its first start until after its last stop.
func (s *Supervisor) keep(ctx context.Context, u *unit) {
	defer close(u.done)
	defer s.set(u, Stopped, nil)
	for _, need := range u.needs {
		select {
		case <-need.ready:
		case <-ctx.Done():
			return
		}
	}
	backoff := minBackoff
	for attempt := 1; ; attempt++ {
		began := time.Now()
		err := s.runOnce(ctx, u)
		if ctx.Err() != nil {
			return
		}
		if s.replaced(u) {
			continue
		}
		if attempt >= startAttempts && !u.wasReady() {
			s.fail(fmt.Errorf("%s did not start: %w", u.Name, err))
		}
		if time.Since(began) > steadyAfter {
			backoff = minBackoff
		}
		s.set(u, Restarting, err)
		if !sleep(ctx, backoff) {
			return
		}
		backoff = min(2*backoff, maxBackoff)
	}
}

func (s *Supervisor) replaced(u *unit) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return u.next != nil
}

func (s *Supervisor) runOnce(ctx context.Context, u *unit) error {
	s.set(u, Starting, nil)
	ctx, cancel := context.WithCancel(ctx)
	s.mu.Lock()
	if u.interrupt = cancel; u.next != nil {
		u.Run, u.Ready, u.next = u.next.Run, u.next.Ready, nil
	}
	s.mu.Unlock()
	probed := make(chan struct{})
	defer func() { cancel(); <-probed }()
	go func() { defer close(probed); s.probe(ctx, u) }()

	if u.Run == nil {
		<-ctx.Done()
		return nil
	}
	if err := u.Run(ctx); err != nil {
		return err
	}
	return errors.New("it ended by itself")
}

func (s *Supervisor) probe(ctx context.Context, u *unit) {
	began, reported := time.Now(), time.Now()
	for u.Ready != nil {
		attempt, cancel := context.WithTimeout(ctx, probeTimeout)
		err := u.Ready(attempt)
		cancel()
		if err == nil {
			break
		}
		waited := time.Since(began)
		if errors.As(err, new(fatalError)) && !u.wasReady() {
			s.fail(fmt.Errorf("%s did not start: %w", u.Name, err))
			return
		}
		if time.Since(reported) > reportEvery && ctx.Err() == nil {
			reported = time.Now()
			s.set(u, Starting, err)
		}
		if waited > s.options.StartTimeout && !u.wasReady() {
			s.fail(fmt.Errorf("%s was not ready after %s: %w", u.Name, s.options.StartTimeout, err))
		}
		// Ask often while the answer is due, and seldom once it is overdue.
		if !sleep(ctx, min(50*time.Millisecond+waited/50, 2*time.Second)) {
			return
		}
	}
	s.set(u, Ready, nil)
	if !u.wasReady() {
		close(u.ready)
	}
}

// Fatal marks an error of Ready that asking again will not cure. A nil error stays nil.
func Fatal(err error) error {
	if err == nil {
		return nil
	}
	return fatalError{err}
}

type fatalError struct{ error }

func (e fatalError) Unwrap() error { return e.error }

func (s *Supervisor) fail(err error) {
	select {
	case s.failed <- err:
	default:
	}
}

func (u *unit) wasReady() bool {
	select {
	case <-u.ready:
		return true
	default:
		return false
	}
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
