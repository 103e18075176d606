package roster

import (
	"context"
	"encoding/pem"
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	coreapply "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/tools/pager"

	"slipway.dev/slipway/internal/api/clusterapi"
	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/cluster/pki"
)

const (
	// rootSecret holds an operator's root from the request until the managers have it.
	rootSecret    = "slipway-next-root"
	generationKey = "generation"
)

// ErrForeign is returned for the keys of a cluster that has none of Slipway's managers.
var ErrForeign = fault.Precondition.Errorf("no manager of Slipway's has reported this cluster's keys; either Slipway did not make the cluster, or it is still starting")

func (r *Roster) putSecret(ctx context.Context, name string, data map[string][]byte) error {
	_, err := r.Kube.CoreV1().Secrets(metav1.NamespaceSystem).Apply(ctx,
		coreapply.Secret(name, metav1.NamespaceSystem).WithData(data), metav1.ApplyOptions{FieldManager: "slipway", Force: true})
	return err
}

func (r *Roster) deleteSecret(ctx context.Context, name string) error {
	if err := r.Kube.CoreV1().Secrets(metav1.NamespaceSystem).Delete(ctx, name, metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}

// CAPending reports whether a rotation of the authorities has been asked for and is not finished.
func CAPending(s *clusterapi.ClusterSettings) bool {
	var signing *clusterapi.ExternalCA
	keys := s.Status.Keys
	if keys.ExternalRoot != "" {
		signing = &clusterapi.ExternalCA{CACert: keys.ExternalRoot}
	}
	return s.Spec.CA.Generation > keys.CAGeneration || !pki.SameRoot(s.Spec.CA.External, signing) || (keys.Rotation != nil && keys.Rotation.Kind == clusterapi.RotateCA)
}

// SecretsKeyPending is CAPending for the key of Secrets.
func SecretsKeyPending(s *clusterapi.ClusterSettings) bool {
	keys := s.Status.Keys
	return s.Spec.Encryption.SecretsKeyGeneration > keys.SecretsKeyGeneration || (keys.Rotation != nil && keys.Rotation.Kind == clusterapi.RotateSecretsKey)
}

// AskForRoots changes settings, which the caller then stores, so that the authorities are rotated: to root, if that is given.
func (r *Roster) AskForRoots(ctx context.Context, settings *clusterapi.ClusterSettings, root *pki.Pair) error {
	if settings.Status.Keys.Root == "" {
		return ErrForeign
	}
	settings.Spec.CA.Generation = max(settings.Spec.CA.Generation, settings.Status.Keys.CAGeneration) + 1
	if root == nil {
		return r.deleteSecret(ctx, rootSecret)
	}
	authority, err := pki.Supplied(*root)
	if err != nil {
		return fault.Invalid.Errorf("the new root will not do: %w", err)
	}
	if present, _ := pem.Decode([]byte(settings.Status.Keys.Root)); present != nil && Pin(present.Bytes) == Pin(authority.Roots()[0]) {
		return fault.Invalid.Errorf("that is the cluster's root already")
	}
	return r.putSecret(ctx, rootSecret, map[string][]byte{
		corev1.TLSCertKey: []byte(authority.Signer.Cert), corev1.TLSPrivateKeyKey: []byte(authority.Signer.Key),
		generationKey: strconv.AppendInt(nil, settings.Spec.CA.Generation, 10),
	})
}

// SuppliedRoot returns the root that an operator gave for a generation, or nil.
func (r *Roster) SuppliedRoot(ctx context.Context, generation int64) (*pki.Pair, error) {
	secret, err := r.Kube.CoreV1().Secrets(metav1.NamespaceSystem).Get(ctx, rootSecret, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || (err == nil && string(secret.Data[generationKey]) != strconv.FormatInt(generation, 10)) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("read the supplied root: %w", err)
	}
	return &pki.Pair{Cert: string(secret.Data[corev1.TLSCertKey]), Key: string(secret.Data[corev1.TLSPrivateKeyKey])}, nil
}

// ForgetSuppliedRoot deletes what SuppliedRoot would return.
func (r *Roster) ForgetSuppliedRoot(ctx context.Context, generation int64) error {
	if root, err := r.SuppliedRoot(ctx, generation); root == nil {
		return err
	}
	return r.deleteSecret(ctx, rootSecret)
}

// RevokeTokens voids both join tokens. The next Invite makes a new one.
func (r *Roster) RevokeTokens(ctx context.Context) error { return r.deleteSecret(ctx, tokenSecret) }

func (r *Roster) eachSecret(ctx context.Context, selector string, write func(*corev1.Secret) error) error {
	list := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return r.Kube.CoreV1().Secrets("").List(ctx, options)
	})
	list.PageSize, list.PageBufferSize = 50, 1
	return list.EachListItem(ctx, metav1.ListOptions{FieldSelector: selector}, func(item runtime.Object) error {
		secret := item.(*corev1.Secret)
		// Whoever changed or deleted it meanwhile has done the work.
		if err := write(secret); err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			return fmt.Errorf("write the Secret %s/%s: %w", secret.Namespace, secret.Name, err)
		}
		return nil
	})
}

// RewriteSecrets stores every Secret as it is, which encrypts it with the present key.
func (r *Roster) RewriteSecrets(ctx context.Context) error {
	return r.eachSecret(ctx, "", func(secret *corev1.Secret) error {
		_, err := r.Kube.CoreV1().Secrets(secret.Namespace).Update(ctx, secret, metav1.UpdateOptions{})
		return err
	})
}

// RenewTokenSecrets empties the Secrets that hold a service account's token, which the controller manager then fills again.
func (r *Roster) RenewTokenSecrets(ctx context.Context) error {
	return r.eachSecret(ctx, "type="+string(corev1.SecretTypeServiceAccountToken), func(secret *corev1.Secret) error {
		if secret.Immutable != nil && *secret.Immutable {
			return nil
		}
		_, err := r.Kube.CoreV1().Secrets(secret.Namespace).Patch(ctx, secret.Name, types.MergePatchType, []byte(`{"data":{"token":null}}`), metav1.PatchOptions{})
		return err
	})
}
