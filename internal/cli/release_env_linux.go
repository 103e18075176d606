package cli

import (
	"cmp"
	"net/url"

	"slipway.dev/slipway/internal/cluster/datadir"
)

// helmEnv serves every Helm: 3 and 4 talk to Kubernetes, and 2 to the server as its Tiller.
func helmEnv(dir datadir.Dir) (map[string]string, error) {
	env, err := kubeconfigEnv(dir)
	c, unknown := dir.Connection()
	server, malformed := url.Parse(c.Server)
	if err := cmp.Or(err, unknown, malformed); err != nil {
		return nil, err
	}
	env["HELM_HOST"], env["HELM_TLS_HOSTNAME"] = server.Host, server.Hostname()
	env["HELM_TLS_ENABLE"], env["HELM_TLS_VERIFY"], env["HELM_TLS_CA_CERT"] = "true", "true", dir.CAFile()
	env["HELM_TLS_CERT"], env["HELM_TLS_KEY"] = dir.ClientCertificate()
	return env, nil
}
