package render

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"slipway.dev/slipway/internal/source"
)

// kustomizeFS shows Kustomize each mount as a folder at the top of a read-only file system.
type kustomizeFS struct {
	*build
	// folders name the mounts. The source's own name is random, so that a remote base cannot reach into it.
	folders map[string]mount
	own     string
	// top is the folder to build, and topFile its kustomization as the user knows it.
	top, topFile string

	generated map[string][]byte
	roles     map[string]role
	inherited map[string][]string // namespaces, by the folder that they are handed down to
	parsed    []parsedFile
	places    places
	// fault is the first error of ours. Kustomize would bury it, or take it for a missing file.
	fault error
}

type role int

const (
	roleResource role = iota + 1
	roleEnv
	roleVerbatim // Its bytes go into a ConfigMap or Secret as they are.
)

type parsedFile struct {
	name     string
	text     []byte
	resource bool
}

func newKustomizeFS(b *build) *kustomizeFS {
	k := &kustomizeFS{
		build: b, own: rand.Text(), folders: map[string]mount{}, places: places{},
		generated: map[string][]byte{}, roles: map[string]role{}, inherited: map[string][]string{},
	}
	k.top = k.virtual(b.files, b.dir)
	return k
}

func (k *kustomizeFS) virtual(m mount, name string) string {
	folder := k.own
	if m.number != 0 {
		folder = fmt.Sprintf("remote-%d", m.number)
	}
	k.folders[folder] = m
	return path.Join("/", folder, name)
}

func (k *kustomizeFS) split(name string) (mount, string, error) {
	folder, rest, _ := strings.Cut(strings.TrimPrefix(path.Clean(name), "/"), "/")
	m, ok := k.folders[folder]
	if !ok {
		return m, "", fmt.Errorf("the path to %s %w", path.Base(name), source.ErrOutside)
	}
	return m, path.Clean(rest), nil
}

func (k *kustomizeFS) relabel(message string) string {
	for folder, m := range k.folders {
		message = strings.ReplaceAll(message, "/"+folder+"/", m.label)
	}
	return strings.ReplaceAll(message, "/"+k.own, ".")
}

func (k *kustomizeFS) fail(err error) error {
	if k.fault == nil {
		k.fault = err
	}
	return err
}

func (k *kustomizeFS) ReadFile(name string) ([]byte, error) {
	if data, ok := k.generated[name]; ok {
		return data, nil
	}
	m, file, err := k.split(name)
	if err != nil {
		return nil, k.fail(&fileError{file: k.topFile, err: err})
	}
	if _, dir, err := m.stat(file); dir {
		return nil, errorAt(m.name(file), 0, "is a folder")
	} else if errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	data, err := m.read(file)
	switch {
	case err != nil:
	case k.roles[name] == roleVerbatim:
		data, err = k.decrypt(m.name(file), data)
	case k.roles[name] == roleEnv:
		data, err = k.prepare(m.name(file), data)
	case slices.Contains(konfig.RecognizedKustomizationFileNames(), path.Base(file)):
		if data, err = k.prepare(m.name(file), data); err == nil {
			data, err = k.kustomization(m, file, data)
		}
	case k.roles[name] == roleResource || slices.Contains(manifestExtensions, path.Ext(file)):
		if data, err = k.prepare(m.name(file), data); err == nil {
			k.parsed = append(k.parsed, parsedFile{m.name(file), data, k.roles[name] == roleResource})
			k.places.scan(m.name(file), data)
		}
	default:
		data, err = k.decrypt(m.name(file), data)
	}
	if role := k.roles[name]; err == nil && role != roleVerbatim && role != roleEnv {
		err = checkAliases(m.name(file), data)
	}
	if err != nil {
		return nil, k.fail(err)
	}
	return data, nil
}

func (k *kustomizeFS) CleanedAbs(name string) (filesys.ConfirmedDir, string, error) {
	m, file, err := k.split(name)
	if err != nil {
		return "", "", err
	}
	real, dir, err := m.stat(file)
	switch {
	case err != nil:
		return "", "", err
	case dir:
		return filesys.ConfirmedDir(k.virtual(m, real)), "", nil
	}
	return filesys.ConfirmedDir(k.virtual(m, path.Dir(real))), path.Base(real), nil
}

func (k *kustomizeFS) Exists(name string) bool {
	_, _, err := k.CleanedAbs(name)
	return err == nil
}

func (k *kustomizeFS) IsDir(name string) bool {
	_, file, err := k.CleanedAbs(name)
	return err == nil && file == ""
}

// A build uses none of the rest.

func (*kustomizeFS) Create(string) (filesys.File, error)  { return nil, errors.ErrUnsupported }
func (*kustomizeFS) Open(string) (filesys.File, error)    { return nil, errors.ErrUnsupported }
func (*kustomizeFS) Mkdir(string) error                   { return errors.ErrUnsupported }
func (*kustomizeFS) MkdirAll(string) error                { return errors.ErrUnsupported }
func (*kustomizeFS) RemoveAll(string) error               { return errors.ErrUnsupported }
func (*kustomizeFS) ReadDir(string) ([]string, error)     { return nil, errors.ErrUnsupported }
func (*kustomizeFS) Glob(string) ([]string, error)        { return nil, errors.ErrUnsupported }
func (*kustomizeFS) WriteFile(string, []byte) error       { return errors.ErrUnsupported }
func (*kustomizeFS) Walk(string, filepath.WalkFunc) error { return errors.ErrUnsupported }
