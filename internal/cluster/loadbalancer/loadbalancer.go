//go:build linux

// Package loadbalancer makes LoadBalancer Services answer on the node's addresses.
//
// It writes those addresses to a Service's status, and kube-proxy then carries
// the traffic in the kernel. Since that would hijack a port from any program on
// the host, such as sshd, it first binds each port itself and holds it. The same
// socket relays TCP from loopback, which kube-proxy cannot serve.
package loadbalancer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/record"

	"slipway.dev/slipway/internal/cluster/host"
	"slipway.dev/slipway/internal/cluster/loop"
	"slipway.dev/slipway/internal/cluster/network"
)

// Rules are the rights that a Balancer needs.
var Rules = []rbacv1.PolicyRule{
	{APIGroups: []string{""}, Resources: []string{"services"}, Verbs: []string{"list", "watch"}},
	{APIGroups: []string{""}, Resources: []string{"services/status"}, Verbs: []string{"update"}},
	{APIGroups: []string{""}, Resources: []string{"events"}, Verbs: []string{"create", "patch"}},
}

// Balancer serves one node.
type Balancer struct {
	Client   kubernetes.Interface
	Address  netip.Addr      // the node's
	Listen   netip.Addr      // loopback, one more address, or unspecified for all
	Reserved map[Port]string // the cluster's own ports and who has each, even while it restarts

	// In a cluster of several machines, Underlay is the one outside address that this node
	// publishes, and Foreign tells the addresses that other nodes publish in the same list.
	Underlay netip.Addr
	Foreign  func(netip.Addr) bool
}

type controller struct {
	Balancer
	events  record.EventRecorder
	held    map[Port]*hold
	refused map[types.UID]string // the last reason given, so that it is given once
}

type hold struct {
	service *corev1.Service
	sockets []io.Closer
	cancel  context.CancelFunc
}

// Run works until ctx ends.
func (b Balancer) Run(ctx context.Context) error {
	factory := informers.NewSharedInformerFactory(b.Client, 0)
	services := factory.Core().V1().Services()
	c := &controller{Balancer: b, events: loop.Recorder(ctx, b.Client, "slipway.dev/load-balancer"), held: map[Port]*hold{}}
	defer c.release(func(Port, *corev1.Service) bool { return true })
	return loop.Run(ctx, "load-balancer", factory, func(ctx context.Context) error {
		all, err := services.Lister().List(labels.Everything())
		if err != nil {
			return err
		}
		return c.reconcile(ctx, all)
	}, services.Informer())
}

func (c *controller) reconcile(ctx context.Context, services []*corev1.Service) error {
	c.release(func(port Port, holder *corev1.Service) bool {
		return !slices.ContainsFunc(services, func(s *corev1.Service) bool {
			return s.UID == holder.UID && ours(s) && slices.Contains(ports(s), port)
		})
	})
	holder := func(port Port) *corev1.Service {
		if h := c.held[port]; h != nil {
			return h.service
		}
		return nil
	}
	var errs []error
	refused, addresses := map[types.UID]string{}, c.ingress()
	for _, v := range plan(services, c.Reserved, holder, func(s *corev1.Service) error { return c.take(ctx, s) }) {
		ingress := addresses
		if v.refusal != nil {
			ingress, refused[v.service.UID] = nil, v.refusal.Error()
			c.release(func(_ Port, holder *corev1.Service) bool { return holder.UID == v.service.UID })
			if c.refused[v.service.UID] != v.refusal.Error() {
				c.events.Eventf(v.service, corev1.EventTypeWarning, "PortUnavailable", "%v; free it, or give this Service another port", v.refusal)
			}
		}
		errs = append(errs, c.publish(ctx, v.service, ingress))
	}
	c.refused = refused
	return errors.Join(errs...)
}

