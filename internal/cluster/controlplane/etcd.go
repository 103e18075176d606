//go:build linux

package controlplane

import (
	"context"
	"errors"
	"math/big"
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
	access, err := c.etcdAccess()
	return etcd.Over(localURL(c.Ports.Etcd), access.Transport()), err
}

func (c Config) etcdAccess() (pki.Access, error) {
	return c.renewing(func(c Config) (pki.Access, error) {
		pair, err := c.Keys.Etcd.Issue(c.own(pki.Subject{Name: SupervisorUser, Client: true, Serial: etcdSerial(c.Key)}))
		return pki.Access{Trust: c.Keys.Etcd.Bundle, Pair: pair}, err
	})
}

// revocations lists the former managers. etcd reads the file for each connection.
func (c Config) revocations(folder *pki.Folder) (string, error) {
	var serials []*big.Int
	for _, key := range c.Revoked {
		if key != c.Key {
			serials = append(serials, etcdSerial(key))
		}
	}
	list, err := c.Keys.Etcd.RevocationList(serials)
	if err != nil {
		return "", err
	}
	return folder.File("etcd/revoked.crl", string(list)), nil
}

func (c Config) etcd(folder *pki.Folder) (supervisor.Component, error) {
	hosts := []string{loopback.String()}
	if c.Peer.IsValid() {
		hosts = append(hosts, c.Peer.String())
	}
	trust := folder.File("etcd/ca.crt", c.Keys.Etcd.Bundle)
	member := folder.Issue("etcd/member", c.Keys.Etcd, c.own(pki.Subject{Name: "etcd:" + c.Name, Hosts: hosts, Client: true, Serial: etcdSerial(c.Key)}))
	revoked, revokedErr := c.revocations(folder)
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
		"--client-crl-file="+revoked,
		"--cert-file="+member,
		"--key-file="+member,
		"--peer-client-cert-auth",
		"--peer-trusted-ca-file="+trust,
		"--peer-crl-file="+revoked,
		"--peer-cert-file="+member,
		"--peer-key-file="+member,
		// A machine with several addresses may call a peer from one that is not in its certificate.
		"--peer-skip-client-san-verification",
		"--log-level=warn",
	)...)
	access, err := c.etcdAccess()
	client, healthy := etcd.Over(clients, access.Transport()), probe(access, clients+"/health")
	return supervisor.Component{Name: Etcd, Run: process.Run, Stamp: supervisor.Stamp(c.Keys.Etcd.Bundle), Ready: func(ctx context.Context) error {
		if err := healthy(ctx); err != nil || c.RaftPeers == "" {
			return err
		}
		status, err := client.Status(ctx)
		if status.Learner {
			return errors.New("it is catching up with the other managers")
		}
		return err
	}}, errors.Join(err, revokedErr)
}
