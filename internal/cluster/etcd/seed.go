//go:build linux

package etcd

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"

	"slipway.dev/slipway/internal/cluster/datadir"
	"slipway.dev/slipway/internal/cluster/engine"
)

const (
	// revisionLeap is more than a cluster is likely to have written since a copy was made.
	revisionLeap = 1_000_000_000
	seedTimeout  = 5 * time.Minute
	// etcd wants HOST:PORT even for a socket, and takes that as the file's name.
	clientSocket, peerSocket = "client:0", "peer:0"
)

// Database is the file of the keys and values, in a member's data folder.
func Database(folder string) string { return filepath.Join(folder, "member", "snap", "db") }

// Seed makes a folder that holds only a copy of a Database into that of the one
// member of a new group, and returns once etcd has run on it. The group has a new
// ID, so that no member of the old one is listened to.
func Seed(ctx context.Context, programs engine.Engine, folder, name, peerURL string) (ID, error) {
	revision, err := inspect(Database(folder))
	if err != nil {
		return 0, err
	}
	if err := detach(Database(folder), revision+revisionLeap); err != nil {
		return 0, fmt.Errorf("take the old group out of etcd's data: %w", err)
	}
	// Through the handle, the socket's path is short enough wherever the folder is.
	handle, err := os.Open(folder)
	if err != nil {
		return 0, err
	}
	defer func() { _ = handle.Close() }()
	client := &Client{"http://localhost", &http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", datadir.SocketIn(handle, clientSocket))
		},
	}}}
	ctx, stop := context.WithTimeout(ctx, seedTimeout)
	defer stop()
	cmd := programs.Command(ctx, "etcd", "--name="+name, "--data-dir=.", "--log-level=error", "--snapshot-count=1",
		"--listen-client-urls=unix://"+clientSocket, "--advertise-client-urls=unix://"+clientSocket, "--listen-peer-urls=unix://"+peerSocket,
		"--initial-advertise-peer-urls="+peerURL, "--initial-cluster="+name+"="+peerURL, "--initial-cluster-token="+rand.Text())
	var output strings.Builder
	cmd.Dir, cmd.Env, cmd.Stderr, cmd.WaitDelay = folder, []string{}, &output, time.Minute
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	for {
		select {
		case err := <-ended:
			return 0, fmt.Errorf("etcd does not start on the data (%w): %.1000s", errors.Join(err, ctx.Err()), output.String())
		case <-time.After(50 * time.Millisecond):
		}
		// The data is not in the new log. Only if that begins after a snapshot is a member that joins sent the database.
		snapshots, _ := os.ReadDir(filepath.Dir(Database(folder)))
		if !slices.ContainsFunc(snapshots, func(file os.DirEntry) bool { return filepath.Ext(file.Name()) == ".snap" }) {
			continue
		}
		if group, err := client.Members(ctx); err == nil {
			stop()
			<-ended
			return group[0].ID, errors.Join(os.RemoveAll(filepath.Join(folder, clientSocket)), os.RemoveAll(filepath.Join(folder, peerSocket)))
		}
	}
}

// detach removes what ties a database to a group and its log. It also moves to a
// revision that counts as compacted, so that every watcher of the old group lists afresh.
func detach(path string, revision int64) error {
	db, err := bolt.Open(path, 0o600, &bolt.Options{Timeout: time.Second})
	if err != nil {
		return err
	}
	return errors.Join(db.Update(func(tx *bolt.Tx) (err error) {
		for _, name := range []string{"members", "members_removed", "alarm"} {
			if tx.Bucket([]byte(name)) != nil {
				err = errors.Join(err, tx.DeleteBucket([]byte(name)))
			}
		}
		meta := tx.Bucket(metaBucket)
		for _, name := range []string{"consistent_index", "term", "confState"} {
			err = errors.Join(err, meta.Delete([]byte(name)))
		}
		// A revision is its main number, an underscore and its number within a transaction.
		key := binary.BigEndian.AppendUint64(append(binary.BigEndian.AppendUint64(nil, uint64(revision)), '_'), 0)
		return errors.Join(err, meta.Put([]byte("scheduledCompactRev"), key))
	}), db.Close())
}
