package pod

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway.dev/slipway/internal/api/slipway"
	"slipway.dev/slipway/internal/service/placement"
)

// schedule pins the pod by affinity, as a DaemonSet does, so that the scheduler still checks for room.
func (b *builder) schedule() {
	if b.Node == nil {
		b.Pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
			MaxSkew: 1, TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.ScheduleAnyway,
			LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{slipway.LabelService: b.Service.Name}},
		}}
		return
	}
	b.Pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchFields: []corev1.NodeSelectorRequirement{{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{b.Node.Name}}},
		}}},
	}}
}

// PinnedTo returns the node that the pod was made for, or "".
func PinnedTo(pod *corev1.Pod) string {
	affinity := pod.Spec.Affinity
	if affinity == nil || affinity.NodeAffinity == nil || affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return ""
	}
	for _, term := range affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
		for _, field := range term.MatchFields {
			if len(field.Values) == 1 {
				return field.Values[0]
			}
		}
	}
	return ""
}

func (b *builder) resources() {
	limits, requests := corev1.ResourceList{}, corev1.ResourceList{}
	if wanted := b.Template.Spec.Limits; wanted != nil {
		for name, amount := range placement.AmountOf(&slipway.Resources{NanoCPUs: wanted.NanoCPUs, MemoryBytes: wanted.MemoryBytes}) {
			// Left out, the request would equal the limit. In Swarm a limit reserves nothing.
			limits[name], requests[name] = quantity(name, amount), resource.Quantity{}
		}
		if wanted.Pids > 0 && b.own("resources.limits.pids") {
			b.runtime.Pids = wanted.Pids
		}
	}
	for name, amount := range placement.AmountOf(b.Template.Spec.Reservations) {
		requests[name] = quantity(name, amount)
		if name != corev1.ResourceCPU && name != corev1.ResourceMemory {
			limits[name] = requests[name]
		}
	}
	b.container.Resources = corev1.ResourceRequirements{Limits: limits, Requests: requests}
}

func quantity(name corev1.ResourceName, amount int64) resource.Quantity {
	switch name {
	case corev1.ResourceCPU:
		return *resource.NewMilliQuantity((amount+1e6-1)/1e6, resource.DecimalSI)
	case corev1.ResourceMemory:
		return *resource.NewQuantity(amount, resource.BinarySI)
	}
	return *resource.NewQuantity(amount, resource.DecimalSI)
}
