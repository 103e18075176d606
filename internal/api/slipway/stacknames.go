package slipway

import (
	"crypto/sha256"
	"fmt"
	"math/big"
	"regexp"
	"strings"
)

// Labels of what the service controller makes.
const (
	// LabelService holds the name of the StackService object.
	LabelService = "slipway.dev/service"
	// LabelTask holds a pod's task ID, and LabelSlot its slot.
	LabelTask = "slipway.dev/task"
	LabelSlot = "slipway.dev/slot"
	// LabelNetworkPrefix and the name of a StackNetwork object label the pods on that network.
	LabelNetworkPrefix = "network.slipway.dev/"
	// TaskContainer is the name of a task's container in its pod.
	TaskContainer = "task"
	// SwarmLabelStack is the Swarm label that names a stack.
	SwarmLabelStack = "com.docker.stack.namespace"
)

// Marks on a Node.
const (
	// LabelManager marks a manager.
	LabelManager = "node-role.kubernetes.io/control-plane"
	// AnnotationAvailability set to "drain" on an unschedulable Node moves its tasks away.
	AnnotationAvailability = "slipway.dev/availability"
)

const maxObjectName = 48

var (
	plainName  = regexp.MustCompile(`^[a-z][-a-z0-9]*(_[-a-z0-9]*)?[a-z0-9]$|^[a-z]$`)
	notInLabel = regexp.MustCompile(`[^a-z0-9]+`)
)

// ObjectName gives the Kubernetes name for a Swarm name: shop-web for
// shop_web. A name that loses more than that underscore gets a suffix, which
// keeps it apart from those that look the same afterwards.
func ObjectName(name string) string {
	if len(name) <= maxObjectName && plainName.MatchString(name) {
		return strings.Replace(name, "_", "-", 1)
	}
	stem := strings.Trim(notInLabel.ReplaceAllString(strings.ToLower(name), "-"), "-")
	if stem == "" || stem[0] <= '9' {
		stem = "x" + stem
	}
	return stem[:min(len(stem), maxObjectName-7)] + "-" + ID(name)[:6]
}

// ID gives an identifier of Swarm's shape, 25 digits and small letters, for a UID or other unique text.
func ID[T ~string](unique T) string {
	sum := sha256.Sum256([]byte(unique))
	digits := new(big.Int).SetBytes(sum[:]).Text(36)
	return digits[len(digits)-25:]
}

// PodName gives the name of a task's pod.
func (s *StackService) PodName(task *Task) string {
	if s.Spec.Mode.Global() {
		return s.Name + "-" + task.ID[:8]
	}
	return fmt.Sprintf("%s-%d-%s", s.Name, task.Slot, task.ID[:8])
}
