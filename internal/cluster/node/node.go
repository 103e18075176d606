//go:build linux

// Package node describes to the supervisor what runs pods on one machine:
// containerd, kubelet, kube-proxy and CoreDNS.
//
// A node is given its credentials and holds no authority's key. containerd and
// kubelet share a mount namespace in which the folders that Kubernetes expects
// lead into the data folder, so the host sees none of the pods' mounts, and
// neither Docker nor another cluster on the same kernel is disturbed.
package node

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"slipway.dev/slipway/internal/cluster/datadir"
	"slipway.dev/slipway/internal/cluster/engine"
	"slipway.dev/slipway/internal/cluster/host"
	"slipway.dev/slipway/internal/cluster/network"
	"slipway.dev/slipway/internal/cluster/pki"
	"slipway.dev/slipway/internal/cluster/supervisor"
	"slipway.dev/slipway/internal/cluster/wireguard"
)

// The names of the components.
const (
	Firewall   = "firewall"
	Links      = "pod-links"
	Containerd = "containerd"
	Images     = "images"
	Kubelet    = "kubelet"
	Proxy      = "kube-proxy"
	DNS        = "coredns"
)

// The ports on the node's address.
const (
	KubeletPort = 10250
	DNSPort     = 10053 // not 53, which the host's own resolver may hold on every address
)

const (
	shim     = "containerd-shim-runc-v2"
	podGrace = 10 * time.Second
)

// Programs lists what a node needs of the engine.
var Programs = append([]string{Containerd, "ctr", shim, Kubelet, Proxy, DNS, "pause"}, network.Plugins...)

// Credentials are what a manager issues to a node.
type Credentials struct {
	Kubelet pki.Access `json:"kubelet"`
	Proxy   pki.Access `json:"proxy"`
	DNS     pki.Access `json:"dns"`
	Serving pki.Pair   `json:"serving"` // kubelet's, for the node's address
	Clients string     `json:"clients"` // the bundle that vouches for kubelet's callers
	// TokenEpoch rises when every pod needs a new token, which kubelet fetches when it starts.
	TokenEpoch int64 `json:"tokenEpoch,omitempty"`
}

// Config describes one node.
type Config struct {
	Dir         datadir.Dir
	Engine      engine.Engine
	Name        string
	Domain      string // of cluster DNS
	Network     network.Network
	Listen      netip.Addr // where node ports answer besides the node's address
	Registries  Registries
	ProxyEnv    []string // HTTP_PROXY and its kin, for pulling images
	Credentials Credentials
	Needs       []string // components after which the API server accepts the credentials

	Heartbeat   time.Duration // how often kubelet reports; upstream's default if zero
	Conformance bool          // kube-proxy listens where upstream's does
}

// Node is a host that has been prepared to run pods.
type Node struct {
	Config
	Snapshotter string
	Mesh        wireguard.Mesh // it lasts as long as the pods do
	mounts      *host.MountNamespace
}

// Prepare changes the host. Close and then Clean undo that; after an error, Clean alone does.
func Prepare(ctx context.Context, config Config) (*Node, error) {
	n := &Node{Config: config, Snapshotter: "overlayfs"}
	if err := n.Network.Setup(ctx); err != nil {
		return nil, err
	}
	if err := Cgroup(n.Dir).Create(); err != nil {
		return nil, err
	}
	if !host.CanOverlay(n.Dir.Path()) {
		n.Snapshotter = "native"
	}
	var err error
	if n.mounts, err = host.NewMountNamespace(n.mount); err != nil {
		return nil, fmt.Errorf("prepare the node's folders: %w", err)
	}
	return n, nil
}

// Close ends the node's tunnels and releases its mounts, which go once its last process has.
func (n *Node) Close() error { return errors.Join(n.Mesh.Close(), n.mounts.Close()) }

// Components writes the node's keys and configuration to the runtime folder and returns what to run.
func (n *Node) Components() ([]supervisor.Component, error) {
	folder := &pki.Folder{Path: n.Dir.Keys()}
	kubelet, kubeletErr := n.kubelet(folder)
	dns, dnsErr := n.dns(folder)
	return append([]supervisor.Component{
		{Name: Firewall, Run: n.Network.KeepAdmitted},
		{Name: Links, Run: network.KeepIPv4Only},
		n.containerd(folder), n.images(), kubelet, n.proxy(folder), dns,
	}, n.policy(folder)...), errors.Join(kubeletErr, dnsErr, folder.Err())
}

// Cgroup holds the pods of the node in dir.
func Cgroup(dir datadir.Dir) host.Cgroup { return host.Cgroup("slipway-" + dir.ID()) }

// Clean ends the pods and processes of dir and undoes Prepare. It needs no
// state, so it works the same after a crash. containerd must have stopped
// first, or it would record a Job that exits politely as having succeeded.
func Clean(ctx context.Context, dir datadir.Dir) error {
	Cgroup(dir).Terminate(ctx, podGrace)
	if err := errors.Join(supervisor.KillOrphans(ctx, dir), Cgroup(dir).Remove(ctx)); err != nil {
		return err
	}
	return network.Teardown(ctx, dir.ID())
}

func (n *Node) process(name string, args ...string) supervisor.Process {
	return supervisor.Process{Dir: n.Dir, Name: name, Path: n.Engine.Path(name), Args: append([]string{name}, args...)}
}
