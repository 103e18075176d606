package controller

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/apply"
)

const (
	// maxStatus leaves a sixth of the 1.5 MiB that etcd stores for the rest of the Application.
	maxStatus = 1280 << 10
	// entrySize is what an object takes in the list of resources and in a sync's result, but for its names and messages.
	entrySize = 260
)

// checkFit refuses objects that a status could not list, since a sync of them could not be recorded.
func checkFit(targets []*apply.Target) error {
	size := 0
	for _, t := range targets {
		size += entrySize + 2*len(t.Group+t.Version+t.Kind+t.Namespace+t.Name)
	}
	if size <= maxStatus {
		return nil
	}
	return fmt.Errorf("the application has %d objects, past the limit of about %d with such names that its status can list: split it",
		len(targets), int64(len(targets))*maxStatus/int64(size))
}

// encodeStatus returns the status as JSON. If that is too large, it first shortens the messages about single objects.
func (p *pass) encodeStatus() (json.RawMessage, error) {
	status := &p.app.Status
	for limit := maxMessage; ; {
		encoded, err := json.Marshal(status)
		if err != nil || len(encoded) <= maxStatus || limit == 0 {
			return encoded, err
		}
		if limit /= 4; limit < 32 {
			limit = 0
		}
		shortenMessages(status, limit)
	}
}

// shortenMessages changes no list that the status shares with the stored one. A sync under way keeps its hold on the result.
func shortenMessages(status *v1alpha1.ApplicationStatus, limit int) {
	cut := func(message string) string {
		if limit == 0 {
			return ""
		}
		return shorten(message, limit)
	}
	status.Resources = slices.Clone(status.Resources)
	for i, resource := range status.Resources {
		if resource.Health != nil {
			health := *resource.Health
			health.Message = cut(health.Message)
			status.Resources[i].Health = &health
		}
	}
	if state := status.OperationState; state != nil && state.SyncResult != nil {
		if state.Phase.Completed() {
			status.OperationState = state.DeepCopy()
		}
		results := status.OperationState.SyncResult.Resources
		for i := range results {
			results[i].Message = cut(results[i].Message)
		}
	}
}

// explainUnstored stores a condition alone, if the status was refused for what it holds.
func (p *pass) explainUnstored(ctx context.Context, refusal error) error {
	var message string
	switch {
	case fault.Unstorable(refusal):
		message = "the status is out of date, since with it the application is larger than Kubernetes stores: " +
			"move values from its spec to a file, lower its revisionHistoryLimit, or split it"
	case apierrors.IsBadRequest(refusal):
		message = p.public("the status is out of date, since it was refused: " + refusal.Error())
	}
	if message == "" || p.storedCondition(v1alpha1.ConditionComparison, message) != nil {
		return nil
	}
	var patch struct {
		Status struct {
			Conditions []v1alpha1.ApplicationCondition `json:"conditions"`
		} `json:"status"`
	}
	patch.Status.Conditions = []v1alpha1.ApplicationCondition{{Type: v1alpha1.ConditionComparison, Message: message, LastTransitionTime: new(now())}}
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	return p.patch(ctx, types.MergePatchType, body, new(written))
}
