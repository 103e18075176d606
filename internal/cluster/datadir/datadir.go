// Package datadir lays out a machine's state folder. It is the only part of
// the cluster code that client commands need, so it builds on every system.
//
// The folder itself, client/ and the pid files can be read by other users;
// whatever holds a secret has mode 0600 or sits in a folder of mode 0700.
package datadir

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
)

// System is the state folder of a cluster started by root.
const System Dir = "/var/lib/slipway"

// Dir is the absolute path of a state folder, free of symbolic links.
type Dir string

// At returns the state folder at path, which need not exist yet.
func At(path string) (Dir, error) {
	abs, err := filepath.Abs(path)
	if err != nil {
		return "", fmt.Errorf("find the data folder %s: %w", path, err)
	}
	return Dir(resolve(abs)), nil
}

func resolve(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(resolve(parent), filepath.Base(path))
	}
	return path
}

// Own returns the folder in which this user starts a cluster: the one named,
// else SLIPWAY_DATA_DIR, else System for root and one under the home folder for others.
func Own(named string) (Dir, error) {
	if named = explicit(named); named != "" {
		return At(named)
	}
	if os.Geteuid() == 0 {
		return At(string(System))
	}
	if data := os.Getenv("XDG_DATA_HOME"); data != "" {
		return At(filepath.Join(data, "slipway"))
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("%w; name a folder with --data-dir", err)
	}
	return At(filepath.Join(home, ".local", "share", "slipway"))
}

// Find returns the folder of the cluster that this user means. It differs from
// Own for somebody who ran "sudo slipway up" and has no running cluster of their own.
func Find(named string) (Dir, error) {
	own, err := Own(named)
	if explicit(named) != "" || (err == nil && exists(own.StatusFile())) {
		return own, err
	}
	if exists(System.StatusFile()) || (exists(System.SettingsFile()) && (err != nil || !exists(own.SettingsFile()))) {
		return At(string(System))
	}
	return own, err
}

func explicit(named string) string {
	if named != "" {
		return named
	}
	return os.Getenv("SLIPWAY_DATA_DIR")
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// ID names what the cluster owns outside its folder: processes, links and
// cgroups. It depends on the path alone, so they can be found after any crash.
func (d Dir) ID() string {
	sum := sha256.Sum256([]byte(d))
	return hex.EncodeToString(sum[:6])
}

// Path joins elem to the folder.
func (d Dir) Path(elem ...string) string {
	return filepath.Join(append([]string{string(d)}, elem...)...)
}

// SettingsFile holds what was given to "slipway up", and marks the folder as a cluster's.
func (d Dir) SettingsFile() string { return d.Path("settings.json") }

// KeyringFile holds the cluster's keys at rest.
func (d Dir) KeyringFile() string { return d.Path("pki", "keyring.json") }

// LockedFile holds them in its place under autolock, with the node key.
func (d Dir) LockedFile() string { return d.Path("pki", "locked.json") }

// Keys is the folder from which running components read their keys.
func (d Dir) Keys() string { return d.Path("run", "keys") }

// StatusFile is rewritten by the supervisor on every change, and removed when it stops.
func (d Dir) StatusFile() string { return d.Path("run", "status.json") }

// SocketIn names a socket through its open folder, so that the path is short enough wherever that is.
func SocketIn(folder *os.File, name string) string {
	return fmt.Sprintf("/proc/self/fd/%d/%s", folder.Fd(), name)
}

// PIDFile holds the process ID of a supervised process.
func (d Dir) PIDFile(name string) string { return d.Path("run", name+".pid") }

// LogFile holds the output of a supervised process.
func (d Dir) LogFile(name string) string { return d.Path("logs", name+".log") }

// Create makes the folder and those beneath it that every cluster needs.
func (d Dir) Create() error {
	for _, folder := range []struct {
		path string
		mode os.FileMode
	}{{d.Path(), 0o755}, {d.Path("run"), 0o755}, {d.Keys(), 0o711}, {d.Path("logs"), 0o755}, {d.Path("pki"), 0o700}} {
		if exists(folder.path) {
			continue
		}
		if err := os.MkdirAll(folder.path, folder.mode); err != nil {
			return fmt.Errorf("make the data folder: %w", err)
		}
		// A strict umask must not lock out the user who called sudo.
		if err := os.Chmod(folder.path, folder.mode); err != nil {
			return fmt.Errorf("make the data folder: %w", err)
		}
	}
	return nil
}
