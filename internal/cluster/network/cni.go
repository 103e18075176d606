//go:build linux

package network

import (
	"fmt"
	"net/netip"
)

// Plugins lists the CNI programs that CNIConfig needs.
var Plugins = []string{"bridge", "host-local", "loopback", "portmap"}

// CNIConfig returns the node's CNI configuration list. Addresses in use are recorded in leases.
//
// The routes for the subnet's two halves send even a neighbour's packets
// through the host. A reply from a Service's pod is then translated back
// without br_netfilter, a module that would change every bridge on the machine.
func (n Network) CNIConfig(leases string) string {
	lower := netip.PrefixFrom(n.Subnet.Addr(), subnetBits+1)
	upper := netip.PrefixFrom(offset(n.Subnet.Addr(), 128), subnetBits+1)
	return fmt.Sprintf(`{
  "cniVersion": "1.0.0",
  "name": "slipway",
  "plugins": [
    {
      "type": "bridge",
      "bridge": %q,
      "mtu": %d,
      "isGateway": true,
      "hairpinMode": true,
      "ipam": {
        "type": "host-local",
        "dataDir": %q,
        "ranges": [[{"subnet": %q, "gateway": %q}]],
        "routes": [{"dst": "0.0.0.0/0"}, {"dst": %q}, {"dst": %q}]
      }
    },
    {"type": "portmap", "backend": "nftables", "capabilities": {"portMappings": true}}
  ]
}
`, Bridge, n.MTU(), leases, n.Subnet, n.Address(), lower, upper)
}
