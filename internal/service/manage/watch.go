package manage

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

const (
	// watchPause joins the changes of a busy service into one listing.
	watchPause = 250 * time.Millisecond
	// watchRecheck bounds how late a watch learns of a new Application or of lost rights.
	watchRecheck = 5 * time.Second
)

// WatchServices calls each with all services, at once and after each change, until ctx ends or each fails.
func (s *Session) WatchServices(ctx context.Context, each func([]Service) error) error {
	server, err := s.manager.clientsOf(rest.ImpersonationConfig{})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// The server's own watch only says when to look. What the caller sees is listed with the caller's rights.
	changed := make(chan struct{}, 1)
	go func() {
		for ; ctx.Err() == nil; pause(ctx, time.Second, nil) {
			events, err := server.own.Services(metav1.NamespaceAll).Watch(ctx, metav1.ListOptions{})
			if err != nil {
				continue
			}
			for range events.ResultChan() {
				select {
				case changed <- struct{}{}:
				default:
				}
			}
		}
	}()
	var last []Service
	for first := true; ; first = false {
		now, err := s.Services(ctx)
		if err != nil {
			return err
		}
		if first || !slices.EqualFunc(last, now, func(a, b Service) bool { return a.ResourceVersion == b.ResourceVersion && a.Origin == b.Origin }) {
			if err := each(now); err != nil {
				return err
			}
		}
		last = now
		pause(ctx, watchPause, nil)
		pause(ctx, watchRecheck, changed)
	}
}

func pause(ctx context.Context, longest time.Duration, until <-chan struct{}) {
	select {
	case <-ctx.Done():
	case <-until:
	case <-time.After(longest):
	}
}
