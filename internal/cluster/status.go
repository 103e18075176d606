//go:build linux

package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"time"

	"slipway.dev/slipway/internal/api/clusterapi"
	"slipway.dev/slipway/internal/cluster/datadir"
	"slipway.dev/slipway/internal/cluster/engine"
	"slipway.dev/slipway/internal/cluster/image"
	"slipway.dev/slipway/internal/cluster/node"
	"slipway.dev/slipway/internal/cluster/supervisor"
)

const statusVersion = 1

// State sums up a cluster.
type State string

// The states of a cluster.
const (
	Absent   State = "absent" // the folder holds no cluster
	Stopped  State = "stopped"
	Crashed  State = "crashed" // its supervisor ended without cleaning up
	Waiting  State = "waiting" // blank, until it is initialised or joined
	Locked   State = "locked"  // until it is given the unlock key
	Starting State = "starting"
	Ready    State = "ready"
	Degraded State = "degraded" // a component that was ready is not
	Stopping State = "stopping"
)

// Status describes the cluster in a data folder. It holds no secret.
type Status struct {
	Version    int                 `json:"version"`
	State      State               `json:"state"`
	Message    string              `json:"message,omitempty"` // what it waits for
	Role       clusterapi.Role     `json:"role,omitempty"`
	Agent      *AgentStatus        `json:"agent,omitempty"`
	DataDir    datadir.Dir         `json:"dataDir"`
	PID        int                 `json:"pid,omitempty"` // of the supervisor
	StartedAt  time.Time           `json:"startedAt,omitzero"`
	Engine     engine.Engine       `json:"engine,omitempty"`
	Server     string              `json:"server,omitempty"`
	Kubernetes string              `json:"kubernetes,omitempty"`
	Node       *NodeStatus         `json:"node,omitempty"`
	Components []supervisor.Status `json:"components,omitempty"`
}

// AgentStatus describes the node port of "slipway node run".
type AgentStatus struct {
	Listen netip.AddrPort         `json:"listen"`
	Key    clusterapi.Fingerprint `json:"key"`
}

// NodeStatus describes the part of the machine that runs pods.
type NodeStatus struct {
	Name        string     `json:"name"`
	Address     netip.Addr `json:"address"`
	Snapshotter string     `json:"snapshotter"`
}

// Running reports whether a supervisor is at work.
func (s Status) Running() bool { return s.PID != 0 }

// ReadStatus works for any user who can enter dir. The supervisor itself must not call it.
func ReadStatus(dir datadir.Dir) (Status, error) {
	pid, err := holder(dir)
	status := Status{Version: statusVersion, State: Starting, DataDir: dir, PID: pid}
	if err != nil {
		return status, err
	}
	data, err := os.ReadFile(dir.StatusFile())
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return status, err
	case pid != 0 && err == nil:
		var written Status
		if err := json.Unmarshal(data, &written); err != nil {
			return status, fmt.Errorf("read %s: %w", dir.StatusFile(), err)
		}
		// Otherwise it is the last run's, and about to be cleaned up.
		if written.PID == pid {
			status = written
		}
	case pid != 0:
	case err == nil:
		status.State = Crashed
	case wasStarted(dir):
		status.State = Stopped
	default:
		status.State = Absent
	}
	return status, nil
}

// WaitReady returns once a cluster that somebody else started is ready.
func WaitReady(ctx context.Context, dir datadir.Dir) (Status, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	for {
		status, err := ReadStatus(dir)
		if err != nil || status.State == Ready {
			return status, err
		}
		if status.State == Locked {
			return status, errors.New(status.Message)
		}
		if !status.Running() {
			return status, errors.New("the cluster stopped meanwhile; run this again")
		}
		select {
		case <-ctx.Done():
			return status, fmt.Errorf("the cluster is still %s; 'slipway status' says why", status.State)
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// Images returns the image store of the node that runs from dir.
func Images(dir datadir.Dir) (image.Store, error) {
	status, err := ReadStatus(dir)
	switch {
	case err != nil:
		return image.Store{}, err
	case !status.Running():
		return image.Store{}, fmt.Errorf("no cluster is running in %s; start one with 'sudo slipway up'", dir)
	case status.Node == nil:
		return image.Store{}, errors.New("this cluster has no node to hold images; start it as root and without --no-node")
	}
	socket := node.Socket(dir)
	if _, err := os.Stat(socket); errors.Is(err, fs.ErrPermission) {
		return image.Store{}, errors.New("only root can change a node's images; run this with sudo")
	} else if err != nil {
		return image.Store{}, errors.New("containerd is not running; 'slipway status' says why")
	}
	return image.Store{Engine: status.Engine, Socket: socket, Snapshotter: status.Node.Snapshotter}, nil
}
