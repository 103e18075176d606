package pod

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"slipway.dev/slipway/internal/api/slipway"
)

func (b *builder) security() {
	spec, pod := b.spec, &corev1.PodSecurityContext{}
	context := &corev1.SecurityContext{ReadOnlyRootFilesystem: &spec.ReadOnly}
	b.Pod.Spec.SecurityContext, b.container.SecurityContext = pod, context
	b.user(context)
	if len(spec.CapAdd)+len(spec.CapDrop) > 0 {
		context.Capabilities = &corev1.Capabilities{Add: capabilities(spec.CapAdd), Drop: capabilities(spec.CapDrop)}
	}
	for _, name := range slices.Sorted(maps.Keys(spec.Sysctls)) {
		pod.Sysctls = append(pod.Sysctls, corev1.Sysctl{Name: name, Value: spec.Sysctls[name]})
	}
	if len(spec.Ulimits) > 0 && b.own("ulimits") {
		for _, limit := range spec.Ulimits {
			b.runtime.Rlimits = append(b.runtime.Rlimits, rlimit{"RLIMIT_" + strings.ToUpper(limit.Name), uint64(limit.Soft), uint64(limit.Hard)})
		}
	}
	if spec.OOMScoreAdj != 0 && b.own("oom_score_adj") {
		b.runtime.OOMScoreAdj = spec.OOMScoreAdj
	}
	if spec.CPUSet != "" && b.own("cpuset") {
		b.runtime.CPUSet = spec.CPUSet
	}
	if spec.Umask != nil && b.own("umask") {
		b.runtime.Umask = spec.Umask
	}
	if spec.DomainName != "" && b.own("domainname") {
		b.runtime.DomainName = spec.DomainName
	}
	b.privileges(context, cmp.Or(spec.Privileges, &slipway.Privileges{}))
}

func capabilities(names []string) (list []corev1.Capability) {
	for _, name := range names {
		list = append(list, corev1.Capability(slipway.Capability(name)))
	}
	return list
}

// number reads a user or group that needs no look at the image.
func number(name string) *int64 {
	if name == "root" {
		return new(int64(0))
	}
	if id, err := strconv.ParseInt(name, 10, 32); err == nil {
		return &id
	}
	return nil
}

func (b *builder) user(context *corev1.SecurityContext) {
	user, group, _ := strings.Cut(b.spec.User, ":")
	context.RunAsUser, context.RunAsGroup = number(user), number(group)
	named := user != "" && context.RunAsUser == nil || group != "" && context.RunAsGroup == nil
	if named && b.own("a user or group given by name, not by number,") {
		b.runtime.User, b.runtime.Group = cmp.Or(user, "0"), group
	}
	for _, name := range b.spec.Groups {
		if id := number(name); id != nil && b.runtime.User == "" {
			b.Pod.Spec.SecurityContext.SupplementalGroups = append(b.Pod.Spec.SecurityContext.SupplementalGroups, *id)
		} else if b.own("group_add by name") {
			b.runtime.Groups = append(b.runtime.Groups, name)
		}
	}
}

func (b *builder) privileges(context *corev1.SecurityContext, p *slipway.Privileges) {
	b.Pod.Spec.HostPID, b.Pod.Spec.HostIPC = p.HostPID, p.HostIPC
	if b.spec.Init != nil && *b.spec.Init && !p.HostPID {
		// The pod's pause program becomes the first process, and reaps.
		b.Pod.Spec.ShareProcessNamespace = new(true)
	}
	if p.Privileged {
		context.Privileged = &p.Privileged
		return
	}
	if p.NoNewPrivileges {
		context.AllowPrivilegeEscalation = new(false)
	}
	if label := p.SELinux; label != nil {
		context.SELinuxOptions = &corev1.SELinuxOptions{User: label.User, Role: label.Role, Type: label.Type, Level: label.Level}
		if label.Disable {
			context.SELinuxOptions = &corev1.SELinuxOptions{Type: "spc_t"}
		}
	}
	switch p.Seccomp {
	case "", "default":
		context.SeccompProfile = &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}
	case "unconfined":
		context.SeccompProfile = &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeUnconfined}
	default:
		context.SeccompProfile = &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeLocalhost, LocalhostProfile: &p.Seccomp}
	}
	switch p.AppArmor {
	case "", "default":
	case "unconfined":
		context.AppArmorProfile = &corev1.AppArmorProfile{Type: corev1.AppArmorProfileTypeUnconfined}
	default:
		context.AppArmorProfile = &corev1.AppArmorProfile{Type: corev1.AppArmorProfileTypeLocalhost, LocalhostProfile: &p.AppArmor}
	}
}
