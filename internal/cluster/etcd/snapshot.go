package etcd

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"runtime/debug"
	"strings"
	"time"

	bolt "go.etcd.io/bbolt"
)

// Names in etcd's database, from its package storage/schema.
var (
	keyBucket  = []byte("key")
	metaBucket = []byte("meta")
)

// Snapshot writes the member's database to a new file, checks it, and returns its revision.
// It needs a quorum, so it holds every write that was acknowledged before the call.
func (c *Client) Snapshot(ctx context.Context, path string) (revision int64, err error) {
	if _, err := c.Members(ctx); err != nil {
		return 0, fmt.Errorf("etcd may have lost its quorum: %w", err)
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return 0, err
	}
	if err := errors.Join(c.download(ctx, file), file.Close()); err != nil {
		return 0, fmt.Errorf("copy etcd's data: %w", err)
	}
	return inspect(path)
}

func (c *Client) download(ctx context.Context, w io.Writer) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url+"/v3/maintenance/snapshot", strings.NewReader("{}"))
	if err != nil {
		return err
	}
	// Without the client's timeout, which is for short calls.
	reply, err := (&http.Client{Transport: c.http.Transport}).Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = reply.Body.Close() }()
	if reply.StatusCode != http.StatusOK {
		return fmt.Errorf("etcd answered %s", reply.Status)
	}
	// The last piece is the hash of all before it.
	hash, held := sha256.New(), []byte(nil)
	for decoder := json.NewDecoder(reply.Body); ; {
		var piece struct {
			Result struct{ Blob []byte }
			Error  struct{ Message string }
		}
		switch err := decoder.Decode(&piece); {
		case errors.Is(err, io.EOF) && bytes.Equal(held, hash.Sum(nil)):
			return nil
		case errors.Is(err, io.EOF):
			return errors.New("it does not have the hash that etcd sent")
		case err != nil:
			return err
		case piece.Error.Message != "":
			return errors.New(piece.Error.Message)
		}
		if _, err := io.MultiWriter(w, hash).Write(held); err != nil {
			return err
		}
		held = piece.Result.Blob
	}
}

// inspect reads every entry of a database. bbolt's own check is not used, since damage makes it panic out of reach.
func inspect(path string) (revision int64, err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
		if err != nil {
			err = fmt.Errorf("etcd's data is damaged: %w", err)
		}
	}()
	db, err := bolt.Open(path, 0o600, &bolt.Options{ReadOnly: true, Timeout: time.Second})
	if err != nil {
		return 0, err
	}
	defer func() { _ = db.Close() }()
	err = db.View(func(tx *bolt.Tx) error {
		if tx.Bucket(keyBucket) == nil || tx.Bucket(metaBucket) == nil {
			return errors.New("it has no keys")
		}
		return tx.ForEach(func(name []byte, bucket *bolt.Bucket) error {
			var last []byte
			return bucket.ForEach(func(key, _ []byte) error {
				if bytes.Compare(key, last) <= 0 {
					return fmt.Errorf("the bucket %.40q is out of order", name)
				}
				if last = key; bytes.Equal(name, keyBucket) {
					revision = int64(binary.BigEndian.Uint64(key))
				}
				return nil
			})
		})
	})
	return revision, err
}
