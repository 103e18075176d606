//go:build linux

package controlplane

import (
	"slipway.dev/slipway/internal/cluster/pki"
	"slipway.dev/slipway/internal/cluster/supervisor"
)

func (c Config) etcd(folder *pki.Folder) (supervisor.Component, error) {
	trust := folder.File("etcd/ca.crt", c.Keys.Etcd.Bundle)
	cert, key := folder.Issue("etcd/member", c.Keys.Etcd, pki.Subject{Name: "etcd:" + c.Name, Hosts: []string{loopback.String()}, Client: true})
	clients, peers := localURL(c.Ports.Etcd), localURL(c.Ports.EtcdPeer)
	process := c.process(Etcd,
		"--name="+c.Name,
		"--data-dir="+c.Dir.Path(Etcd),
		"--listen-client-urls="+clients,
		"--advertise-client-urls="+clients,
		"--listen-peer-urls="+peers,
		"--initial-advertise-peer-urls="+peers,
		"--initial-cluster="+c.Name+"="+peers,
		"--client-cert-auth",
		"--trusted-ca-file="+trust,
		"--cert-file="+cert,
		"--key-file="+key,
		"--peer-client-cert-auth",
		"--peer-trusted-ca-file="+trust,
		"--peer-cert-file="+cert,
		"--peer-key-file="+key,
		"--log-level=warn",
	)
	probe, err := probeTLS(c.Keys.Etcd, c.Keys.Etcd)
	return supervisor.Component{Name: Etcd, Run: process.Run, Ready: supervisor.HTTPProbe(clients+"/health", probe)}, err
}
