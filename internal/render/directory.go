package render

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/pattern"
	"slipway.dev/slipway/internal/source"
)

// skipMarker anywhere in a file keeps it from being read as a manifest.
const skipMarker = "+argocd:skip-file-rendering"

var manifestExtensions = []string{".yaml", ".yml", ".json", ".jsonnet"}

func (b *build) directory() error {
	options := cmp.Or(b.Source.Directory, &v1alpha1.ApplicationSourceDirectory{})
	include, err := pattern.Compile(cmp.Or(options.Include, "*"))
	if err != nil {
		return fmt.Errorf("directory.include: %w", err)
	}
	exclude, err := pattern.Compile(cmp.Or(options.Exclude, "\x01"))
	if err != nil {
		return fmt.Errorf("directory.exclude: %w", err)
	}
	var walk func(dir string) error
	walk = func(dir string) error {
		// Git and archives are held to this as they are read. A folder on the user's disk is not.
		if strings.Count(path.Join(b.dir, dir), "/") >= source.MaxDepth {
			return errorAt(b.files.name(path.Join(b.dir, dir)), 0, "folders are nested deeper than the limit of %d", source.MaxDepth)
		}
		entries, err := b.files.list(path.Join(b.dir, dir))
		for _, e := range entries {
			name := path.Join(dir, e.name)
			switch extension := path.Ext(name); {
			case e.dir && options.Recurse:
				err = walk(name)
			case e.dir || !include(name) || exclude(name):
			case slices.Contains(manifestExtensions, extension):
				err = b.manifest(path.Join(b.dir, name), e.link, options.Jsonnet)
			case slices.Contains(manifestExtensions, strings.ToLower(extension)):
				b.warn("%s is passed over, because its extension is not in lower case", path.Join(b.dir, name))
			}
			if err != nil {
				break
			}
		}
		return err
	}
	if err := walk("."); err != nil || len(b.objects) > 0 || b.foreign == "" {
		return err
	}
	// A folder with nothing but such files is a wrong path or a ruined manifest, not a wish to delete everything.
	return errorAt(b.foreign, 1, "there is neither apiVersion nor kind, and no Kubernetes object in any other file")
}

func (b *build) manifest(file string, link bool, options v1alpha1.ApplicationSourceJsonnet) error {
	name := b.files.name(file)
	if base := path.Base(file); base == ".sops.yaml" || strings.HasPrefix(base, ".argocd-source") || strings.HasPrefix(base, "._") {
		return nil
	}
	if link {
		if _, dir, err := b.files.stat(file); errors.Is(err, fs.ErrNotExist) {
			return errorAt(name, 0, "is a symbolic link to a file that does not exist")
		} else if err != nil || dir {
			return err
		}
	}
	data, err := b.files.read(file)
	if err != nil || bytes.Contains(decodeText(data), []byte(skipMarker)) {
		return err
	}
	if path.Ext(file) == ".jsonnet" {
		return b.jsonnet(file, options)
	}
	text, err := CleanText(name, data)
	if err != nil {
		return err
	}
	if len(text) == 0 {
		b.warn("%s is empty", name)
	}
	// A file that is not a manifest is not decrypted, so it may be encrypted for other keys.
	documents, err := readDocuments(name, text, false)
	if err != nil || len(documents) == 0 {
		return err
	}
	if !slices.ContainsFunc(documents, func(d document) bool { return meantAsManifest(d.value) }) {
		b.foreign = cmp.Or(b.foreign, name)
		b.warn("%s is passed over, because it has neither apiVersion nor kind", name)
		return nil
	}
	if decrypted, err := b.decrypt(name, text); err != nil {
		return err
	} else if !bytes.Equal(decrypted, text) {
		if documents, err = readDocuments(name, decrypted, false); err != nil {
			return err
		}
	}
	return b.addAll(name, documents)
}

// meantAsManifest is false only for data that is plainly something else, such
// as a values file. Stray text counts, so that a ruined manifest is an error.
func meantAsManifest(value any) bool {
	switch v := value.(type) {
	case map[string]any:
		for key := range v {
			if strings.EqualFold(key, "kind") || strings.EqualFold(key, "apiVersion") && v["version"] == nil {
				return true
			}
		}
		// A manifest whose head is cut off has only such fields left. Passing it over would prune its object.
		tail := len(v) > 0
		for key := range v {
			tail = tail && slices.Contains([]string{"metadata", "spec", "data", "stringData", "binaryData", "subjects", "roleRef"}, key)
		}
		metadata, _ := v["metadata"].(map[string]any)
		return tail || metadata["name"] != nil
	case []any:
		return slices.ContainsFunc(v, func(item any) bool {
			object, _ := item.(map[string]any)
			return object["kind"] != nil && object["apiVersion"] != nil
		})
	}
	return true
}
