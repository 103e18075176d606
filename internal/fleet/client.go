package fleet

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	attemptTime = 5 * time.Second
	retryPause  = 200 * time.Millisecond
	// callTime outlasts the election of a daemon after that of a NATS leader.
	callTime = time.Minute
)

// Refusal is the daemon's considered answer, which asking again does not change.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Client calls the daemon that decides, whichever that is.
type Client struct {
	Credentials
	// Unanswered, if set, is called once by each call that no daemon has answered for some seconds.
	Unanswered func()
	conn       *nats.Conn
}

// Dial connects to NATS.
func Dial(c Credentials, more ...nats.Option) (*Client, error) {
	conn, err := c.Login.Connect(c.URL, append(more, nats.CustomInboxPrefix(c.Subjects.Replies()))...)
	if err != nil {
		return nil, err
	}
	return &Client{Credentials: c, conn: conn}, nil
}

// As returns a client with other credentials on the same connection.
func (c *Client) As(other Credentials) *Client { return &Client{Credentials: other, conn: c.conn} }

// Close ends the connection.
func (c *Client) Close() { c.conn.Close() }

// call repeats a request until a daemon answers. Every call is idempotent.
func call[T any](ctx context.Context, c *Client, op string, request any) (result T, err error) {
	subject := c.Subjects.Calls() + op + "." + string(c.Role) + "." + Token(c.Name)
	sealed, err := c.Key.Seal(request, subject)
	if err != nil {
		return result, err
	}
	ctx, cancel := context.WithTimeout(ctx, callTime)
	defer cancel()
	if c.Unanswered != nil {
		defer time.AfterFunc(attemptTime, c.Unanswered).Stop()
	}
	for {
		attempt, done := context.WithTimeout(ctx, attemptTime)
		msg, err := c.conn.RequestWithContext(attempt, subject, sealed)
		done()
		var reply Reply[T]
		switch {
		case errors.Is(err, nats.ErrMaxPayload) || errors.Is(err, nats.ErrConnectionClosed):
			return result, err
		case err != nil:
		case string(msg.Data) == Unrecognised:
			return result, Refusal("the fleet does not recognise these credentials; get new ones with 'slipway fleet credentials'")
		case c.Key.Open(msg.Data, ReplyContext(sealed), &reply) != nil:
			// A daemon that loses its place answers with nothing.
		case reply.Error != "":
			return result, Refusal(reply.Error)
		default:
			return reply.Result, nil
		}
		select {
		case <-time.After(retryPause):
		case <-ctx.Done():
			return result, fmt.Errorf("no fleet daemon answered: %w", context.Cause(ctx))
		}
	}
}

// Unrecognised is the one answer that is not sealed.
const Unrecognised = "unrecognised"

// Claim makes a claim, or renews the one with the same ID. It does not wait for a grant.
func (c *Client) Claim(ctx context.Context, r ClaimRequest) (Claim, error) {
	return call[Claim](ctx, c, OpClaim, r)
}

// Renew extends a claim. One that has ended is returned as it is.
func (c *Client) Renew(ctx context.Context, id string) (Claim, error) {
	return call[Claim](ctx, c, OpRenew, ClaimRequest{ID: id})
}

// Release ends a claim.
func (c *Client) Release(ctx context.Context, id string) (Claim, error) {
	return call[Claim](ctx, c, OpRelease, ClaimRequest{ID: id})
}

// Status describes the fleet.
func (c *Client) Status(ctx context.Context) (Status, error) {
	return call[Status](ctx, c, OpStatus, struct{}{})
}

// Heartbeat is a node's one call.
func (c *Client) Heartbeat(ctx context.Context, h Heartbeat) (Orders, error) {
	return call[Orders](ctx, c, OpHeartbeat, h)
}

// ChangeNode returns the number of claims that the node still has.
func (c *Client) ChangeNode(ctx context.Context, id, action string) (int, error) {
	return call[int](ctx, c, OpNode, NodeRequest{id, action})
}

// Restore adds a part of a snapshot.
func (c *Client) Restore(ctx context.Context, r Restore) (Restored, error) {
	return call[Restored](ctx, c, OpRestore, r)
}

// Wakes signals whenever the daemon has news for a node's name, or for a workspace's name and a claim's ID.
func (c *Client) Wakes(names ...string) (wakes <-chan struct{}, stop func(), err error) {
	signal := make(chan struct{}, 1)
	sub, err := c.conn.Subscribe(c.Subjects.Wake(names...), func(*nats.Msg) {
		select {
		case signal <- struct{}{}:
		default:
		}
	})
	return signal, func() { _ = sub.Unsubscribe() }, err
}
