package docker

import (
	"cmp"
	"fmt"
	"runtime"
	"strings"
	"time"

	"github.com/moby/moby/api/types/registry"
	"github.com/moby/moby/api/types/swarm"
	"github.com/moby/moby/api/types/system"
	corev1 "k8s.io/api/core/v1"
	"oras.land/oras-go/v2/registry/remote/auth"

	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/api/slipway"
	"slipway.dev/slipway/internal/service/manage"
	"slipway.dev/slipway/internal/service/orchestrate"
	"slipway.dev/slipway/internal/service/placement"
	"slipway.dev/slipway/internal/source"
	"slipway.dev/slipway/internal/version"
)

func ping(c *call) error {
	c.w.Header().Set("Swarm", "active/manager")
	c.w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	fmt.Fprint(c.w, "OK")
	return nil
}

func showVersion(c *call) error {
	return c.reply(system.VersionResponse{
		Platform: system.PlatformInfo{Name: "Slipway"}, Version: version.Version, APIVersion: apiVersion, MinAPIVersion: minVersion,
		Os: runtime.GOOS, Arch: runtime.GOARCH, GoVersion: runtime.Version(),
	})
}

func (c *call) cluster() swarm.ClusterInfo {
	return swarm.ClusterInfo{ID: slipway.ID(c.session.Project), Spec: swarm.Spec{Annotations: swarm.Annotations{Name: c.session.Project, Labels: map[string]string{}}}}
}

func showInfo(c *call) error {
	nodes, _, err := c.session.Machines(c)
	if err != nil {
		return err
	}
	own := self(nodes)
	facts := own.Object.Status.NodeInfo
	info := system.Info{
		ID: own.ID, Name: own.Name, ServerVersion: version.Version, SystemTime: time.Now().Format(time.RFC3339Nano),
		Labels:          []string{"slipway.dev/project=" + c.session.Project, "slipway.dev/namespace=" + manage.Namespace(c.session.Project)},
		OperatingSystem: facts.OSImage, KernelVersion: facts.KernelVersion, OSType: "linux", Architecture: own.Architecture,
		NCPU: int(own.Object.Status.Capacity.Cpu().Value()), MemTotal: own.Capacity[corev1.ResourceMemory],
		Plugins: system.PluginsInfo{Volume: []string{"local"}, Network: []string{"host", overlay}},
		// Older clients warn of each of these that is false.
		MemoryLimit: true, CPUCfsPeriod: true, CPUCfsQuota: true, CPUShares: true, PidsLimit: true, IPv4Forwarding: true,
		// It is where docker looks for the login of Docker Hub.
		IndexServerAddress: "https://index.docker.io/v1/",
		Swarm: swarm.Info{
			NodeID: own.ID, NodeAddr: nodeOut(own, "").Status.Addr, LocalNodeState: swarm.LocalNodeStateActive, ControlAvailable: true, Nodes: len(nodes), Cluster: new(c.cluster()),
		},
	}
	// A caller who may not read the settings sees zeros.
	if settings, err := c.session.Roster.Settings(c); err == nil {
		in := settings.Spec
		in.TaskHistoryLimit = cmp.Or(in.TaskHistoryLimit, new(int32(orchestrate.DefaultHistory)))
		in.HeartbeatPeriod.Duration = cmp.Or(in.HeartbeatPeriod.Duration, 10*time.Second)
		in.CA.NodeCertExpiry.Duration = cmp.Or(in.CA.NodeCertExpiry.Duration, 365*24*time.Hour)
		info.Swarm.Cluster.Spec = settingsOut(info.Swarm.Cluster.Spec, in)
	}
	for _, n := range nodes {
		if n.Role == placement.RoleManager {
			info.Swarm.Managers++
			info.Swarm.RemoteManagers = append(info.Swarm.RemoteManagers, swarm.Peer{NodeID: n.ID, Addr: cmp.Or(n.Machine.Endpoint, nodeOut(n, "").Status.Addr)})
		}
	}
	return c.reply(info)
}

// registryTimeout is short, because on a failure the client only warns and deploys by tag.
const registryTimeout = 15 * time.Second

// resolveImage lets the client pin an image to its digest, so that a tag that has moved is an update.
func resolveImage(c *call) error {
	image, ok := strings.CutSuffix(c.r.PathValue("name"), "/json")
	if !ok {
		return refuse(c)
	}
	if err := c.session.MayCreateServices(c); err != nil {
		return err
	}
	c.Limit(registryTimeout)
	login := c.registryAuth()
	descriptor, platforms, err := source.ResolveImage(c, image, auth.Credential{
		Username: login.Username, Password: login.Password, RefreshToken: login.IdentityToken, AccessToken: login.RegistryToken,
	})
	if err != nil {
		return fault.Unavailable.Errorf("%w", err)
	}
	return c.reply(registry.DistributionInspect{Descriptor: descriptor, Platforms: platforms})
}
