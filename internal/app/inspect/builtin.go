package inspect

import (
	"context"
	"fmt"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/live"
	"slipway.dev/slipway/internal/script"
)

// builtinActions returns the actions that an object has without any script.
func builtinActions(object *unstructured.Unstructured) map[string]action {
	var list []action
	switch object.GroupVersionKind().GroupKind().String() {
	case "Deployment.apps":
		list = []action{restart(), scale(), toggle(object, "pause", "paused", true), toggle(object, "resume", "paused", false)}
	case "StatefulSet.apps":
		list = []action{restart(), scale()}
	case "DaemonSet.apps":
		list = []action{restart()}
	case "Application.argoproj.io":
		list = []action{toggleAutoSync(object)}
	case "Job.batch":
		list = []action{toggle(object, "suspend", "suspend", true), toggle(object, "resume", "suspend", false)}
	case "CronJob.batch":
		list = []action{
			toggle(object, "suspend", "suspend", true), toggle(object, "resume", "suspend", false),
			{v1alpha1.ResourceAction{Name: "create-job"}, createJob},
		}
	}
	actions := map[string]action{}
	for _, a := range list {
		actions[a.Name] = a
	}
	return actions
}

// setting returns an action that sets one field.
func setting(description v1alpha1.ResourceAction, value func(parameters map[string]string) (any, error), path ...string) action {
	return action{description, func(_ context.Context, object *unstructured.Unstructured, parameters map[string]string) ([]script.Effect, error) {
		chosen, err := value(parameters)
		if err == nil {
			err = unstructured.SetNestedField(object.Object, chosen, path...)
		}
		return []script.Effect{{Operation: "patch", Object: object.Object}}, err
	}}
}

func restart() action {
	return setting(v1alpha1.ResourceAction{Name: "restart"},
		func(map[string]string) (any, error) { return time.Now().UTC().Format(time.RFC3339), nil },
		"spec", "template", "metadata", "annotations", "kubectl.kubernetes.io/restartedAt")
}

func scale() action {
	return setting(v1alpha1.ResourceAction{Name: "scale", Params: []v1alpha1.ResourceActionParam{{Name: "replicas"}}},
		func(parameters map[string]string) (any, error) {
			replicas, err := strconv.ParseUint(parameters["replicas"], 10, 31)
			if err != nil {
				return nil, fmt.Errorf("the parameter replicas is %q, not a whole number", parameters["replicas"])
			}
			return int64(replicas), nil
		}, "spec", "replicas")
}

func toggle(object *unstructured.Unstructured, name, field string, to bool) action {
	current, _, _ := unstructured.NestedBool(object.Object, "spec", field)
	return setting(v1alpha1.ResourceAction{Name: name, Disabled: current == to}, func(map[string]string) (any, error) { return to, nil }, "spec", field)
}

// ToggleAutoSync names the action that turns an Application's automated sync on or off.
const ToggleAutoSync = "toggle-auto-sync"

func toggleAutoSync(app *unstructured.Unstructured) action {
	automated, _, _ := unstructured.NestedMap(app.Object, "spec", "syncPolicy", "automated")
	enabled, stated := automated["enabled"].(bool)
	on := automated != nil && (enabled || !stated)
	return setting(v1alpha1.ResourceAction{Name: ToggleAutoSync}, func(map[string]string) (any, error) { return !on, nil }, "spec", "syncPolicy", "automated", "enabled")
}

func createJob(_ context.Context, cronJob *unstructured.Unstructured, _ map[string]string) ([]script.Effect, error) {
	template, _, err := unstructured.NestedMap(cronJob.Object, "spec", "jobTemplate")
	job := &unstructured.Unstructured{Object: template}
	job.SetAPIVersion(cronJob.GetAPIVersion())
	job.SetKind("Job")
	job.SetNamespace(cronJob.GetNamespace())
	job.SetGenerateName(cronJob.GetName() + "-")
	job.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(cronJob, cronJob.GroupVersionKind())})
	live.SetMetadata(job, "annotations", "cronjob.kubernetes.io/instantiate", "manual")
	return []script.Effect{{Operation: "create", Object: job.Object}}, err
}
