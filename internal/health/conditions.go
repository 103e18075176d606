package health

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Custom reports whether a kind comes from a CRD, as far as its name tells.
func Custom(kind schema.GroupKind) bool {
	if strings.HasSuffix(kind.Group, ".k8s.io") {
		return kind.Group == "gateway.networking.k8s.io" || kind.Group == "snapshot.storage.k8s.io"
	}
	return strings.Contains(kind.Group, ".")
}

type condition struct {
	Type               string                 `json:"type"`
	Status             metav1.ConditionStatus `json:"status"`
	Reason             string                 `json:"reason"`
	Message            string                 `json:"message"`
	ObservedGeneration int64                  `json:"observedGeneration"`
}

func (c condition) text() string { return cmp.Or(c.Message, c.Reason, c.Type+" is "+string(c.Status)) }

// conditioned is any object that follows the API conventions for status.
type conditioned struct {
	Metadata struct {
		Generation int64 `json:"generation"`
	} `json:"metadata"`
	Status struct {
		ObservedGeneration int64       `json:"observedGeneration"`
		Conditions         []condition `json:"conditions"`
	} `json:"status"`
}

func (o *conditioned) find(name string) (condition, bool) {
	for _, c := range o.Status.Conditions {
		if c.Type == name && c.Status != "" {
			return c, true
		}
	}
	return condition{}, false
}

func (o *conditioned) holds(name string) (condition, bool) {
	c, _ := o.find(name)
	return c, c.Status == metav1.ConditionTrue
}

// byConditions reads a custom resource. One with none of these conditions has no health.
func byConditions(o *conditioned) Result {
	outdated := func(observed int64) bool { return observed != 0 && observed < o.Metadata.Generation }
	if len(o.Status.Conditions) > 0 && outdated(o.Status.ObservedGeneration) {
		return unobserved()
	}
	for _, name := range []string{"Stalled", "Degraded", "Failed"} {
		if c, ok := o.holds(name); ok && !outdated(c.ObservedGeneration) {
			return degraded(c.text())
		}
	}
	if c, ok := o.holds("Reconciling"); ok {
		return progressing("%s", c.text())
	}
	for _, name := range []string{"Ready", "Available", "Programmed"} {
		switch c, ok := o.find(name); {
		case !ok:
		case outdated(c.ObservedGeneration):
			return unobserved()
		case c.Status == metav1.ConditionTrue:
			return Result{Status: healthy().Status, Message: c.Message}
		default:
			// Most controllers say Ready=False while they work, so it is not yet a failure.
			return progressing("%s", c.text())
		}
	}
	return Result{}
}

func autoscaler(o *conditioned) Result {
	for _, c := range o.Status.Conditions {
		if slices.Contains([]string{"FailedGetScale", "FailedUpdateScale", "FailedGetResourceMetric", "InvalidSelector"}, c.Reason) {
			return degraded(c.Message)
		}
		if c.Status == metav1.ConditionTrue && (c.Type == "AbleToScale" || c.Type == "ScalingLimited") {
			return Result{Status: healthy().Status, Message: c.Message}
		}
	}
	return progressing("Waiting for the autoscaler")
}

func apiService(o *conditioned) Result {
	c, available := o.holds("Available")
	if available {
		return healthy()
	}
	return progressing("%s", cmp.Or(c.Message, "Waiting for its server to answer"))
}

func definition(o *conditioned) Result {
	if c, ok := o.find("NamesAccepted"); ok && c.Status == metav1.ConditionFalse {
		return degraded(c.text())
	}
	if _, established := o.holds("Established"); established {
		return healthy()
	}
	return progressing("Waiting to be served")
}

func field(object *unstructured.Unstructured, path ...string) string {
	value, _, _ := unstructured.NestedString(object.Object, path...)
	return value
}

func service(object *unstructured.Unstructured) Result {
	if field(object, "spec", "type") == "LoadBalancer" {
		return loadBalanced(object)
	}
	return healthy()
}

func loadBalanced(object *unstructured.Unstructured) Result {
	if addresses, _, _ := unstructured.NestedSlice(object.Object, "status", "loadBalancer", "ingress"); len(addresses) == 0 {
		return progressing("Waiting for an address")
	}
	return healthy()
}

func claim(object *unstructured.Unstructured) Result {
	switch field(object, "status", "phase") {
	case "Bound":
		return healthy()
	case "Lost":
		return degraded("Its volume is lost")
	}
	return progressing("Waiting for a volume")
}

func workflow(object *unstructured.Unstructured) Result {
	switch message := field(object, "status", "message"); field(object, "status", "phase") {
	case "Succeeded":
		return healthy()
	case "Failed", "Error":
		return degraded(message)
	default:
		return progressing("%s", message)
	}
}
