package docker

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/api/types/swarm"

	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/api/slipway"
)

// reading turns a client's spec into ours, and notes what is lost on the way. The controller warns of what is kept and not honoured.
type reading struct {
	warnings []string
	err      error
}

// ignore warns of a field that has no effect, if it is set.
func (r *reading) ignore(set bool, field, why string) {
	if set {
		r.warnings = append(r.warnings, field+" has no effect: "+why)
	}
}

func (r *reading) refuse(format string, args ...any) {
	r.err = cmp.Or(r.err, fault.Invalid.Errorf(format, args...))
}

// value is what a pointer points at, or the zero value.
func value[T any](pointer *T) T { return *cmp.Or(pointer, new(T)) }

func count[T ~uint64 | ~uint32](n T) int32 { return int32(min(uint64(n), math.MaxInt32)) }

func optionalCount(n *uint64) *int32 {
	if n == nil {
		return nil
	}
	return new(count(*n))
}

// duration leaves out a length of 0, which to Docker means the default.
func duration(d time.Duration) slipway.Duration {
	if d == 0 {
		return ""
	}
	return slipway.DurationOf(d)
}

func optionalDuration(d *time.Duration) slipway.Duration {
	if d == nil {
		return ""
	}
	return slipway.DurationOf(*d)
}

func (r *reading) service(in swarm.ServiceSpec) slipway.ServiceSpec {
	out := slipway.ServiceSpec{Name: in.Name, Labels: in.Labels, Task: r.task(in.TaskTemplate), Update: updateIn(in.UpdateConfig), Rollback: updateIn(in.RollbackConfig)}
	switch mode := in.Mode; {
	case mode.Global != nil:
		out.Mode = slipway.ModeGlobal
	case mode.GlobalJob != nil:
		out.Mode = slipway.ModeGlobalJob
	case mode.ReplicatedJob != nil:
		// Docker runs one at a time unless told otherwise, and as many in all as at a time.
		out.Mode, out.MaxConcurrent = slipway.ModeReplicatedJob, optionalCount(cmp.Or(mode.ReplicatedJob.MaxConcurrent, new(uint64(1))))
		out.Replicas = cmp.Or(optionalCount(mode.ReplicatedJob.TotalCompletions), out.MaxConcurrent)
	default:
		out.Mode, out.Replicas = slipway.ModeReplicated, optionalCount(value(mode.Replicated).Replicas)
	}
	endpoint := value(in.EndpointSpec)
	out.EndpointMode = strings.ToLower(string(endpoint.Mode))
	out.Ports = mapped(endpoint.Ports, func(p swarm.PortConfig) slipway.Port {
		return slipway.Port{Name: p.Name, Protocol: strings.ToLower(string(p.Protocol)), Target: count(p.TargetPort), Published: count(p.PublishedPort), Mode: string(p.PublishMode)}
	})
	return out
}

func updateIn(in *swarm.UpdateConfig) *slipway.UpdateConfig {
	if in == nil {
		return nil
	}
	return &slipway.UpdateConfig{
		Parallelism: new(count(in.Parallelism)), Delay: duration(in.Delay), FailureAction: string(in.FailureAction), Monitor: duration(in.Monitor),
		MaxFailureRatio: strconv.FormatFloat(float64(in.MaxFailureRatio), 'f', -1, 32), Order: string(in.Order),
	}
}

// unlessEmpty keeps a spec from differing by whether a client sends {} or nothing, which would replace the tasks.
func unlessEmpty[T any](part *T) *T {
	if encoded, _ := json.Marshal(part); string(encoded) == "{}" {
		return nil
	}
	return part
}

