package pod

import (
	"encoding/json"
	"errors"
)

// RuntimeClass and its handler run a pod through the engine's task-runtime, which reads runtimeAnnotation.
const (
	RuntimeClass      = "slipway-task"
	runtimeAnnotation = "slipway.dev/task-runtime"
)

// runtimeSettings are what a pod cannot say. Paths are the targets of the container's mounts.
type runtimeSettings struct {
	User        string              `json:"user,omitempty"`
	Group       string              `json:"group,omitempty"`
	Groups      []string            `json:"groups,omitempty"`
	Rlimits     []rlimit            `json:"rlimits,omitempty"`
	Pids        int64               `json:"pids,omitempty"`
	OOMScoreAdj int32               `json:"oomScoreAdj,omitempty"`
	CPUSet      string              `json:"cpuSet,omitempty"`
	Umask       *int32              `json:"umask,omitempty"`
	DomainName  string              `json:"domainName,omitempty"`
	Devices     map[string]string   `json:"devices,omitempty"`
	Owners      map[string]owner    `json:"owners,omitempty"`
	Populate    []string            `json:"populate,omitempty"`
	Shallow     []string            `json:"shallow,omitempty"`
	Tmpfs       map[string][]string `json:"tmpfs,omitempty"`
}

type rlimit struct {
	Type string `json:"type"`
	Soft uint64 `json:"soft"`
	Hard uint64 `json:"hard"`
}

type owner struct {
	UID int64 `json:"uid"`
	GID int64 `json:"gid"`
}

func (b *builder) finishRuntime() {
	data, err := json.Marshal(b.runtime)
	b.err = errors.Join(b.err, err)
	switch needed := string(data) != "{}"; {
	case b.spec.RuntimeClass != "":
		b.Pod.Spec.RuntimeClassName = &b.spec.RuntimeClass
		if needed {
			b.warn("under the runtime %s, these are not honoured: %s", b.spec.RuntimeClass, data)
		}
	case needed:
		b.Pod.Spec.RuntimeClassName, b.Pod.Annotations[runtimeAnnotation] = new(RuntimeClass), string(data)
	}
}
