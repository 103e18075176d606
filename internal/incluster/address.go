package incluster

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

const withoutBalancer = "if the cluster has no load balancers, install again with --service-type ClusterIP or NodePort"

// awaitAddress returns the host name or IP address that the Service's load balancer is given.
func awaitAddress(ctx context.Context, kube kubernetes.Interface, namespace string, progress io.Writer) (string, error) {
	for first := true; ; first = false {
		service, err := kube.CoreV1().Services(namespace).Get(ctx, Name, metav1.GetOptions{})
		if err != nil && ctx.Err() == nil {
			return "", fmt.Errorf("reading the Service: %w", err)
		} else if err == nil && len(service.Status.LoadBalancer.Ingress) > 0 {
			given := service.Status.LoadBalancer.Ingress[0]
			return cmp.Or(given.Hostname, given.IP), nil
		} else if first {
			fmt.Fprintf(progress, "the pods serve; waiting for the Service's address (%s)\n", withoutBalancer)
		}
		select {
		case <-ctx.Done():
			return "", fmt.Errorf("the pods serve, but the Service %s/%s has no address; %s%s", namespace, Name, withoutBalancer, serviceEvents(ctx, kube, namespace))
		case <-time.After(time.Second):
		}
	}
}

// serviceEvents gives a line for each of the last events. It outlasts ctx, whose end it explains.
func serviceEvents(ctx context.Context, kube kubernetes.Interface, namespace string) string {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	events, err := kube.CoreV1().Events(namespace).List(ctx, metav1.ListOptions{FieldSelector: "involvedObject.kind=Service,involvedObject.name=" + Name})
	if err != nil {
		return ""
	}
	var lines strings.Builder
	for _, event := range events.Items[max(0, len(events.Items)-5):] {
		fmt.Fprintf(&lines, "\n  %s %s: %s", event.Type, event.Reason, strings.TrimSpace(event.Message))
	}
	return lines.String()
}
