//go:build linux

package node

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"slipway.dev/slipway/internal/cluster/host"
)

// Handover is what the next program in this process needs to keep the pods.
type Handover struct {
	Mounts      int    `json:"mounts"` // the number of an open file, of the node's mount namespace
	Snapshotter string `json:"snapshotter"`
}

// HandOver also returns that file, which must stay open until the exec. The tunnels end, since their keys are never passed on.
func (n *Node) HandOver() (Handover, *os.File, error) {
	if err := n.Mesh.Close(); err != nil {
		return Handover{}, nil, err
	}
	var fd int
	if err := n.mounts.Enter(func() (err error) {
		fd, err = unix.Open("/proc/thread-self/ns/mnt", unix.O_RDONLY, 0)
		return err
	}); err != nil {
		return Handover{}, nil, fmt.Errorf("hand the node's mounts over: %w", err)
	}
	return Handover{Mounts: fd, Snapshotter: n.Snapshotter}, os.NewFile(uintptr(fd), "mounts"), nil
}

// TakeOver is Prepare for a host that is prepared. The node has no Config yet.
func TakeOver(h Handover) (*Node, error) {
	defer func() { _ = unix.Close(h.Mounts) }()
	// The namespace that is kept is the one in which the set-up ends.
	mounts, err := host.NewMountNamespace(func() error { return unix.Setns(h.Mounts, unix.CLONE_NEWNS) })
	if err != nil {
		return nil, fmt.Errorf("take the node's mounts over: %w", err)
	}
	return &Node{Snapshotter: h.Snapshotter, mounts: mounts}, nil
}
