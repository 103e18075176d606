package release

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"helm.sh/helm/v4/pkg/release/common"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/api/helm"
	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/live"
	"slipway.dev/slipway/internal/redact"
	"slipway.dev/slipway/internal/release/storage"
	"slipway.dev/slipway/internal/render"
)

const (
	defaultTimeout = 5 * time.Minute
	maxTimeout     = 24 * time.Hour
	// maxResumed ends an operation that may be what keeps killing the server.
	maxResumed = 5
	// parallel is how many requests one operation has under way at once.
	parallel = 8
	// maxParsing is how many manifests a replica parses at once, since each can take hundreds of times its size.
	maxParsing = 4
)

var (
	errUnfinished = fault.Unavailable.Errorf("the operation was interrupted; the server will finish it by itself")
	errStopped    = errors.New("the operation was stopped")
)

// run is an operation in the hands of this replica.
type run struct {
	record
	m      *Manager
	op     *Operation
	client *live.Client
	store  storage.Store
	lease  *lease

	// history is the revisions from before the operation, oldest first.
	history []storage.Entry
	// revision is the one that is made or acted on, and stored says that it bears the operation's ID.
	revision *storage.Revision
	stored   bool

	crds, objects []*object
	// hooks has the objects of each of the revision's hooks.
	hooks [][]*object
	// weight is that of crds, objects and hooks.
	weight render.Weight
	// earlier holds the objects of the last deployed revision and of all attempts since.
	earlier []*object
	// defined holds the kinds that the chart brings, and whether each is namespaced.
	defined map[schema.GroupKind]bool
	secret  redact.Values

	mu      sync.Mutex // for Runs and the fields below
	kept    []string
	changes []v1alpha1.ResourceDiff
}

func (m *Manager) newRun(op *Operation, rec record) (*run, error) {
	client, err := m.clientOf(rec.Principal)
	if err != nil {
		return nil, err
	}
	return &run{record: rec, m: m, op: op, client: client, store: storage.Store{Client: client}, defined: map[schema.GroupKind]bool{}}, nil
}

func (r *run) say(format string, args ...any) {
	r.op.emit(Event{Message: fmt.Sprintf(format, args...)})
}

func (r *run) result() *Result {
	slices.Sort(r.kept)
	return &Result{Revision: r.revision, Kept: slices.Compact(r.kept), Changes: r.changes}
}

func (r *run) timeout() time.Duration {
	return cmp.Or(time.Duration(min(r.Options.TimeoutSeconds, int64(maxTimeout.Seconds())))*time.Second, defaultTimeout)
}

// interruptible returns a context that Operation.Stop ends too.
func (r *run) interruptible(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	forget := context.AfterFunc(r.op.stopped, func() { cancel(errStopped) })
	return ctx, func() { forget(); cancel(nil) }
}

// guard keeps secrets out of an error, and a panic from ending the server.
func (r *run) guard(do func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			r.m.o.Log.Error("an operation panicked", "release", r.Namespace+"/"+r.Name, "panic", value, "stack", string(debug.Stack()))
			err = fault.Internal.Errorf("the server failed on this operation; its log has the details")
		}
	}()
	if err = do(); err != nil && r.secret.Text(err.Error()) != err.Error() {
		err = fault.KindOf(err).Errorf("%s", r.secret.Text(err.Error()))
	}
	return err
}

// carryOut takes the operation to its end under a Lease. start is begin or resume.
func (r *run) carryOut(l *lease, start func(context.Context) error) error {
	r.lease = l
	held, stop := l.keep(r.m.ctx)
	ctx, cancel := r.interruptible(held)
	defer cancel()
	failure := r.guard(func() error {
		if err := start(ctx); err != nil || !r.stored || !r.underWay() {
			return err
		}
		return r.advance(ctx)
	})
	if failure != nil && errors.Is(context.Cause(ctx), errStopped) {
		failure = errStopped
	}
	unfinished := errors.Is(failure, errUnfinished) || errors.Is(failure, errLeaseLost) || held.Err() != nil
	if r.stored && !unfinished {
		err := r.guard(func() error {
			return r.persist(held, func(ctx context.Context) error { return r.conclude(ctx, failure) })
		})
		unfinished, failure = live.Transient(err), cmp.Or(failure, err)
	}
	stop()
	if unfinished && r.Revision > 0 {
		l.vacate(r.m.ctx)
		r.m.sweepSoon()
		return errUnfinished
	}
	if l.remove(r.m.ctx) != nil {
		r.m.sweepSoon()
	}
	return failure
}

