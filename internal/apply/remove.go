package apply

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/live"
)

// WaitsForApproval is in what Remove returns while it waits for a person. Its spaces tell it from an object's name.
const WaitsForApproval = " waits for approval: "

// Remove deletes the objects of an application that is being deleted, the highest
// wave first. It returns what it waits for, or "" once all is gone.
//
// CRDs stay, as in Argo CD, since deleting one deletes everybody's objects of its kind.
func (s *Scope) Remove(ctx context.Context, app string, self live.Key, policy metav1.DeletionPropagation, confirmed bool) (string, error) {
	var objects []*live.Object
	highest := math.MinInt
	for _, object := range s.Cache.Owned(app) {
		directives := Directives(object.Directives)
		option := s.Options.With(directives).Get("Delete")
		if object.Controlled || object.Key == self || object.GroupKind() == live.KindCRD || option == "false" ||
			directives[annotationHelmKeep] == "keep" || s.Permit(object.Key) != nil || len(s.Cache.Wanters(object.Key, app)) > 0 {
			continue
		}
		if option == "confirm" && !confirmed {
			return fmt.Sprintf("deleting %s%srun `slipway app approve %s`", object.Key, WaitsForApproval, app), nil
		}
		objects, highest = append(objects, object), max(highest, directives.Wave())
	}
	if len(objects) == 0 {
		return "", nil
	}
	count := len(objects)
	objects = slices.DeleteFunc(objects, func(o *live.Object) bool { return Directives(o.Directives).Wave() != highest })
	err := each(objects, func(object *live.Object) error {
		object, err := s.Release(ctx, object)
		if err == nil {
			err = s.delete(ctx, object, policy)
		}
		return err
	})
	if count == 1 {
		return fmt.Sprintf("waiting for deletion of %s", objects[0].Key), err
	}
	return fmt.Sprintf("waiting for deletion of %s (%d objects remain)", objects[0].Key, count), err
}

// RunDeleteHooks runs the PreDelete or PostDelete hooks. It returns what it waits
// for, or "" once all have succeeded. A hook that failed is an error, and runs
// again when its manifest changes or the failed object is deleted.
func (s *Scope) RunDeleteHooks(ctx context.Context, d *Desired, uid string, phase v1alpha1.SyncPhase) (string, error) {
	for _, w := range plan(hookTasks(d, uid, phase), nil) {
		waits := ""
		for _, t := range w {
			kind, served := s.Catalog.Kind(t.GroupKind(), t.Target.Version)
			if !served {
				return "", t.Target.Wrap(fmt.Errorf("the cluster has no kind %s", t.GroupKind()))
			}
			if err := s.Permit(t.Key); err != nil {
				return "", t.Target.Wrap(err)
			}
			run := fmt.Sprintf("%s/%s/%x", uid, phase, t.Target.fields[:4])
			if earlier := s.Cache.Get(t.Key); earlier != nil {
				state, _ := hookState(earlier, run)
				if earlier.Directives[annotationRun] != run || state == v1alpha1.OperationFailed && earlier.Terminating {
					return "waiting for deletion of the earlier hook " + t.String(), s.deleteHook(ctx, earlier)
				}
			}
			if _, err := s.startHook(ctx, d, t, kind, run); err != nil {
				return "", t.Target.Wrap(err)
			}
			switch state, message := hookState(s.Cache.Get(t.Key), run); state {
			case v1alpha1.OperationFailed:
				return "", &HookError{Key: t.Key, Message: message}
			case v1alpha1.OperationRunning:
				waits = "waiting for completion of hook " + t.String()
			}
		}
		if waits != "" {
			return waits, nil
		}
	}
	return "", nil
}

// HookError says that a hook ran and failed.
type HookError struct {
	Key     live.Key
	Message string
}

func (e *HookError) Error() string {
	return fmt.Sprintf("the hook %s failed: %s; mend its manifest, or delete it to run it again", e.Key, e.Message)
}

// RetireDeleteHooks cleans up after the hooks of a phase, which have all succeeded.
func (s *Scope) RetireDeleteHooks(ctx context.Context, app, uid string, phase v1alpha1.SyncPhase) error {
	for _, object := range s.Cache.Owned(app) {
		if strings.HasPrefix(object.Directives[annotationRun], uid+"/"+string(phase)+"/") && s.Permit(object.Key) == nil {
			if err := s.retire(ctx, object, onSuccess); err != nil {
				return err
			}
		}
	}
	return nil
}
