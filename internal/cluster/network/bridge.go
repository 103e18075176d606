//go:build linux

package network

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"

	"github.com/vishvananda/netlink"

	"slipway.dev/slipway/internal/cluster/host"
)

// Bridge is the link that joins a node's pods.
const Bridge = "slipway0"

const (
	recordVersion = 1
	forwarding    = "/proc/sys/net/ipv4/ip_forward"
	redirects     = "/proc/sys/net/ipv4/conf/all/accept_redirects" // the kernel resets it whenever forwarding changes
)

// Network is one node's share of the cluster's network.
type Network struct {
	Owner  string // the data folder's ID
	Ranges Ranges
	Subnet netip.Prefix // within Ranges.Pods
	// Underlay is the address at which other machines reach this one. A one-machine cluster has none, and no overlay.
	Underlay netip.Addr
}

// Address is the node's own.
func (n Network) Address() netip.Addr { return n.Subnet.Addr().Next() }

// record is the bridge's alias.
type record struct {
	Version    int    `json:"version"`
	Owner      string `json:"owner"`
	Forwarding string `json:"forwarding"` // the sysctls as they were found
	Redirects  string `json:"redirects"`
	HostPorts  bool   `json:"hostPorts"` // another runtime had made the port mapper's table
}

// Check returns an error if something else runs pods in this network namespace.
func Check(ctx context.Context, owner string) error {
	if link, found, err := findBridge(); err != nil {
		return err
	} else if link != nil && found.Owner != owner {
		return fmt.Errorf("the link %s belongs to another Slipway cluster; stop that one with 'slipway down --data-dir DIR', or pass --no-node", Bridge)
	}
	if host.Program("nft") == "" {
		return nil // reported by host.CheckPrograms
	}
	chains, err := listChains(ctx)
	if err != nil {
		return fmt.Errorf("the kernel's nftables cannot be used (%w); load the module nf_tables, or pass --no-node", err)
	}
	if slices.ContainsFunc(chains, func(c chain) bool { return c.Table == proxyTable || c.Name == "KUBE-SERVICES" }) {
		return errors.New("another Kubernetes has firewall rules on this machine, and the two would undo each other's; stop it and reboot, or pass --no-node")
	}
	return nil
}

// Advice lists what works but is worth knowing about the host's network.
func Advice(ctx context.Context) []string {
	var advice []string
	if dockerRuns() {
		advice = append(advice, "Docker is on this machine. The cluster runs beside it with images of its own; copy one with: docker save IMAGE | sudo slipway image import -")
	}
	if chains, _ := listChains(ctx); slices.ContainsFunc(chains, func(c chain) bool { return c.Table == "firewalld" }) {
		advice = append(advice, "firewalld will reject the pods' traffic until you run: sudo firewall-cmd --zone=trusted --add-interface="+Bridge)
	}
	return advice
}

func dockerRuns() bool {
	_, err := net.InterfaceByName("docker0")
	return err == nil
}

// Setup makes the bridge, its routes and its firewall. Teardown undoes it, also after an error.
func (n Network) Setup(ctx context.Context) error {
	chains, err := listChains(ctx)
	if err != nil {
		return err
	}
	found := record{
		Version:    recordVersion,
		Owner:      n.Owner,
		Forwarding: readSysctl(forwarding),
		Redirects:  readSysctl(redirects),
		HostPorts:  slices.ContainsFunc(chains, func(c chain) bool { return c.Table == hostPortTable }),
	}
	if err := n.addBridge(found); err != nil {
		return fmt.Errorf("set up the bridge %s: %w", Bridge, err)
	}
	if err := nft(ctx, n.rules(found.Forwarding == "0")+n.overlayRules()); err != nil {
		return err
	}
	if n.Underlay.IsValid() {
		if err := n.addOverlay(); err != nil {
			return fmt.Errorf("set up the overlay %s: %w", Overlay, err)
		}
	}
	if found.Forwarding == "0" {
		if err := os.WriteFile(forwarding, []byte("1"), 0); err != nil {
			return fmt.Errorf("turn on forwarding for pods: %w", err)
		}
	}
	return n.Admit(ctx)
}

func (n Network) addBridge(found record) error {
	alias, err := json.Marshal(found)
	if err != nil {
		return err
	}
	// Without a fixed hardware address, a bridge takes a new one as pods come and go.
	bridge := &netlink.Bridge{LinkAttrs: netlink.NewLinkAttrs()}
	bridge.Name, bridge.HardwareAddr = Bridge, append(net.HardwareAddr{0x02, 0x53}, n.Address().AsSlice()...)
	if err := netlink.LinkAdd(bridge); err != nil {
		return err
	}
	if err := netlink.LinkSetAlias(bridge, string(alias)); err != nil {
		return errors.Join(err, netlink.LinkDel(bridge))
	}
	disableIPv6(Bridge)
	if err := netlink.AddrAdd(bridge, &netlink.Addr{IPNet: ipNet(n.Address(), n.Subnet.Bits())}); err != nil {
		return err
	}
	if err := netlink.LinkSetUp(bridge); err != nil {
		return err
	}
	// The host routes a packet before kube-proxy's rules see it, and may have no default route.
	services := n.Ranges.Services
	return netlink.RouteAdd(&netlink.Route{
		LinkIndex: bridge.Index, Dst: ipNet(services.Addr(), services.Bits()), Src: n.Address().AsSlice(), Scope: netlink.SCOPE_LINK,
	})
}

// Teardown undoes owner's Setup, and what kube-proxy and the CNI plugins added
// to it. If the bridge is not owner's, it does nothing.
func Teardown(ctx context.Context, owner string) error {
	bridge, found, err := findBridge()
	if err != nil || bridge == nil || found.Owner != owner {
		return err
	}
	// A Docker that started after us found forwarding on, and relies on it.
	if found.Forwarding == "0" && !dockerRuns() {
		if err := errors.Join(os.WriteFile(forwarding, []byte("0"), 0), os.WriteFile(redirects, []byte(found.Redirects), 0)); err != nil {
			return fmt.Errorf("turn forwarding off again: %w", err)
		}
	}
	if err := removeRules(ctx, found); err != nil {
		return err
	}
	links, err := netlink.LinkList()
	if err != nil && !errors.Is(err, netlink.ErrDumpInterrupted) {
		return err
	}
	for _, link := range links {
		// It would go with its pod's namespace, but the kernel frees those at leisure.
		if (link.Attrs().MasterIndex == bridge.Attrs().Index && link.Type() == "veth") || slices.Contains(crossLinks, link.Attrs().Name) {
			_ = netlink.LinkDel(link)
		}
	}
	if err := netlink.LinkDel(bridge); err != nil {
		return fmt.Errorf("remove the bridge %s: %w", Bridge, err)
	}
	return nil
}

func findBridge() (netlink.Link, record, error) {
	var found record
	link, err := netlink.LinkByName(Bridge)
	if errors.As(err, new(netlink.LinkNotFoundError)) {
		return nil, found, nil
	} else if err != nil {
		return nil, found, fmt.Errorf("look for the bridge %s: %w", Bridge, err)
	}
	_ = json.Unmarshal([]byte(link.Attrs().Alias), &found) // any other alias means another owner
	return link, found, nil
}

func readSysctl(path string) string {
	value, _ := os.ReadFile(path)
	return strings.TrimSpace(string(value))
}

func ipNet(address netip.Addr, bits int) *net.IPNet {
	return &net.IPNet{IP: address.AsSlice(), Mask: net.CIDRMask(bits, address.BitLen())}
}
