package store

import (
	"context"
	"embed"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"slipway.dev/slipway/internal/api/v1alpha1"
)

//go:embed crds/*.yaml
var crds embed.FS

const managedBy = "app.kubernetes.io/managed-by"

func (s *Store) install(ctx context.Context) error {
	namespaces := s.Kube.CoreV1().Namespaces()
	_, err := namespaces.Get(ctx, s.Namespace, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		_, err = namespaces.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.Namespace}}, metav1.CreateOptions{})
	}
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("creating namespace %s: %w", s.Namespace, err)
	}

	client, err := dynamic.NewForConfig(s.Config)
	if err != nil {
		return err
	}
	definitions := client.Resource(schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"})
	files, err := crds.ReadDir("crds")
	if err != nil {
		return err
	}
	for _, file := range files {
		if err := installCRD(ctx, definitions, "crds/"+file.Name()); err != nil {
			return fmt.Errorf("installing the CRD %s: %w", file.Name(), err)
		}
	}
	if err := s.installRoles(ctx); err != nil {
		return fmt.Errorf("installing the roles for services: %w", err)
	}
	return s.installDefaultProject(ctx)
}

// installCRD creates or upgrades one of our CRDs. One that somebody else
// installed, such as Argo CD, is left as it is: it has the same fields.
func installCRD(ctx context.Context, definitions dynamic.ResourceInterface, file string) error {
	data, err := crds.ReadFile(file)
	if err != nil {
		return err
	}
	var crd unstructured.Unstructured
	if err := yaml.Unmarshal(data, &crd.Object); err != nil {
		return err
	}
	crd.SetLabels(map[string]string{managedBy: "slipway"})

	existing, err := definitions.Get(ctx, crd.GetName(), metav1.GetOptions{})
	if err == nil && existing.GetLabels()[managedBy] != "slipway" {
		return nil
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	_, err = definitions.Apply(ctx, crd.GetName(), &crd, metav1.ApplyOptions{FieldManager: "slipway", Force: true})
	return err
}

// installDefaultProject also waits until the CRDs are served.
func (s *Store) installDefaultProject(ctx context.Context) error {
	var last error
	err := wait.PollUntilContextCancel(ctx, 25*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		if _, last = s.Apps.Client.List(ctx, metav1.ListOptions{Limit: 1}); last != nil {
			return false, ignoreNotFound(last)
		}
		if _, last = s.Sets.Client.List(ctx, metav1.ListOptions{Limit: 1}); last != nil {
			return false, ignoreNotFound(last)
		}
		if _, last = s.Projects.Client.Get(ctx, v1alpha1.DefaultProject, metav1.GetOptions{}); !apierrors.IsNotFound(last) {
			return true, last
		}
		_, last = s.Projects.Client.Create(ctx, &v1alpha1.AppProject{
			ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.DefaultProject},
			Spec: v1alpha1.AppProjectSpec{
				SourceRepos:              []string{"*"},
				Destinations:             []v1alpha1.ApplicationDestination{{Server: "*", Namespace: "*"}},
				ClusterResourceWhitelist: []v1alpha1.ClusterResourceRule{{Group: "*", Kind: "*"}},
			},
		}, metav1.CreateOptions{})
		if apierrors.IsAlreadyExists(last) {
			return true, nil
		}
		return last == nil, ignoreNotFound(last)
	})
	if err != nil {
		if last != nil {
			err = last
		}
		return fmt.Errorf("creating the default project: %w", err)
	}
	return nil
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
