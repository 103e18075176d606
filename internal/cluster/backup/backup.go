// Package backup writes and reads the file that holds a cluster: etcd's data and the keys.
//
// The file is a gzipped tar archive inside age, so stock tools open it. Only
// public keys are needed to write one. A file gets its name only after it has
// been read back whole, and nothing read from one counts until its end is reached.
package backup

import (
	"archive/tar"
	"bufio"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"time"

	"filippo.io/age"
)

const (
	formatVersion = 1

	// The archive's entries, in their order.
	manifestEntry = "manifest.json"
	keysEntry     = "keys.json"
	databaseEntry = "etcd.db"

	maxText  = 16 << 20
	ageIntro = "age-encryption.org/"
)

// Summary describes a backup, and holds no secret.
type Summary struct {
	Version    int       `json:"version"` // of the format
	Time       time.Time `json:"takenAt"`
	Cluster    string    `json:"cluster"`
	ClusterID  string    `json:"clusterID"`
	Node       string    `json:"node"` // the manager that took it
	Slipway    string    `json:"slipway"`
	Kubernetes string    `json:"kubernetes"`
	Revision   int64     `json:"revision"` // etcd's
	Digest     string    `json:"digest"`   // of etcd's data
	Managers   []Manager `json:"managers"`
	Autolock   bool      `json:"autolock,omitempty"` // so a restored manager locks with the key of that time
}

// Manager is a place in the cluster, which a restored machine can take.
type Manager struct {
	Name     string         `json:"name"`
	Endpoint netip.AddrPort `json:"endpoint,omitzero"` // its node port; a one-machine cluster has none
	Subnet   netip.Prefix   `json:"subnet"`
}

// Contents are all of a backup but etcd's data.
type Contents struct {
	Summary
	// What a manager must know before etcd runs. Each has a format of its own.
	Charter json.RawMessage `json:"charter"`
	Tuning  json.RawMessage `json:"tuning"`
	Keys    json.RawMessage `json:"-"`
}

// Write encrypts a backup to recipients. database names a snapshot of etcd.
func Write(w io.Writer, recipients []string, contents Contents, database string) error {
	parsed, err := parseRecipients(recipients)
	if err != nil {
		return err
	}
	file, err := os.Open(database)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	hash := sha256.New()
	size, err := io.Copy(hash, file)
	if err != nil {
		return err
	}
	contents.Version, contents.Digest = formatVersion, fmt.Sprintf("sha256:%x", hash.Sum(nil))
	manifest, err := json.MarshalIndent(contents, "", "  ")
	if err != nil {
		return err
	}
	sealed, err := age.Encrypt(w, parsed...)
	if err != nil {
		return err
	}
	zipped := gzip.NewWriter(sealed)
	archive := tar.NewWriter(zipped)
	begin := func(name string, size int64) error {
		return archive.WriteHeader(&tar.Header{Name: name, Size: size, Mode: 0o600, ModTime: contents.Time})
	}
	text := func(name string, data []byte) error {
		err := begin(name, int64(len(data)))
		if err == nil {
			_, err = archive.Write(data)
		}
		return err
	}
	if err := errors.Join(text(manifestEntry, manifest), text(keysEntry, contents.Keys), begin(databaseEntry, size)); err != nil {
		return err
	}
	if _, err := io.Copy(archive, io.NewSectionReader(file, 0, size)); err != nil {
		return err
	}
	return errors.Join(archive.Close(), zipped.Close(), sealed.Close())
}

// Read checks the whole backup at path, and copies etcd's data to database. After an error, that copy is worthless.
func Read(path string, identities []age.Identity, database io.Writer) (Contents, error) {
	file, err := os.Open(path)
	if err != nil {
		return Contents{}, err
	}
	defer func() { _ = file.Close() }()
	buffered := bufio.NewReader(file)
	if intro, _ := buffered.Peek(len(ageIntro)); string(intro) != ageIntro {
		return Contents{}, fmt.Errorf("%s is not a backup: it does not begin as a file of age does", path)
	}
	var contents Contents
	output := &watchedWriter{Writer: database}
	plain, err := age.Decrypt(buffered, identities...)
	if err == nil {
		err = contents.unpack(plain, output)
	}
	switch {
	case errors.As(err, new(*age.NoIdentityMatchError)):
		return Contents{}, fmt.Errorf("the key does not open %s: it was made for other recipients, or its header is damaged", path)
	case contents.Version > formatVersion:
		return Contents{}, fmt.Errorf("%s has version %d, which needs a newer slipway", path, contents.Version)
	case output.err != nil:
		return Contents{}, fmt.Errorf("unpack %s: %w", path, output.err)
	case err != nil:
		return Contents{}, fmt.Errorf("%s is damaged (%w); use another backup", path, err)
	}
	return contents, nil
}

func (c *Contents) unpack(plain io.Reader, database io.Writer) error {
	unzipped, err := gzip.NewReader(plain)
	if err != nil {
		return err
	}
	archive := tar.NewReader(unzipped)
	next := func(name string) error {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) || (err == nil && header.Name != name) {
			return fmt.Errorf("it lacks %s", name)
		}
		if err == nil && name != databaseEntry && header.Size > maxText {
			return fmt.Errorf("its %s is larger than the limit of %d MiB", name, maxText>>20)
		}
		return err
	}
	text := func(name string) ([]byte, error) {
		if err := next(name); err != nil {
			return nil, err
		}
		return io.ReadAll(archive)
	}
	manifest, err := text(manifestEntry)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(manifest, c); err != nil || c.Version != formatVersion {
		return errors.Join(fmt.Errorf("its %s cannot be read", manifestEntry), err)
	}
	if c.Keys, err = text(keysEntry); err != nil {
		return err
	}
	if err := next(databaseEntry); err != nil {
		return err
	}
	hash := sha256.New()
	if _, err := io.Copy(io.MultiWriter(hash, database), archive); err != nil {
		return err
	}
	if fmt.Sprintf("sha256:%x", hash.Sum(nil)) != c.Digest {
		return errors.New("etcd's data does not have the digest that the manifest names")
	}
	// gzip and age notice a file that was cut short, or added to, only at its end.
	_, err = io.Copy(io.Discard, unzipped)
	return err
}

// watchedWriter tells a full disk from a damaged backup.
type watchedWriter struct {
	io.Writer
	err error
}

func (w *watchedWriter) Write(data []byte) (n int, err error) {
	n, w.err = w.Writer.Write(data)
	return n, w.err
}
