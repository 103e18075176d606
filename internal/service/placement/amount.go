package placement

import (
	"strings"

	corev1 "k8s.io/api/core/v1"

	"slipway.dev/slipway/internal/api/slipway"
)

// Amount is a quantity of each resource. CPU is in billionths of a core.
type Amount map[corev1.ResourceName]int64

// AmountOf reads a task's reservations or limits, which may be nil.
func AmountOf(resources *slipway.Resources) Amount {
	amount := Amount{}
	if resources == nil {
		return amount
	}
	if resources.NanoCPUs > 0 {
		amount[corev1.ResourceCPU] = resources.NanoCPUs
	}
	if resources.MemoryBytes > 0 {
		amount[corev1.ResourceMemory] = resources.MemoryBytes
	}
	for _, generic := range resources.Generic {
		amount[GenericName(generic.Kind)] += generic.Count
	}
	return amount
}

// GenericName gives the extended resource that stands for a kind of generic resource.
func GenericName(kind string) corev1.ResourceName {
	if strings.Contains(kind, "/") {
		return corev1.ResourceName(kind)
	}
	return corev1.ResourceName("slipway.dev/" + kind)
}
