package release

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/release/common"
	helmrelease "helm.sh/helm/v4/pkg/release/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/api/helm"
	"slipway.dev/slipway/internal/live"
	"slipway.dev/slipway/internal/release/storage"
)

const maxDescription = 2 << 10

// step may be interrupted and begun again.
type step struct {
	do func(context.Context) error
	// once has the step recorded when it ends, as it must not be repeated after later ones.
	once bool
}

// steps depends only on the record and the revision, so a count of them means the same after a restart.
func (r *run) steps() (steps []step) {
	add := func(once bool, do func(context.Context) error) {
		steps = append(steps, step{func(ctx context.Context) error { return r.persist(ctx, do) }, once})
	}
	hooks := func(event helmrelease.HookEvent) {
		for _, i := range r.hooksOf(event) {
			steps = append(steps, step{func(ctx context.Context) error { return r.runHook(ctx, i, event) }, true})
		}
		add(false, func(ctx context.Context) error { return r.retireHooks(ctx, event) })
	}
	if r.Action == helm.Test {
		steps = append(steps, step{r.runTests, true})
		add(false, func(ctx context.Context) error { return r.retireHooks(ctx, helmrelease.HookTest) })
		return append(steps, step{do: r.judgeTests})
	}
	pre, post := r.events()
	hooks(pre)
	add(false, r.applyObjects)
	add(false, r.prune)
	if r.Options.Recreate && r.Action != helm.Install {
		add(true, r.recreatePods)
	}
	if r.Options.Wait || r.Options.WaitForJobs {
		steps = append(steps, step{do: r.awaitReady})
	}
	hooks(post)
	return steps
}

func (r *run) advance(ctx context.Context) error {
	steps := r.steps()
	for r.Done < len(steps) {
		s := steps[r.Done]
		if err := s.do(ctx); err != nil {
			kind := fault.KindOf(err)
			if live.Transient(err) || kind == fault.Unknown {
				kind = fault.Precondition // The operation has ended, so a client must not wait for more.
			}
			return kind.Errorf("%s of %s failed: %w", r.Action, r.Name, err)
		}
		if r.Done++; s.once {
			if err := r.checkpoint(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// conclude stores how the operation ended, and tidies up after it.
func (r *run) conclude(ctx context.Context, failure error) error {
	rev := r.revision
	if r.underWay() {
		// The copy in memory changes only once it is stored, because this may have to be tried again.
		ended := storage.Revision{Release: new(*rev.Release), Annotations: rev.Annotations}
		ended.Info = new(*rev.Info)
		for i, execution := range r.Runs {
			if i >= 0 && i < len(ended.Hooks) {
				ended.Hooks[i].LastRun = execution
			}
		}
		r.judge(ended.Release, failure)
		err := r.store.Update(ctx, &ended)
		if apierrors.IsForbidden(err) {
			// Its caller made it, and it must not stay pending because they have since lost their rights.
			err = storage.Store{Client: r.client.As("")}.Update(ctx, &ended)
		}
		if err != nil {
			return err
		}
		*rev = ended
	}
	switch {
	case r.Action == helm.Test:
		return nil
	case rev.Info.Status == common.StatusFailed:
		return r.cleanUpFailure(ctx)
	}
	return r.tidyHistory(ctx)
}

func (r *run) judge(rev *helmrelease.Release, failure error) {
	switch {
	case r.Action == helm.Test:
	case failure != nil:
		// Later lines hold events and logs, which are for the caller alone.
		reason, _, _ := strings.Cut(failure.Error(), "\n")
		rev.SetStatus(common.StatusFailed, strings.ToValidUTF8(reason[:min(len(reason), maxDescription)], ""))
	case r.Action == helm.Uninstall:
		rev.SetStatus(common.StatusUninstalled, cmp.Or(r.Options.Description, "Deletion complete"))
	default:
		rev.SetStatus(common.StatusDeployed, cmp.Or(r.Options.Description, map[helm.Action]string{
			helm.Install: "Install complete", helm.Upgrade: "Upgrade complete", helm.Rollback: fmt.Sprintf("Rollback to %d", r.Options.Revision),
		}[r.Action]))
	}
}

func (r *run) cleanUpFailure(ctx context.Context) error {
	pre, post := r.events()
	err := cmp.Or(r.retireHooks(ctx, pre), r.retireHooks(ctx, post))
	if err == nil && r.Options.CleanupOnFail {
		err = r.removeAll(ctx, without(r.objects, r.earlier))
	}
	return err
}

// tidyHistory leaves one deployed revision and no pending one. It deletes
// revisions only now, when none of them is the last record of a live object.
func (r *run) tidyHistory(ctx context.Context) error {
	history, surplus := r.history, 0
	if r.Action == helm.Uninstall && !r.Options.KeepHistory {
		all, err := r.store.List(ctx, r.Namespace, r.Name)
		if err != nil {
			return err
		}
		// The oldest go first, so the one that names this operation stays until the end.
		history = slices.DeleteFunc(all, func(e storage.Entry) bool { return e.Version > r.Revision })
		surplus = len(history)
	} else if r.Options.MaxHistory > 0 {
		surplus = len(history) + 1 - int(r.Options.MaxHistory)
	}
	for i, e := range history {
		var err error
		switch {
		case i < surplus:
			err = r.store.Delete(ctx, e)
		case e.Status == common.StatusDeployed:
			err = r.restate(ctx, e, common.StatusSuperseded, "")
		case unended(e):
			err = r.restate(ctx, e, common.StatusFailed, "Abandoned while "+string(e.Status))
		}
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}

func (r *run) restate(ctx context.Context, e storage.Entry, status common.Status, description string) error {
	rev, err := r.store.Get(ctx, e)
	if err != nil {
		return err
	}
	rev.SetStatus(status, cmp.Or(description, rev.Info.Description))
	return r.store.Update(ctx, rev)
}
