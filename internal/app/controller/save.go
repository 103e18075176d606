package controller

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/live"
)

const maxConflicts = 5

// errInterrupted stops a sync whose operation was changed under it. The next pass sees how.
var errInterrupted = apierrors.NewConflict(v1alpha1.GroupVersion.WithResource("applications").GroupResource(), "", errors.New("its operation has changed"))

// equal compares values as the API server stores them: an empty list equals none.
func equal[T any](a, b T) bool { return equality.Semantic.DeepEqual(a, b) }

// Checkpoint implements apply.Host.
func (p *pass) Checkpoint(ctx context.Context) error {
	p.maskResults()
	p.app.Status.Conditions = p.datedConditions()
	if err := p.write(ctx); err != nil {
		return err
	}
	if state := p.app.Status.OperationState; state != nil && state.Phase == v1alpha1.OperationTerminating {
		return errInterrupted
	}
	return nil
}

// save ends a pass. If nothing but the revision has changed, as for most
// applications of a monorepo after a commit, the write waits among the chores.
func (p *pass) save(ctx context.Context) error {
	p.app.Status.Conditions = p.datedConditions()
	st, before, after := p.st, p.stored.Status, p.app.Status
	due := st.due.Swap(false)
	if due {
		st.owed.Store(false)
	}
	moved := !slices.Equal(before.Sync.AllRevisions(), after.Sync.AllRevisions())
	after.Sync.Revision, after.Sync.Revisions = before.Sync.Revision, before.Sync.Revisions
	if !moved || due || len(p.metadataPatch(p.stored)) > 0 || !equal(&before, &after) {
		return p.write(ctx)
	}
	if name, add := p.app.Name, p.c.queue.add; !st.owed.Swap(true) {
		p.c.chores.add(func(context.Context) {
			st.due.Store(true)
			add(name)
		})
	}
	return nil
}

// write stores what the pass has changed, in one request that fails if the
// Application has changed meanwhile. It is a patch, so that fields of a newer
// Argo CD's CRD, which we do not know, are kept.
func (p *pass) write(ctx context.Context) error {
	current := p.stored
	for conflicts := 0; ; conflicts++ {
		patch := p.metadataPatch(current)
		if len(patch) == 0 && equal(&p.stored.Status, &p.app.Status) {
			return nil
		}
		p.app.Status.ReconciledAt = new(now())
		status, err := p.encodeStatus()
		if err != nil {
			return err
		}
		body, err := json.Marshal(append(patch,
			live.PatchStep{Op: "add", Path: "/status", Value: status},
			live.PatchStep{Op: "replace", Path: "/metadata/resourceVersion", Value: current.ResourceVersion}))
		if err != nil {
			return err
		}
		var reply written
		err = p.patch(ctx, types.JSONPatchType, body, &reply)
		if err == nil {
			p.wrote(current, reply.Metadata.ResourceVersion)
			return nil
		}
		// A patch that removes what somebody has just removed is invalid, not in conflict.
		if !apierrors.IsConflict(err) && !apierrors.IsInvalid(err) || conflicts == maxConflicts {
			return ignoreGone(err)
		}
		if current, err = p.c.store.Apps.Client.Get(ctx, p.app.Name, metav1.GetOptions{}); err != nil {
			return ignoreGone(err)
		}
		if !p.rebase(current) {
			return errInterrupted
		}
	}
}

// written is what matters of the answer to a patch.
type written struct {
	Metadata struct {
		ResourceVersion string `json:"resourceVersion"`
	} `json:"metadata"`
}

func (p *pass) patch(ctx context.Context, patchType types.PatchType, body []byte, reply *written) error {
	return live.Do(ctx, p.c.store.REST.Patch(patchType).Namespace(p.app.Namespace).Resource("applications").Name(p.app.Name).
		SetHeader("Accept", "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json").
		Param("fieldManager", statusManager).Param("fieldValidation", "Ignore").Body(body), reply)
}

// statusManager differs from the manager that applies, since an Application may be another's object.
const statusManager = "slipway-status"

// ignoreGone keeps a sync from going on for an Application that no longer exists.
func ignoreGone(err error) error {
	if apierrors.IsNotFound(err) {
		return errInterrupted
	}
	return err
}

// rebase reports whether the pass's result still holds for an Application that
// somebody else has written. It does unless they changed the status, other than
// to terminate the operation. Dropping it would lose the record of work done.
func (p *pass) rebase(current *v1alpha1.Application) bool {
	theirs := current.Status
	if state, before := theirs.OperationState, p.stored.Status.OperationState; state != nil && before != nil && state.Phase == v1alpha1.OperationTerminating {
		if ours := p.app.Status.OperationState; !ours.Phase.Completed() && ours.StartedAt.Equal(&state.StartedAt) {
			ours.Phase = v1alpha1.OperationTerminating
		}
		theirs.OperationState = before
	}
	if !equal(current.Operation, p.stored.Operation) && p.app.Operation != nil {
		// Somebody has asked for an operation of their own while ours was not yet stored.
		return false
	}
	return current.UID == p.app.UID && equal(&theirs, &p.stored.Status)
}

// metadataPatch returns the pass's changes outside the status, as they apply to current.
func (p *pass) metadataPatch(current *v1alpha1.Application) []live.PatchStep {
	var patch []live.PatchStep
	for key, value := range p.stored.Annotations {
		_, kept := p.app.Annotations[key]
		if theirs, present := current.Annotations[key]; !kept && present && theirs == value {
			patch = append(patch, live.PatchStep{Op: "remove", Path: "/metadata/annotations/" + strings.ReplaceAll(key, "/", "~1")})
		}
	}
	if !slices.Equal(p.stored.Finalizers, p.app.Finalizers) {
		finalizers := slices.DeleteFunc(append([]string{}, current.Finalizers...), func(f string) bool {
			return slices.Contains(p.stored.Finalizers, f) && !slices.Contains(p.app.Finalizers, f)
		})
		for _, f := range p.app.Finalizers {
			if !slices.Contains(p.stored.Finalizers, f) && !slices.Contains(finalizers, f) && current.DeletionTimestamp == nil {
				finalizers = append(finalizers, f)
			}
		}
		patch = append(patch, live.PatchStep{Op: "add", Path: "/metadata/finalizers", Value: finalizers})
	}
	switch {
	case p.app.Operation == p.stored.Operation || !equal(current.Operation, p.stored.Operation):
	case p.app.Operation == nil:
		patch = append(patch, live.PatchStep{Op: "remove", Path: "/operation"})
	default:
		patch = append(patch, live.PatchStep{Op: "add", Path: "/operation", Value: p.app.Operation})
	}
	return patch
}

// wrote makes what was written the stored Application.
func (p *pass) wrote(current *v1alpha1.Application, version string) {
	p.st.written = live.Revision(version)
	stored := workingCopy(p.app)
	if current == p.stored {
		// After a conflict the next write must meet one too, so as to see the other writer's change.
		stored.ResourceVersion = version
	} else {
		stored.ResourceVersion = p.stored.ResourceVersion
	}
	p.stored = stored
	if p.st.cache != nil {
		p.st.cache.noteRecorded(stored)
	}
}
