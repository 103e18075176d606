package pki

import (
	"cmp"
	"net/http"
	"net/url"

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
}

// RESTConfig has no rate limit: the API server's priority and fairness does the limiting.
func (a Access) RESTConfig() *rest.Config {
	return &rest.Config{
		Host:            a.Server,
		TLSClientConfig: rest.TLSClientConfig{CAData: []byte(a.Trust), CertData: []byte(a.Pair.Cert), KeyData: []byte(a.Pair.Key)},
		QPS:             -1,
		Proxy:           func(*http.Request) (*url.URL, error) { return nil, nil },
	}
}

// Kubeconfig returns a file that refers to no other.
func (a Access) Kubeconfig() ([]byte, error) {
	name := cmp.Or(a.Cluster, DefaultName)
	return clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: a.Server, CertificateAuthorityData: []byte(a.Trust)}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {ClientCertificateData: []byte(a.Pair.Cert), ClientKeyData: []byte(a.Pair.Key)}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	})
}
