package pod

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway.dev/slipway/internal/api/slipway"
)

// LabelVolume holds the object name of the named volume that a claim is one node's copy of.
const LabelVolume = "slipway.dev/volume"

const defaultClaimSize = "10Gi"

// ClaimName names one node's copy of a volume.
func ClaimName(volume, node string) string {
	return slipway.ObjectName(volume) + "-" + slipway.ID(node)[:6]
}

func (b *builder) mount(source corev1.VolumeSource, mount corev1.VolumeMount) {
	mount.Name = fmt.Sprint("mount-", len(b.container.VolumeMounts))
	for _, volume := range b.Pod.Spec.Volumes {
		// kubelet waits for ever on a claim that a pod lists twice.
		if claim := source.PersistentVolumeClaim; claim != nil && volume.PersistentVolumeClaim != nil && *volume.PersistentVolumeClaim == *claim {
			mount.Name, source = volume.Name, corev1.VolumeSource{}
		}
	}
	if source != (corev1.VolumeSource{}) {
		b.Pod.Spec.Volumes = append(b.Pod.Spec.Volumes, corev1.Volume{Name: mount.Name, VolumeSource: source})
	}
	b.container.VolumeMounts = append(b.container.VolumeMounts, mount)
}

func (b *builder) mounts() {
	for _, m := range b.spec.Mounts {
		mount := corev1.VolumeMount{MountPath: path.Clean(b.expand(m.Target)), ReadOnly: m.ReadOnly, SubPath: m.Subpath}
		if m.Consistency != "" && m.Consistency != "default" {
			b.warn("volumes.consistency has no effect on Linux")
		}
		switch m.Type {
		case slipway.MountBind:
			b.bind(b.expand(m.Source), cmp.Or(m.Bind, &slipway.BindOptions{}), mount)
		case slipway.MountTmpfs:
			b.tmpfs(cmp.Or(m.Tmpfs, &slipway.TmpfsOptions{}), mount)
		case slipway.MountImage:
			mount.ReadOnly = true
			b.mount(corev1.VolumeSource{Image: &corev1.ImageVolumeSource{Reference: m.Source}}, mount)
		case slipway.MountVolume:
			b.volume(&m, mount)
		}
	}
}

func (b *builder) bind(source string, options *slipway.BindOptions, mount corev1.VolumeMount) {
	switch strings.TrimPrefix(options.Propagation, "r") {
	case "shared":
		if b.container.SecurityContext.Privileged != nil {
			mount.MountPropagation = new(corev1.MountPropagationBidirectional)
			break
		}
		b.warn("volumes.bind.propagation: without privileged, shared acts as slave")
		fallthrough
	case "slave":
		mount.MountPropagation = new(corev1.MountPropagationHostToContainer)
	}
	if options.NonRecursive && b.own("volumes.bind.recursive") {
		b.runtime.Shallow = append(b.runtime.Shallow, mount.MountPath)
	}
	if options.Device != "" && b.container.SecurityContext.Privileged == nil && b.own("opening devices without privileged") {
		if b.runtime.Devices == nil {
			b.runtime.Devices = map[string]string{}
		}
		b.runtime.Devices[mount.MountPath] = options.Device
	}
	// With no type, the source may be a file, a socket or a folder, and the runtime makes a missing one as a folder.
	b.mount(corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: path.Clean(source)}}, mount)
}

func (b *builder) tmpfs(wanted *slipway.TmpfsOptions, mount corev1.VolumeMount) {
	memory := &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory}
	options := []string{fmt.Sprintf("mode=%o", *orDefault(wanted.Mode, 0o1777))}
	if wanted.SizeBytes > 0 {
		memory.SizeLimit = resource.NewQuantity(wanted.SizeBytes, resource.BinarySI)
		options = append(options, fmt.Sprint("size=", wanted.SizeBytes))
	}
	if mount.ReadOnly {
		options = append(options, "ro")
	}
	if (wanted.Mode != nil || len(wanted.Options) > 0) && b.own("the mode or options of a tmpfs") {
		if b.runtime.Tmpfs == nil {
			b.runtime.Tmpfs = map[string][]string{}
		}
		b.runtime.Tmpfs[mount.MountPath] = append(options, wanted.Options...)
	}
	b.mount(corev1.VolumeSource{EmptyDir: memory}, mount)
}

func (b *builder) volume(m *slipway.Mount, mount corev1.VolumeMount) {
	options := cmp.Or(m.Volume, &slipway.VolumeOptions{})
	if driver := options.Driver; driver != nil && driver.Name != "" && driver.Name != "local" {
		b.warn("volumes.driver %s is not used: volume %s is a claim of the default storage class", driver.Name, m.Source)
	}
	device, flags := m.DriverOption("device"), strings.FieldsFunc(m.DriverOption("o"), func(r rune) bool { return r == ',' })
	source := corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}
	switch kind := m.DriverOption("type"); {
	case m.Claimed():
		source = b.claim(m)
	case device == "":
	case kind == "tmpfs":
		b.tmpfs(&slipway.TmpfsOptions{Options: flags}, mount)
		return
	case strings.HasPrefix(kind, "nfs"):
		server, export, _ := strings.Cut(device, ":")
		for _, flag := range flags {
			if address, ok := strings.CutPrefix(flag, "addr="); ok {
				server = address
			} else if flag == "ro" {
				mount.ReadOnly = true
			} else if flag != "rw" {
				b.warn("volumes.driver_opts.o: the NFS option %s is left to the node", flag)
			}
		}
		source = corev1.VolumeSource{NFS: &corev1.NFSVolumeSource{Server: server, Path: export}}
	default:
		source = corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: device, Type: new(corev1.HostPathDirectory)}}
	}
	if !options.NoCopy && !mount.ReadOnly && m.Subpath == "" && b.own("filling a new volume from the image (set nocopy to do without)") {
		b.runtime.Populate = append(b.runtime.Populate, mount.MountPath)
	}
	b.mount(source, mount)
}

// claim has no owner: as in Swarm, a volume outlives the services that use it.
func (b *builder) claim(m *slipway.Mount) corev1.VolumeSource {
	name, node := b.expand(m.Source), ""
	if b.Node != nil {
		node = b.Node.Name
	}
	size, err := resource.ParseQuantity(cmp.Or(m.DriverOption("size"), defaultClaimSize))
	if err != nil {
		b.err = errors.Join(b.err, fmt.Errorf("the size of volume %s is not a quantity such as 20Gi", name))
	}
	claim := &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{
			Name: ClaimName(name, node), Namespace: b.Service.Namespace, Labels: map[string]string{LabelVolume: slipway.ObjectName(name)},
			Annotations: map[string]string{LabelVolume: name, "slipway.dev/node": node},
		},
		Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: size}},
		},
	}
	if class := m.DriverOption("class"); class != "" {
		claim.Spec.StorageClassName = &class
	}
	b.Claims = append(b.Claims, claim)
	return corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name}}
}
