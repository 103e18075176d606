package daemon

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"slipway.dev/slipway/internal/fleet"
	"slipway.dev/slipway/internal/fleet/arbiter"
	"slipway.dev/slipway/internal/fleet/pki"
)

const (
	writeTime = 5 * time.Second
	// batch keeps an entry below NATS's default limit of 1 MiB.
	batch = 500
)

// entry is one message of the log.
type entry struct {
	Version int `json:"version"`
	arbiter.Change
	Authorities []pki.Stored `json:"authorities,omitempty"`
	// Leader is set when a daemon takes over.
	Leader string `json:"leader,omitempty"`
}

// journal is the fleet's state as a JetStream stream of changes.
type journal struct {
	js      jetstream.JetStream
	stream  jetstream.Stream
	subject string
	key     fleet.Key
	// last is the sequence that the next write expects, and length counts the entries to replay.
	last, length uint64
}

// StreamName is the JetStream stream of a fleet.
func StreamName(s fleet.Subjects) string {
	return "SLIPWAY_FLEET_" + strings.ReplaceAll(string(s), ".", "~")
}

// openJournal leaves a stream that exists as its operator has set it up.
func openJournal(ctx context.Context, conn *nats.Conn, s fleet.Subjects, key fleet.Key) (*journal, error) {
	js, err := jetstream.New(conn)
	if err != nil {
		return nil, err
	}
	j := &journal{js: js, subject: string(s) + ".v1.log", key: key}
	ctx, cancel := context.WithTimeout(ctx, writeTime)
	defer cancel()
	if j.stream, err = js.Stream(ctx, StreamName(s)); errors.Is(err, jetstream.ErrStreamNotFound) {
		config := jetstream.StreamConfig{Name: StreamName(s), Subjects: []string{j.subject}, Storage: jetstream.FileStorage, Replicas: 1}
		if conn.ConnectedClusterName() != "" {
			config.Replicas = 3
		}
		j.stream, err = js.CreateStream(ctx, config)
	}
	if errors.Is(err, nats.ErrNoResponders) {
		return nil, errors.New("JetStream does not answer: it must be enabled on the NATS servers, and for this user's account")
	} else if err != nil {
		return nil, fmt.Errorf("opening the stream %s: %w", StreamName(s), err)
	}
	return j, nil
}

// sealContext binds an entry to its place, so that none can be stored again later.
func sealContext(sequence uint64) string { return fmt.Sprint("log ", sequence) }

func (j *journal) replay(ctx context.Context, each func(entry)) error {
	state := j.stream.CachedInfo().State
	if j.last = state.LastSeq; state.Msgs == 0 {
		return nil
	}
	setUp, cancel := context.WithTimeout(ctx, writeTime)
	defer cancel()
	consumer, err := j.stream.OrderedConsumer(setUp, jetstream.OrderedConsumerConfig{InactiveThreshold: 30 * time.Second, MaxResetAttempts: 1})
	if err != nil {
		return err
	}
	messages, err := consumer.Messages()
	if err != nil {
		return err
	}
	defer messages.Stop()
	defer context.AfterFunc(ctx, messages.Stop)()
	for next := state.FirstSeq; next <= j.last; next++ {
		msg, err := messages.Next(jetstream.NextMaxWait(writeTime))
		if err != nil {
			return err
		}
		if meta, err := msg.Metadata(); err != nil || meta.Sequence.Stream != next {
			return fmt.Errorf("entry %d is missing", next)
		}
		var e entry
		if err := j.key.Open(msg.Data(), sealContext(next), &e); err != nil {
			return fatal{fmt.Errorf("entry %d cannot be read, so check nats.nkey_creds_ref: %w", next, err)}
		} else if e.Version != 1 {
			return fatal{fmt.Errorf("entry %d was written by a newer slipway", next)}
		}
		each(e)
		j.length++
	}
	return nil
}

// append succeeds only if nobody else has written since this journal last read or wrote.
func (j *journal) append(ctx context.Context, e entry) error {
	e.Version = 1
	sealed, err := j.key.Seal(e, sealContext(j.last+1))
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, writeTime)
	defer cancel()
	ack, err := j.js.Publish(ctx, j.subject, sealed, jetstream.WithExpectLastSequence(j.last))
	if err != nil {
		return fmt.Errorf("writing entry %d: %w", j.last+1, err)
	}
	j.last, j.length = ack.Sequence, j.length+1
	return nil
}

// write stores a change in as many entries as it needs. They keep its order, so
// after any of them a grant has been preceded by the release that made room for it.
func (j *journal) write(ctx context.Context, c arbiter.Change) error {
	if len(c.Nodes)+len(c.Claims)+len(c.DropClaims) <= batch {
		return j.append(ctx, entry{Change: c})
	}
	var parts []arbiter.Change
	for nodes := range slices.Chunk(c.Nodes, batch/5) {
		parts = append(parts, arbiter.Change{Nodes: nodes})
	}
	for claims := range slices.Chunk(c.Claims, batch) {
		parts = append(parts, arbiter.Change{Claims: claims})
	}
	for keys := range slices.Chunk(c.DropClaims, batch) {
		parts = append(parts, arbiter.Change{DropClaims: keys})
	}
	parts[len(parts)-1].DropNodes = c.DropNodes
	for _, part := range parts {
		if err := j.append(ctx, entry{Change: part}); err != nil {
			return err
		}
	}
	return nil
}

// compact writes the whole state again and then drops what came before. Interrupted, it has changed nothing.
func (j *journal) compact(ctx context.Context, all arbiter.Change, authorities []pki.Stored) error {
	first := j.last + 1
	if err := j.append(ctx, entry{Authorities: authorities}); err != nil {
		return err
	}
	if err := j.write(ctx, all); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, writeTime)
	defer cancel()
	j.length = j.last - first + 1
	return j.stream.Purge(ctx, jetstream.WithPurgeSequence(first))
}