func (r *reading) task(in swarm.TaskSpec) slipway.TaskSpec {
	if in.Runtime != "" && in.Runtime != swarm.RuntimeContainer {
		r.refuse("the runtime %.40q is not supported: a service runs containers", in.Runtime)
	}
	resources, restart, placement := value(in.Resources), value(in.RestartPolicy), value(in.Placement)
	limits, reserved := value(resources.Limits), value(resources.Reservations)
	r.ignore(resources.SwapBytes != nil || resources.MemorySwappiness != nil, "Resources.SwapBytes or MemorySwappiness", "swap is a setting of the node")
	driver := value(in.LogDriver)
	r.ignore(len(driver.Options) > 0, "LogDriver.Options", "logs are always the node's own")
	return slipway.TaskSpec{
		Container: r.container(value(in.ContainerSpec)),
		Limits:    unlessEmpty(&slipway.Resources{NanoCPUs: limits.NanoCPUs, MemoryBytes: limits.MemoryBytes, Pids: limits.Pids}),
		Reservations: unlessEmpty(&slipway.Resources{NanoCPUs: reserved.NanoCPUs, MemoryBytes: reserved.MemoryBytes,
			Generic: mapped(reserved.GenericResources, func(g swarm.GenericResource) slipway.GenericResource {
				if g.DiscreteResourceSpec == nil {
					r.refuse("a service asks for a generic resource by count, not by name")
				}
				return slipway.GenericResource{Kind: value(g.DiscreteResourceSpec).Kind, Count: value(g.DiscreteResourceSpec).Value}
			})}),
		Restart: unlessEmpty(&slipway.RestartPolicy{
			Condition: string(restart.Condition), Delay: optionalDuration(restart.Delay), MaxAttempts: int64(count(value(restart.MaxAttempts))), Window: duration(value(restart.Window)),
		}),
		Placement: unlessEmpty(&slipway.Placement{
			Constraints: placement.Constraints, MaxReplicasPerNode: count(placement.MaxReplicas),
			Spread: mapped(placement.Preferences, func(p swarm.PlacementPreference) string { return value(p.Spread).SpreadDescriptor }),
			Platforms: mapped(placement.Platforms, func(p swarm.Platform) slipway.Platform {
				return slipway.Platform{OS: p.OS, Architecture: p.Architecture}
			}),
		}),
		Networks: mapped(in.Networks, func(n swarm.NetworkAttachmentConfig) slipway.NetworkAttachment {
			r.ignore(len(n.DriverOpts) > 0, "Networks.DriverOpts", "every network is the cluster's own")
			return slipway.NetworkAttachment{Network: n.Target, Aliases: n.Aliases, DriverOptions: n.DriverOpts}
		}),
		LogDriver:   unlessEmpty(&slipway.Driver{Name: driver.Name, Options: driver.Options}),
		ForceUpdate: int64(in.ForceUpdate),
	}
}

func (r *reading) container(in swarm.ContainerSpec) slipway.Container {
	health, dns := value(in.Healthcheck), value(in.DNSConfig)
	r.ignore(!in.Isolation.IsDefault(), "Isolation", "it is for Windows")
	out := slipway.Container{
		Image: in.Image, Labels: in.Labels, Command: in.Command, Args: in.Args, Env: in.Env, WorkingDir: in.Dir, Hostname: in.Hostname,
		TTY: in.TTY, OpenStdin: in.OpenStdin, Init: in.Init, User: in.User, Groups: in.Groups, ReadOnly: in.ReadOnly,
		CapAdd: in.CapabilityAdd, CapDrop: in.CapabilityDrop, Privileges: r.privileges(value(in.Privileges)), Sysctls: in.Sysctls,
		Ulimits: mapped(in.Ulimits, func(u *container.Ulimit) slipway.Ulimit {
			return slipway.Ulimit{Name: value(u).Name, Soft: value(u).Soft, Hard: value(u).Hard}
		}),
		OOMScoreAdj: int32(max(min(in.OomScoreAdj, math.MaxInt32), math.MinInt32)), StopSignal: in.StopSignal, StopGracePeriod: optionalDuration(in.StopGracePeriod),
		Healthcheck: unlessEmpty(&slipway.Healthcheck{
			Test: health.Test, Interval: duration(health.Interval), Timeout: duration(health.Timeout), Retries: int32(health.Retries),
			StartPeriod: duration(health.StartPeriod), StartInterval: duration(health.StartInterval),
		}),
		Hosts: in.Hosts, DNS: unlessEmpty(&slipway.DNS{Nameservers: mapped(dns.Nameservers, netip.Addr.String), Search: dns.Search, Options: dns.Options}),
	}
	for _, m := range in.Mounts {
		if m.Type == mount.TypeNamedPipe || m.Type == mount.TypeCluster {
			r.ignore(true, "The mount at "+m.Target, fmt.Sprintf("one of the type %s cannot be made", m.Type))
		} else {
			out.Mounts = append(out.Mounts, r.mount(m))
		}
	}
	for _, use := range in.Secrets {
		file := value(value(use).File)
		out.Secrets = append(out.Secrets, r.file(value(use).SecretID, value(use).SecretName, file))
	}
	for _, use := range in.Configs {
		// One without a file is a credential spec's.
		if file := value(use).File; file != nil {
			out.Configs = append(out.Configs, r.file(use.ConfigID, use.ConfigName, swarm.SecretReferenceFileTarget(*file)))
		}
	}
	return out
}

