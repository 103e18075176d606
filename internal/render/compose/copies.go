package compose

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/types"

	"slipway.dev/slipway/internal/api/slipway"
)

const (
	// maxCopied bounds the files of one copy, which the service's spec lists.
	maxCopied = 300
	// maxVisited ends a walk that symbolic links lead in circles.
	maxVisited = 3000
	// UploadedVariables is the name of a file that belongs to an upload, and never into a container.
	UploadedVariables = ".slipway-variables.json"
)

var errTooLarge = fmt.Errorf("is beyond the %d files and %d KiB that can be copied", maxCopied, slipway.MaxFileSize>>10)

// tree is the files beneath a path, which is "." if that is itself a file.
type tree struct {
	files         map[string][]byte
	size, visited int
}

func (l *loading) readTree(t *tree, root, name string) error {
	whole := path.Join(root, name)
	isDir, err := l.Files.IsDir(whole)
	switch t.visited++; {
	case errors.Is(err, fs.ErrNotExist) || path.Base(name) == UploadedVariables:
		return nil
	case err != nil:
		return err
	case isDir:
		entries, err := l.Files.List(whole)
		for i := 0; err == nil && i < len(entries); i++ {
			err = l.readTree(t, root, path.Join(name, entries[i]))
		}
		if err != nil {
			return err
		}
	default:
		if t.files[name], err = l.Files.Bytes(whole); err != nil {
			return err
		}
		t.size += len(t.files[name])
	}
	if t.size > slipway.MaxFileSize || len(t.files) > maxCopied || t.visited > maxVisited {
		return errTooLarge
	}
	return nil
}

// copyOf stands in for a bind of a relative path, which no node has.
func (s *service) copyOf(v types.ServiceVolumeConfig, all []types.ServiceVolumeConfig) error {
	source, err := relative(v.Source)
	if err != nil {
		return err
	}
	t := &tree{files: map[string][]byte{}}
	switch err := s.readTree(t, source, "."); {
	case errors.Is(err, errTooLarge) && (s.in.Build != nil || v.ReadOnly || t.files["."] != nil):
		s.note("volumes", "%s is not mounted at %s, where the image's own files stay: it %v", source, v.Target, err)
		return nil
	case errors.Is(err, errTooLarge):
		s.volumeFor(v, source, err.Error())
		return nil
	case err != nil:
		return err
	case len(t.files) == 0:
		// Docker would make the folder, so it is a place for data.
		s.volumeFor(v, source, "holds no file")
		return nil
	}
	s.note("volumes", "%s is mounted at %s as a read-only copy", source, v.Target)
	name := s.spec.Name + v.Target
	if content, single := t.files["."]; single {
		s.out.Configs = append(s.out.Configs, slipway.File{Object: slipway.ObjectName(name), Digest: digest(content), Target: v.Target, Mode: modeOf(content)})
		return s.add("ConfigMap", name, configMap(map[string][]byte{slipway.FileKey: content}))
	}
	// A mount point cannot be made inside what is read-only.
	for _, inner := range all {
		if within, ok := strings.CutPrefix(inner.Target, v.Target+"/"); ok && inner.Type != types.VolumeTypeBind && t.files[within] == nil {
			t.files[within+"/.keep"] = []byte{}
		}
	}
	copied, data, sums := &slipway.CopyOptions{}, map[string][]byte{}, ""
	for i, file := range slices.Sorted(maps.Keys(t.files)) {
		key := fmt.Sprint("file", i)
		data[key], sums = t.files[file], sums+digest(t.files[file])
		copied.Files = append(copied.Files, slipway.CopiedFile{Key: key, Path: file, Mode: modeOf(t.files[file])})
	}
	copied.Digest = digest([]byte(sums))
	s.out.Mounts = append(s.out.Mounts, slipway.Mount{Type: slipway.MountCopy, Source: slipway.ObjectName(name), Target: v.Target, ReadOnly: true, Copy: copied})
	return s.add("ConfigMap", name, configMap(data))
}

// volumeFor gives a place for data, where a folder cannot be had.
func (s *service) volumeFor(v types.ServiceVolumeConfig, source, why string) {
	volume := s.scoped(strings.NewReplacer("/", "_", "~", "home").Replace(source))
	s.note("volumes", "%s %s, so the volume %s is mounted at %s in its place, and starts empty", source, why, volume, v.Target)
	s.out.Mounts = append(s.out.Mounts, slipway.Mount{Type: slipway.MountVolume, Source: volume, Target: v.Target, ReadOnly: v.ReadOnly})
}

// modeOf goes by the content, because a source keeps no modes.
func modeOf(content []byte) *int32 {
	if head := string(content[:min(len(content), 4)]); strings.HasPrefix(head, "#!") || head == "\x7fELF" {
		return new(int32(0o555))
	}
	return nil
}
