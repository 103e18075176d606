package cli

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway.dev/slipway/internal/api/argo"
	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/appset"
	"slipway.dev/slipway/internal/client"
)

// setFile is a file's ApplicationSets, and the names of its other objects.
type setFile struct {
	sets   []*v1alpha1.ApplicationSet
	others []string
}

func readSetFile(cmd *cobra.Command, path string) (file setFile, err error) {
	if info, err := os.Stat(path); err != nil || info.IsDir() {
		return file, nil
	}
	result, err := new(renderFlags).render(cmd, path)
	if err != nil {
		return file, err
	}
	for _, object := range result.Objects {
		var other metav1.PartialObjectMetadata
		if set := setOf(object.JSON); set != nil {
			file.sets = append(file.sets, set)
		} else if json.Unmarshal(object.JSON, &other) == nil {
			file.others = append(file.others, objectName(other.Kind, other.Namespace, other.Name))
		}
	}
	return file, nil
}

// setOf returns nil for an object of another kind.
func setOf(object []byte) *v1alpha1.ApplicationSet {
	var set v1alpha1.ApplicationSet
	if json.Unmarshal(object, &set) != nil || set.GroupVersionKind() != v1alpha1.GroupVersion.WithKind("ApplicationSet") {
		return nil
	}
	return &set
}

// generated is what some sets would do to Applications.
type generated struct {
	items []v1alpha1.ResourceDiff
	// waiting names the sets whose deletions would need approval.
	waiting []string
}

func (g *generated) preview(cmd *cobra.Command, c *client.Client, request argo.SetRequest) error {
	if set := request.Set; len(set.Spec.Faults) > 0 {
		return fmt.Errorf("applicationset %s: %s", set.Name, strings.Join(set.Spec.Faults, "; "))
	}
	preview, err := client.Do[argo.SetPreviewResponse](cmd.Context(), c, http.MethodPost, "/api/slipway/v1/applicationsets/preview", nil, request)
	if err != nil {
		return err
	}
	if g.items = append(g.items, preview.Items...); preview.NeedsApproval {
		g.waiting = append(g.waiting, request.Set.Name)
	}
	return nil
}

func (f *diffFlags) runSets(cmd *cobra.Command, c *client.Client, file setFile) error {
	if len(file.others) > 0 {
		fmt.Fprintf(cmd.ErrOrStderr(), "warning: only the file's sets are compared, not %s. To compare all of it with an application, give --name.\n", oneLine(strings.Join(file.others, ", ")))
	}
	var g generated
	for _, set := range file.sets {
		if err := g.preview(cmd, c, argo.SetRequest{Set: *set, Revision: f.revision}); err != nil {
			return err
		}
	}
	if err := f.report(cmd, strings.Join(mapped(file.sets, (*v1alpha1.ApplicationSet).GetName), ", "), nil, g); err != nil || len(file.others) == 0 {
		return err
	}
	return fmt.Errorf("%d of the file's objects were not compared", len(file.others))
}

// generatedBy returns what the sets among an application's objects would do, if they or the files that they read change.
func (f *diffFlags) generatedBy(cmd *cobra.Command, c *client.Client, app *v1alpha1.Application, items []v1alpha1.ResourceDiff) (g generated, err error) {
	var request argo.SetRequest
	if sources, at := app.Spec.AllSources(), max(f.position, 1)-1; f.revision != "" && at < int64(len(sources)) {
		request = argo.SetRequest{Revision: f.revision, RepoURL: sources[at].RepoURL, BaseRevision: sources[at].TargetRevision}
	}
	for _, item := range items {
		set := setOf([]byte(item.TargetState))
		if set == nil || !item.Modified && (f.revision == "" || !appset.Describe(set).ReadsGit) {
			continue
		}
		request.Set = *set
		if err := g.preview(cmd, c, request); err != nil {
			fmt.Fprintf(cmd.ErrOrStderr(), "warning: what %s would generate is not known: %s\n", set.Name, oneLine(err.Error()))
		}
	}
	return g, cmd.Context().Err()
}
