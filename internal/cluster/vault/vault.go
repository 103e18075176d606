//go:build linux

// Package vault keeps a machine's keys at rest: its node key and, on a manager, the cluster's keyring.
//
// They are plain files, or under autolock one encrypted file. Whenever that
// file exists it is the truth, and plain ones are what a crash has left.
// The node key is inside too, since the managers give the keyring to its holder.
package vault

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"

	"slipway.dev/slipway/internal/cluster/attest"
	"slipway.dev/slipway/internal/cluster/datadir"
	"slipway.dev/slipway/internal/cluster/pki"
)

const version = 1

// ErrWrongKey is returned for a key that does not unlock.
var ErrWrongKey = errors.New("that is not this manager's unlock key; one that was off during a rotation needs the key before")

// ErrLocked is returned for a key that is asked for before Unlock.
var ErrLocked = errors.New("this manager's keys are locked")

type lockFile struct {
	Version int            `json:"version"`
	Keys    []byte         `json:"keys"`          // content, sealed under the unlock key
	TPM     *attest.Sealed `json:"tpm,omitempty"` // the unlock key
}

type content struct {
	Node    string          `json:"node"`
	Keyring json.RawMessage `json:"keyring,omitempty"`
}

// Vault is that of one data folder, whose lock the caller holds.
type Vault struct {
	dir datadir.Dir

	mu        sync.Mutex
	file      *lockFile // nil without autolock
	unlockKey string    // empty until Unlock
	content   content
}

func (v *Vault) nodePath() string { return v.dir.Path("pki", "node.pem") }

func sealer(unlockKey string) pki.Sealer {
	return pki.Sealer{Secret: unlockKey, Purpose: "slipway autolock"}
}

// Open reads no key yet.
func Open(dir datadir.Dir) (*Vault, error) {
	v := &Vault{dir: dir}
	data, err := os.ReadFile(v.dir.LockedFile())
	if errors.Is(err, fs.ErrNotExist) {
		return v, nil
	} else if err != nil {
		return nil, err
	}
	switch err := json.Unmarshal(data, &v.file); {
	case err != nil || v.file == nil || (v.file.Version == version && len(v.file.Keys) == 0):
		return nil, fmt.Errorf("%s is damaged; restore it from a backup, or remove this manager from its cluster and run 'slipway down --purge'", v.dir.LockedFile())
	case v.file.Version != version:
		return nil, fmt.Errorf("%s has version %d, which this slipway cannot read", v.dir.LockedFile(), v.file.Version)
	}
	return v, nil
}

// Encrypted reports whether autolock is in force here, and what the TPM has sealed, if anything.
func (v *Vault) Encrypted() (encrypted bool, byTPM *attest.Sealed) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.file == nil {
		return false, nil
	}
	return true, v.file.TPM
}

// Unlock makes the keys of an encrypted vault available.
func (v *Vault) Unlock(unlockKey string) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.file == nil {
		return nil
	}
	data, err := sealer(unlockKey).Open(v.file.Keys)
	if err != nil {
		return ErrWrongKey
	}
	if err := json.Unmarshal(data, &v.content); err != nil {
		return fmt.Errorf("read %s: %w", v.dir.LockedFile(), err)
	}
	v.unlockKey = unlockKey
	return Shred(v.nodePath(), v.dir.KeyringFile())
}

// UnlockKey returns the key that is in force, or "" without autolock or before Unlock.
func (v *Vault) UnlockKey() string {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.unlockKey
}

// read returns nil for a keyring that does not exist.
func (v *Vault) read() (content, error) {
	if v.file != nil && v.unlockKey == "" {
		return content{}, ErrLocked
	} else if v.file != nil {
		return v.content, nil
	}
	node, nodeErr := readIfAny(v.nodePath())
	keyring, err := readIfAny(v.dir.KeyringFile())
	return content{string(node), keyring}, errors.Join(nodeErr, err)
}

func readIfAny(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return data, err
}

func (v *Vault) seal(c content, unlockKey string, byTPM *attest.Sealed) error {
	data, err := json.Marshal(c)
	if err != nil {
		return err
	}
	file := &lockFile{Version: version, TPM: byTPM}
	if file.Keys, err = sealer(unlockKey).Seal(data); err != nil {
		return err
	}
	if data, err = json.MarshalIndent(file, "", "  "); err != nil {
		return err
	}
	if err := (datadir.File{Data: append(data, '\n'), Durable: true}).Write(v.dir.LockedFile()); err != nil {
		return err
	}
	v.file, v.unlockKey, v.content = file, unlockKey, c
	return nil
}

// Encrypt turns autolock on, or changes its key.
func (v *Vault) Encrypt(unlockKey string, byTPM *attest.Sealed) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	c, err := v.read()
	if err == nil {
		err = v.seal(c, unlockKey, byTPM)
	}
	if err != nil {
		return err
	}
	return Shred(v.nodePath(), v.dir.KeyringFile())
}

// Decrypt turns autolock off.
func (v *Vault) Decrypt() error {
	v.mu.Lock()
	defer v.mu.Unlock()
	c, err := v.read()
	if err != nil || v.file == nil {
		return err
	}
	err = datadir.File{Data: []byte(c.Node), Durable: true}.Write(v.nodePath())
	if err == nil && c.Keyring != nil {
		err = datadir.File{Data: c.Keyring, Durable: true}.Write(v.dir.KeyringFile())
	}
	if err == nil {
		err = os.Remove(v.dir.LockedFile())
	}
	if err == nil {
		v.file, v.unlockKey, v.content = nil, "", content{}
	}
	return err
}

// NodeKey returns the key by which this machine is known, and makes it on first use.
func (v *Vault) NodeKey() (pki.Pair, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	c, err := v.read()
	if err != nil || c.Node != "" {
		return pki.Pair{Cert: c.Node, Key: c.Node}, err
	}
	pair, err := pki.NewNodeKey()
	if err != nil {
		return pair, err
	}
	return pair, datadir.File{Data: []byte(pair.Cert + pair.Key), Durable: true}.Write(v.nodePath())
}

// Keyring returns fs.ErrNotExist if there is none.
func (v *Vault) Keyring() (*pki.Keyring, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	c, err := v.read()
	switch {
	case err != nil:
		return nil, err
	case c.Keyring == nil:
		return nil, fs.ErrNotExist
	case v.file != nil:
		return pki.ParseKeyring(c.Keyring, v.dir.LockedFile())
	}
	return pki.ParseKeyring(c.Keyring, v.dir.KeyringFile())
}

// SaveKeyring replaces the keyring. With nil, it removes it.
func (v *Vault) SaveKeyring(keys *pki.Keyring) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	switch {
	case v.file == nil && keys == nil:
		return Shred(v.dir.KeyringFile())
	case v.file == nil:
		return keys.Save(v.dir.KeyringFile())
	}
	c, err := v.read()
	if c.Keyring = nil; err == nil && keys != nil {
		c.Keyring, err = json.Marshal(keys)
	}
	if err != nil {
		return err
	}
	return v.seal(c, v.unlockKey, v.file.TPM)
}
