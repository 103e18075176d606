package render

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	chart "helm.sh/helm/v4/pkg/chart/v2"

	"slipway.dev/slipway/internal/api/v1alpha1"
)

// release is one run of `helm template`.
type release struct {
	files mount
	dir   string
	// values returns the user's values. It is called once the chart is known to load.
	values  func() (map[string]any, error)
	options v1alpha1.ApplicationSourceHelm
	noHooks bool
}

func (b *build) helm() error {
	options := *cmp.Or(b.Source.Helm, &v1alpha1.ApplicationSourceHelm{})
	options.ReleaseName, options.Namespace = cmp.Or(options.ReleaseName, b.Name), cmp.Or(options.Namespace, b.Namespace)
	if !slices.Contains([]string{"", "v3", "v4"}, options.Version) {
		b.warn("helm.version %q is not honoured: every chart is rendered by Helm 4", options.Version)
	}
	values := func() (map[string]any, error) { return b.helmValues(options) }
	return b.template(&b.collector, release{files: b.files, dir: b.dir, values: values, options: options})
}

func (b *build) template(into *collector, r release) error {
	c, err := b.loadChart(r.files, r.dir, r.options.PassCredentials, 0)
	if err != nil {
		return err
	}
	values, err := r.values()
	if err != nil {
		return err
	}
	capabilities, err := b.capabilities(r.options, mentionsCapabilities(c) || strings.Contains(fmt.Sprint(values), "Capabilities"))
	if err != nil {
		return err
	}
	// Helm begins each path with the chart's name, where the user knows the folder.
	rename := func(name string) string {
		return r.files.name(path.Join(r.dir, strings.TrimPrefix(name, c.Name()+"/")))
	}
	rendered, err := execution{
		chart: c, values: values, capabilities: capabilities, rename: rename, skipSchemas: r.options.SkipSchemaValidation,
		release: common.ReleaseOptions{Name: r.options.ReleaseName, Namespace: cmp.Or(r.options.Namespace, "default"), Revision: 1, IsInstall: true},
	}.run()
	if err != nil {
		return err
	}

	into.skip = func(hooks []string) bool {
		return r.noHooks || r.options.SkipTests && slices.ContainsFunc(hooks, isTest)
	}
	if !r.options.SkipCrds {
		for _, crd := range c.CRDObjects() {
			if err := b.addRendered(into, rename(crd.Filename), crd.File.Data, nil); err != nil {
				return err
			}
		}
	}
	templates := templatesOf(c)
	for _, name := range slices.Sorted(maps.Keys(rendered)) {
		if strings.HasSuffix(name, "NOTES.txt") || strings.TrimSpace(rendered[name]) == "" {
			continue
		}
		if len(rendered[name]) > 2*maxOutput {
			return &fileError{file: rename(name), err: errOutputSize}
		}
		if err := b.addRendered(into, rename(name), []byte(rendered[name]), templates[name]); err != nil {
			return err
		}
	}
	return nil
}

// addRendered adds the objects in a template's output, or with no template in a plain file.
func (b *build) addRendered(into *collector, file string, data, template []byte) error {
	text, err := b.prepare(file, data)
	var documents []document
	if err == nil {
		err = eachDocument(file, text, true, into.release, func(d document) error {
			documents = append(documents, d)
			return nil
		})
	}
	if at, ok := errors.AsType[*fileError](err); ok && at.line > 0 && template != nil && !bytes.Equal(data, template) {
		return errorAt(file, 0, "line %d of its output: %w", at.line, at.err)
	} else if err != nil {
		return err
	}
	if into.place = nil; template != nil {
		written := places{}
		written.scan(file, template)
		into.place = func(kind, name string) (string, int) { return written.find(kind, name, file) }
	}
	return into.addAll(file, documents)
}

func templatesOf(c *chart.Chart) map[string][]byte {
	templates := map[string][]byte{}
	eachChart(c, func(c *chart.Chart) {
		for _, t := range c.Templates {
			templates[path.Join(c.ChartFullPath(), t.Name)] = t.Data
		}
	})
	return templates
}

func eachChart(c *chart.Chart, visit func(*chart.Chart)) {
	visit(c)
	for _, sub := range c.Dependencies() {
		eachChart(sub, visit)
	}
}

// mentionsCapabilities spares most charts a new render whenever a CRD is installed or the cluster is upgraded.
func mentionsCapabilities(c *chart.Chart) bool {
	mentions := c.Metadata.KubeVersion != ""
	eachChart(c, func(c *chart.Chart) {
		mentions = mentions || slices.ContainsFunc(c.Raw, func(f *common.File) bool { return bytes.Contains(f.Data, []byte("Capabilities")) })
	})
	return mentions
}

func (b *build) capabilities(options v1alpha1.ApplicationSourceHelm, used bool) (*common.Capabilities, error) {
	version, apis := options.KubeVersion, options.APIVersions
	var err error
	if version == "" && used {
		if version, err = b.server.variable("KUBE_VERSION"); err != nil {
			return nil, err
		}
	}
	if len(apis) == 0 && used {
		list, err := b.server.variable("KUBE_API_VERSIONS")
		if err != nil {
			return nil, err
		}
		apis = strings.FieldsFunc(list, func(r rune) bool { return r == ',' })
	}
	capabilities := common.DefaultCapabilities.Copy()
	capabilities.APIVersions = slices.Concat(capabilities.APIVersions, apis)
	if version != "" {
		parsed, err := common.ParseKubeVersion(version)
		if err != nil {
			return nil, fmt.Errorf("kubeVersion: %w", err)
		}
		capabilities.KubeVersion = *parsed
	}
	return capabilities, nil
}
