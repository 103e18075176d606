// Package health says whether a live object does its job, and why not.
//
// It is a set of pure functions. The states, and when the built-in kinds are in
// them, agree with Argo CD's.
package health

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"slipway.dev/slipway/internal/api/v1alpha1"
)

// Result is an object's health. The zero value means that its kind has no notion of health.
type Result struct {
	Status  v1alpha1.HealthStatusCode
	Message string
	// AwaitsPods says that the object is Progressing because of its pods, so a look at them may say why.
	AwaitsPods bool
	// Serving says that the object is Healthy because its pods are ready, which may not last.
	Serving bool
}

// Good reports whether nothing is left to wait for.
func (r Result) Good() bool { return r.Status == "" || r.Status == v1alpha1.HealthHealthy }

var order = []v1alpha1.HealthStatusCode{
	v1alpha1.HealthHealthy, v1alpha1.HealthSuspended, v1alpha1.HealthProgressing,
	v1alpha1.HealthMissing, v1alpha1.HealthDegraded, v1alpha1.HealthUnknown,
}

// Worse reports whether a is worse than b.
func Worse(a, b v1alpha1.HealthStatusCode) bool {
	return slices.Index(order, a) > slices.Index(order, b)
}

// Valid reports whether a code is one of the states of health.
func Valid(code v1alpha1.HealthStatusCode) bool { return slices.Contains(order, code) }

var builtin = map[schema.GroupKind]func(*unstructured.Unstructured) Result{
	{Group: "apps", Kind: "Deployment"}:                               typed(deployment),
	{Group: "apps", Kind: "StatefulSet"}:                              typed(statefulSet),
	{Group: "apps", Kind: "DaemonSet"}:                                typed(daemonSet),
	{Group: "apps", Kind: "ReplicaSet"}:                               typed(replicaSet),
	{Group: "batch", Kind: "Job"}:                                     typed(job),
	{Group: "batch", Kind: "CronJob"}:                                 typed(cronJob),
	{Kind: "Pod"}:                                                     typed(pod),
	{Kind: "Service"}:                                                 service,
	{Kind: "PersistentVolumeClaim"}:                                   claim,
	{Group: "networking.k8s.io", Kind: "Ingress"}:                     loadBalanced,
	{Group: "autoscaling", Kind: "HorizontalPodAutoscaler"}:           typed(autoscaler),
	{Group: "apiregistration.k8s.io", Kind: "APIService"}:             typed(apiService),
	{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}: typed(definition),
	{Group: "slipway.dev", Kind: "StackService"}:                      typed(stackService),
	{Group: "argoproj.io", Kind: "ApplicationSet"}:                    typed(applicationSet),
	{Group: "argoproj.io", Kind: "Workflow"}:                          workflow,
}

// Of returns an object's health by the built-in rules.
func Of(object *unstructured.Unstructured) Result {
	if object.GetDeletionTimestamp() != nil && !HeldHook(object) {
		return progressing("Pending deletion")
	}
	kind := object.GroupVersionKind().GroupKind()
	if assess, ok := builtin[kind]; ok {
		return assess(object)
	}
	if Custom(kind) {
		return typed(byConditions)(object)
	}
	return Result{}
}

// HookFinalizer keeps a hook from vanishing before its outcome is recorded.
const HookFinalizer = "argocd.argoproj.io/hook-finalizer"

// HeldHook reports whether an object is a hook whose outcome is still wanted.
func HeldHook(object *unstructured.Unstructured) bool {
	return slices.Contains(object.GetFinalizers(), HookFinalizer)
}

// typed gives a rule the object as the struct that it reads.
func typed[T any](assess func(*T) Result) func(*unstructured.Unstructured) Result {
	return func(object *unstructured.Unstructured) Result {
		// managedFields are most of an object and cost most to convert.
		labels, _, _ := unstructured.NestedFieldNoCopy(object.Object, "metadata", "labels")
		slim := map[string]any{
			"metadata": map[string]any{"name": object.GetName(), "generation": object.GetGeneration(), "labels": labels},
			"spec":     object.Object["spec"], "status": object.Object["status"],
		}
		var value T
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(slim, &value); err != nil {
			if Custom(object.GroupVersionKind().GroupKind()) {
				// Its status follows no convention that we know.
				return Result{}
			}
			return Result{Status: v1alpha1.HealthUnknown, Message: fmt.Sprintf("Its status cannot be read: %v", err)}
		}
		return assess(&value)
	}
}

func healthy() Result { return Result{Status: v1alpha1.HealthHealthy} }

func serving(pods int32) Result { return Result{Status: v1alpha1.HealthHealthy, Serving: pods > 0} }

func progressing(format string, args ...any) Result {
	return Result{Status: v1alpha1.HealthProgressing, Message: fmt.Sprintf(format, args...)}
}

func awaitingPods(format string, args ...any) Result {
	result := progressing(format, args...)
	result.AwaitsPods = true
	return result
}

func degraded(message string) Result {
	return Result{Status: v1alpha1.HealthDegraded, Message: message}
}

func suspended(message string) Result {
	return Result{Status: v1alpha1.HealthSuspended, Message: message}
}

// Builtin reports whether a kind has a rule of its own.
func Builtin(kind schema.GroupKind) bool { return builtin[kind] != nil }
