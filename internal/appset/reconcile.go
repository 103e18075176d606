package appset

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/app/approval"
)

const writesAtOnce = 8

// metadataPatch is a merge patch of an object as it was read. A nil annotation is removed.
type metadataPatch struct {
	ResourceVersion string                   `json:"resourceVersion,omitempty"`
	Annotations     map[string]*string       `json:"annotations,omitempty"`
	Finalizers      *[]string                `json:"finalizers,omitempty"`
	OwnerReferences *[]metav1.OwnerReference `json:"ownerReferences,omitempty"`
}

func (p metadataPatch) bytes() []byte {
	data, _ := json.Marshal(map[string]metadataPatch{"metadata": p}) // plain data always encodes
	return data
}

func (s *Sets) patchSet(ctx context.Context, set *v1alpha1.ApplicationSet, patch metadataPatch) (*v1alpha1.ApplicationSet, error) {
	return s.Store.Sets.Client.Patch(ctx, set.Name, types.MergePatchType, patch.bytes(), metav1.PatchOptions{})
}

func (s *Sets) patchApp(ctx context.Context, app *v1alpha1.Application, patch metadataPatch) error {
	patch.ResourceVersion = app.ResourceVersion
	_, err := s.Store.Apps.Client.Patch(ctx, app.Name, types.MergePatchType, patch.bytes(), metav1.PatchOptions{})
	return err
}

func (c *controller) reconcile(ctx context.Context, name string) (err error) {
	set, exists := c.Store.Sets.Get(name)
	if !exists {
		c.forget(name)
		return nil
	}
	may, policyErr := c.policy(set)
	if set.DeletionTimestamp != nil {
		c.forget(name)
		return c.finalize(ctx, set, may)
	}
	// Without the finalizer, deleting the set would delete the Applications that its policy protects.
	if policyErr == nil && !may.remove && !slices.Contains(set.Finalizers, v1alpha1.FinalizerResources) {
		_, err := c.patchSet(ctx, set, metadataPatch{ResourceVersion: set.ResourceVersion, Finalizers: new(append(slices.Clone(set.Finalizers), v1alpha1.FinalizerResources))})
		return err
	}

	g := c.generation(ctx, set)
	result := outcome{failure: g.failure}
	var plan Plan
	if result.failure == nil {
		// The registry may not have taken up the Secret that the generators have just read.
		c.Clusters.Load(c.Store.Secrets.List())
		plan, result.failure = c.Plan(ctx, set, g.apps)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	result.problems = plan.Problems
	if plan.Large {
		if result.approval = askApproval(set, plan.Deletions); approved(set, result.approval) {
			result.approval = ""
		} else {
			result.doomed, plan.Deletions = plan.Deletions, nil
		}
	}
	// An approval is used up before it is acted on, and one for another list is void.
	used := map[string]*string{}
	for _, key := range []string{v1alpha1.AnnotationDeletionApproved, v1alpha1.AnnotationSetRefresh} {
		if _, has := set.Annotations[key]; has {
			used[key] = nil
		}
	}
	if len(used) > 0 {
		if set, err = c.patchSet(ctx, set, metadataPatch{ResourceVersion: set.ResourceVersion, Annotations: used}); err != nil {
			return err
		}
	}
	changes := slices.Concat(plan.Writes, plan.Deletions)
	if len(changes) > 0 {
		// The set may have been deleted meanwhile, with its Applications left. One that it took back now would be collected, with its objects.
		current, err := c.Store.Sets.Client.Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) || err == nil && (current.UID != set.UID || current.DeletionTimestamp != nil) {
			return nil
		} else if err != nil {
			return err
		}
	}
	failures := c.carryOut(ctx, changes)
	for _, failure := range failures {
		if !apierrors.IsConflict(failure) && !apierrors.IsAlreadyExists(failure) {
			result.problems = append(result.problems, failure.Error())
		}
	}
	return errors.Join(append(failures, c.report(ctx, set, result))...)
}

