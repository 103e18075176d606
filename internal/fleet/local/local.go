// Package local lays out a fleet that needs no configuration: one folder, with the
// engine's NATS server and buildkitd.
package local

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strconv"

	"slipway.dev/slipway/internal/cluster/datadir"
	"slipway.dev/slipway/internal/fleet"
	"slipway.dev/slipway/internal/fleet/config"
)

// The addresses of a machine's own fleet.
const (
	DaemonAddress   = "127.0.0.1:19012"
	NATSAddress     = "127.0.0.1:19013"
	RegistryAddress = "127.0.0.1:19015"
	Registry        = "localhost:19015"
	buildkitPort    = 19014
)

// Name is that of the machine's node, and of the operator who started it.
const Name = "local"

// Fleet is the fleet of a data folder.
type Fleet struct{ Dir datadir.Dir }

// Path names a file of the fleet. Only its owner can enter the folder.
func (f Fleet) Path(elem ...string) string {
	return filepath.Join(f.Dir.Path("fleet"), filepath.Join(elem...))
}

// CredentialsFile is the operator's.
func (f Fleet) CredentialsFile() string { return f.Dir.Path("client", "fleet.json") }

// LoginsFile is the Docker config.json that pushes to the machine's registry.
func (f Fleet) LoginsFile() string { return f.Dir.Path("client", "fleet-registry.json") }

// Config accepts every workspace, with no quota. The node offers the whole machine.
func (f Fleet) Config(natsAddress string) *config.Config {
	c := config.Defaults()
	c.Name, c.SecretsDir, c.Snapshot.LocalPath = Name, f.Path(), f.Path("snapshots")
	c.NATS = config.NATS{URL: "nats://" + natsAddress, SubjectPrefix: "fleet", NKeyCredsRef: "daemon.nk"}
	c.AccessPolicy.ClaimsAcceptedFrom = []string{"*"}
	c.Node.ID, c.Node.IP, c.Node.BuildkitPort, c.Node.Arch, c.Node.CPU = Name, "127.0.0.1", buildkitPort, runtime.GOARCH, float64(runtime.NumCPU())
	c.Node.RAMGB, c.Node.DiskGB = measure(string(f.Dir))
	return c
}

// Prepare makes the fleet's key unless it has one, and writes the operator's credentials for owner. It returns the arguments of nats-server.
func (f Fleet) Prepare(c *config.Config, natsAddress string, owner *datadir.Owner) (root fleet.Root, args []string, err error) {
	if err := os.MkdirAll(filepath.Dir(f.CredentialsFile()), 0o755); err != nil {
		return root, nil, err
	}
	if root, err = fleet.RootOf(c); errors.Is(err, fs.ErrNotExist) {
		if root.Login, err = fleet.NewLogin(); err == nil {
			err = datadir.File{Data: []byte(root.Seed + "\n"), Durable: true}.Write(c.Path(c.NATS.NKeyCredsRef))
		}
	}
	if err != nil {
		return root, nil, err
	}
	users, err := Users(root, fleet.Subjects(c.NATS.SubjectPrefix))
	if err != nil {
		return root, nil, err
	}
	// By default the server acknowledges a write that is not yet on disk, and here no replica would have it either.
	text := fmt.Sprintf("listen: %s\njetstream { store_dir: %s, sync_interval: always }\n%s", strconv.Quote(natsAddress), strconv.Quote(f.Path("nats")), users)
	return root, []string{"--config", f.Path("nats.conf")}, errors.Join(
		datadir.File{Data: []byte(text)}.Write(f.Path("nats.conf")),
		WriteCredentials(f.CredentialsFile(), root, c, Name, owner),
	)
}

// WriteCredentials stores an operator's.
func WriteCredentials(path string, root fleet.Root, c *config.Config, name string, owner *datadir.Owner) error {
	credentials, err := root.Issue(c.NATS, fleet.RoleOperator, name)
	if err != nil {
		return err
	}
	data, err := json.Marshal(credentials)
	if err != nil {
		return err
	}
	return datadir.File{Data: data, Owner: owner}.Write(path)
}

// Users returns the part of a NATS server's configuration that admits a fleet.
func Users(root fleet.Root, s fleet.Subjects) (string, error) {
	daemon, err := root.PublicKey()
	if err != nil {
		return "", err
	}
	member, err := root.Member().PublicKey()
	return fmt.Sprintf(`authorization {
  users: [
    { nkey: %s }
    { nkey: %s, permissions: { publish: "%s>", subscribe: "%s>" } }
  ]
}
`, daemon, member, s.Calls(), s.Outbound()), err
}

// Buildkit returns the socket and the arguments of a buildkitd that uses nothing outside the fleet's folder.
// Its containers go beneath cgroup, unless that is empty.
func (f Fleet) Buildkit(cgroup string) (socket string, args []string, err error) {
	if socket = f.Path("bk.sock"); len(socket) > 104 {
		return "", nil, fmt.Errorf("%s is too long for a socket; choose a shorter --data-dir", socket)
	}
	return socket, []string{
		"--config", f.Path("buildkitd.toml"), "--root", f.Path("buildkit"), "--addr", "unix://" + socket, "--otel-socket-path", f.Path("ot.sock"),
		"--containerd-worker=false", "--oci-worker=true", "--cdi-disabled",
	}, datadir.File{Data: fmt.Appendf(nil, "[worker.oci]\ndefaultCgroupParent = %q\n", cgroup)}.Write(f.Path("buildkitd.toml"))
}
