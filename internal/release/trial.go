package release

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"

	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/live"
)

// tryNew has the API server judge an object that will be created and not applied, as a hook's is.
func (r *run) tryNew(ctx context.Context, o *object) error {
	kind, served := r.client.Known().Kind(o.GroupKind(), o.version)
	if _, redefined := r.defined[o.GroupKind()]; !served || redefined {
		return nil
	}
	err := r.createDry(ctx, kind, o.body)
	if lacksNamespace(err) {
		return r.tryElsewhere(ctx, kind, o)
	}
	return ownFault(err)
}

// tryElsewhere stands in for a trial in a namespace that is yet to be made, where the API server validates nothing.
func (r *run) tryElsewhere(ctx context.Context, kind live.Kind, o *object) error {
	if o.GroupKind() == kindPod {
		return nil // The other namespace's LimitRange could make it invalid.
	}
	body := o.body.DeepCopy()
	body.SetNamespace(metav1.NamespaceDefault)
	return ownFault(r.createDry(ctx, kind, body))
}

func (r *run) createDry(ctx context.Context, kind live.Kind, object *unstructured.Unstructured) error {
	body, err := json.Marshal(object.Object)
	if err != nil {
		return err
	}
	request := r.client.Request(http.MethodPost, kind, object.GetNamespace()).Param("dryRun", metav1.DryRunAll).Param("fieldManager", FieldManager)
	return live.Do(ctx, request.SetHeader("Content-Type", "application/json").Body(body), &metav1.PartialObjectMetadata{})
}

// ownFault returns a trial's error only if the object is at fault, wherever and whenever it is made.
// A policy names no field, and a port or address may be held by the object that this one replaces.
func ownFault(err error) error {
	inField := func(cause metav1.StatusCause) bool {
		return cause.Field != "" && !strings.Contains(cause.Message, "already allocated")
	}
	invalid := apierrors.IsInvalid(err) && slices.ContainsFunc(detailsOf(err).Causes, inField) && !strings.Contains(err.Error(), "admission webhook")
	if invalid || malformed(err) {
		return fault.Invalid.Errorf("%w", err)
	}
	return nil
}

func lacksNamespace(err error) bool {
	return apierrors.IsNotFound(err) && detailsOf(err).Kind == "namespaces"
}

func detailsOf(err error) metav1.StatusDetails {
	var status apierrors.APIStatus
	if errors.As(err, &status) && status.Status().Details != nil {
		return *status.Status().Details
	}
	return metav1.StatusDetails{}
}
