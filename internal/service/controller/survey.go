package controller

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"slipway.dev/slipway/internal/api/slipway"
	"slipway.dev/slipway/internal/service/orchestrate"
	"slipway.dev/slipway/internal/service/placement"
	"slipway.dev/slipway/internal/service/pod"
)

// clusterDNS is read now and then, since it all but never changes.
type clusterDNS struct {
	address, domain string
	read            time.Time
}

var searchedDomain = regexp.MustCompile(`(?m)^search .*\ssvc\.(\S+)`)

func ownNode(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.RuntimeHandlers, func(h corev1.NodeRuntimeHandler) bool { return h.Name == pod.RuntimeClass })
}

func (c *controller) ownCluster() bool {
	return slices.ContainsFunc(list[*corev1.Node](c.nodes, ""), ownNode)
}

// survey reads the cluster's nodes and what it can honour.
func (p *pass) survey(ctx context.Context) error {
	for _, node := range list[*corev1.Node](p.controller.nodes, "") {
		p.nodes = append(p.nodes, placement.NodeOf(node))
	}
	slices.SortFunc(p.nodes, func(a, b placement.Node) int { return cmp.Compare(a.Name, b.Name) })

	p.mutex.Lock()
	dns := p.dns
	p.mutex.Unlock()
	if time.Since(dns.read) > time.Minute {
		service, err := p.kube.CoreV1().Services(metav1.NamespaceSystem).Get(ctx, "kube-dns", metav1.GetOptions{})
		if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("looking for cluster DNS: %w", err)
		}
		dns = clusterDNS{domain: "cluster.local", read: time.Now()}
		if err == nil && net.ParseIP(service.Spec.ClusterIP) != nil {
			dns.address = service.Spec.ClusterIP
		}
		// Only a server in a pod is told the cluster's domain.
		if conf, err := os.ReadFile("/etc/resolv.conf"); err == nil && os.Getenv("KUBERNETES_SERVICE_HOST") != "" {
			if found := searchedDomain.FindSubmatch(conf); found != nil {
				dns.domain = strings.TrimSuffix(string(found[1]), ".")
			}
		}
		p.mutex.Lock()
		p.dns = dns
		p.mutex.Unlock()
	}
	p.cluster = pod.Cluster{Own: p.ownCluster(), DNS: dns.address, Domain: dns.domain}
	return nil
}

func (c *controller) history() int {
	if settings, ok := get[*unstructured.Unstructured](c.settings, "", "default"); ok {
		if limit, set, _ := unstructured.NestedInt64(settings.Object, "spec", "taskHistoryLimit"); set {
			return int(limit)
		}
	}
	return orchestrate.DefaultHistory
}

func (p *pass) loads() placement.Loads {
	loads := placement.Loads{}
	for _, other := range list[*slipway.StackService](p.services, "") {
		for _, task := range other.Status.Tasks {
			if other.UID != p.service.UID && task.Node != "" && !task.State.Ended() {
				loads.Of(task.Node).Add(other.Status.Template(task.Template))
			}
		}
	}
	for _, node := range p.nodes {
		loads.Of(node.Name).HasVolumes = slices.ContainsFunc(p.service.Status.Current.Task.Container.Mounts, func(mount slipway.Mount) bool {
			_, exists := get[metav1.Object](p.claims, p.key.namespace, pod.ClaimName(mount.Source, node.Name))
			return exists && mount.Claimed()
		})
	}
	return loads
}

// missing names a network or file that the current spec needs and that is not there. It copies the files that are.
func (p *pass) missing(ctx context.Context) (string, error) {
	status := &p.service.Status
	for _, attachment := range status.Current.Task.Networks {
		if _, exists := get[*slipway.StackNetwork](p.networks, p.key.namespace, attachment.Network); !exists && attachment.Network != slipway.HostNetwork {
			return fmt.Sprintf("network %s does not exist in namespace %s", attachment.Network, p.key.namespace), nil
		}
	}
	return p.copyFiles(ctx, new(orchestrate.TemplateOf(status.Current, status.Followed)))
}

// awaited names the first dependency that is not far enough.
func (p *pass) awaited() string {
	for _, dependency := range p.service.Status.Current.DependsOn {
		other, exists := get[*slipway.StackService](p.services, p.key.namespace, dependency.Service)
		if !exists {
			if dependency.Optional {
				continue
			}
			return "waiting for service " + dependency.Service + ", which does not exist"
		}
		status, condition := &other.Status, cmp.Or(dependency.Condition, slipway.DependencyStarted)
		met := status.Phase == slipway.PhaseComplete || dependency.Optional && status.Phase == slipway.PhaseFailed
		switch condition {
		case slipway.DependencyHealthy:
			met = met || status.Running > 0 && status.Running >= status.Desired || status.Phase == slipway.PhaseRunning
		case slipway.DependencyStarted:
			met = met || status.Phase == slipway.PhaseRunning ||
				slices.ContainsFunc(status.Tasks, func(t slipway.Task) bool { return t.ContainerID != "" })
		}
		if !met || !other.Observed() {
			return fmt.Sprintf("waiting for service %s to be %s", other.Spec.Name, condition)
		}
	}
	return ""
}

// followed gives the template of each dependency with restart that is at rest.
func (p *pass) followed() map[string]string {
	followed := map[string]string{}
	spec, _ := p.service.Specs()
	for _, dependency := range spec.DependsOn {
		other, exists := get[*slipway.StackService](p.services, p.key.namespace, dependency.Service)
		if dependency.Restart && exists && other.Observed() && (other.Status.Phase == slipway.PhaseRunning || other.Status.Phase == slipway.PhaseComplete) {
			followed[dependency.Service] = orchestrate.TemplateOf(other.Status.Current, 0).Name
		}
	}
	return followed
}
