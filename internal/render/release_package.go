package render

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"

	chart "helm.sh/helm/v4/pkg/chart/v2"

	"slipway.dev/slipway/internal/api/helm"
	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/source"
)

// Package is a chart with its dependencies, and the values that a release of it is given.
type Package struct {
	Files, Values []File
	// Settings are kept apart from Values, because JSON would turn their integers into floats.
	Settings []helm.Setting
	// Resolved says that the sender has already applied requirements.yaml, as Helm 2's client does.
	Resolved bool
	// Sensitive keeps the values out of errors.
	Sensitive bool

	// The rest is set for an Application's package. Digest is of all the other fields.
	ReleaseName, Namespace string
	SkipCRDs, SkipSchemas  bool
	Digest                 string
}

// pack gathers an Application's chart and values without running a template.
func (b *build) pack() error {
	if b.kind != v1alpha1.SourceTypeHelm {
		return fmt.Errorf("a release needs a chart, and this source is of the type %s", b.kind)
	}
	options := *cmp.Or(b.Source.Helm, &v1alpha1.ApplicationSourceHelm{})
	c, err := b.loadChart(b.files, b.dir, options.PassCredentials, 0)
	if err != nil {
		return err
	}
	p := &Package{
		Files: filesOf(c), ReleaseName: cmp.Or(options.ReleaseName, b.Name), Namespace: cmp.Or(options.Namespace, b.Namespace),
		SkipCRDs: options.SkipCrds, SkipSchemas: options.SkipSchemaValidation,
	}
	for _, flag := range []string{"set", "set-string"} {
		for _, parameter := range options.Parameters {
			if parameter.ForceString == (flag == "set-string") {
				p.Settings = append(p.Settings, helm.Setting{Flag: flag, Text: parameter.Name + "=" + escapeCommas(b.expand(parameter.Value))})
			}
		}
	}
	if options.KubeVersion != "" || len(options.APIVersions) > 0 {
		b.warn("helm.kubeVersion and helm.apiVersions have no effect on a release, which sees the cluster's own")
	}
	options.Parameters = nil
	values, err := b.helmValues(options)
	if err != nil {
		return err
	}
	document, err := json.Marshal(values)
	if err != nil {
		return err
	}
	p.Values, p.Sensitive = []File{{Name: "the Application's values", Data: document}}, b.sensitive
	sum := sha256.New()
	err = json.NewEncoder(sum).Encode(p)
	p.Digest, b.packed = fmt.Sprintf("sha256:%x", sum.Sum(nil)), p
	return err
}

func filesOf(c *chart.Chart) []File {
	files := make([]File, len(c.Raw))
	for i, f := range c.Raw {
		files[i] = File{Name: f.Name, Data: f.Data}
	}
	return files
}

// ChartFiles reads a chart and fetches its dependencies. It runs no template and
// uses no worker, so it is for a command that reads its own user's chart.
func ChartFiles(ctx context.Context, sources *source.Store, src v1alpha1.ApplicationSource) ([]File, error) {
	req := &Request{Project: v1alpha1.DefaultProject, Sources: []v1alpha1.ApplicationSource{src}}
	r := &run{Renderer: New(sources, nil, Options{AgeHint: decryptFirst}), ctx: ctx, req: req, result: &Result{Revisions: make([]string, 1)}}
	if err := r.fetchSources(); err != nil {
		return nil, err
	}
	b := newBuild(&server{inProcess{r.newSession(0)}, map[string][]byte{}}, task{Source: src}, false)
	c, err := b.loadChart(b.files, path.Clean(b.Source.Path), false, 0)
	if err != nil {
		return nil, err
	}
	return filesOf(c), nil
}

type inProcess struct{ *session }

func (p inProcess) Call(method string, arg []byte) ([]byte, error) {
	return p.answer(p.ctx, method, arg)
}

// Retire is asked for only by Kustomize.
func (inProcess) Retire() {}

const decryptFirst = "decrypt the file first, as in --values <(sops decrypt FILE)"

// load makes a chart of a package's files.
func (b *build) load(p *Package) (*chart.Chart, error) {
	if p.definition() == nil {
		return nil, errors.New("the chart has no Chart.yaml")
	}
	r := chartReader{build: b, dir: "."}
	for _, f := range p.Files {
		if err := r.add(f.Name, f.Data, 0); err != nil {
			return nil, err
		}
	}
	c, err := r.assemble(p.definition())
	if err != nil {
		return nil, err
	}
	if p.Resolved {
		eachChart(c, func(c *chart.Chart) { c.Metadata.Dependencies = nil })
	}
	for _, want := range c.Metadata.Dependencies {
		if !slices.ContainsFunc(c.Dependencies(), func(have *chart.Chart) bool { return have.Name() == want.Name }) {
			return nil, errorAt("Chart.yaml", lineOf(p.definition(), "name: "+want.Name+"\n"), "the dependency %s is not in the charts folder", want.Name)
		}
	}
	return c, nil
}

var chartName = regexp.MustCompile(`(?m)(?:^name:|^\{"name":)[ \t]*["']?([\w.-]+)`)

// ChartName returns the chart's name as far as that can be told without parsing it, or "".
func (p *Package) ChartName() string {
	if p != nil {
		if m := chartName.FindSubmatch(p.definition()); m != nil {
			return string(m[1])
		}
	}
	return ""
}

// definition returns Chart.yaml, or nil.
func (p *Package) definition() []byte {
	if at := slices.IndexFunc(p.Files, func(f File) bool { return f.Name == "Chart.yaml" }); at >= 0 {
		return p.Files[at].Data
	}
	return nil
}