func (r *run) underWay() bool {
	status := r.revision.Info.Status
	return r.Action == helm.Test || status.IsPending() || status == common.StatusUninstalling
}

// begin plans the operation and stores its revision.
func (r *run) begin(ctx context.Context, p *render.Package) error {
	if err := r.plan(ctx, p); err != nil {
		return err
	}
	if err := r.persist(ctx, r.prepareCluster); err != nil {
		return err
	}
	r.Revision, r.Content = r.revision.Version, contentOf(r.revision)
	if err := r.checkpoint(ctx); err != nil {
		r.Revision = 0
		return err
	}
	r.revision.Annotations[operationKey] = r.ID
	write := r.store.Create
	if r.Action == helm.Uninstall || r.Action == helm.Test {
		write = r.store.Update
	}
	switch err := write(ctx, r.revision); {
	case fault.KindOf(err) == fault.Exists:
		return fault.Conflict.Errorf("the helm command has just begun revision %d of %s; try again when it has ended", r.Revision, r.Name)
	case live.Transient(err):
		return errUnfinished // It may have been stored all the same.
	case err != nil:
		return err
	}
	r.stored = true
	r.op.emit(Event{Message: fmt.Sprintf("%s of %s: revision %d", r.Action, r.Name, r.Revision), Name: r.Name, Revision: r.Revision})
	return nil
}

// resume finds the revision that begin stored, if it got that far.
func (r *run) resume(ctx context.Context) error {
	err := r.reload(ctx)
	if live.Transient(err) {
		return errUnfinished
	}
	return err
}

func (r *run) reload(ctx context.Context) (err error) {
	// The server reads, so that the revision can be marked failed even if its caller has lost every right.
	own := storage.Store{Client: r.client.As("")}
	if r.history, err = own.List(ctx, r.Namespace, r.Name); err != nil {
		return err
	}
	at := slices.IndexFunc(r.history, func(e storage.Entry) bool { return e.Version == r.Revision && e.Annotations[operationKey] == r.ID })
	if at < 0 {
		return nil
	}
	if r.revision, err = own.Get(ctx, r.history[at]); err != nil {
		return err
	}
	overtaken := at < len(r.history)-1
	if r.stored, r.history = true, r.history[:at]; !r.underWay() {
		r.stored = !overtaken
		return nil
	}
	switch {
	case overtaken:
		return errors.New("it was interrupted, and a later revision has been made since")
	case contentOf(r.revision) != r.Content:
		return errors.New("it was interrupted, and its stored revision has been changed since")
	case r.Resumed > maxResumed:
		return fmt.Errorf("it was interrupted %d times", r.Resumed)
	}
	if _, err := r.client.Rediscover(ctx, time.Now()); err != nil {
		return err
	}
	return r.readObjects(ctx, "")
}

func (r *run) checkpoint(ctx context.Context) error {
	return r.persist(ctx, func(ctx context.Context) error { return r.lease.write(ctx, &r.record) })
}

// persist repeats something that may be repeated while it fails for a passing reason, up to the timeout.
func (r *run) persist(ctx context.Context, do func(context.Context) error) error {
	return r.persistFor(ctx, max(r.timeout(), time.Minute), do)
}

func (r *run) persistFor(ctx context.Context, timeout time.Duration, do func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		if err := do(ctx); !live.Transient(err) || sleep(ctx, pause) != nil {
			return err
		}
	}
}
