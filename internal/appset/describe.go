package appset

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/source"
)

// Of returns the name of the set that an Application belongs to, or "".
func Of(app *v1alpha1.Application) string {
	if owner := metav1.GetControllerOf(app); owner != nil && owner.Kind == "ApplicationSet" {
		return owner.Name
	}
	return ""
}

// Description is a set's spec in a few words.
type Description struct {
	// Generators has a line for each, and Sources one for each of the template's.
	Generators, Sources []string
	// Names and Destination are the template's.
	Names, Destination string
	// Policy is the set's own, which the server's settings may override.
	Policy string
	// ReadsGit says that a commit can change what is generated.
	ReadsGit bool
}

// Describe words a set.
func Describe(set *v1alpha1.ApplicationSet) (d Description) {
	template := set.Spec.Template
	to := template.Spec.Destination
	d.Names, d.Destination, d.Policy = template.Metadata.Name, strings.TrimSpace(cmp.Or(to.Name, to.Server)+" "+to.Namespace), "sync"
	for _, g := range set.Spec.Generators {
		d.Generators = append(d.Generators, d.generator(g))
	}
	for _, src := range template.Spec.AllSources() {
		d.Sources = append(d.Sources, strings.TrimSpace(source.Display(src.RepoURL)+" "+cmp.Or(src.Chart, src.Path))+" at "+cmp.Or(src.TargetRevision, "HEAD"))
	}
	if policy := set.Spec.SyncPolicy; policy != nil {
		if policy.ApplicationsSync != nil {
			d.Policy = cmp.Or(*policy.ApplicationsSync, d.Policy)
		}
		if policy.PreserveResourcesOnDeletion {
			d.Policy += "; a deleted Application leaves its objects"
		}
	}
	return d
}

func (d *Description) generator(g v1alpha1.ApplicationSetGenerator) string {
	switch {
	case g.List != nil && g.List.ElementsYaml != "":
		return "list from YAML"
	case g.List != nil:
		return fmt.Sprintf("list of %d", len(g.List.Elements))
	case g.Clusters != nil && len(g.Clusters.Selector.MatchLabels)+len(g.Clusters.Selector.MatchExpressions) > 0:
		return "clusters with " + metav1.FormatLabelSelector(&g.Clusters.Selector)
	case g.Clusters != nil:
		return "all clusters"
	case g.Git != nil:
		d.ReadsGit = true
		what, patterns := "folders", g.Git.Directories
		if len(patterns) == 0 {
			what, patterns = "files", g.Git.Files
		}
		var paths []string
		for _, pattern := range patterns {
			if pattern.Exclude {
				pattern.Path = "not " + pattern.Path
			}
			paths = append(paths, pattern.Path)
		}
		return fmt.Sprintf("%s %s of %s at %s", what, strings.Join(paths, ", "), source.Display(g.Git.RepoURL), cmp.Or(g.Git.Revision, "HEAD"))
	case g.Matrix != nil:
		return "matrix of " + d.parts(g.Matrix)
	case g.Merge != nil:
		return "merge of " + d.parts(g.Merge)
	}
	return "not supported"
}

func (d *Description) parts(c *v1alpha1.CombiningGenerator) string {
	var parts []string
	for _, nested := range c.Generators {
		// One that cannot be read is reported by the set's status.
		var g v1alpha1.ApplicationSetGenerator
		data, _ := json.Marshal(nested)
		_ = json.Unmarshal(data, &g)
		parts = append(parts, "("+d.generator(g)+")")
	}
	return strings.Join(parts, " and ")
}
