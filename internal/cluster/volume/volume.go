//go:build linux

// Package volume gives claims of the default storage class a folder on the node of their pod.
//
// A folder is removed only once Kubernetes has released its volume and the
// volume's policy is Delete, and only if it is the one made for that volume.
package volume

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/record"

	"slipway.dev/slipway/internal/cluster/loop"
)

const (
	// Class is the name of the default storage class.
	Class       = "local"
	provisioner = "slipway.dev/local"

	// Kubernetes' own annotations, by which it talks to a provisioner.
	wantedProvisioner = "volume.kubernetes.io/storage-provisioner"
	selectedNode      = "volume.kubernetes.io/selected-node"
	provisionedBy     = "pv.kubernetes.io/provisioned-by"

	// ownerNode tells the nodes of a cluster apart, since their paths are alike.
	ownerNode = "slipway.dev/node"
)

// Rules are the rights that a Provisioner needs.
var Rules = []rbacv1.PolicyRule{
	{APIGroups: []string{""}, Resources: []string{"persistentvolumes"}, Verbs: []string{"get", "list", "watch", "create", "delete"}},
	{APIGroups: []string{""}, Resources: []string{"persistentvolumeclaims"}, Verbs: []string{"list", "watch"}},
	{APIGroups: []string{""}, Resources: []string{"events"}, Verbs: []string{"create", "patch"}},
	{APIGroups: []string{storagev1.GroupName}, Resources: []string{"storageclasses"}, Verbs: []string{"get"}},
}

// EnsureClass makes the default class. One that exists is left alone, so that an operator can choose another default.
func EnsureClass(ctx context.Context, client kubernetes.Interface) error {
	_, err := client.StorageV1().StorageClasses().Create(ctx, &storagev1.StorageClass{
		ObjectMeta:        metav1.ObjectMeta{Name: Class, Annotations: map[string]string{"storageclass.kubernetes.io/is-default-class": "true"}},
		Provisioner:       provisioner,
		VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
	}, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

// Provisioner serves one node.
type Provisioner struct {
	Client kubernetes.Interface
	Node   string
	Dir    string // holds a folder for each volume
}

// Run works until ctx ends.
func (p Provisioner) Run(ctx context.Context) error {
	factory := informers.NewSharedInformerFactory(p.Client, 0)
	claims, volumes := factory.Core().V1().PersistentVolumeClaims(), factory.Core().V1().PersistentVolumes()
	events := loop.Recorder(ctx, p.Client, provisioner)
	return loop.Run(ctx, "volumes", factory, func(ctx context.Context) error {
		allClaims, claimsErr := claims.Lister().List(labels.Everything())
		allVolumes, volumesErr := volumes.Lister().List(labels.Everything())
		errs := []error{claimsErr, volumesErr}
		for _, claim := range allClaims {
			if _, err := volumes.Lister().Get(volumeName(claim)); err != nil && p.wants(claim) {
				errs = append(errs, p.provision(ctx, claim, events))
			}
		}
		for _, volume := range allVolumes {
			if p.disposable(volume) {
				errs = append(errs, p.remove(ctx, volume.Name))
			}
		}
		return errors.Join(errs...)
	}, claims.Informer(), volumes.Informer())
}

func volumeName(claim *corev1.PersistentVolumeClaim) string { return "pvc-" + string(claim.UID) }

func (p Provisioner) wants(claim *corev1.PersistentVolumeClaim) bool {
	return claim.Spec.VolumeName == "" && claim.DeletionTimestamp == nil && claim.Spec.StorageClassName != nil &&
		claim.Annotations[wantedProvisioner] == provisioner && claim.Annotations[selectedNode] == p.Node
}

func unsupported(claim *corev1.PersistentVolumeClaim) string {
	switch spec := claim.Spec; {
	case spec.VolumeMode != nil && *spec.VolumeMode == corev1.PersistentVolumeBlock:
		return "volumeMode: Block"
	case spec.DataSource != nil || spec.DataSourceRef != nil:
		return "dataSource"
	case spec.Selector != nil:
		return "selector"
	}
	return ""
}

func (p Provisioner) provision(ctx context.Context, claim *corev1.PersistentVolumeClaim, events record.EventRecorder) error {
	if field := unsupported(claim); field != "" {
		events.Eventf(claim, corev1.EventTypeWarning, "ProvisioningFailed", "A local volume is a new, empty folder, so %s cannot be honoured; remove it or use another storage class", field)
		return nil
	}
	if err := p.create(ctx, claim); err != nil && !apierrors.IsAlreadyExists(err) {
		events.Event(claim, corev1.EventTypeWarning, "ProvisioningFailed", err.Error())
		return fmt.Errorf("make a volume for %s/%s: %w", claim.Namespace, claim.Name, err)
	}
	return nil
}

func (p Provisioner) create(ctx context.Context, claim *corev1.PersistentVolumeClaim) error {
	class, err := p.Client.StorageV1().StorageClasses().Get(ctx, *claim.Spec.StorageClassName, metav1.GetOptions{})
	if err != nil {
		return err
	}
	// Any user of the pod may write to it; the parent keeps the host's users out.
	path := filepath.Join(p.Dir, volumeName(claim))
	if err := os.MkdirAll(path, 0o700); err != nil {
		return err
	}
	if err := os.Chmod(path, 0o777); err != nil {
		return err
	}
	_, err = p.Client.CoreV1().PersistentVolumes().Create(ctx, &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: volumeName(claim), Annotations: map[string]string{provisionedBy: provisioner, ownerNode: p.Node}},
		Spec: corev1.PersistentVolumeSpec{
			StorageClassName:              class.Name,
			PersistentVolumeReclaimPolicy: *class.ReclaimPolicy,
			AccessModes:                   claim.Spec.AccessModes,
			Capacity:                      corev1.ResourceList{corev1.ResourceStorage: *claim.Spec.Resources.Requests.Storage()},
			ClaimRef:                      &corev1.ObjectReference{APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
			PersistentVolumeSource:        corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: path}},
			NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
				MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{p.Node}}},
			}}}},
		},
	}, metav1.CreateOptions{})
	return err
}

func (p Provisioner) disposable(volume *corev1.PersistentVolume) bool {
	return volume.Status.Phase == corev1.VolumeReleased &&
		volume.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete &&
		volume.Annotations[provisionedBy] == provisioner && volume.Annotations[ownerNode] == p.Node &&
		volume.Spec.Local != nil && volume.Spec.Local.Path == filepath.Join(p.Dir, volume.Name)
}

func (p Provisioner) remove(ctx context.Context, name string) error {
	// Not from the cache: somebody may have just changed the policy to save the data.
	volumes := p.Client.CoreV1().PersistentVolumes()
	volume, err := volumes.Get(ctx, name, metav1.GetOptions{})
	if err == nil && p.disposable(volume) {
		if err = os.RemoveAll(volume.Spec.Local.Path); err == nil {
			err = volumes.Delete(ctx, name, metav1.DeleteOptions{})
		}
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("remove the volume %s: %w", name, err)
	}
	return nil
}