func (c *controller) take(ctx context.Context, service *corev1.Service) error {
	addresses := []netip.Addr{c.Address, c.Listen}
	if c.Listen.IsUnspecified() {
		addresses = []netip.Addr{c.Listen}
	}
	clusterIP, _ := netip.ParseAddr(service.Spec.ClusterIP)
	for _, port := range ports(service) {
		// kube-proxy holds a node port without a socket, and Go cannot bind SCTP.
		if c.held[port] != nil || port.Protocol == corev1.ProtocolSCTP {
			continue
		}
		ctx, cancel := context.WithCancel(ctx)
		h := &hold{service: service, cancel: cancel}
		for _, address := range addresses {
			socket, err := host.Listen(strings.ToLower(string(port.Protocol)), netip.AddrPortFrom(address, uint16(port.Number)))
			if err != nil {
				h.close()
				return err
			}
			h.sockets = append(h.sockets, socket)
			if listener, ok := socket.(net.Listener); ok {
				go network.Relay(ctx, listener, fromLoopback(netip.AddrPortFrom(clusterIP, uint16(port.Number))))
			}
		}
		c.held[port] = h
	}
	return nil
}

// fromLoopback relays nobody else, who would get round the Service's source ranges.
func fromLoopback(target netip.AddrPort) func(net.Conn) netip.AddrPort {
	return func(conn net.Conn) netip.AddrPort {
		if peer, ok := conn.RemoteAddr().(*net.TCPAddr); ok && peer.IP.IsLoopback() {
			return target
		}
		return netip.AddrPort{}
	}
}

func (c *controller) release(unwanted func(Port, *corev1.Service) bool) {
	for port, h := range c.held {
		if unwanted(port, h.service) {
			h.close()
			delete(c.held, port)
		}
	}
}

func (h *hold) close() {
	h.cancel()
	for _, socket := range h.sockets {
		_ = socket.Close()
	}
}

// ingress lists the addresses that others can reach first, since clients show the first.
func (c *controller) ingress() []corev1.LoadBalancerIngress {
	var addresses []netip.Addr
	if c.Underlay.IsValid() {
		addresses = append(addresses, c.Underlay)
	} else if c.Listen.IsUnspecified() {
		addresses = slices.DeleteFunc(network.HostAddresses(), func(a netip.Addr) bool { return a == c.Address })
	} else if !c.Listen.IsLoopback() {
		addresses = append(addresses, c.Listen)
	}
	var ingress []corev1.LoadBalancerIngress
	for _, address := range append(addresses, c.Address) {
		ingress = append(ingress, corev1.LoadBalancerIngress{IP: address.String(), IPMode: new(corev1.LoadBalancerIPModeVIP)})
	}
	return ingress
}

// share keeps the other nodes' entries and the present order, so that no two nodes take turns to write.
func share(present, own []corev1.LoadBalancerIngress, foreign func(netip.Addr) bool) []corev1.LoadBalancerIngress {
	has := func(list []corev1.LoadBalancerIngress, ip string) bool {
		return slices.ContainsFunc(list, func(entry corev1.LoadBalancerIngress) bool { return entry.IP == ip })
	}
	merged := slices.DeleteFunc(slices.Clone(present), func(entry corev1.LoadBalancerIngress) bool {
		address, _ := netip.ParseAddr(entry.IP)
		return !foreign(address) && !has(own, entry.IP)
	})
	for _, entry := range own {
		if !has(merged, entry.IP) {
			merged = append(merged, entry)
		}
	}
	return merged
}

func (c *controller) publish(ctx context.Context, service *corev1.Service, ingress []corev1.LoadBalancerIngress) error {
	if c.Underlay.IsValid() {
		ingress = share(service.Status.LoadBalancer.Ingress, ingress, c.Foreign)
	}
	if equality.Semantic.DeepEqual(service.Status.LoadBalancer.Ingress, ingress) {
		return nil
	}
	service = service.DeepCopy()
	service.Status.LoadBalancer.Ingress = ingress
	_, err := c.Client.CoreV1().Services(service.Namespace).UpdateStatus(ctx, service, metav1.UpdateOptions{})
	// Either way the watch brings the change, and with it another pass.
	if err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
		return fmt.Errorf("write the addresses of %s: %w", title(service), err)
	}
	return nil
}
