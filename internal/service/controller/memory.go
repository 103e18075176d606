package controller

import (
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"slipway.dev/slipway/internal/api/slipway"
	"slipway.dev/slipway/internal/service/orchestrate"
)

// unseenFor bounds the wait for a new pod's event. None comes if the pod is deleted while the watch is broken.
const unseenFor = time.Minute

// memory is what the controller knows of one service and its caches do not show. Losing it loses no decision.
type memory struct {
	uid types.UID
	// written is the version of the last status written, behind which the cache is stale.
	written string
	// obstacle says why the service's other objects could not be written.
	obstacle string
	// explained holds, by task, what its pod's events said.
	explained map[string]explanation
	// taken holds the names that belong to somebody else's objects, and since when that is known.
	taken map[string]time.Time

	mutex sync.Mutex
	// unseen holds the pods that were created and that the cache does not show yet.
	unseen map[string]*corev1.Pod
	// refusals holds, by task, why its pod could not be created.
	refusals map[string]orchestrate.Observation
}

type explanation struct {
	// at is when the events were read, and ended when the pod was first seen to have ended.
	at, ended time.Time
	events    []corev1.Event
}

func (c *controller) memoryOf(k key, uid types.UID) *memory {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if m := c.memories[k]; m == nil || m.uid != uid {
		c.memories[k] = &memory{
			uid: uid, explained: map[string]explanation{}, taken: map[string]time.Time{},
			unseen: map[string]*corev1.Pod{}, refusals: map[string]orchestrate.Observation{},
		}
	}
	return c.memories[k]
}

func (c *controller) forget(k key) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	delete(c.memories, k)
	for port, owner := range c.chosenPorts {
		if owner == k {
			delete(c.chosenPorts, port)
		}
	}
}

func (m *memory) locked(change func()) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	change()
}

func (c *controller) podChanged(before, after *corev1.Pod) {
	changed := after
	if changed == nil {
		changed = before
	}
	owner, _ := ownerOf(changed)
	c.mutex.Lock()
	m := c.memories[owner]
	c.mutex.Unlock()
	if m != nil {
		m.locked(func() { delete(m.unseen, changed.Labels[slipway.LabelTask]) })
	}
	c.wakeOwner(changed)
}
