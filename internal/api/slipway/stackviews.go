package slipway

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

// Global reports whether the mode has one slot on each node.
func (m Mode) Global() bool { return m == ModeGlobal || m == ModeGlobalJob }

// Job reports whether the mode's tasks are meant to end.
func (m Mode) Job() bool { return m == ModeReplicatedJob || m == ModeGlobalJob }

// Observed reports whether the status answers to the newest spec.
func (s *StackService) Observed() bool {
	return s.Status.ObservedGeneration == s.Generation && s.Status.Current != nil
}

// Specs returns the spec in force and the one before it, which may be nil.
// They hold from the moment of an update, before the controller has seen it.
func (s *StackService) Specs() (current, previous *ServiceSpec) {
	if s.Observed() {
		return s.Status.Current, s.Status.Previous
	}
	return &s.Spec, s.Status.Current
}

// Version rises whenever the spec in force changes.
func (s *StackService) Version() uint64 {
	version := 2 * uint64(s.Generation)
	if s.Observed() && s.Status.RolledBack {
		version++
	}
	return version
}

// Template returns the template of that name, or nil.
func (s *ServiceStatus) Template(name string) *TaskTemplate {
	if i := slices.IndexFunc(s.Templates, func(t TaskTemplate) bool { return t.Name == name }); i >= 0 {
		return &s.Templates[i]
	}
	return nil
}

// Capability writes a capability's name as Kubernetes does.
func Capability(name string) string { return strings.TrimPrefix(strings.ToUpper(name), "CAP_") }

// ordinaryCapabilities are those that Docker and containerd give every container.
var ordinaryCapabilities = []string{
	"AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD", "NET_BIND_SERVICE", "NET_RAW",
	"SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT",
}

// HostAccess names each setting that gives the tasks power over their node.
func (s *ServiceSpec) HostAccess() []string {
	var found []string
	add := func(holds bool, format string, name string) {
		if holds {
			found = append(found, fmt.Sprintf(format, name))
		}
	}
	c := &s.Task.Container
	for _, mount := range c.Mounts {
		add(mount.Type == MountBind, "the bind mount of %s", mount.Source)
		add(mount.DriverOption("device") != "" && mount.DriverOption("type") != "tmpfs", "the device of volume %s", mount.Source)
	}
	for _, name := range c.CapAdd {
		add(!slices.Contains(ordinaryCapabilities, Capability(name)), "the capability %s", name)
	}
	for _, network := range s.Task.Networks {
		add(network.Network == HostNetwork, "the %s network", HostNetwork)
	}
	add(c.OOMScoreAdj < 0, "a negative %s", "oom_score_adj")
	if p := c.Privileges; p != nil {
		add(p.Privileged, "%s mode", "privileged")
		add(p.HostPID, "the host's %s namespace", "PID")
		add(p.HostIPC, "the host's %s namespace", "IPC")
		add(p.Seccomp != "" && p.Seccomp != "default", "the seccomp profile %s", p.Seccomp)
		add(p.AppArmor != "" && p.AppArmor != "default", "the AppArmor profile %s", p.AppArmor)
		add(p.SELinux != nil && *p.SELinux != SELinux{Level: p.SELinux.Level}, "an %s user, role or type", "SELinux")
	}
	return found
}

// DriverOption returns an option of the volume's driver, if that is the local one.
func (m *Mount) DriverOption(name string) string {
	if m.Volume == nil || m.Volume.Driver == nil || m.Volume.Driver.Name != "" && m.Volume.Driver.Name != "local" {
		return ""
	}
	return m.Volume.Driver.Options[name]
}

// Claimed reports whether the mount is a named volume, of which each node has its own claim.
func (m *Mount) Claimed() bool {
	return m.Type == MountVolume && m.Source != "" && m.DriverOption("device") == ""
}

// SecretsFolder is where a secret with a relative target goes.
const SecretsFolder = "/run/secrets"

// Path returns where the file is in the container. A relative target is under folder.
func (f *File) Path(folder string) string {
	if path.IsAbs(f.Target) {
		return path.Clean(f.Target)
	}
	return path.Join(folder, f.Target)
}
