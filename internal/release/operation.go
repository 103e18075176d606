package release

import (
	"context"
	"sync"
	"sync/atomic"

	helmrelease "helm.sh/helm/v4/pkg/release/v1"

	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/release/storage"
)

// Event is a step of an operation.
type Event struct {
	Message string
	// Name and Revision are set once the revision is stored.
	Name     string
	Revision int
	// Test is set if the event is a test's beginning or end.
	Test helmrelease.HookPhase
}

// Result is what an operation left. A failed one may have a result too.
type Result struct {
	// Revision is nil if the operation failed before it had one.
	Revision *storage.Revision
	// Kept names the objects that were not deleted because of their resource policy.
	Kept []string
	// Changes is set for a diff.
	Changes []v1alpha1.ResourceDiff
}

// Operation is a way to follow an operation of this replica.
type Operation struct {
	stopped context.Context
	stop    context.CancelFunc
	applied atomic.Bool

	mu     sync.Mutex
	events []Event
	// changed is closed and replaced at each event. It is nil once the operation has ended.
	changed chan struct{}
	result  *Result
	err     error
}

func newOperation() *Operation {
	op := &Operation{changed: make(chan struct{})}
	op.stopped, op.stop = context.WithCancel(context.Background())
	return op
}

func (op *Operation) emit(e Event) {
	op.mu.Lock()
	defer op.mu.Unlock()
	op.events = append(op.events, e)
	close(op.changed)
	op.changed = make(chan struct{})
}

func (op *Operation) finish(result *Result, err error) {
	op.mu.Lock()
	defer op.mu.Unlock()
	close(op.changed)
	op.changed, op.result, op.err = nil, result, err
}

// Stop makes the operation fail at its present step.
func (op *Operation) Stop() { op.stop() }

// Applied reports whether the operation has begun to write the release's objects.
func (op *Operation) Applied() bool { return op.applied.Load() }

// State returns the last event's message, and whether and how the operation has ended.
func (op *Operation) State() (message string, ended bool, err error) {
	op.mu.Lock()
	defer op.mu.Unlock()
	if len(op.events) > 0 {
		message = op.events[len(op.events)-1].Message
	}
	return message, op.changed == nil, op.err
}

// Follow calls each, unless it is nil, for every event, and returns the outcome.
// When ctx ends or each fails, the operation goes on.
func (op *Operation) Follow(ctx context.Context, each func(Event) error) (*Result, error) {
	for seen := 0; ; {
		op.mu.Lock()
		events, changed := op.events[seen:], op.changed
		op.mu.Unlock()
		seen += len(events)
		for i := 0; each != nil && i < len(events); i++ {
			if err := each(events[i]); err != nil {
				return nil, err
			}
		}
		if changed == nil {
			return op.result, op.err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}