func askApproval(set *v1alpha1.ApplicationSet, deletions []Change) string {
	names := make([]string, len(deletions))
	for i, change := range deletions {
		names[i] = change.Before.Name
	}
	return fmt.Sprintf("Deleting Applications waits for `slipway appset approve %s`: %s", set.Name, approval.List(names))
}

// approved counts an approval only for the list that the stored status showed.
func approved(set *v1alpha1.ApplicationSet, request string) bool {
	asked := set.Status.Holding(string(v1alpha1.ConditionApproval))
	return asked != nil && asked.Message == request && asked.LastTransitionTime != nil && approval.Answers(set.Annotations, asked.LastTransitionTime.Time)
}

func (c *controller) carryOut(ctx context.Context, changes []Change) (failures []error) {
	var group errgroup.Group
	var mutex sync.Mutex
	group.SetLimit(writesAtOnce)
	for _, change := range changes {
		group.Go(func() error {
			if name, err := c.write(ctx, change); err != nil {
				mutex.Lock()
				defer mutex.Unlock()
				failures = append(failures, fmt.Errorf("application %s: %w", name, err))
			}
			return nil
		})
	}
	_ = group.Wait() // each failure is in the list
	slices.SortFunc(failures, func(a, b error) int { return strings.Compare(a.Error(), b.Error()) })
	return failures
}

func (c *controller) write(ctx context.Context, change Change) (name string, err error) {
	apps, before, after := c.Store.Apps, change.Before, change.After
	if after == nil {
		return before.Name, c.remove(ctx, before)
	}
	var written *v1alpha1.Application
	if before == nil {
		written, err = apps.Client.Create(ctx, after, metav1.CreateOptions{})
	} else {
		// A patch leaves the status, and fields that only Argo CD knows, as they are.
		var patch []byte
		if patch, err = jsonpatch.CreateMergePatch(Authored(before), Authored(after)); err == nil {
			patch, err = jsonpatch.MergeMergePatches(patch, metadataPatch{ResourceVersion: before.ResourceVersion, OwnerReferences: &after.OwnerReferences}.bytes())
		}
		if err == nil {
			written, err = apps.Client.Patch(ctx, after.Name, types.MergePatchType, patch, metav1.PatchOptions{})
		}
	}
	if err == nil {
		apps.Await(ctx, written)
	}
	return after.Name, err
}

func (c *controller) remove(ctx context.Context, app *v1alpha1.Application) error {
	if _, err := c.Clusters.Find(app.Spec.Destination); err != nil && len(app.Finalizers) > 0 {
		// Its cluster is gone, so its objects can never be deleted.
		if err := c.patchApp(ctx, app, metadataPatch{Finalizers: new(slices.DeleteFunc(slices.Clone(app.Finalizers), func(f string) bool {
			return strings.Contains(f, "finalizer.argocd.argoproj.io")
		}))}); err != nil {
			return err
		}
	}
	err := c.Store.Apps.Client.Delete(ctx, app.Name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &app.UID}})
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	c.Store.Apps.AwaitDeletion(ctx, app)
	return nil
}

// finalize lets go of the Applications of a set that may not delete them. The garbage collector deletes those of any other.
func (c *controller) finalize(ctx context.Context, set *v1alpha1.ApplicationSet, may policy) error {
	if !slices.Contains(set.Finalizers, v1alpha1.FinalizerResources) {
		return nil
	}
	for _, app := range c.Owned(set) {
		others := slices.DeleteFunc(slices.Clone(app.OwnerReferences), func(o metav1.OwnerReference) bool { return o.UID == set.UID })
		if !may.remove {
			if err := c.patchApp(ctx, app, metadataPatch{OwnerReferences: &others}); err != nil {
				return err
			}
		}
	}
	others := slices.DeleteFunc(slices.Clone(set.Finalizers), func(f string) bool { return f == v1alpha1.FinalizerResources })
	_, err := c.patchSet(ctx, set, metadataPatch{ResourceVersion: set.ResourceVersion, Finalizers: &others})
	return err
}
