// Package keys keeps the server's own keys in Secrets of its namespace.
//
// Any number of replicas may make or change a Secret at once: the API server
// lets one write win, and the others start again from what it wrote.
package keys

import (
	"bytes"
	"context"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway.dev/slipway/internal/store"
)

const (
	formatAnnotation = "slipway.dev/format"
	format           = "1"
)

// Data is the content of a Secret.
type Data = map[string][]byte

// Edit lets change alter a Secret's data, which is empty if the Secret is new,
// and stores the result if it differs. change may be called several times.
// When Edit returns, the store's cache shows the result.
func Edit(ctx context.Context, s *store.Store, name string, change func(Data) error) error {
	for {
		secret, err := edit(ctx, s, name, change)
		switch {
		case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err):
			continue
		case err != nil:
			return err
		case secret.ResourceVersion != "":
			s.Secrets.Await(ctx, secret)
		}
		return nil
	}
}

func edit(ctx context.Context, s *store.Store, name string, change func(Data) error) (*corev1.Secret, error) {
	secret, err := s.Secrets.Client.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		secret = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"app.kubernetes.io/managed-by": "slipway"}}}
	} else if err != nil {
		return nil, fmt.Errorf("reading Secret %s: %w", name, err)
	}
	if found := secret.Annotations[formatAnnotation]; found != "" && found != format {
		return nil, fmt.Errorf("the Secret %s has format %s, which needs a newer Slipway", name, found)
	}
	data := Data{}
	maps.Copy(data, secret.Data)
	if err := change(data); err != nil {
		return nil, err
	}
	if maps.EqualFunc(data, secret.Data, bytes.Equal) {
		return secret, nil
	}
	secret.Data = data
	metav1.SetMetaDataAnnotation(&secret.ObjectMeta, formatAnnotation, format)
	if secret.ResourceVersion == "" {
		secret, err = s.Secrets.Client.Create(ctx, secret, metav1.CreateOptions{})
	} else {
		secret, err = s.Secrets.Client.Update(ctx, secret, metav1.UpdateOptions{})
	}
	if err != nil {
		return nil, fmt.Errorf("writing Secret %s: %w", name, err)
	}
	return secret, nil
}

// Read returns one key of a Secret from the cache, or nil.
func Read(s *store.Store, name, key string) []byte {
	if secret, ok := s.Secrets.Get(name); ok {
		return secret.Data[key]
	}
	return nil
}
