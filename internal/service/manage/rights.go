package manage

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// MayChange says why the caller could not scale, update or roll back a service, or returns nil.
func (s *Session) MayChange(ctx context.Context, service Service) error {
	if _, err := s.permit(serviceKind, service.Origin, service.Namespace, service.SwarmName()); err != nil {
		return err
	}
	_, err := s.own.Services(service.Namespace).Patch(ctx, service.Name, types.MergePatchType, []byte("{}"), metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}})
	return err
}
