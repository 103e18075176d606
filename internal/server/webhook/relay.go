package webhook

import (
	"context"
	"crypto/rand"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"

	"slipway.dev/slipway/internal/store"
)

// relay is the ConfigMap that carries a push from the replica which was told of it to the one which polls.
const relay = "slipway-last-push"

// Announce tells every replica that the repository with these URLs has changed.
func Announce(ctx context.Context, s *store.Store, urls []string) error {
	// The ID makes a second push to one repository a change too.
	notice := applycorev1.ConfigMap(relay, s.Namespace).WithData(map[string]string{"version": "1", "id": rand.Text(), "urls": strings.Join(urls, "\n")})
	_, err := s.Kube.CoreV1().ConfigMaps(s.Namespace).Apply(ctx, notice, metav1.ApplyOptions{FieldManager: "slipway", Force: true})
	return err
}

// Listen calls poke with the URLs of each push that any replica announces.
func Listen(s *store.Store, poke func(urls ...string)) (cancel func()) {
	return s.ConfigMaps.Subscribe(func(_, after *corev1.ConfigMap) {
		if after != nil && after.Name == relay {
			poke(strings.Split(after.Data["urls"], "\n")...)
		}
	})
}
