//go:build linux

package node

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"time"

	"slipway.dev/slipway/internal/cluster/pki"
	"slipway.dev/slipway/internal/cluster/supervisor"
)

func (n *Node) proxy(folder *pki.Folder) supervisor.Component {
	nodePorts := n.Network.Address().String() + "/32"
	health := ""
	if n.Conformance {
		health = "0.0.0.0:10256"
	}
	if n.Listen.IsUnspecified() || n.Conformance {
		nodePorts = "0.0.0.0/0"
	} else if n.Listen.IsGlobalUnicast() {
		nodePorts += "," + n.Listen.String() + "/32"
	}
	// Flags, because a configuration file cannot turn the plaintext ports off.
	process := n.process(Proxy,
		"--kubeconfig="+folder.Kubeconfig("kube-proxy/client", n.Credentials.Proxy),
		"--hostname-override="+n.Name,
		"--proxy-mode=nftables",
		"--cluster-cidr="+n.Network.Ranges.Pods.String(),
		"--nodeport-addresses="+nodePorts,
		"--healthz-bind-address="+health,
		"--metrics-bind-address=",
		fmt.Sprint("--oom-score-adj=", oomScore()),
		// Zero leaves the host's connection tracking as it is.
		"--conntrack-max-per-core=0",
		"--conntrack-tcp-timeout-established=0",
		"--conntrack-tcp-timeout-close-wait=0",
	)
	api := netip.AddrPortFrom(n.Network.Ranges.APIAddress(), 443).String()
	return supervisor.Component{Name: Proxy, Needs: []string{Kubelet}, Run: process.Run, Stamp: supervisor.Stamp(n.Credentials.Proxy.Trust), Ready: func(ctx context.Context) error {
		conn, err := (&net.Dialer{Timeout: 200 * time.Millisecond}).DialContext(ctx, "tcp", api)
		if err != nil {
			return fmt.Errorf("no Service answers yet: %w", err)
		}
		return conn.Close()
	}}
}
