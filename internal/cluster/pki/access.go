package pki

import (
	"cmp"
	"crypto/tls"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// DefaultName is that of a cluster that was given none.
const DefaultName = "slipway"

// Access is one identity's way to the API server.
type Access struct {
	Cluster string `json:"cluster,omitempty"` // its name
	Server  string `json:"server"`            // an https URL
	Trust   string `json:"trust"`             // the serving authority's bundle
	Pair    Pair   `json:"pair"`

	latest func() Access
}

// Following returns an Access whose clients take each request's credentials from latest.
func (a Access) Following(latest func() Access) Access {
	a.latest = latest
	return a
}

// Latest returns the credentials that are in force.
func (a Access) Latest() Access {
	if a.latest == nil {
		return a
	}
	return a.latest()
}

// TLS returns the configuration of a client with the credentials that are in force.
func (a Access) TLS() (*tls.Config, error) {
	a = a.Latest()
	certificate, err := a.Pair.TLS()
	return &tls.Config{RootCAs: Authority{Bundle: a.Trust}.Pool(), Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}, err
}

// RESTConfig has no rate limit: the API server's priority and fairness does the limiting.
func (a Access) RESTConfig() *rest.Config {
	if a.latest != nil {
		return &rest.Config{Host: a.Server, QPS: -1, Transport: &transport{access: a, http2: true}}
	}
	return &rest.Config{
		Host:            a.Server,
		TLSClientConfig: rest.TLSClientConfig{CAData: []byte(a.Trust), CertData: []byte(a.Pair.Cert), KeyData: []byte(a.Pair.Key)},
		QPS:             -1,
		Proxy:           noProxy,
	}
}

// Kubeconfig returns a file that refers to no other.
func (a Access) Kubeconfig() ([]byte, error) {
	return a.kubeconfig(&clientcmdapi.AuthInfo{ClientCertificateData: []byte(a.Pair.Cert), ClientKeyData: []byte(a.Pair.Key)})
}

// KubeconfigWithToken is Kubeconfig for a caller that has no certificate.
func (a Access) KubeconfigWithToken(token string) ([]byte, error) {
	return a.kubeconfig(&clientcmdapi.AuthInfo{Token: token})
}

func (a Access) kubeconfigFor(pairFile string) ([]byte, error) {
	return a.kubeconfig(&clientcmdapi.AuthInfo{ClientCertificate: pairFile, ClientKey: pairFile})
}

func (a Access) kubeconfig(user *clientcmdapi.AuthInfo) ([]byte, error) {
	name := cmp.Or(a.Cluster, DefaultName)
	return clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: a.Server, CertificateAuthorityData: []byte(a.Trust)}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: user},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	})
}
