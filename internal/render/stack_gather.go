package render

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"

	"slipway.dev/slipway/internal/render/compose"
	"slipway.dev/slipway/internal/render/sops"
	"slipway.dev/slipway/internal/source"
)

// LocalStack is a stack in a folder on disk, for the command line.
type LocalStack struct {
	Files *source.Snapshot
	// Dir is its folder within Files.
	Dir string
	// Given are variables that go with it in any case. Shell has the others, of which only those that it uses do.
	Given map[string]string
	Shell func(name string) (string, bool)
	// Contexts has Gather take what the builds read too.
	Contexts bool
}

func (s LocalStack) input(files *gathered, name string, used map[string]string) compose.Input {
	return compose.Input{Files: files, Dir: s.Dir, Name: name, Variables: func(name string) (string, bool) {
		value, ok := s.Given[name]
		if !ok {
			value, ok = s.Shell(name)
		}
		if ok {
			used[name] = value
		}
		return value, ok
	}}
}

// Exists reports whether the server would take the folder for a stack.
func (s LocalStack) Exists() (bool, error) {
	return compose.Holds(s.input(&gathered{from: s.Files, read: map[string][]byte{}}, "", map[string]string{}))
}

// Gather returns a snapshot of just the files and variables that the stack reads, since its folder
// usually holds a whole program's code too. name is the one that the stack gives itself, if any.
func (s LocalStack) Gather(app string) (snapshot *source.Snapshot, name string, err error) {
	files := &gathered{from: s.Files, read: map[string][]byte{}, modes: map[string]fs.FileMode{}}
	used := stackVariables{Version: 1, Variables: map[string]string{}}
	maps.Copy(used.Variables, s.Given)
	stack, err := compose.Render(s.input(files, app, used.Variables))
	switch {
	case err == nil:
		name, used.Contexts = stack.Name, s.Contexts && len(stack.Builds) > 0
		for i := 0; used.Contexts && i < len(stack.Builds); i++ {
			if err := files.readContext(stack.Builds[i]); err != nil {
				return nil, "", fmt.Errorf("the build of %s: %w", stack.Builds[i].Object, err)
			}
		}
	case !files.encrypted:
		return nil, "", err
	default:
		// Ciphertext stood for values, so the failure says nothing, and what else would be read is not known.
		if err := files.readAll(s.Dir); err != nil {
			return nil, "", err
		}
	}
	if files.read[path.Join(s.Dir, stackVariablesFile)], err = json.Marshal(used); err != nil {
		return nil, "", err
	}
	snapshot, err = source.OfFilesAndModes(files.read, files.modes)
	return snapshot, name, err
}

// gathered keeps what is read from a snapshot. It decrypts nothing, which is for the server to do.
type gathered struct {
	from      *source.Snapshot
	read      map[string][]byte
	modes     map[string]fs.FileMode
	encrypted bool
}

func (g *gathered) Bytes(name string) ([]byte, error) {
	data, err := g.from.ReadFile(name)
	if err != nil {
		return nil, aboutFile(name, err)
	}
	g.read[name], g.encrypted = data, g.encrypted || sops.Suspect(data)
	return data, nil
}

func (g *gathered) Plain(name string) ([]byte, error) {
	data, err := g.from.ReadFile(name)
	return decodeText(data), aboutFile(name, err)
}

func (g *gathered) Text(name string) ([]byte, error) {
	data, err := g.Bytes(name)
	if err != nil {
		return nil, err
	}
	return CleanText(name, data)
}

func (g *gathered) IsDir(name string) (bool, error) {
	node, err := g.from.Lookup(name)
	return node.Dir, aboutFile(name, err)
}

func (g *gathered) List(name string) (names []string, err error) {
	entries, err := g.from.ReadDir(name)
	for _, e := range entries {
		names = append(names, e.Name())
	}
	return names, aboutFile(name, err)
}

func (g *gathered) readContext(b compose.Build) error {
	image, err := imageIn(g.from, b)
	if err != nil {
		return err
	}
	// It is kept even if empty, so that a context with no other file is still a folder.
	g.read[path.Join(b.Context, ".dockerignore")], _ = g.from.ReadFile(path.Join(b.Context, ".dockerignore"))
	for _, name := range []string{b.Dockerfile, b.Dockerfile + ".dockerignore"} {
		if data, err := g.from.ReadFile(name); err == nil {
			g.read[name] = data
		}
	}
	size := 0
	return image.Walk(func(whole, name string, mode fs.FileMode) (err error) {
		kept := path.Join(b.Context, name)
		if _, known := g.read[kept]; mode.IsDir() || known && mode&fs.ModeSymlink != 0 {
			return nil
		} else if mode&fs.ModeSymlink != 0 {
			var target string
			target, err = g.from.ReadLink(whole)
			g.read[kept] = []byte(target)
		} else {
			g.read[kept], err = g.from.ReadFile(whole)
		}
		if g.modes[kept], size = mode, size+len(g.read[kept]); size > 10*source.MaxUploadSize {
			return errors.New("the context is too large to upload: add to .dockerignore, or deploy from Git")
		}
		return err
	})
}

func (g *gathered) readAll(dir string) error {
	return fs.WalkDir(g.from, dir, func(name string, e fs.DirEntry, err error) error {
		if err == nil && e.Type().IsRegular() {
			_, err = g.Bytes(name)
		}
		return err
	})
}

// aboutFile words an error as a build would.
func aboutFile(name string, err error) error {
	inner, ok := errors.AsType[*fs.PathError](err)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return &fileError{file: name, err: missing("does not exist")}
	case ok:
		return &fileError{file: name, err: inner.Err}
	}
	return err
}

// IsStackFile reports whether a file's content looks like a stack's.
func IsStackFile(data []byte) bool { return compose.IsStack(decodeText(data)) }
