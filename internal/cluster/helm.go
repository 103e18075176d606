//go:build linux

package cluster

import (
	"errors"

	"slipway.dev/slipway/internal/cluster/datadir"
	"slipway.dev/slipway/internal/cluster/pki"
)

const (
	// adminAccount is the Slipway server's, and adminImpersonation whom the server acts as for it.
	adminAccount       = "admin"
	adminImpersonation = "slipway:" + adminAccount
)

// writeClientCertificate gives the caller a certificate for clients that cannot send a token, such as Helm 2.
func (m *machine) writeClientCertificate() error {
	manager := m.manager.Present()
	pair, err := manager.Keys.SlipwayClient.Issue(pki.Subject{Name: adminAccount, Client: true, Lifetime: max(manager.Tuning.Lifetime(), pki.LeafLifetime)})
	if err != nil {
		return err
	}
	cert, key := m.Dir.ClientCertificate()
	return errors.Join(
		datadir.File{Data: []byte(pair.Cert), Owner: m.Settings.Caller}.Write(cert),
		datadir.File{Data: []byte(pair.Key), Owner: m.Settings.Caller}.Write(key),
		m.linkDockerCertificates(),
	)
}
