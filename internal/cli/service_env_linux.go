package cli

import (
	"strings"

	"slipway.dev/slipway/internal/cluster/datadir"
)

// dockerEnv names the socket, or the TLS port if the folder's path is too long for one.
// An empty variable overrides one that is left from another cluster.
func dockerEnv(dir datadir.Dir) (map[string]string, error) {
	c, err := dir.Connection()
	if socket, fits := dir.DockerSocket(); fits {
		return map[string]string{"DOCKER_HOST": "unix://" + socket, "DOCKER_TLS_VERIFY": "", "DOCKER_CERT_PATH": ""}, err
	}
	return map[string]string{
		"DOCKER_HOST": "tcp://" + strings.TrimPrefix(c.Server, "https://"), "DOCKER_TLS_VERIFY": "1", "DOCKER_CERT_PATH": dir.DockerCertificates(),
	}, err
}
