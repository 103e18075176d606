package render

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v2"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"

	"slipway.dev/slipway/internal/bound"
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

// checkAliases refuses what a plain manifest's aliases may not do, before Kustomize writes
// them out with no limit. All other faults are left to Kustomize, as the file may not be YAML.
func checkAliases(file string, data []byte) error {
	if !bound.MayAlias(data) {
		return nil
	}
	for _, p := range splitStream(decodeText(data), true) {
		if !bound.MayAlias(p.text) {
			continue
		}
		err := bound.YAML(p.text, maxOutput)
		if err == nil {
			err = yaml.Unmarshal(p.text, new(any))
		}
		if err != nil && aliasFault.MatchString(err.Error()) {
			return located(file, p.line, err)
		}
	}
	return nil
}

var aliasFault = regexp.MustCompile(`excessive aliasing|value contains itself`)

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
			if _, err := parse(file.name, file.text, false); err != nil && file.resource {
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

// RoundTrip serves Kustomize's downloads from the server, which asks the project first.
func (k *kustomizeFS) RoundTrip(req *http.Request) (*http.Response, error) {
	name := source.Display(req.URL.String())
	data, err := k.server.download(req.URL.String())
	if err == nil {
		data, err = k.decrypt(name, data)
	}
	if err == nil {
		err = checkAliases(name, data)
	}
	if err != nil {
		return nil, k.fail(err)
	}
	k.places.scan(name, data)
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(bytes.NewReader(data)), Request: req}, nil
}
