//go:build linux

package cluster

import (
	"context"
	"encoding/hex"
	"errors"
	"log/slog"
	"net"
	"os"
	"path/filepath"

	"slipway.dev/slipway/internal/cluster/datadir"
	"slipway.dev/slipway/internal/cluster/host"
	"slipway.dev/slipway/internal/cluster/node"
	"slipway.dev/slipway/internal/cluster/supervisor"
	"slipway.dev/slipway/internal/fleet"
	builder "slipway.dev/slipway/internal/fleet/agent"
	"slipway.dev/slipway/internal/fleet/daemon"
	"slipway.dev/slipway/internal/fleet/local"
	"slipway.dev/slipway/internal/fleet/registry"
)

// addFleet adds a build fleet of one node and a registry, if they were asked
// for, and tells the server of them. It returns the paths that the server then needs.
func (m *machine) addFleet(server *supervisor.Process) (paths []string, err error) {
	own := local.Fleet{Dir: m.Dir}
	if !m.Settings.Build || !m.WithNode() {
		return nil, os.RemoveAll(own.LoginsFile())
	}
	if err := m.Engine.Require("nats-server", "buildkitd", "buildctl"); err != nil {
		return nil, err
	}
	config, log := own.Config(local.NATSAddress), slog.Default().With("part", "fleet")
	root, natsArgs, err := own.Prepare(config, local.NATSAddress, m.Settings.Caller)
	if err != nil {
		return nil, err
	}
	images := registry.Server{Dir: own.Path("registry"), Password: hex.EncodeToString(root.Key("registry"))}
	logins, keys := registry.Logins(local.Registry, images.Password), filepath.Join(m.Dir.Keys(), "server")
	credentials, nodeErr := root.Issue(config.NATS, fleet.RoleNode, config.Node.ID)
	// In the node's cgroup, a step that outlives buildkitd is ended as a pod is.
	socket, buildkitArgs, buildkitErr := own.Buildkit(string(node.Cgroup(m.Dir)))
	buildctl, buildctlErr := host.Runnable(m.Engine.Path("buildctl"), serverAccount, m.Dir.Path("run", "buildctl"))
	if err := errors.Join(nodeErr, buildkitErr, buildctlErr,
		datadir.File{Data: logins, Owner: m.Settings.Caller}.Write(own.LoginsFile()),
		datadir.File{Data: logins, Owner: &serverAccount}.Write(filepath.Join(keys, "registry.json")),
		local.WriteCredentials(filepath.Join(keys, "fleet.json"), root, config, "slipway", &serverAccount),
	); err != nil {
		return nil, err
	}
	server.Args = append(server.Args, "--fleet-credentials", filepath.Join(keys, "fleet.json"),
		"--build-registry", local.Registry, "--build-registry-auth", filepath.Join(keys, "registry.json"))
	server.Env = append(server.Env, "SLIPWAY_ENGINE_DIR="+filepath.Dir(buildctl))

	program := func(name string, args []string, env ...string) supervisor.Process {
		return supervisor.Process{Dir: m.Dir, Name: name, Path: m.Engine.Path(name), Args: append([]string{name}, args...), Env: env}
	}
	m.components = append(m.components, supervisor.Component{
		Name: "nats-server",
		Run: func(ctx context.Context) error {
			unlock, err := own.Lock()
			if err != nil {
				return err
			}
			defer unlock()
			return program("nats-server", natsArgs).Run(ctx)
		},
		Ready: func(context.Context) error { return root.Reaches(config.NATS.URL) },
	}, supervisor.Component{
		Name: "buildkitd", Run: program("buildkitd", buildkitArgs, m.Settings.outboundEnv()...).Run,
		Ready: func(ctx context.Context) error { return builder.Probe(ctx, socket) },
	}, supervisor.Component{
		Name: "registry", Run: listening(local.RegistryAddress, images.Serve), Ready: supervisor.HTTPProbe("http://"+local.RegistryAddress+"/v2/", nil),
	}, supervisor.Component{
		Name: "fleet", Needs: []string{"nats-server"},
		Run: listening(local.DaemonAddress, func(ctx context.Context, l net.Listener) error {
			name, _ := os.Hostname()
			return daemon.Run(ctx, daemon.Options{Config: config, Root: root, Name: name, Alone: true, Listener: l, Log: log})
		}),
	}, supervisor.Component{
		Name: "fleet-agent", Needs: []string{"fleet", "buildkitd"},
		Run: func(ctx context.Context) error {
			return builder.Run(ctx, builder.Options{Credentials: credentials, Node: config.Node, Fleet: "default", Socket: socket, Log: log})
		},
		Ready: func(ctx context.Context) error { return nodeIsUp(ctx, own) },
	})
	return []string{buildctl}, nil
}

func listening(address string, serve func(context.Context, net.Listener) error) func(context.Context) error {
	return func(ctx context.Context) error {
		listener, err := net.Listen("tcp", address)
		if err != nil {
			return err
		}
		return serve(ctx, listener)
	}
}

func nodeIsUp(ctx context.Context, own local.Fleet) error {
	credentials, err := fleet.ReadCredentials(own.CredentialsFile(), "")
	if err != nil {
		return err
	}
	client, err := fleet.Dial(credentials)
	if err != nil {
		return err
	}
	defer client.Close()
	status, err := client.Status(ctx)
	for _, n := range status.Nodes {
		if n.ID == local.Name && n.State != "Silent" && n.Problem == "" {
			return nil
		}
	}
	return errors.Join(err, errors.New("the build node has not reported yet"))
}
