package render

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/strvals"

	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/source"
)

// helmValues merges, from weakest to strongest: value files, values from the cluster, inline values, parameters.
func (b *build) helmValues(options v1alpha1.ApplicationSourceHelm) (map[string]any, error) {
	values, err := b.fileValues(options)
	if err != nil {
		return nil, err
	}
	for _, file := range b.ValueFiles {
		more, err := b.parseValues(file.Name, file.Data)
		if err != nil {
			return nil, err
		}
		values = loader.MergeMaps(values, more)
	}
	for i, data := range b.Values {
		b.sensitive = true
		more, err := b.parseValues(fmt.Sprintf("%s[%d]", v1alpha1.AnnotationValuesFrom, i), data)
		if at, ok := errors.AsType[*fileError](err); ok {
			// The parser's own words might quote the document, which has no masked form.
			return nil, errorAt(at.file, at.line, "this is not a YAML map of values")
		}
		if b.masked {
			mask(more)
		}
		values = loader.MergeMaps(values, more)
	}
	name, inline := "helm.values", []byte(options.Values)
	if options.ValuesObject != nil && len(options.ValuesObject.Raw) > 0 {
		name, inline = "helm.valuesObject", options.ValuesObject.Raw
	}
	more, err := b.parseValues(name, inline)
	if err != nil {
		return nil, err
	}
	values = loader.MergeMaps(values, more)
	return values, b.setParameters(values, options)
}

func (b *build) parseValues(name string, data []byte) (map[string]any, error) {
	text, err := b.prepare(name, data)
	if err != nil {
		return nil, err
	}
	documents, err := readMaps(name, text)
	values := map[string]any{}
	for _, more := range documents {
		values = loader.MergeMaps(values, asHelmReads(more).(map[string]any))
	}
	return values, err
}

func readMaps(name string, text []byte) ([]map[string]any, error) {
	documents, err := readDocuments(name, text, false)
	var found []map[string]any
	for _, d := range documents {
		values, ok := d.value.(map[string]any)
		if !ok {
			return nil, errorAt(name, d.line, "expected a map of keys and values")
		}
		found = append(found, values)
	}
	return found, err
}

func checkMap(name string, text []byte) error {
	_, err := readMaps(name, text)
	return err
}

// asHelmReads makes every number a float64, as templates expect of values from a file.
func asHelmReads(value any) any {
	switch v := value.(type) {
	case map[string]any:
		for key, item := range v {
			v[key] = asHelmReads(item)
		}
	case []any:
		for i, item := range v {
			v[i] = asHelmReads(item)
		}
	case int:
		return float64(v)
	case int64:
		return float64(v)
	case uint64:
		return float64(v)
	case json.Number:
		number, _ := v.Float64() // Out of range it is the nearest.
		return number
	}
	return value
}

// valueFile is a file that an option names: a path in a mount, or a URL.
type valueFile struct {
	mount mount
	path  string
	url   bool
}

func (b *build) valueFile(written string) (valueFile, error) {
	written = strings.TrimPrefix(written, "secrets://") // how the helm-secrets plugin marks a SOPS file
	first, rest, _ := strings.Cut(written, "/")
	if ref, ok := strings.CutPrefix(first, "$"); ok && ref != "" && !strings.ContainsAny(ref[:1], "{$") {
		m, err := b.server.mount(askRef, ref, first+"/")
		if err == nil {
			return valueFile{mount: m, path: within(".", b.expand(rest))}, nil
		}
		if !strings.HasPrefix(ref, "ARGOCD_") && !strings.HasPrefix(ref, "KUBE_") {
			return valueFile{}, fmt.Errorf("%s: %w", written, err)
		}
	}
	if written = b.expand(written); strings.Contains(written, "://") {
		return valueFile{path: written, url: true}, nil
	}
	return valueFile{mount: b.files, path: within(b.dir, written)}, nil
}

func (b *build) readValueFile(f valueFile) (name string, data []byte, err error) {
	if f.url {
		data, err = b.server.download(f.path)
		return source.Display(f.path), data, err
	}
	data, err = f.mount.read(f.path)
	return f.mount.name(f.path), data, err
}