func (r *reading) file(id, name string, target swarm.SecretReferenceFileTarget) slipway.File {
	uid, uidErr := strconv.ParseUint(cmp.Or(target.UID, "0"), 10, 32)
	gid, gidErr := strconv.ParseUint(cmp.Or(target.GID, "0"), 10, 32)
	if uidErr != nil || gidErr != nil {
		r.refuse("the UID and GID of %.80s must be numbers", name)
	}
	return slipway.File{ID: id, Name: name, Target: cmp.Or(target.Name, name), UID: int64(uid), GID: int64(gid), Mode: new(int32(target.Mode & os.ModePerm))}
}

func (r *reading) privileges(in swarm.Privileges) *slipway.Privileges {
	r.ignore(value(in.CredentialSpec) != swarm.CredentialSpec{}, "CredentialSpec", "it is for Windows")
	out := &slipway.Privileges{NoNewPrivileges: in.NoNewPrivileges, SELinux: unlessEmpty(new(slipway.SELinux(value(in.SELinuxContext))))}
	if out.Seccomp = string(value(in.Seccomp).Mode); out.Seccomp == string(swarm.SeccompModeCustom) {
		r.refuse("a seccomp profile cannot be sent along, since Kubernetes reads them from the node: use default or unconfined")
	}
	if out.AppArmor = string(value(in.AppArmor).Mode); out.AppArmor == string(swarm.AppArmorModeDisabled) {
		out.AppArmor = "unconfined"
	}
	return unlessEmpty(out)
}

func (r *reading) mount(in mount.Mount) slipway.Mount {
	bind, volume, tmpfs := value(in.BindOptions), value(in.VolumeOptions), value(in.TmpfsOptions)
	driver := value(volume.DriverConfig)
	r.ignore(bind.ReadOnlyForceRecursive, "ReadOnlyForceRecursive", "only the top of a bind mount is read-only")
	options := &slipway.TmpfsOptions{SizeBytes: tmpfs.SizeBytes, Options: mapped(tmpfs.Options, func(pair []string) string { return strings.Join(pair, "=") })}
	if tmpfs.Mode != 0 {
		options.Mode = new(int32(tmpfs.Mode & 0o7777))
	}
	return slipway.Mount{
		Type: string(cmp.Or(in.Type, mount.TypeBind)), Source: in.Source, Target: in.Target, ReadOnly: in.ReadOnly,
		Subpath: cmp.Or(volume.Subpath, value(in.ImageOptions).Subpath), Consistency: string(in.Consistency),
		Bind:   unlessEmpty(&slipway.BindOptions{Propagation: string(bind.Propagation), NonRecursive: bind.NonRecursive, Create: bind.CreateMountpoint}),
		Volume: unlessEmpty(&slipway.VolumeOptions{NoCopy: volume.NoCopy, Labels: volume.Labels, Driver: unlessEmpty(new(slipway.Driver(driver)))}),
		Tmpfs:  unlessEmpty(options),
	}
}

// keepOwn carries over what Docker's spec has no field for, such as what was set with kubectl.
func keepOwn(spec, from *slipway.ServiceSpec) {
	to, old := &spec.Task.Container, &from.Task.Container
	spec.DependsOn, to.PullPolicy, to.RuntimeClass, to.PostStart, to.PreStop = from.DependsOn, old.PullPolicy, old.RuntimeClass, old.PostStart, old.PreStop
}
