package docker

import (
	"cmp"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/api/types/network"
	"github.com/moby/moby/api/types/swarm"

	"slipway.dev/slipway/internal/api/slipway"
)

// writing turns our specs into Docker's. Reading one back gives the same spec, or an update would replace tasks for nothing.
type writing struct {
	// networkID gives the ID of a network of the service's namespace.
	networkID func(name string) string
	// defaults fills in what is left unsaid, for display.
	defaults bool
}

func (w writing) service(in *slipway.ServiceSpec) swarm.ServiceSpec {
	out := swarm.ServiceSpec{
		Annotations: swarm.Annotations{Name: in.Name, Labels: orEmpty(in.Labels)}, TaskTemplate: w.task(&in.Task),
		EndpointSpec: &swarm.EndpointSpec{Mode: swarm.ResolutionMode(cmp.Or(in.EndpointMode, "vip")), Ports: mapped(in.Ports, portOut)},
	}
	if !in.Mode.Job() {
		out.UpdateConfig, out.RollbackConfig = w.update(in.Update), w.update(in.Rollback)
	}
	replicas := cmp.Or(in.Replicas, new(int32(1)))
	switch in.Mode {
	case slipway.ModeGlobal:
		out.Mode.Global = &swarm.GlobalService{}
	case slipway.ModeGlobalJob:
		out.Mode.GlobalJob = &swarm.GlobalJob{}
	case slipway.ModeReplicatedJob:
		out.Mode.ReplicatedJob = &swarm.ReplicatedJob{TotalCompletions: new(uint64(*replicas)), MaxConcurrent: new(uint64(*cmp.Or(in.MaxConcurrent, replicas)))}
	default:
		out.Mode.Replicated = &swarm.ReplicatedService{Replicas: new(uint64(*replicas))}
	}
	return out
}

// orEmpty is for the maps that clients write into.
func orEmpty(labels map[string]string) map[string]string {
	if labels == nil {
		return map[string]string{}
	}
	return labels
}

func portOut(p slipway.Port) swarm.PortConfig {
	return swarm.PortConfig{
		Name: p.Name, Protocol: network.IPProtocol(cmp.Or(p.Protocol, "tcp")), TargetPort: uint32(p.Target), PublishedPort: uint32(p.Published),
		PublishMode: swarm.PortConfigPublishMode(cmp.Or(p.Mode, slipway.PublishIngress)),
	}
}

func (w writing) update(config *slipway.UpdateConfig) *swarm.UpdateConfig {
	if config == nil && !w.defaults {
		return nil
	}
	in := value(config)
	ratio, _ := strconv.ParseFloat(in.MaxFailureRatio, 32)
	return &swarm.UpdateConfig{
		Parallelism: uint64(*cmp.Or(in.Parallelism, new(int32(1)))), Delay: in.Delay.Or(0), Monitor: cmp.Or(in.Monitor.Or(0), 5*time.Second), MaxFailureRatio: float32(ratio),
		FailureAction: swarm.FailureAction(cmp.Or(in.FailureAction, slipway.FailurePause)), Order: swarm.UpdateOrder(cmp.Or(in.Order, slipway.OrderStopFirst)),
	}
}

func (w writing) duration(d slipway.Duration, fallback time.Duration) *time.Duration {
	if d == "" && (!w.defaults || fallback == 0) {
		return nil
	}
	return new(d.Or(fallback))
}

func (w writing) task(in *slipway.TaskSpec) swarm.TaskSpec {
	limits, reserved, placement := value(in.Limits), value(in.Reservations), value(in.Placement)
	out := swarm.TaskSpec{
		ContainerSpec: w.container(&in.Container), Runtime: swarm.RuntimeContainer, ForceUpdate: uint64(in.ForceUpdate), LogDriver: (*swarm.Driver)(in.LogDriver),
		Resources: &swarm.ResourceRequirements{
			Limits:       unlessEmpty(&swarm.Limit{NanoCPUs: limits.NanoCPUs, MemoryBytes: limits.MemoryBytes, Pids: limits.Pids}),
			Reservations: unlessEmpty(&swarm.Resources{NanoCPUs: reserved.NanoCPUs, MemoryBytes: reserved.MemoryBytes, GenericResources: mapped(reserved.Generic, genericOut)}),
		},
		Placement: &swarm.Placement{
			Constraints: placement.Constraints, MaxReplicas: uint64(placement.MaxReplicasPerNode),
			Preferences: mapped(placement.Spread, func(label string) swarm.PlacementPreference {
				return swarm.PlacementPreference{Spread: &swarm.SpreadOver{SpreadDescriptor: label}}
			}),
			Platforms: mapped(placement.Platforms, func(p slipway.Platform) swarm.Platform { return swarm.Platform{OS: p.OS, Architecture: p.Architecture} }),
		},
		Networks: mapped(in.Networks, func(n slipway.NetworkAttachment) swarm.NetworkAttachmentConfig {
			return swarm.NetworkAttachmentConfig{Target: w.networkID(n.Network), Aliases: n.Aliases, DriverOpts: n.DriverOptions}
		}),
	}
	if restart := value(in.Restart); in.Restart != nil || w.defaults {
		if w.defaults {
			restart.Condition = cmp.Or(restart.Condition, slipway.RestartAny)
		}
		out.RestartPolicy = &swarm.RestartPolicy{
			Condition: swarm.RestartPolicyCondition(restart.Condition), Delay: w.duration(restart.Delay, 5*time.Second),
			MaxAttempts: new(uint64(restart.MaxAttempts)), Window: w.duration(restart.Window, 0),
		}
	}
	return out
}

