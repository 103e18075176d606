//go:build linux

// Package loop drives the small controllers inside the supervisor. Each looks
// at all of its objects whenever any changes, so it has one writer and no queue.
package loop

import (
	"context"
	"log/slog"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"
)

const (
	period = 30 * time.Second // for changes on the host, which no watch reports
	retry  = 2 * time.Second
)

// Recorder returns a writer of events that works until ctx ends.
func Recorder(ctx context.Context, client kubernetes.Interface, component string) record.EventRecorder {
	broadcaster := record.NewBroadcaster(record.WithContext(ctx))
	broadcaster.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: client.CoreV1().Events("")})
	return broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: component})
}

// Run calls reconcile once the informers are filled, and after each change, until ctx ends.
func Run(ctx context.Context, name string, factory informers.SharedInformerFactory, reconcile func(context.Context) error, watched ...cache.SharedIndexInformer) error {
	changed := make(chan struct{}, 1)
	notify := func(any) {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	handler := cache.ResourceEventHandlerFuncs{AddFunc: notify, DeleteFunc: notify, UpdateFunc: func(_, now any) { notify(now) }}
	for _, informer := range watched {
		if _, err := informer.AddEventHandler(handler); err != nil {
			return err
		}
	}
	factory.Start(ctx.Done())
	factory.WaitForCacheSync(ctx.Done())
	for ctx.Err() == nil {
		wait := period
		if err := reconcile(ctx); err != nil && ctx.Err() == nil {
			slog.Warn("will try again", "controller", name, "error", err)
			wait = retry
		}
		select {
		case <-ctx.Done():
		case <-changed:
		case <-time.After(wait):
		}
	}
	return nil
}
