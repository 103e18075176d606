//go:build linux

package node

import (
	"context"
	"encoding/json"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"slipway.dev/slipway/internal/cluster/pki"
)

// Annotate writes as kubelet, which may change no other Node. An empty value removes the annotation.
// It does nothing until kubelet has registered the Node.
func Annotate(ctx context.Context, kubelet pki.Access, name, key, value string) error {
	annotations := map[string]*string{key: nil}
	if value != "" {
		annotations[key] = &value
	}
	patch, err := json.Marshal(map[string]map[string]map[string]*string{"metadata": {"annotations": annotations}})
	if err != nil {
		return err
	}
	client, err := kubernetes.NewForConfig(kubelet.RESTConfig())
	if err != nil {
		return err
	}
	if _, err := client.CoreV1().Nodes().Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{}); !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}
