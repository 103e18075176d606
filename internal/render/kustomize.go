package render

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"

	"slipway.dev/slipway/internal/source"
)

func (b *build) kustomize() error {
	if b.Source.Kustomize != nil && b.Source.Kustomize.Version != "" {
		b.warn("kustomize.version %q is not honoured: every kustomization is built by Kustomize 5", b.Source.Kustomize.Version)
	}
	k := newKustomizeFS(b)
	// Kustomize downloads with the default client, and a worker runs one job at a time.
	http.DefaultTransport = k
	defer func() { http.DefaultTransport = nil }()

	options := krusty.MakeDefaultOptions()
	options.Reorder = krusty.ReorderOptionUnspecified
	options.LoadRestrictions = types.LoadRestrictionsNone // The file system is the restriction.
	resources, err := krusty.MakeKustomizer(options).Run(k, k.top)
	if k.fault != nil {
		return k.fault
	}
	if err != nil {
		return k.explain(err)
	}
	b.place = func(kind, name string) (string, int) { return k.places.find(kind, name, k.topFile) }
	for _, resource := range resources.Resources() {
		data, err := resource.MarshalJSON()
		if err != nil {
			file, line := b.place(resource.GetKind(), resource.GetName())
			return &fileError{file, line, err}
		}
		documents, err := readJSON(k.topFile, piece{data, 0})
		if err != nil {
			return err
		}
		if err := b.addAll(k.topFile, documents); err != nil {
			return err
		}
	}
	return nil
}

var accumulation = regexp.MustCompile(`accumulating (resources|components): |accumulation err='accumulating resources from '[^']*': [^:]*: is a folder': |recursed accumulation of path '[^']*': `)

// explain looks for the file and line that Kustomize's own message leaves out.
func (k *kustomizeFS) explain(err error) error {
	for _, file := range k.parsed {
		if _, err := readDocuments(file.name, file.text, false); err != nil {
			return err
		}
	}
	message := k.relabel(strings.Join(strings.Fields(err.Error()), " "))
	if strings.Contains(message, "missing metadata.name") || strings.Contains(message, "missing kind") {
		for _, file := range k.parsed {
			if _, err := Parse(file.name, file.text); err != nil && file.resource {
				return err
			}
		}
	}
	if strings.Contains(message, "external plugins disabled") || strings.Contains(message, "must specify --enable-helm") {
		message = "Kustomize plugins are not supported (SOPS files need none; for a chart, use helmCharts): " + message
	}
	if k.topFile == "" {
		return errorAt(k.files.name(k.dir), 0, "kustomize options are set, but there is no kustomization.yaml")
	}
	return &fileError{file: k.topFile, err: errors.New(accumulation.ReplaceAllString(message, ""))}
}

// kustomization prepares a kustomization for Kustomize, which would otherwise
// run git and helm: remote bases and charts become paths in the file system.
func (k *kustomizeFS) kustomization(m mount, file string, text []byte) ([]byte, error) {
	name, dir := m.name(file), path.Dir(file)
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
	changed := false
	if m.number == 0 && dir == k.dir {
		if k.topFile = name; isSet(k.Source.Kustomize) {
			changed = true
			spec.FixKustomization()
			if err := k.edit(&spec, k.Source.Kustomize); err != nil {
				return nil, &fileError{file: name, err: err}
			}
		}
	}
	if len(spec.OpenAPI) > 0 {
		k.server.host.Retire() // Kustomize keeps the schema in a global.
	}
	for _, list := range [][]string{spec.Resources, spec.Bases, spec.Components, spec.Generators, spec.Transformers, spec.Validators} { //nolint:staticcheck // Bases is still in use.
		for i, entry := range list {
			local, err := k.localize(m, dir, entry)
			if err != nil {
				return nil, &fileError{name, lineOf(text, entry), err}
			}
			list[i], changed = local, changed || local != entry
		}
	}
	for _, entry := range spec.Resources {
		k.resources[k.virtual(m, path.Join(dir, entry))] = true
	}
	k.noteGenerators(m, dir, &spec)
	if len(spec.HelmChartInflationGenerator) > 0 {
		return nil, errorAt(name, lineOf(text, "helmChartInflationGenerator"), "helmChartInflationGenerator is not supported: use helmCharts")
	}
	for _, chart := range spec.HelmCharts {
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

var badField = regexp.MustCompile(`unknown field "([^"]+)"|struct field \S*?(\w+) of type`)

// noteGenerators marks the files whose bytes go into a ConfigMap or Secret as they are.
func (k *kustomizeFS) noteGenerators(m mount, dir string, spec *types.Kustomization) {
	var files []string
	for _, g := range spec.ConfigMapGenerator {
		files = append(files, g.FileSources...)
	}
	for _, g := range spec.SecretGenerator {
		files = append(files, g.FileSources...)
	}
	for _, file := range files {
		if _, after, keyed := strings.Cut(file, "="); keyed {
			file = after
		}
		k.verbatim[k.virtual(m, path.Join(dir, file))] = true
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
		if objects, _ := Parse(entry, data); len(objects) > 0 {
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

// RoundTrip serves Kustomize's downloads from the server, which asks the project first.
func (k *kustomizeFS) RoundTrip(req *http.Request) (*http.Response, error) {
	name := source.Display(req.URL.String())
	data, err := k.server.download(req.URL.String())
	if err == nil {
		data, err = k.decrypt(name, data)
	}
	if err != nil {
		return nil, k.fail(err)
	}
	k.places.scan(name, data)
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(bytes.NewReader(data)), Request: req}, nil
}
