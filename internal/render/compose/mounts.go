package compose

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/types"

	"slipway.dev/slipway/internal/api/slipway"
)

func (s *service) mounts() error {
	volumes := s.volumesOf(s.in)
	for _, v := range volumes {
		if err := s.mount(v, volumes); err != nil {
			return fmt.Errorf("volumes: %w", err)
		}
	}
	for _, entry := range s.in.Tmpfs {
		target, options, _ := strings.Cut(entry, ":")
		s.out.Mounts = append(s.out.Mounts, slipway.Mount{Type: slipway.MountTmpfs, Target: target, Tmpfs: &slipway.TmpfsOptions{Options: commaList(options)}})
	}
	if s.in.ShmSize > 0 {
		s.out.Mounts = append(s.out.Mounts, slipway.Mount{Type: slipway.MountTmpfs, Target: "/dev/shm", Tmpfs: &slipway.TmpfsOptions{SizeBytes: int64(s.in.ShmSize)}})
	}
	for _, device := range s.in.Devices {
		if !path.IsAbs(device.Source) {
			s.note("devices", "%s has no effect: only a path can be given", device.Source)
			continue
		}
		s.out.Mounts = append(s.out.Mounts, slipway.Mount{
			Type: slipway.MountBind, Source: device.Source, Target: cmp.Or(device.Target, device.Source), Bind: &slipway.BindOptions{Device: cmp.Or(device.Permissions, "rwm")},
		})
	}
	return nil
}

// volumesOf returns a service's volumes, with those that it takes from others. compose-go has refused circles.
func (s *service) volumesOf(in types.ServiceConfig) []types.ServiceVolumeConfig {
	volumes := slices.Clone(in.Volumes)
	for _, entry := range in.VolumesFrom {
		name, mode, _ := strings.Cut(entry, ":")
		if name == "container" {
			s.note("volumes_from", "%q has no effect: only a service can be named", entry)
			continue
		}
		for _, v := range s.volumesOf(s.project.Services[name]) {
			if v.Source == "" {
				s.note("volumes_from", "%s is not shared with %s: give its volume a name", v.Target, name)
			}
			if v.ReadOnly = v.ReadOnly || mode == "ro"; !slices.ContainsFunc(volumes, func(own types.ServiceVolumeConfig) bool { return own.Target == v.Target }) {
				volumes = append(volumes, v)
			}
		}
	}
	return volumes
}

func (s *service) mount(v types.ServiceVolumeConfig, all []types.ServiceVolumeConfig) error {
	m := slipway.Mount{Type: v.Type, Source: v.Source, Target: v.Target, ReadOnly: v.ReadOnly}
	switch v.Type {
	case types.VolumeTypeBind:
		if inSource(v.Source) && strings.Contains(v.Source+"/", "/~/") {
			s.volumeFor(v, v.Source[strings.Index(v.Source+"/", "/~/")+1:], "is in a home folder, which no node has")
			return nil
		} else if inSource(v.Source) {
			return s.copyOf(v, all)
		}
		if b := v.Bind; b != nil {
			m.Bind = &slipway.BindOptions{Propagation: b.Propagation, NonRecursive: b.Recursive == "disabled", Create: bool(b.CreateHostPath)}
		}
	case types.VolumeTypeVolume:
		declared, own := s.project.Volumes[v.Source], cmp.Or(v.Volume, &types.ServiceVolumeVolume{})
		m.Source, m.Subpath, m.Volume = declared.Name, own.Subpath, &slipway.VolumeOptions{NoCopy: own.NoCopy}
		if len(declared.Labels)+len(own.Labels) > 0 {
			m.Volume.Labels = s.labelled(declared.Labels, own.Labels)
		}
		if len(declared.DriverOpts) > 0 && cmp.Or(declared.Driver, "local") == "local" {
			m.Volume.Driver = &slipway.Driver{Name: "local", Options: declared.DriverOpts}
		}
		if device := m.DriverOption("device"); inSource(device) {
			return s.copyOf(types.ServiceVolumeConfig{Source: device, Target: v.Target}, all)
		}
		if !own.NoCopy && m.Volume.Labels == nil && m.Volume.Driver == nil {
			m.Volume = nil
		}
	case types.VolumeTypeTmpfs:
		if t := v.Tmpfs; t != nil {
			if m.Tmpfs = (&slipway.TmpfsOptions{SizeBytes: int64(t.Size)}); t.Mode != 0 {
				m.Tmpfs.Mode = new(int32(t.Mode))
			}
		}
	case types.VolumeTypeImage:
		m.Subpath = cmp.Or(v.Image, &types.ServiceVolumeImage{}).SubPath
	default:
		s.note("volumes", "%s is left out: a mount of the type %s cannot be made", v.Target, v.Type)
		return nil
	}
	s.out.Mounts = append(s.out.Mounts, m)
	return nil
}
