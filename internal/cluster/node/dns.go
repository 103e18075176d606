//go:build linux

package node

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreapply "k8s.io/client-go/applyconfigurations/core/v1"
	discoveryapply "k8s.io/client-go/applyconfigurations/discovery/v1"
	metaapply "k8s.io/client-go/applyconfigurations/meta/v1"
	"k8s.io/client-go/kubernetes"

	"slipway.dev/slipway/internal/cluster/datadir"
	"slipway.dev/slipway/internal/cluster/host"
	"slipway.dev/slipway/internal/cluster/pki"
	"slipway.dev/slipway/internal/cluster/supervisor"
)

// dnsAccount runs CoreDNS, which every pod can talk to. No distribution hands this number out.
var dnsAccount = datadir.Owner{UID: 60901, GID: 60901}

// DNSRules are the rights that CoreDNS needs.
var DNSRules = []rbacv1.PolicyRule{
	{APIGroups: []string{""}, Resources: []string{"services", "namespaces"}, Verbs: []string{"list", "watch"}},
	{APIGroups: []string{"discovery.k8s.io"}, Resources: []string{"endpointslices"}, Verbs: []string{"list", "watch"}},
}

func (n *Node) dns(folder *pki.Folder) (supervisor.Component, error) {
	own := &pki.Folder{Path: folder.Path, Owner: &dnsAccount}
	kubeconfig := own.Kubeconfig("coredns/client", n.Credentials.DNS)
	dir := filepath.Dir(kubeconfig)
	corefile := filepath.Join(dir, "Corefile")
	written := ""
	write := func() error {
		// CoreDNS reads the roots when its Corefile changes, and answers meanwhile.
		access, err := os.ReadFile(kubeconfig)
		if err != nil {
			return err
		}
		content := "# " + supervisor.Stamp(string(access)) + "\n" + n.corefile(kubeconfig, host.ReadResolver().Servers)
		if content == written {
			return nil
		}
		err = datadir.File{Data: []byte(content), Owner: &dnsAccount}.Write(corefile)
		if err == nil {
			written = content
		}
		return err
	}
	process := n.process(DNS, "-conf", corefile)
	var err error
	process.Path, err = host.Runnable(process.Path, dnsAccount, n.Dir.Path("run", DNS))
	process.User, process.Enter = &dnsAccount, host.Confine(dnsAccount, process.Path, dir)

	resolver := &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, netip.AddrPortFrom(n.Network.Address(), DNSPort).String())
	}}
	return supervisor.Component{
		Name:  DNS,
		Needs: n.Needs,
		Run:   func(ctx context.Context) error { return runRewriting(ctx, process, write) },
		Ready: func(ctx context.Context) error {
			_, err := resolver.LookupNetIP(ctx, "ip4", "kubernetes.default.svc."+n.Domain+".")
			return err
		},
	}, errors.Join(err, own.Err(), write(), os.Chmod(dir, 0o711))
}

// runRewriting keeps the Corefile in step with the host's resolvers, which change with the Wi-Fi network.
func runRewriting(ctx context.Context, process supervisor.Process, write func() error) error {
	ended := make(chan error)
	go func() { ended <- process.Run(ctx) }()
	for {
		select {
		case err := <-ended:
			return err
		case <-time.After(2 * time.Second):
			if err := write(); err != nil {
				slog.Warn("could not update cluster DNS", "error", err)
			}
		}
	}
}

// corefile forwards to the host's resolvers as they are: CoreDNS shares the
// host's network, so a loopback one works.
func (n *Node) corefile(kubeconfig string, upstream []netip.Addr) string {
	forward := ""
	for _, server := range upstream {
		// Forwarding to ourselves would loop, and CoreDNS takes at most 15.
		if server != n.Network.Ranges.DNSAddress() && server.Zone() == "" && len(forward) < 100 {
			forward += " " + server.String()
		}
	}
	if forward != "" {
		forward = "forward ." + forward
	}
	return fmt.Sprintf(`.:%d {
	bind %s
	errors
	reload 2s 1s
%[6]s
	kubernetes %[3]s in-addr.arpa {
		kubeconfig %[4]q
		pods insecure
		fallthrough in-addr.arpa
	}
	cache 30 {
		disable success %[3]s
		disable denial %[3]s
	}
	loadbalance
	%[5]s
}
`, DNSPort, n.Network.Address(), n.Domain, kubeconfig, forward, n.swarmNames())
}

// PublishDNS makes the Service kube-dns lead this node's pods to this node's CoreDNS, for as long as owner exists.
// It needs a manager's rights.
func (c Config) PublishDNS(ctx context.Context, client kubernetes.Interface, options metav1.ApplyOptions, owner *metaapply.OwnerReferenceApplyConfiguration) error {
	const name = "kube-dns"
	service := coreapply.ServiceSpec().WithClusterIP(c.Network.Ranges.DNSAddress().String()).
		WithInternalTrafficPolicy(corev1.ServiceInternalTrafficPolicyLocal)
	slice := discoveryapply.EndpointSlice(name+"-"+c.Name, metav1.NamespaceSystem).
		WithLabels(map[string]string{discoveryv1.LabelServiceName: name, discoveryv1.LabelManagedBy: "slipway.dev"}).
		WithOwnerReferences(owner).WithAddressType(discoveryv1.AddressTypeIPv4).
		WithEndpoints(discoveryapply.Endpoint().WithAddresses(c.Network.Address().String()).WithNodeName(c.Name))
	for _, port := range []struct {
		name     string
		protocol corev1.Protocol
	}{{"dns", corev1.ProtocolUDP}, {"dns-tcp", corev1.ProtocolTCP}} {
		service.WithPorts(coreapply.ServicePort().WithName(port.name).WithProtocol(port.protocol).WithPort(53))
		slice.WithPorts(discoveryapply.EndpointPort().WithName(port.name).WithProtocol(port.protocol).WithPort(DNSPort))
	}
	_, err := client.CoreV1().Services(metav1.NamespaceSystem).Apply(ctx,
		coreapply.Service(name, metav1.NamespaceSystem).WithLabels(map[string]string{"k8s-app": name}).WithSpec(service), options)
	if err == nil {
		_, err = client.DiscoveryV1().EndpointSlices(metav1.NamespaceSystem).Apply(ctx, slice, options)
	}
	return err
}
