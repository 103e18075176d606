package render

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"text/template"
	"time"

	"helm.sh/helm/v4/pkg/chart/common"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	helmrelease "helm.sh/helm/v4/pkg/release/v1"
	kubejson "k8s.io/apimachinery/pkg/util/json"

	"slipway.dev/slipway/internal/bound"
	"slipway.dev/slipway/internal/fair"
	"slipway.dev/slipway/internal/worker"
)

// ReleaseRequest is a package, and the revision of a release to make of it.
type ReleaseRequest struct {
	Package *Package
	Release common.ReleaseOptions
	// Previous is nil for an install, and for an upgrade that resets the values.
	Previous                   *Previous
	KubeVersion                string
	APIVersions                []string
	SkipSchemas, SubchartNotes bool
	Time                       time.Time
}

// Release is a rendered revision, in the parts that Helm stores.
type Release struct {
	Chart           *chart.Chart
	Values          map[string]any
	Manifest, Notes string
	Hooks           []*helmrelease.Hook
	// CRDs is a manifest of the crds folders and the crd-install hooks.
	CRDs     string
	Warnings []string
}

// Lookup is a template's call of lookup. Without a name it asks for a list.
type Lookup struct{ APIVersion, Kind, Namespace, Name string }

// RenderRelease renders a revision in a worker. lookup answers with JSON, which
// is {} for what does not exist. A fault of the chart or its values is a *worker.Failure.
func RenderRelease(ctx context.Context, pool *worker.Pool, tenant fair.Tenant, req ReleaseRequest, lookup func(context.Context, Lookup) ([]byte, error)) (*Release, error) {
	asked := 0
	return releaseJob.Run(ctx, pool, req, worker.For(tenant), worker.WithHandler(func(ctx context.Context, method string, arg []byte) ([]byte, error) {
		if method != "lookup" {
			// Of a build's questions, only that for a SOPS key can arise from a package.
			return nil, errors.New(decryptFirst)
		}
		if asked++; asked > maxLookups {
			return nil, fmt.Errorf("the chart calls lookup more often than the limit of %d", maxLookups)
		}
		var l Lookup
		if err := json.Unmarshal(arg, &l); err != nil {
			return nil, err
		}
		return lookup(ctx, l)
	}))
}

var releaseJob = worker.Define("release", func(_ context.Context, host *worker.Host, req ReleaseRequest) (*Release, error) {
	s := &server{host, map[string][]byte{}}
	rendered, err := newBuild(s, task{}, false).release(req)
	switch {
	case err == nil:
		return rendered, nil
	case req.Package.Sensitive:
		_, masked := newBuild(s, task{}, true).release(req)
		return nil, errors.New(shorten(withoutSecrets(err, masked, nil)))
	}
	return nil, errors.New(shorten(err.Error()))
})

func (b *build) release(req ReleaseRequest) (*Release, error) {
	c, err := b.load(req.Package)
	if err != nil {
		return nil, err
	}
	if want := tillerConstraint(req.Package); want != "" && !chartutil.IsCompatibleRange(want, TillerVersion) {
		return nil, errorAt("Chart.yaml", 0, "the chart needs Tiller %s, and this server stands for %s", want, TillerVersion)
	}
	values, err := b.releaseValues(req.Package, req.Previous, c)
	if err != nil {
		return nil, err
	}
	version, err := common.ParseKubeVersion(req.KubeVersion)
	if err != nil {
		return nil, fmt.Errorf("the Kubernetes version: %w", err)
	}
	capabilities := common.DefaultCapabilities.Copy()
	capabilities.KubeVersion, capabilities.APIVersions = *version, slices.Concat(req.APIVersions, definedVersions(c))
	rendered, err := execution{
		chart: c, values: values, release: req.Release, capabilities: capabilities, skipSchemas: req.SkipSchemas, time: req.Time,
		rename: func(name string) string { return name }, origin: req.Package.origin, functions: template.FuncMap{"lookup": b.lookup},
	}.run()
	if err != nil {
		return nil, err
	}

	out, parts := &Release{Chart: c, Values: values}, sorter{build: b, checked: collector{release: true}}
	for _, crd := range c.CRDObjects() {
		if err := parts.addCRDs(crd.Filename, crd.File.Data); err != nil {
			return nil, err
		}
	}
	templates, ownNotes := templatesOf(c), path.Join(c.Name(), "templates", "NOTES.txt")
	out.Notes = rendered[ownNotes]
	for _, name := range slices.Sorted(maps.Keys(rendered)) {
		switch {
		case !strings.HasSuffix(name, "NOTES.txt"):
			if err := parts.add(name, rendered[name], templates[name]); err != nil {
				return nil, err
			}
		case req.SubchartNotes && name != ownNotes:
			out.Notes = strings.TrimLeft(out.Notes+"\n"+rendered[name], "\n")
		}
	}
	out.Manifest, out.Hooks, out.CRDs, out.Warnings = parts.manifest(), parts.sortedHooks(), parts.crds.String(), b.warnings
	return out, out.checkSize()
}

// checkSize keeps in the worker what the server could not store, and would first have to decode.
func (r *Release) checkSize() error {
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	if len(data) > maxOutput {
		return bound.TooLarge("the release, with its chart and values,", maxOutput)
	}
	if bound.JSONValues(data) > maxReleaseValues {
		return fmt.Errorf("the chart and the values given have more values than the limit of %d", maxReleaseValues)
	}
	return nil
}

// tillerConstraint reads the field that Helm 4's metadata lacks, from a chart that Helm 2's client sent.
func tillerConstraint(p *Package) string {
	var metadata struct{ TillerVersion string }
	if p.Resolved {
		_ = json.Unmarshal(p.definition(), &metadata) // It is JSON only if the server wrote it.
	}
	return metadata.TillerVersion
}

func (b *build) lookup(apiVersion, kind, namespace, name string) (map[string]any, error) {
	question, err := json.Marshal(Lookup{apiVersion, kind, namespace, name})
	if err != nil {
		return nil, err
	}
	// A template may change what it gets, so the answer is kept as bytes.
	answer, known := b.server.replies[string(question)]
	if !known {
		if answer, err = b.server.host.Call("lookup", question); err != nil {
			return nil, err
		}
		b.server.replies[string(question)] = answer
	}
	found := map[string]any{}
	return found, kubejson.Unmarshal(answer, &found)
}

// definedVersions is what the cluster will serve once a chart's CRDs are in, which under Helm is before its templates run.
func definedVersions(c *chart.Chart) (versions []string) {
	for _, file := range c.CRDObjects() {
		objects, _ := Parse(file.Filename, file.File.Data) // A fault is reported once it is known that the subchart is enabled.
		for _, object := range objects {
			var crd struct {
				Spec struct {
					Group    string
					Names    struct{ Kind string }
					Versions []struct{ Name string }
				}
			}
			_ = json.Unmarshal(object.JSON, &crd) // Anything else defines no versions.
			for _, v := range crd.Spec.Versions {
				versions = append(versions, crd.Spec.Group+"/"+v.Name, crd.Spec.Group+"/"+v.Name+"/"+crd.Spec.Names.Kind)
			}
		}
	}
	return versions
}
