//go:build linux

package controlplane

import (
	"context"
	"errors"
	"net/netip"

	"slipway.dev/slipway/internal/cluster/etcd"
	"slipway.dev/slipway/internal/cluster/pki"
	"slipway.dev/slipway/internal/cluster/supervisor"
)

// PeerURL is where the etcd of the manager at address meets the others. One with no address has loopback.
func PeerURL(address netip.Addr, port uint16) string {
	if !address.IsValid() {
		return localURL(port)
	}
	return "https://" + netip.AddrPortFrom(address, port).String()
}

// EtcdClient calls this machine's member. Its key never leaves memory.
func (c Config) EtcdClient() (*etcd.Client, error) {
	config, err := probeTLS(c.Keys.Etcd, c.Keys.Etcd)
	return etcd.New(localURL(c.Ports.Etcd), config), err
}

func (c Config) etcd(folder *pki.Folder) (supervisor.Component, error) {
	hosts := []string{loopback.String()}
	if c.Peer.IsValid() {
		hosts = append(hosts, c.Peer.String())
	}
	trust := folder.File("etcd/ca.crt", c.Keys.Etcd.Bundle)
	cert, key := folder.Issue("etcd/member", c.Keys.Etcd, pki.Subject{Name: "etcd:" + c.Name, Hosts: hosts, Client: true})
	clients, peers := localURL(c.Ports.Etcd), PeerURL(c.Peer, c.Ports.EtcdPeer)
	group, state := c.Name+"="+peers, "new"
	if c.RaftPeers != "" {
		group, state = c.RaftPeers, "existing"
	}
	process := c.process(Etcd, append(c.Tuning.etcdFlags(c.Peer.IsValid()),
		"--name="+c.Name,
		"--data-dir="+c.Dir.Path(Etcd),
		"--listen-client-urls="+clients,
		"--advertise-client-urls="+clients,
		"--listen-peer-urls="+peers,
		"--initial-advertise-peer-urls="+peers,
		"--initial-cluster="+group,
		"--initial-cluster-state="+state,
		"--client-cert-auth",
		"--trusted-ca-file="+trust,
		"--cert-file="+cert,
		"--key-file="+key,
		"--peer-client-cert-auth",
		"--peer-trusted-ca-file="+trust,
		"--peer-cert-file="+cert,
		"--peer-key-file="+key,
		// A machine with several addresses may call a peer from one that is not in its certificate.
		"--peer-skip-client-san-verification",
		"--log-level=warn",
	)...)
	probe, err := probeTLS(c.Keys.Etcd, c.Keys.Etcd)
	client, healthy := etcd.New(clients, probe), supervisor.HTTPProbe(clients+"/health", probe)
	return supervisor.Component{Name: Etcd, Run: process.Run, Ready: func(ctx context.Context) error {
		if err := healthy(ctx); err != nil || c.RaftPeers == "" {
			return err
		}
		status, err := client.Status(ctx)
		if status.Learner {
			return errors.New("it is catching up with the other managers")
		}
		return err
	}}, err
}
