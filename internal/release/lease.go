package release

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	helmrelease "helm.sh/helm/v4/pkg/release/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"

	"slipway.dev/slipway/internal/live"
)

const (
	// operationKey is the label of every release's Lease, the annotation that
	// holds its record, and the annotation that names a revision's operation.
	operationKey  = "slipway.dev/release-operation"
	recordVersion = 1

	// A holder stops at giveUpAfter, well before another may take over at leaseDuration.
	renewEvery    = 4 * time.Second
	giveUpAfter   = 14 * time.Second
	leaseDuration = 20 * time.Second
)

// record is all that is needed to carry an operation on. The chart and values are in the revision.
type record struct {
	Version int `json:"version"`
	Order
	// Revision is set just before that revision is stored.
	Revision int `json:"revision,omitempty"`
	// Content is the revision's digest. Others can write its Secret, and must not gain the caller's rights by that.
	Content string `json:"content,omitempty"`
	// Done is how many steps must not be repeated.
	Done int `json:"done,omitempty"`
	// Runs holds, by their index, the hooks that this operation has run.
	Runs    map[int]helmrelease.HookExecution `json:"runs,omitempty"`
	Resumed int                               `json:"resumed,omitempty"`
}

func (o *Order) leaseName() string {
	return fmt.Sprintf("release.%x", live.DigestOf([]string{o.Principal.Cluster, o.Namespace, o.Name}))
}

var errLeaseLost = errors.New("the operation's Lease was lost")

// lease is a Lease that this replica holds, or is about to.
type lease struct {
	api    coordination.LeaseInterface
	holder string

	mu     sync.Mutex
	object *coordinationv1.Lease
}

// write renews the Lease, with a new record unless that is nil. It fails if anybody else has written it.
func (l *lease) write(ctx context.Context, rec *record) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	next := l.object.DeepCopy()
	next.Spec = coordinationv1.LeaseSpec{
		HolderIdentity: new(l.holder), RenewTime: new(metav1.NowMicro()), LeaseDurationSeconds: new(int32(leaseDuration.Seconds())),
	}
	if rec != nil {
		data, err := json.Marshal(rec)
		if err != nil {
			return err
		}
		next.Labels, next.Annotations = map[string]string{operationKey: "true"}, map[string]string{operationKey: string(data)}
	}
	// A write that is cut off may still land, and would leave this copy stale.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), giveUpAfter)
	defer cancel()
	var err error
	if next.UID == "" {
		next, err = l.api.Create(ctx, next, metav1.CreateOptions{})
	} else if next, err = l.api.Update(ctx, next, metav1.UpdateOptions{}); apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return errLeaseLost
	}
	if err == nil {
		l.object = next
	}
	return err
}

// keep renews the Lease until stop is called, and returns a context that ends once it may have passed to another.
func (l *lease) keep(ctx context.Context) (held context.Context, stop func()) {
	held, lose := context.WithCancelCause(ctx)
	expiry := time.AfterFunc(giveUpAfter, func() { lose(errLeaseLost) })
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for pause := renewEvery; sleep(held, pause) == nil; {
			began := time.Now()
			switch err := l.write(held, nil); {
			case err == nil:
				pause = renewEvery
				expiry.Reset(time.Until(began.Add(giveUpAfter)))
			case errors.Is(err, errLeaseLost):
				lose(err)
			default:
				pause = time.Second
			}
		}
	})
	return held, func() { lose(nil); renewing.Wait(); expiry.Stop() }
}

// remove ends the Lease, unless it has passed to another.
func (l *lease) remove(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), giveUpAfter)
	defer cancel()
	ours := &metav1.Preconditions{UID: &l.object.UID, ResourceVersion: &l.object.ResourceVersion}
	return l.api.Delete(ctx, l.object.Name, metav1.DeleteOptions{Preconditions: ours})
}

// vacate lets another replica carry on without waiting for the Lease to run out.
func (l *lease) vacate(ctx context.Context) {
	l.holder = ""
	_ = l.write(ctx, nil) // Failing that, it runs out.
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

// turns lets one goroutine of this replica at a time deal with a Lease. So a
// Lease in this replica's name is abandoned if whoever has its turn did not take it.
type turns struct{ taken sync.Map }

// try returns a way to end the turn, or else a channel that is closed when the present one ends.
func (t *turns) try(name string) (leave func(), busy <-chan struct{}) {
	mine := make(chan struct{})
	if other, taken := t.taken.LoadOrStore(name, mine); taken {
		return nil, other.(chan struct{})
	}
	return func() { t.taken.Delete(name); close(mine) }, nil
}
