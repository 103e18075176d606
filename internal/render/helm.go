package render

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	commonutil "helm.sh/helm/v4/pkg/chart/common/util"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"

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
	chartFile := r.files.name(path.Join(r.dir, "Chart.yaml"))
	if c.Metadata.Type == "library" {
		return errorAt(chartFile, 0, "a library chart cannot be deployed")
	}
	values, err := r.values()
	if err != nil {
		return err
	}
	capabilities, err := b.capabilities(r.options, mentionsCapabilities(c) || strings.Contains(fmt.Sprint(values), "Capabilities"))
	if err != nil {
		return err
	}
	if want := c.Metadata.KubeVersion; want != "" && !chartutil.IsCompatibleRange(want, capabilities.KubeVersion.String()) {
		return errorAt(chartFile, 0, "the chart needs Kubernetes %s, and the cluster has %s", want, capabilities.KubeVersion.Version)
	}
	if err := chartutil.ProcessDependencies(c, values); err != nil {
		return &fileError{file: chartFile, err: err}
	}
	install := common.ReleaseOptions{Name: r.options.ReleaseName, Namespace: cmp.Or(r.options.Namespace, "default"), Revision: 1, IsInstall: true}
	// Helm's own validation would follow a schema's $ref to any file or host.
	top, err := commonutil.ToRenderValuesWithSchemaValidation(c, values, install, capabilities, true)
	if err != nil {
		return &fileError{file: chartFile, err: err}
	}
	// Helm begins each path with the chart's name, where the user knows the folder.
	rename := func(name string) string {
		return r.files.name(path.Join(r.dir, strings.TrimPrefix(name, c.Name()+"/")))
	}
	if merged, ok := top["Values"].(common.Values); ok && !r.options.SkipSchemaValidation {
		if err := checkSchemas(c, merged, rename); err != nil {
			return err
		}
	}
	rendered, err := engine.Render(c, top)
	if err != nil {
		paths := regexp.MustCompile(`(^|[\s("])` + regexp.QuoteMeta(c.Name()) + `/(templates|charts)/`)
		folder := strings.ReplaceAll(strings.TrimSuffix(rename(c.Name()+"/x"), "x"), "$", "$$")
		return errors.New(paths.ReplaceAllString(strings.Join(strings.Fields(err.Error()), " "), "${1}"+folder+"${2}/"))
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
	templates := map[string][]byte{}
	eachChart(c, func(c *chart.Chart) {
		for _, t := range c.Templates {
			templates[path.Join(c.ChartFullPath(), t.Name)] = t.Data
		}
	})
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
		documents, err = readDocuments(file, text, true)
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
