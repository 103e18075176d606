package controller

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	kubecache "k8s.io/client-go/tools/cache"

	"slipway.dev/slipway/internal/api/v1alpha1"
)

// strayGrace is how long another server gets to take up an Application of its own namespace.
const strayGrace = 10 * time.Second

// reportStrays says, until ctx ends, when an Application is put in another
// namespace and nobody reconciles it. Argo CD's examples all say "namespace:
// argocd", and would otherwise do nothing in silence.
func (c *controller) reportStrays(ctx context.Context) {
	elsewhere := kubecache.NewListWatchFromClient(c.store.REST, "applications", metav1.NamespaceAll, fields.OneTermNotEqualSelector("metadata.namespace", c.store.Namespace))
	informer := kubecache.NewSharedInformer(elsewhere, &v1alpha1.Application{}, 0)
	// These fail only on an informer that has started.
	_ = informer.SetTransform(func(item any) (any, error) {
		app, ok := item.(*v1alpha1.Application)
		if !ok {
			return item, nil
		}
		slim := &v1alpha1.Application{ObjectMeta: metav1.ObjectMeta{Name: app.Name, Namespace: app.Namespace, UID: app.UID, ResourceVersion: app.ResourceVersion}}
		slim.Status.Sync.Status = app.Status.Sync.Status
		return slim, nil
	})
	// A server that may read only its own namespace simply gives no such hints.
	_ = informer.SetWatchErrorHandler(func(*kubecache.Reflector, error) {})
	_, _ = informer.AddEventHandler(kubecache.ResourceEventHandlerFuncs{AddFunc: func(item any) {
		time.AfterFunc(strayGrace, func() {
			current, _, _ := informer.GetStore().Get(item)
			if app, ok := current.(*v1alpha1.Application); ok && app.Status.Sync.Status == "" && ctx.Err() == nil {
				c.Log.Warn("an Application is outside the server's namespace, and is not reconciled", "app", app.Name, "namespace", app.Namespace)
				c.announce(app, corev1.EventTypeWarning, "WrongNamespace", fmt.Sprintf("Slipway reconciles Applications in namespace %s only: set metadata.namespace to that", c.store.Namespace))
			}
		})
	}})
	informer.RunWithContext(ctx)
}
