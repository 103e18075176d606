package appset

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"slipway.dev/slipway/internal/api/v1alpha1"
)

// massDeletion is the number of Applications, or of their objects, above which deleting most of a set needs approval.
const massDeletion = 10

// Change creates an Application (Before is nil), changes it, or deletes it (After is nil).
type Change struct{ Before, After *v1alpha1.Application }

// Plan is what would bring a set's Applications up to date.
type Plan struct {
	Writes, Deletions []Change
	// Kept names the generated Applications that stay as they are.
	Kept []string
	// Large says that the deletions need approval.
	Large bool
	// Problems are why some Applications are left as they are.
	Problems []string
}

// keptAnnotations are written on an Application by others than its author.
var keptAnnotations = []string{v1alpha1.AnnotationRefresh, v1alpha1.AnnotationDeletionApproved, "argocd.argoproj.io/hydrate", "notified.notifications.argoproj.io"}

// Plan sets generated Applications beside those that exist. It writes nothing.
func (s *Sets) Plan(ctx context.Context, set *v1alpha1.ApplicationSet, generated []v1alpha1.Application) (plan Plan, err error) {
	may, err := s.policy(set)
	if err != nil {
		return plan, err
	}
	count := map[string]int{}
	for i := range generated {
		count[generated[i].Name]++
	}
	for i := range generated {
		wanted := generated[i].DeepCopy()
		wanted.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(set, v1alpha1.GroupVersion.WithKind("ApplicationSet"))}
		existing, exists := s.Store.Apps.Get(wanted.Name)
		if problem := s.problem(set, wanted, existing, count[wanted.Name]); problem != "" {
			plan.Problems = append(plan.Problems, fmt.Sprintf("application %.80q: %s", wanted.Name, problem))
			continue
		}
		if !exists {
			plan.Writes = append(plan.Writes, Change{After: wanted})
			continue
		}
		if may.update && existing.DeletionTimestamp == nil {
			if wanted, err = s.keepOthers(ctx, set, existing, wanted); err != nil {
				return plan, fmt.Errorf("ignoreApplicationDifferences: %w", err)
			}
			if string(Authored(existing)) != string(Authored(wanted)) || !metav1.IsControlledBy(existing, set) {
				plan.Writes = append(plan.Writes, Change{existing, wanted})
				continue
			}
		}
		plan.Kept = append(plan.Kept, wanted.Name)
	}
	plan.Problems = slices.Compact(plan.Problems)

	total, objects := 0, 0
	for _, app := range s.Owned(set) {
		if app.DeletionTimestamp != nil {
			continue
		}
		// A name that is generated wrongly may be this Application's.
		if total++; may.remove && count[app.Name] == 0 && len(plan.Problems) == 0 {
			plan.Deletions = append(plan.Deletions, Change{Before: app})
			if slices.ContainsFunc(app.Finalizers, cascades) {
				objects += len(app.Status.Resources)
			}
		}
	}
	plan.Large = max(len(plan.Deletions), objects) > massDeletion && 2*len(plan.Deletions) > total
	return plan, nil
}

func cascades(finalizer string) bool {
	return strings.HasPrefix(finalizer, v1alpha1.FinalizerResources)
}

func (s *Sets) problem(set *v1alpha1.ApplicationSet, wanted, existing *v1alpha1.Application, count int) string {
	_, hasProject := s.Store.Projects.Get(wanted.Spec.ProjectName())
	_, err := s.Clusters.Find(wanted.Spec.Destination)
	switch {
	case len(validation.IsDNS1123Subdomain(wanted.Name)) > 0:
		return "a name consists of lower-case letters, digits, - and ."
	case count > 1:
		return fmt.Sprintf("it is generated %d times", count)
	case !hasProject:
		return fmt.Sprintf("project %s does not exist", wanted.Spec.ProjectName())
	case err != nil:
		return err.Error()
	case existing == nil || metav1.IsControlledBy(existing, set):
	case metav1.GetControllerOf(existing) != nil:
		return "it exists, and belongs to another set"
	case existing.Spec.ProjectName() != wanted.Spec.ProjectName():
		return "it exists in another project"
	}
	return ""
}

// keepOthers gives wanted what others own of the existing Application.
func (s *Sets) keepOthers(ctx context.Context, set *v1alpha1.ApplicationSet, existing, wanted *v1alpha1.Application) (*v1alpha1.Application, error) {
	list := func(setting string) []string { return strings.Fields(strings.ReplaceAll(s.setting(setting), ",", " ")) }
	annotations, labels := append(list("global.preserved.annotations"), keptAnnotations...), list("global.preserved.labels")
	if fields := set.Spec.PreservedFields; fields != nil {
		annotations, labels = append(annotations, fields.Annotations...), append(labels, fields.Labels...)
	}
	wanted.Annotations, wanted.Labels = keep(wanted.Annotations, existing.Annotations, annotations), keep(wanted.Labels, existing.Labels, labels)
	for _, finalizer := range existing.Finalizers {
		hooks := strings.HasPrefix(finalizer, v1alpha1.FinalizerPreDelete) || strings.HasPrefix(finalizer, v1alpha1.FinalizerPostDelete)
		if hooks && !slices.Contains(wanted.Finalizers, finalizer) {
			wanted.Finalizers = append(wanted.Finalizers, finalizer)
		}
	}
	for _, owner := range existing.OwnerReferences {
		if owner.UID != set.UID {
			wanted.OwnerReferences = append(wanted.OwnerReferences, owner)
		}
	}
	return s.keepIgnored(ctx, set, existing, wanted)
}

func keep(wanted, existing map[string]string, keys []string) map[string]string {
	kept := map[string]string{}
	maps.Copy(kept, wanted)
	for _, key := range keys {
		if value, has := existing[key]; has {
			kept[key] = value
		}
	}
	return kept
}

// Authored is the JSON of what a set decides of an Application.
func Authored(app *v1alpha1.Application) []byte {
	// Plain data always encodes.
	data, _ := json.Marshal(v1alpha1.ApplicationSetTemplate{Spec: app.Spec, Metadata: v1alpha1.ApplicationSetTemplateMeta{
		Name: app.Name, Labels: app.Labels, Annotations: app.Annotations, Finalizers: slices.Sorted(slices.Values(app.Finalizers)),
	}})
	return data
}

// Diffs gives the plan's Applications as an Application's objects are given.
func (p Plan) Diffs() (diffs []v1alpha1.ResourceDiff) {
	for _, change := range slices.Concat(p.Writes, p.Deletions) {
		diff := v1alpha1.ResourceDiff{Group: v1alpha1.GroupVersion.Group, Kind: "Application", Modified: true}
		if app := change.Before; app != nil {
			diff.Name, diff.LiveState = app.Name, string(Authored(app))
		}
		if app := change.After; app != nil {
			diff.Name, diff.TargetState, diff.PredictedLiveState = app.Name, string(Authored(app)), string(Authored(app))
		}
		diffs = append(diffs, diff)
	}
	for _, name := range p.Kept {
		diffs = append(diffs, v1alpha1.ResourceDiff{Group: v1alpha1.GroupVersion.Group, Kind: "Application", Name: name})
	}
	return diffs
}
