//go:build linux

package network

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"slipway.dev/slipway/internal/cluster/host"
)

const (
	ownTable      = "slipway"
	proxyTable    = "kube-proxy"
	policyTable   = "kube-router-filter-ipv4"
	hostPortTable = "cni_hostport"
)

// rules returns the cluster's own table.
func (n Network) rules(turnedOnForwarding bool) string {
	// The machine was no router before, and must not become one for its neighbours.
	// Bridges stay open for a Docker or libvirt that starts later.
	forward, across := "", quoted(crossLinks)
	if turnedOnForwarding {
		forward = `meta iifkind "bridge" accept; meta oifkind "bridge" accept; iifname { ` + across + ` } accept; oifname { ` + across + ` } accept; drop`
	}
	return strings.NewReplacer("TABLE", ownTable, "BRIDGE", Bridge, "ACROSS", across, "FORWARD", forward,
		"PODS", n.Ranges.Pods.String(), "SERVICES", n.Ranges.Services.String()).Replace(`
table ip TABLE {
	chain private {
		type filter hook prerouting priority raw
		iifname != { "lo", "BRIDGE", ACROSS } ip daddr { PODS, SERVICES } drop comment "a neighbour may not route to the cluster"
		iifname { "BRIDGE", ACROSS } ip daddr 127.0.0.0/8 drop comment "a pod may not reach the loopback of the host"
	}
	chain transit {
		type filter hook forward priority filter
		FORWARD
	}
	chain redirects {
		type filter hook output priority filter
		oifname "BRIDGE" icmp type redirect drop comment "pods must keep talking through the host"
		icmp type destination-unreachable icmp code port-unreachable oifname != "lo" ct reply ip saddr PODS drop comment "a policy drops, so that a pod that it does not know yet tries again"
	}
	chain outbound {
		type nat hook postrouting priority srcnat
		ip saddr PODS oifname != { "lo", "BRIDGE", ACROSS } masquerade
	}
}
`)
}

func removeRules(ctx context.Context, found record) error {
	tables := []string{"ip " + ownTable, "ip " + proxyTable, "ip6 " + proxyTable, "ip " + policyTable}
	if !found.HostPorts {
		tables = append(tables, "ip "+hostPortTable, "ip6 "+hostPortTable)
	}
	for _, table := range tables {
		// Deleting a table that is not there is an error; adding one that is, is not.
		if err := nft(ctx, fmt.Sprintf("add table %s\ndelete table %[1]s\n", table)); err != nil && !strings.HasPrefix(table, "ip6") {
			return err
		}
	}
	return revoke(ctx)
}

type chain struct {
	Family string `json:"family"`
	Table  string `json:"table"`
	Name   string `json:"name"`
	Hook   string `json:"hook"`
	Policy string `json:"policy"`
}

func (c chain) String() string { return c.Family + " " + c.Table + " " + c.Name }

func listChains(ctx context.Context) ([]chain, error) {
	out, err := host.Run(ctx, "", "nft", "--json", "list", "chains")
	if err != nil {
		return nil, err
	}
	var listing struct {
		Objects []struct {
			Chain *chain `json:"chain"`
		} `json:"nftables"`
	}
	if err := json.Unmarshal(out, &listing); err != nil {
		return nil, fmt.Errorf("read nft's list of chains: %w", err)
	}
	var chains []chain
	for _, object := range listing.Objects {
		if object.Chain != nil {
			chains = append(chains, *object.Chain)
		}
	}
	return chains, nil
}

func nft(ctx context.Context, script string) error {
	_, err := host.Run(ctx, script, "nft", "--file", "-")
	return err
}
