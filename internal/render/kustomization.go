package render

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	"slipway.dev/slipway/internal/source"
)

// kustomization prepares a kustomization for Kustomize, which would otherwise
// run git and helm: remote bases and charts become paths in the file system.
func (k *kustomizeFS) kustomization(m mount, file string, text []byte) ([]byte, error) {
	name, dir := m.name(file), path.Dir(file)
	if err := checkAliases(name, text); err != nil {
		return nil, err
	}
	var spec types.Kustomization
	if err := spec.Unmarshal(text); err != nil {
		if err := checkMap(name, text); err != nil {
			return nil, err
		}
		field := ""
		if found := badField.FindStringSubmatch(err.Error()); found != nil {
			field = found[1] + found[2]
		}
		return nil, &fileError{name, lineOf(text, field+":"), errors.New(strings.Replace(err.Error(), "json: ", "", 1))}
	}
	if len(spec.HelmChartInflationGenerator) > 0 {
		return nil, errorAt(name, lineOf(text, "helmChartInflationGenerator"), "helmChartInflationGenerator is not supported: use helmCharts")
	}
	spec.FixKustomization() // Old fields, such as bases, become the ones that replaced them.
	changed := false
	if m.number == 0 && dir == k.dir {
		if k.topFile = name; isSet(k.Source.Kustomize) {
			changed = true
			if err := k.edit(&spec, k.Source.Kustomize); err != nil {
				return nil, &fileError{file: name, err: err}
			}
		}
	}
	for _, inline := range inlineYAML(&spec) {
		if fault, ok := errors.AsType[*fileError](checkAliases(name, []byte(inline))); ok {
			return nil, errorAt(name, 0, "in a patch or plugin that is written in place: %w", fault.err)
		}
	}
	if len(spec.OpenAPI) > 0 {
		k.server.host.Retire() // Kustomize keeps the schema in a global.
	}
	for _, list := range [][]string{spec.Resources, spec.Components, spec.Generators, spec.Transformers, spec.Validators} {
		for i, entry := range list {
			local, err := k.localize(m, dir, entry)
			if err != nil {
				return nil, &fileError{name, lineOf(text, entry), err}
			}
			list[i], changed = local, changed || local != entry
		}
	}
	k.noteRoles(k.virtual(m, dir), &spec)
	namespace := k.passNamespace(k.virtual(m, dir), &spec)
	for _, chart := range spec.HelmCharts {
		chart.Namespace = cmp.Or(chart.Namespace, namespace)
		generated, err := k.inflate(m, dir, spec.HelmGlobals, chart)
		if err != nil {
			return nil, errorAt(name, lineOf(text, "helmCharts"), "helmCharts: %s: %w", chart.Name, err)
		}
		spec.Resources, changed = append(spec.Resources, generated), true
	}
	if spec.HelmCharts, spec.HelmGlobals = nil, nil; !changed {
		return text, nil
	}
	return json.Marshal(spec)
}

// inlineYAML returns the strings of a kustomization that Kustomize may parse as YAML in their turn.
func inlineYAML(spec *types.Kustomization) []string {
	texts := slices.Concat(spec.Generators, spec.Transformers, spec.Validators)
	for _, patch := range slices.Concat(spec.Patches, spec.PatchesJson6902) { //nolint:staticcheck // Kustomize still reads it.
		texts = append(texts, patch.Patch)
	}
	for _, patch := range spec.PatchesStrategicMerge { //nolint:staticcheck // Kustomize still reads it.
		texts = append(texts, string(patch))
	}
	return texts
}

var badField = regexp.MustCompile(`unknown field "([^"]+)"|struct field \S*?(\w+) of type`)

// noteRoles records what a kustomization's files are for, which their names do not say.
func (k *kustomizeFS) noteRoles(dir string, spec *types.Kustomization) {
	for _, entry := range spec.Resources {
		k.roles[path.Join(dir, entry)] = roleResource
	}
	note := func(g types.GeneratorArgs) {
		for _, file := range g.EnvSources {
			k.roles[path.Join(dir, file)] = roleEnv
		}
		for _, file := range g.FileSources {
			if _, after, keyed := strings.Cut(file, "="); keyed {
				file = after
			}
			k.roles[path.Join(dir, file)] = roleVerbatim
		}
	}
	for _, g := range spec.ConfigMapGenerator {
		note(g.GeneratorArgs)
	}
	for _, g := range spec.SecretGenerator {
		note(g.GeneratorArgs)
	}
}

// localize returns the path to use for an entry of resources or a list like it.
func (k *kustomizeFS) localize(m mount, dir, entry string) (string, error) {
	if strings.Contains(entry, "\n") || strings.HasPrefix(entry, "{") {
		return entry, nil // a transformer written in place
	}
	base, certain, ok := parseRemoteBase(entry)
	if !ok {
		if path.IsAbs(entry) {
			return "", fmt.Errorf("%s: %w", entry, source.ErrOutside)
		}
		_, _, err := m.stat(path.Join(dir, entry))
		return entry, err
	}
	if !certain {
		data, err := k.server.download(entry)
		if slices.Contains(manifestExtensions, path.Ext(base.dir)) || slices.Contains(manifestExtensions, path.Ext(base.URL)) {
			return entry, err
		}
		if objects, _ := parse(entry, data, false); len(objects) > 0 {
			return entry, nil
		}
	}
	repository, err := k.server.open(base.remote)
	if err != nil {
		return "", err
	}
	real, _, err := repository.stat(path.Clean(base.dir))
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("%w at this revision", err)
	} else if err != nil {
		return "", err
	}
	return strings.Repeat("../", strings.Count(k.virtual(m, dir), "/")) + k.virtual(repository, real)[1:], nil
}
