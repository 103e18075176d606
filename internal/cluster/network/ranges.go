//go:build linux

// Package network gives pods their addresses and their way out of the machine.
//
// The node's address is the first of its pod subnet, on a bridge of its own,
// so it does not depend on any network that the machine joins. The bridge is
// made first and removed last, and its alias records who owns it and what was
// changed: that record lasts exactly as long as the changes do.
package network

import (
	"errors"
	"fmt"
	"iter"
	"net"
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"slipway.dev/slipway/internal/cluster/host"
)

// subnetBits is the size of one node's share of the pod range.
const subnetBits = 24

// Ranges are a cluster's IPv4 addresses.
type Ranges struct {
	Pods     netip.Prefix `json:"pods"`
	Services netip.Prefix `json:"services"`
}

// candidates avoid the defaults of Docker, NetworkManager's hotspots and other Kubernetes installers.
var candidates = []string{
	"10.212.0.0/16", "10.213.0.0/16", "10.166.0.0/16", "10.167.0.0/16",
	"172.29.0.0/16", "172.30.0.0/16", "100.108.0.0/16", "100.109.0.0/16",
}

// FirstSubnet is the pod subnet of a cluster's first node.
func (r Ranges) FirstSubnet() netip.Prefix { return netip.PrefixFrom(r.Pods.Addr(), subnetBits) }

// Subnets gives each node's share of the pod range, in order.
func (r Ranges) Subnets() iter.Seq[netip.Prefix] {
	return func(yield func(netip.Prefix) bool) {
		for first := r.Pods.Addr(); r.Pods.Contains(first) && yield(netip.PrefixFrom(first, subnetBits)); {
			first = offset(first, 255).Next()
		}
	}
}

// APIAddress is the address of the Service "kubernetes".
func (r Ranges) APIAddress() netip.Addr { return r.Services.Addr().Next() }

// DNSAddress is the address of cluster DNS: by custom, the tenth.
func (r Ranges) DNSAddress() netip.Addr { return offset(r.Services.Addr(), 10) }

func offset(address netip.Addr, by byte) netip.Addr {
	bytes := address.As4()
	bytes[3] += by
	return netip.AddrFrom4(bytes)
}

// Validate checks those of the ranges that are set.
func (r Ranges) Validate() error {
	for _, prefix := range []netip.Prefix{r.Pods, r.Services} {
		switch {
		case !prefix.IsValid():
		case !prefix.Addr().Is4() || !prefix.Addr().IsGlobalUnicast() || prefix.Bits() < 12 || prefix.Bits() > subnetBits:
			return fmt.Errorf("%s cannot be used: give an IPv4 range between /12 and /%d, such as %s", prefix, subnetBits, candidates[0])
		case prefix != prefix.Masked():
			return fmt.Errorf("%s is not the start of a range; did you mean %s?", prefix, prefix.Masked())
		}
	}
	if r.Pods.Overlaps(r.Services) {
		return fmt.Errorf("the pod range %s overlaps the service range %s", r.Pods, r.Services)
	}
	return nil
}

// Use is a range that the host already reaches.
type Use struct {
	Prefix netip.Prefix
	By     string
}

// Uses lists the host's routes, in every table, and its DNS servers.
func Uses() ([]Use, error) {
	routes, err := netlink.RouteListFiltered(netlink.FAMILY_V4, &netlink.Route{Table: unix.RT_TABLE_UNSPEC}, netlink.RT_FILTER_TABLE)
	if err != nil && !errors.Is(err, netlink.ErrDumpInterrupted) {
		return nil, fmt.Errorf("list the machine's routes: %w", err)
	}
	var uses []Use
	for _, route := range routes {
		// Anything wider than /8 is a default route, or a VPN's stand-in for one.
		prefix, err := netip.ParsePrefix(route.Dst.String())
		if err != nil || prefix.Bits() < 8 {
			continue
		}
		by := "a route"
		if link, err := net.InterfaceByIndex(route.LinkIndex); err == nil {
			by = link.Name
		}
		if by != Bridge && !slices.Contains(crossLinks, by) {
			uses = append(uses, Use{prefix, by})
		}
	}
	for _, server := range host.ReadResolver().Servers {
		uses = append(uses, Use{netip.PrefixFrom(server, server.BitLen()), "a DNS server"})
	}
	return uses, nil
}

// Fill gives each range that is not set the first candidate that clashes with nothing.
func (r Ranges) Fill(uses []Use) (Ranges, error) {
	for _, prefix := range []*netip.Prefix{&r.Pods, &r.Services} {
		for _, text := range candidates {
			candidate := netip.MustParsePrefix(text)
			if !prefix.IsValid() && clash(candidate, uses) == nil && !candidate.Overlaps(r.Pods) && !candidate.Overlaps(r.Services) {
				*prefix = candidate
			}
		}
		if !prefix.IsValid() {
			return r, errors.New("this machine already reaches every default address range; choose free ones with --pod-range and --service-range")
		}
	}
	return r, nil
}

// Clash returns an error if one of the ranges is in use.
func (r Ranges) Clash(uses []Use) error {
	if err := clash(r.Pods, uses); err != nil {
		return fmt.Errorf("the pod range %w", err)
	}
	if err := clash(r.Services, uses); err != nil {
		return fmt.Errorf("the service range %w", err)
	}
	return nil
}

func clash(prefix netip.Prefix, uses []Use) error {
	for _, use := range uses {
		if use.Prefix.Overlaps(prefix) {
			return fmt.Errorf("%s overlaps %s, used by %s", prefix, use.Prefix, use.By)
		}
	}
	return nil
}

// DefaultAddress is the one from which this machine reaches the world, else its first, else none.
func DefaultAddress() netip.Addr {
	// Only the routing table is asked, about an address that is kept for documentation.
	if routes, err := netlink.RouteGet(net.IPv4(203, 0, 113, 1)); err == nil && len(routes) > 0 {
		if address, ok := netip.AddrFromSlice(routes[0].Src); ok {
			return address.Unmap()
		}
	}
	return append(HostAddresses(), netip.Addr{})[0]
}

// HostAddresses lists the machine's IPv4 addresses that others might reach it by.
func HostAddresses() []netip.Addr {
	assigned, _ := net.InterfaceAddrs()
	var addresses []netip.Addr
	for _, entry := range assigned {
		if prefix, err := netip.ParsePrefix(entry.String()); err == nil && prefix.Addr().Is4() && prefix.Addr().IsGlobalUnicast() {
			addresses = append(addresses, prefix.Addr())
		}
	}
	return addresses
}