func (b *build) fileValues(options v1alpha1.ApplicationSourceHelm) (map[string]any, error) {
	var named, files []valueFile
	for _, written := range options.ValueFiles {
		f, err := b.valueFile(written)
		if err != nil {
			return nil, fmt.Errorf("helm.valueFiles: %w", err)
		}
		named = append(named, f)
	}
	for _, f := range named {
		if f.url || !strings.ContainsAny(f.path, "*?[") {
			if !slices.Contains(files, f) {
				files = append(files, f)
			}
			continue
		}
		matches, err := matchFiles(f.mount, ".", strings.Split(f.path, "/"))
		if err == nil && len(matches) == 0 && !options.IgnoreMissingValueFiles {
			err = fmt.Errorf("%s matches no file", f.mount.name(f.path))
		}
		if err != nil {
			return nil, fmt.Errorf("helm.valueFiles: %w", err)
		}
		// A file that is also named outright keeps the place that it is named in.
		for _, f.path = range matches {
			if !slices.Contains(named, f) && !slices.Contains(files, f) {
				files = append(files, f)
			}
		}
	}
	values := map[string]any{}
	for _, f := range files {
		name, data, err := b.readValueFile(f)
		if errors.Is(err, fs.ErrNotExist) && options.IgnoreMissingValueFiles {
			continue
		} else if err != nil {
			return nil, fmt.Errorf("helm.valueFiles: %w", err)
		}
		more, err := b.parseValues(name, data)
		if err != nil {
			return nil, err
		}
		values = loader.MergeMaps(values, more)
	}
	return values, nil
}

// matchFiles expands the parts of a pattern beneath dir. With "**", a folder's own files come before its folders'.
func matchFiles(m mount, dir string, parts []string) ([]string, error) {
	if len(parts) > 1 && !strings.ContainsAny(parts[0], `*?[\`) {
		return matchFiles(m, path.Join(dir, parts[0]), parts[1:])
	}
	entries, err := m.list(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var found []string
	if parts[0] == "**" && err == nil {
		if len(parts) == 1 {
			parts = []string{"**", "*"}
		}
		found, err = matchFiles(m, dir, parts[1:])
	}
	for _, e := range entries {
		if err != nil {
			break
		}
		var more []string
		var ok bool
		switch ok, err = path.Match(parts[0], e.name); {
		case parts[0] == "**" && e.dir:
			more, err = matchFiles(m, path.Join(dir, e.name), parts)
		case ok && len(parts) > 1 && e.dir:
			more, err = matchFiles(m, path.Join(dir, e.name), parts[1:])
		case ok && len(parts) == 1 && !e.dir:
			more = []string{path.Join(dir, e.name)}
		}
		found = append(found, more...)
	}
	return found, err
}

// setParameters keeps Helm's order: --set, then --set-string, then --set-file.
func (b *build) setParameters(values map[string]any, options v1alpha1.ApplicationSourceHelm) error {
	for _, forced := range []bool{false, true} {
		parse := strvals.ParseInto
		if forced {
			parse = strvals.ParseIntoString
		}
		for _, p := range options.Parameters {
			if p.ForceString != forced {
				continue
			}
			if err := parse(p.Name+"="+escapeCommas(b.expand(p.Value)), values); err != nil {
				return fmt.Errorf("helm.parameters: %s: %w", p.Name, err)
			}
		}
	}
	for _, p := range options.FileParameters {
		err := strvals.ParseIntoFile(p.Name+"=file", values, func([]rune) (any, error) {
			f, err := b.valueFile(p.Path)
			if err != nil {
				return "", err
			}
			name, data, err := b.readValueFile(f)
			if err == nil {
				data, err = b.decrypt(name, data)
			}
			return string(data), err
		})
		if err != nil {
			return fmt.Errorf("helm.fileParameters: %s: %w", p.Name, err)
		}
	}
	return nil
}

// escapeCommas keeps a comma from starting another parameter, except in a list written as {a,b}.
func escapeCommas(value string) string {
	if strings.HasPrefix(value, "{") && strings.HasSuffix(value, "}") {
		return value
	}
	return strings.NewReplacer(`\,`, `\,`, ",", `\,`).Replace(value)
}
