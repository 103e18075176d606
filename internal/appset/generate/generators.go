package generate

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/render"
	"slipway.dev/slipway/internal/source"
)

// output is what one generator gives, with its own part of the template.
type output struct {
	params   []params
	template v1alpha1.ApplicationSetTemplate
}

func (r *run) generate(g *v1alpha1.ApplicationSetGenerator, depth int) (outputs []output, err error) {
	unsupported := map[string]*runtime.RawExtension{
		"scmProvider": g.SCMProvider, "clusterDecisionResource": g.ClusterDecisionResource, "pullRequest": g.PullRequest, "plugin": g.Plugin,
	}
	for _, name := range slices.Sorted(maps.Keys(unsupported)) {
		if unsupported[name] != nil {
			return nil, fmt.Errorf("the %s generator is not supported: use list, clusters, git, matrix or merge", name)
		}
	}
	add := func(name string, template v1alpha1.ApplicationSetTemplate) func([]params, error) {
		return func(all []params, failure error) {
			if failure == nil {
				all, failure = selected(all, g.Selector)
			}
			if failure != nil {
				err = errors.Join(err, fmt.Errorf("%s: %w", name, failure))
			}
			outputs = append(outputs, output{all, template})
		}
	}
	if g.List != nil {
		add("list", g.List.Template)(r.list(g.List))
	}
	if g.Clusters != nil {
		add("clusters", g.Clusters.Template)(r.clusters(g.Clusters))
	}
	if g.Git != nil {
		add("git", g.Git.Template)(r.git(g.Git))
	}
	if g.Matrix != nil {
		add("matrix", g.Matrix.Template)(r.matrix(g.Matrix, depth))
	}
	if g.Merge != nil {
		add("merge", g.Merge.Template)(r.merge(g.Merge, depth))
	}
	if len(outputs) == 0 {
		return nil, errors.New("it is empty: give it list, clusters, git, matrix or merge")
	}
	return outputs, err
}

// shaped gives parameters the form of the set's style: nested for Go templates, and otherwise flat text.
func (r *run) shaped(p params) params {
	if r.Spec.GoTemplate {
		return p
	}
	flat := params{}
	for key, value := range flatten(p) {
		flat[key] = value
	}
	return flat
}

// withValues adds a generator's values, which may use its other parameters but not each other.
func (r *run) withValues(p params, values map[string]string) (params, error) {
	if len(values) == 0 {
		return p, nil
	}
	filled := params{}
	for key, text := range values {
		value, err := r.templates.text(text, p)
		if err != nil {
			return nil, fmt.Errorf("values.%s: %w", key, err)
		}
		filled[key] = value
	}
	maps.Copy(p, r.shaped(params{"values": filled}))
	return p, nil
}

func (r *run) list(g *v1alpha1.ListGenerator) (all []params, err error) {
	if err := yaml.Unmarshal([]byte(g.ElementsYaml), &all); err != nil {
		return nil, fmt.Errorf("elementsYaml is not a list of maps: %w", err)
	}
	elements := make([]params, len(g.Elements))
	for i, element := range g.Elements {
		if err := json.Unmarshal(element.Raw, &elements[i]); err != nil {
			return nil, fmt.Errorf("element %d is not a map", i+1)
		}
	}
	all = append(elements, all...)
	for i := range all {
		all[i] = r.shaped(all[i])
	}
	return all, nil
}

func (r *run) clusters(g *v1alpha1.ClusterGenerator) (all []params, err error) {
	known := r.Clusters
	// With no Secret, the server's own cluster has no labels to select by.
	if len(g.Selector.MatchLabels)+len(g.Selector.MatchExpressions) == 0 && !slices.ContainsFunc(known, func(c cluster) bool { return c.Server == v1alpha1.InClusterServer }) {
		known = append(slices.Clip(known), cluster{Name: v1alpha1.InClusterName, Server: v1alpha1.InClusterServer})
	}
	for _, c := range known {
		matches, err := selects(&g.Selector, c.Labels)
		if err != nil {
			return nil, err
		}
		if !matches {
			continue
		}
		var metadata params
		if err := convert(v1alpha1.ApplicationSetTemplateMeta{Labels: c.Labels, Annotations: c.Annotations}, &metadata); err != nil {
			return nil, err
		}
		p, err := r.withValues(r.shaped(params{
			"name": c.Name, "nameNormalized": normalize(c.Name), "server": c.Server, "project": c.Project, "metadata": metadata,
		}), g.Values)
		if err != nil {
			return nil, err
		}
		all = append(all, p)
	}
	if g.FlatList {
		return []params{{"clusters": all}}, nil
	}
	return all, nil
}

func (r *run) git(g *v1alpha1.GitGenerator) (all []params, err error) {
	if g.RepoURL == "" || len(g.Directories)+len(g.Files) == 0 {
		return nil, errors.New("it needs a repoURL, and directories or files")
	}
	question, err := json.Marshal(g)
	if err != nil {
		return nil, err
	}
	var found []match
	answer, err := r.host.Call("search", question)
	if err == nil {
		err = json.Unmarshal(answer, &found)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", source.Display(g.RepoURL), err)
	}
	for _, m := range found {
		documents, folder, file := []params{{}}, m.Path, ""
		if len(g.Directories) == 0 {
			if documents, err = parseFile(m); err != nil {
				return nil, err
			}
			folder, file = path.Dir(m.Path), path.Base(m.Path)
		}
		for _, document := range documents {
			p := overlay(r.shaped(document), nil, false)
			maps.Copy(p, r.pathParams(g.PathParamPrefix, folder, file))
			if p, err = r.withValues(p, g.Values); err != nil {
				return nil, err
			}
			all = append(all, p)
		}
	}
	return all, nil
}

func parseFile(m match) (documents []params, err error) {
	text, err := render.CleanText(m.Path, m.Content)
	if err != nil {
		return nil, err
	}
	data, err := yaml.YAMLToJSON(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", m.Path, err)
	}
	if data[0] != '[' {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	if json.Unmarshal(data, &documents) != nil {
		return nil, fmt.Errorf("%s holds neither a map nor a list of maps", m.Path)
	}
	return documents, nil
}

func (r *run) pathParams(prefix, folder, file string) params {
	parts := params{"basename": path.Base(folder), "basenameNormalized": normalize(path.Base(folder))}
	if file != "" {
		parts["filename"], parts["filenameNormalized"] = file, normalize(file)
	}
	segments := strings.Split(folder, "/")
	if r.Spec.GoTemplate {
		parts["path"], parts["segments"] = folder, segments
		if prefix != "" {
			return params{prefix: params{"path": parts}}
		}
		return params{"path": parts}
	}
	name := strings.TrimPrefix(prefix+".path", ".")
	flat := r.shaped(params{name: parts})
	flat[name] = folder
	for i, segment := range segments {
		flat[fmt.Sprintf("%s[%d]", name, i)] = segment
	}
	return flat
}
