//go:build linux

package membership

import (
	"context"
	"encoding/json"
	"fmt"

	"slipway.dev/slipway/internal/cluster/etcd"
	"slipway.dev/slipway/internal/cluster/pki"
)

// The newest keyring passes between managers through etcd itself, where no Kubernetes
// right reaches. It is sealed under a key of the one before, so etcd's files do not give it away.
const (
	handOverKey     = "/slipway/keyring"
	handOverVersion = 1
)

type handOver struct {
	Version  int    `json:"version"`
	Revision int64  `json:"revision"`
	Keyring  []byte `json:"keyring"`
}

func handOverSealer(keys *pki.Keyring) pki.Sealer {
	return pki.Sealer{Secret: keys.ServiceAccountKey, Purpose: "slipway keyring hand-over"}
}

// NewestKeys returns the keyring that follows have, or have if none does.
func NewestKeys(ctx context.Context, raft *etcd.Client, have *pki.Keyring) (*pki.Keyring, error) {
	keys, _, err := loadKeys(ctx, raft, have)
	return keys, err
}

func loadKeys(ctx context.Context, raft *etcd.Client, have *pki.Keyring) (*pki.Keyring, etcd.Value, error) {
	value, err := raft.Get(ctx, handOverKey)
	if err != nil || value.Revision == 0 {
		return have, value, err
	}
	var stored handOver
	switch err := json.Unmarshal(value.Data, &stored); {
	case err != nil:
		return have, value, fmt.Errorf("read %s in etcd: %w", handOverKey, err)
	case stored.Version > handOverVersion:
		return have, value, fmt.Errorf("%s in etcd has version %d, which needs a newer slipway", handOverKey, stored.Version)
	case stored.Revision <= have.Revision:
		return have, value, nil
	}
	data, err := handOverSealer(have).Open(stored.Keyring)
	if err != nil && have.Rotation != nil {
		// A manager that joined during a rotation may be two steps behind.
		data, err = handOverSealer(have.Rotation.Next).Open(stored.Keyring)
	}
	if err != nil {
		return have, value, fmt.Errorf("this manager's keys, of revision %d, do not open those of revision %d; demote it and promote it again", have.Revision, stored.Revision)
	}
	keys, err := pki.ParseKeyring(data, handOverKey+" in etcd")
	if err != nil {
		return have, value, err
	}
	return keys, value, nil
}

// storeKeys fails if another manager has stored any since value was loaded.
func storeKeys(ctx context.Context, raft *etcd.Client, value etcd.Value, before, next *pki.Keyring) error {
	data, err := json.Marshal(next)
	if err != nil {
		return err
	}
	stored := handOver{Version: handOverVersion, Revision: next.Revision}
	if stored.Keyring, err = handOverSealer(before).Seal(data); err != nil {
		return err
	}
	if data, err = json.Marshal(stored); err != nil {
		return err
	}
	return raft.Replace(ctx, value, data)
}
