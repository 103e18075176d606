// Package snapshot keeps copies of a fleet's state in a folder and in an OCI registry.
package snapshot

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"slipway.dev/slipway/internal/cluster/datadir"
	"slipway.dev/slipway/internal/fleet"
	"slipway.dev/slipway/internal/fleet/arbiter"
)

const (
	stamp      = "20060102T150405.000Z"
	fileLayout = "fleet-state-" + stamp + ".json"
)

// Snapshot is the state at one sequence of the log. Only the keys of its authorities are secret, and they are sealed.
type Snapshot struct {
	Version  int       `json:"version"`
	Taken    time.Time `json:"takenAt"`
	Sequence uint64    `json:"sequence"`
	arbiter.Change
	SealedAuthorities []byte `json:"sealedAuthorities"`
}

// Save writes s into dir, and then removes the snapshots there that are older than retain.
func (s *Snapshot) Save(dir string, retain time.Duration) error {
	data, err := json.Marshal(s)
	if err == nil {
		err = datadir.File{Data: data, Durable: true}.Write(filepath.Join(dir, s.Taken.UTC().Format(fileLayout)))
	}
	if err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	for _, e := range entries {
		if taken, notOurs := time.Parse(fileLayout, e.Name()); notOurs == nil && s.Taken.Sub(taken) > retain {
			err = errors.Join(err, os.Remove(filepath.Join(dir, e.Name())))
		}
	}
	return err
}

// Read reads a file, or the newest snapshot in a folder.
func Read(path string) (*Snapshot, error) {
	if entries, err := os.ReadDir(path); err == nil {
		entries = slices.DeleteFunc(entries, func(e os.DirEntry) bool { _, err := time.Parse(fileLayout, e.Name()); return err != nil })
		if len(entries) == 0 {
			return nil, fmt.Errorf("%s holds no snapshot", path)
		}
		path = filepath.Join(path, entries[len(entries)-1].Name())
	}
	data, err := datadir.ReadText(path)
	if err != nil {
		return nil, err
	}
	return decode(path, data)
}

func decode(name string, data []byte) (*Snapshot, error) {
	s := &Snapshot{}
	if err := json.Unmarshal(data, s); err != nil {
		return nil, fmt.Errorf("%s is not a fleet's snapshot: %w", name, err)
	} else if s.Version != 1 || s.SealedAuthorities == nil {
		return nil, fmt.Errorf("%s is not a fleet's snapshot of version 1", name)
	}
	return s, nil
}

// Restore sends s to the daemon, in parts that fit a message.
func (s *Snapshot) Restore(ctx context.Context, c *fleet.Client) (total fleet.Restored, err error) {
	parts := []fleet.Restore{{SealedAuthorities: s.SealedAuthorities}}
	for nodes := range slices.Chunk(s.Nodes, 100) {
		parts = append(parts, fleet.Restore{Change: arbiter.Change{Nodes: nodes}})
	}
	// Those who held a node get it back before the queue is served.
	for _, phase := range []arbiter.Phase{arbiter.Granted, arbiter.Queued} {
		for claims := range slices.Chunk(slices.DeleteFunc(slices.Clone(s.Claims), func(c arbiter.Claim) bool { return c.Phase != phase }), 500) {
			parts = append(parts, fleet.Restore{Change: arbiter.Change{Claims: claims}})
		}
	}
	for _, part := range parts {
		added, err := c.Restore(ctx, part)
		if err != nil {
			return total, err
		}
		total.Nodes, total.Claims = total.Nodes+added.Nodes, total.Claims+added.Claims
	}
	return total, nil
}