func genericOut(g slipway.GenericResource) swarm.GenericResource {
	return swarm.GenericResource{DiscreteResourceSpec: &swarm.DiscreteGenericResource{Kind: g.Kind, Value: g.Count}}
}

func (w writing) container(in *slipway.Container) *swarm.ContainerSpec {
	out := &swarm.ContainerSpec{
		Image: in.Image, Labels: in.Labels, Command: in.Command, Args: in.Args, Env: in.Env, Dir: in.WorkingDir, Hostname: in.Hostname,
		TTY: in.TTY, OpenStdin: in.OpenStdin, Init: in.Init, User: in.User, Groups: in.Groups, ReadOnly: in.ReadOnly,
		CapabilityAdd: in.CapAdd, CapabilityDrop: in.CapDrop, Privileges: privilegesOut(in.Privileges), Sysctls: in.Sysctls, OomScoreAdj: int64(in.OOMScoreAdj),
		StopSignal: in.StopSignal, StopGracePeriod: w.duration(in.StopGracePeriod, 10*time.Second), Hosts: in.Hosts, Isolation: container.IsolationDefault,
		Mounts: mapped(in.Mounts, mountOut),
		Ulimits: mapped(in.Ulimits, func(u slipway.Ulimit) *container.Ulimit {
			return &container.Ulimit{Name: u.Name, Soft: u.Soft, Hard: u.Hard}
		}),
		Secrets: mapped(in.Secrets, func(f slipway.File) *swarm.SecretReference {
			return &swarm.SecretReference{SecretID: f.ID, SecretName: cmp.Or(f.Name, f.Object), File: fileOut(f)}
		}),
		Configs: mapped(in.Configs, func(f slipway.File) *swarm.ConfigReference {
			return &swarm.ConfigReference{ConfigID: f.ID, ConfigName: cmp.Or(f.Name, f.Object), File: (*swarm.ConfigReferenceFileTarget)(fileOut(f))}
		}),
	}
	if h := in.Healthcheck; h != nil {
		out.Healthcheck = &container.HealthConfig{
			Test: h.Test, Interval: h.Interval.Or(0), Timeout: h.Timeout.Or(0), Retries: int(h.Retries), StartPeriod: h.StartPeriod.Or(0), StartInterval: h.StartInterval.Or(0),
		}
	}
	if dns := in.DNS; dns != nil {
		out.DNSConfig = &swarm.DNSConfig{Search: dns.Search, Options: dns.Options, Nameservers: mapped(dns.Nameservers, func(text string) netip.Addr {
			address, _ := netip.ParseAddr(text)
			return address
		})}
	}
	return out
}

func fileOut(f slipway.File) *swarm.SecretReferenceFileTarget {
	return &swarm.SecretReferenceFileTarget{
		Name: f.Target, UID: strconv.FormatInt(f.UID, 10), GID: strconv.FormatInt(f.GID, 10), Mode: os.FileMode(*cmp.Or(f.Mode, new(int32(0o444)))),
	}
}

func privilegesOut(in *slipway.Privileges) *swarm.Privileges {
	if in == nil {
		return nil
	}
	return &swarm.Privileges{
		NoNewPrivileges: in.NoNewPrivileges, SELinuxContext: (*swarm.SELinuxContext)(in.SELinux),
		Seccomp:  unlessEmpty(&swarm.SeccompOpts{Mode: swarm.SeccompMode(in.Seccomp)}),
		AppArmor: unlessEmpty(&swarm.AppArmorOpts{Mode: swarm.AppArmorMode(strings.Replace(in.AppArmor, "unconfined", string(swarm.AppArmorModeDisabled), 1))}),
	}
}

func mountOut(in slipway.Mount) mount.Mount {
	bind, volume, tmpfs := value(in.Bind), value(in.Volume), value(in.Tmpfs)
	out := mount.Mount{
		Type: mount.Type(in.Type), Source: in.Source, Target: in.Target, ReadOnly: in.ReadOnly, Consistency: mount.Consistency(in.Consistency),
		BindOptions: unlessEmpty(&mount.BindOptions{Propagation: mount.Propagation(bind.Propagation), NonRecursive: bind.NonRecursive, CreateMountpoint: bind.Create}),
		TmpfsOptions: unlessEmpty(&mount.TmpfsOptions{
			SizeBytes: tmpfs.SizeBytes, Mode: os.FileMode(value(tmpfs.Mode)), Options: mapped(tmpfs.Options, func(option string) []string { return strings.SplitN(option, "=", 2) }),
		}),
	}
	if in.Type == slipway.MountImage {
		out.ImageOptions = unlessEmpty(&mount.ImageOptions{Subpath: in.Subpath})
	} else {
		out.VolumeOptions = unlessEmpty(&mount.VolumeOptions{NoCopy: volume.NoCopy, Labels: volume.Labels, Subpath: in.Subpath, DriverConfig: (*mount.Driver)(volume.Driver)})
	}
	return out
}
