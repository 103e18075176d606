package wireguard

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"slipway.dev/slipway/internal/api/clusterapi"
)

// Notices follows the annotation of every Node.
type Notices struct {
	informer cache.SharedIndexInformer
	stop     context.CancelFunc
}

// posted is all that is kept of a Node.
type posted struct {
	metav1.ObjectMeta
	text   string
	notice Notice // empty if text is none
}

// Watch returns at once, and calls changed after each change until ctx ends or Stop is called.
func Watch(ctx context.Context, client kubernetes.Interface, changed func()) *Notices {
	informer := cache.NewSharedIndexInformer(cache.NewListWatchFromClient(client.CoreV1().RESTClient(), "nodes", "", fields.Everything()), new(corev1.Node), 0, nil)
	// These fail only on an informer that has been started.
	_ = informer.SetTransform(func(object any) (any, error) {
		node, ok := object.(*corev1.Node)
		if !ok {
			return object, nil
		}
		p := &posted{ObjectMeta: metav1.ObjectMeta{Name: node.Name, ResourceVersion: node.ResourceVersion}, text: node.Annotations[Annotation]}
		p.notice, _ = ParseNotice(p.text) // Survey tells the operator
		return p, nil
	})
	notify := func(any) { changed() }
	_, _ = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: notify, DeleteFunc: notify, UpdateFunc: func(_, now any) { notify(now) }})
	ctx, stop := context.WithCancel(ctx)
	go informer.RunWithContext(ctx)
	return &Notices{informer, stop}
}

// Stop ends the watch.
func (n *Notices) Stop() { n.stop() }

// Filled reports whether every Node has been read.
func (n *Notices) Filled() bool { return n.informer.HasSynced() }

// Of returns a member's annotation, and the keys in it if the member signed it.
func (n *Notices) Of(name string, nodeKey clusterapi.Fingerprint) (annotation string, keys []Key) {
	item, _, _ := n.informer.GetStore().GetByKey(name)
	p, ok := item.(*posted)
	if !ok {
		return "", nil
	}
	if p.notice.IsFrom(name, nodeKey) {
		keys = p.notice.Keys
	}
	return p.text, keys
}
