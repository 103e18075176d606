//go:build linux

// Package controlplane describes a manager's components to the supervisor:
// etcd, the API server, the controller manager and the scheduler.
//
// Every port speaks TLS and every component has an identity of its own. No
// credential carries system:masters: the supervisor's first rights come from a
// policy file, and it grants all others through RBAC.
package controlplane

import (
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"

	"slipway.dev/slipway/internal/api/clusterapi"
	"slipway.dev/slipway/internal/cluster/datadir"
	"slipway.dev/slipway/internal/cluster/engine"
	"slipway.dev/slipway/internal/cluster/pki"
	"slipway.dev/slipway/internal/cluster/supervisor"
)

// The names of the components.
const (
	Etcd              = "etcd"
	Authorizer        = "authorizer" // refuses the machines that were removed
	APIServer         = "kube-apiserver"
	Roles             = "roles" // ready once every identity has its rights
	ControllerManager = "kube-controller-manager"
	Scheduler         = "kube-scheduler"
)

// Domain is the suffix of the cluster's DNS names.
const Domain = "cluster.local"

// Programs lists what a control plane needs of the engine.
var Programs = []string{Etcd, APIServer, ControllerManager, Scheduler}

var loopback = netip.MustParseAddr("127.0.0.1")

// Ports are the TCP ports of a control plane.
type Ports struct {
	API, Etcd, EtcdPeer, ControllerManager, Scheduler uint16
	// Authorizer is where the API server asks whether a machine is still a member. If it is 0, nobody is asked.
	Authorizer uint16
}

// DefaultPorts are upstream's, but for the last.
var DefaultPorts = Ports{API: 6443, Etcd: 2379, EtcdPeer: 2380, ControllerManager: 10257, Scheduler: 10259, Authorizer: 10261}

// Config describes one manager.
type Config struct {
	Dir    datadir.Dir
	Engine engine.Engine
	Keys   *pki.Keyring
	Name   string // of this machine, as an etcd member
	Ports  Ports

	Bind         netip.Addr // where the API server listens; 127.0.0.1 if unset
	Advertise    netip.Addr // where pods reach it; unset if there are no nodes
	Hosts        []string   // further names and addresses for its certificate
	ServiceRange netip.Prefix
	Grants       []Grant // rights beyond those of the control plane itself
	NoScheduler  bool

	ClusterName string
	Tuning      Tuning
	Peer        netip.Addr // where other managers reach this one; unset if there can be none
	RaftPeers   string     // the group that etcd is to join, as NAME=URL,...; empty only for a cluster's first member

	Key     clusterapi.Fingerprint   // this machine's node key
	Revoked []clusterapi.Fingerprint // the former managers, whom etcd refuses
	// AuthorizerToken is the secret by which the authorizer knows the API server.
	AuthorizerToken string
	// Latest, if set, returns this configuration with the keys and settings that have come since.
	Latest func() Config
}

// OpenKeyring loads the keys in dir, or makes them if dir holds no cluster yet.
func OpenKeyring(dir datadir.Dir) (*pki.Keyring, error) {
	keys, err := pki.LoadKeyring(dir.KeyringFile())
	if !errors.Is(err, fs.ErrNotExist) {
		return keys, err
	}
	if _, err := os.Stat(dir.Path(Etcd, "member")); err == nil {
		return nil, fmt.Errorf("%s is missing, and the cluster's Secrets cannot be read without it; restore it from a backup, or start afresh with 'slipway down --purge'", dir.KeyringFile())
	}
	if keys, err = pki.NewKeyring(); err != nil {
		return nil, err
	}
	return keys, keys.Save(dir.KeyringFile())
}

// Components writes the control plane's keys to the runtime folder and returns what to run.
func (c Config) Components() ([]supervisor.Component, error) {
	builders := []func(*pki.Folder) (supervisor.Component, error){c.etcd, c.apiServer, c.roles, c.controllerManager}
	if !c.NoScheduler {
		builders = append(builders, c.scheduler)
	}
	folder := &pki.Folder{Path: c.Dir.Keys()}
	var components []supervisor.Component
	for _, build := range builders {
		component, err := build(folder)
		if err != nil {
			return nil, err
		}
		components = append(components, component)
	}
	return components, folder.Err()
}

func (c Config) process(name string, args ...string) supervisor.Process {
	return supervisor.Process{Dir: c.Dir, Name: name, Path: c.Engine.Path(name), Args: append([]string{name}, args...)}
}

func localURL(port uint16) string { return "https://" + netip.AddrPortFrom(loopback, port).String() }
