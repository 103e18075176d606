package datadir

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
)

const connectionVersion = 1

// Connection is what a client needs to call the Slipway server of this machine.
type Connection struct {
	Version int    `json:"version"`
	Server  string `json:"server"` // an https URL
	Token   string `json:"token"`
}

// Kubeconfig is the administrator's kubeconfig.
func (d Dir) Kubeconfig() string { return d.Path("client", "kubeconfig") }

// CAFile holds the authorities that vouch for the Slipway server.
func (d Dir) CAFile() string { return d.Path("client", "ca.crt") }

// ClientCertificate names the files with which the admin account calls the Slipway server without a token.
func (d Dir) ClientCertificate() (cert, key string) {
	return d.Path("client", "admin.crt"), d.Path("client", "admin.key")
}

// DockerSocket is where docker finds the server, if the path is short enough for a socket.
func (d Dir) DockerSocket() (path string, fits bool) {
	path = d.Path("run", "docker.sock")
	return path, len(path) < 108
}

// DockerCertificates is the DOCKER_CERT_PATH with which docker acts as the admin account over TCP.
func (d Dir) DockerCertificates() string { return d.Path("client") }

// PasswordFile holds the password of the Slipway server's admin account.
func (d Dir) PasswordFile() string { return d.Path("client", "password") }

func (d Dir) connectionFile() string { return d.Path("client", "connection.json") }

// SaveConnection stores c where owner, and nobody else, can read it.
func (d Dir) SaveConnection(c Connection, owner *Owner) error {
	c.Version = connectionVersion
	data, err := json.MarshalIndent(c, "", "  ")
	if err != nil {
		return err
	}
	return File{Data: append(data, '\n'), Owner: owner}.Write(d.connectionFile())
}

// Connection reads what SaveConnection stored.
func (d Dir) Connection() (Connection, error) {
	var c Connection
	data, err := os.ReadFile(d.connectionFile())
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return c, fmt.Errorf("%s holds no cluster; start one with 'slipway up'", d)
	case errors.Is(err, fs.ErrPermission):
		return c, fmt.Errorf("the cluster in %s belongs to another user; run this with sudo", d)
	case err != nil:
		return c, err
	}
	if err := json.Unmarshal(data, &c); err != nil {
		return c, fmt.Errorf("%s is damaged (%w); restart the cluster to write it again", d.connectionFile(), err)
	}
	if c.Version != connectionVersion {
		return c, fmt.Errorf("%s has version %d, which this slipway cannot read", d.connectionFile(), c.Version)
	}
	return c, nil
}
