package manage

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/distribution/reference"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/api/slipway"
)

// Login is a credential for the registry of a service's image.
type Login struct {
	Username string `json:"username"`
	Password string `json:"password"`
}

func loginName(service *slipway.StackService) string { return service.Name + ".registry" }

// keepLogin stores a login as the service's pull secret, for the host of its image only. Those for other hosts stay, for a rollback.
func (s *Session) keepLogin(ctx context.Context, service *slipway.StackService, login *Login) error {
	container := &service.Spec.Task.Container
	image, err := reference.ParseNormalizedNamed(container.Image)
	if err != nil {
		return fault.Invalid.Errorf("%.200q is not the name of an image: %w", container.Image, err)
	}
	secrets, name := s.core.Secrets(service.Namespace), loginName(service)
	secret, err := secrets.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		secret = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}, Type: corev1.SecretTypeDockerConfigJson}
	} else if err != nil {
		return err
	}
	var config struct {
		Auths map[string]*Login `json:"auths"`
	}
	if json.Unmarshal(secret.Data[corev1.DockerConfigJsonKey], &config) != nil || config.Auths == nil {
		config.Auths = map[string]*Login{}
	}
	config.Auths[reference.Domain(image)] = login
	data, err := json.Marshal(config)
	if err != nil {
		return err
	}
	secret.Data, secret.OwnerReferences = map[string][]byte{corev1.DockerConfigJsonKey: data}, nil
	if service.UID != "" {
		secret.OwnerReferences = []metav1.OwnerReference{{APIVersion: slipway.GroupVersion.String(), Kind: serviceKind.Kind, Name: service.Name, UID: service.UID}}
	}
	if secret.UID == "" {
		_, err = secrets.Create(ctx, secret, metav1.CreateOptions{})
	} else {
		_, err = secrets.Update(ctx, secret, metav1.UpdateOptions{})
	}
	if err != nil {
		return fmt.Errorf("keeping the registry's login: %w", err)
	}
	if !slices.Contains(container.PullSecrets, name) {
		container.PullSecrets = append(slices.Clone(container.PullSecrets), name)
	}
	return nil
}
