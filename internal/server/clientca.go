package server

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
)

// acceptClients makes TLS verify the client certificates that the authorities in a file have signed. With "" none is asked for.
func acceptClients(config *tls.Config, file string) error {
	if file == "" {
		return nil
	}
	bundle, err := os.ReadFile(file)
	if err != nil {
		return fmt.Errorf("reading the authorities for client certificates: %w", err)
	}
	config.ClientAuth, config.ClientCAs = tls.VerifyClientCertIfGiven, x509.NewCertPool()
	if !config.ClientCAs.AppendCertsFromPEM(bundle) {
		return fmt.Errorf("%s holds no PEM certificate", file)
	}
	return nil
}
