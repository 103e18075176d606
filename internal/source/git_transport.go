package source

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"slipway.dev/slipway/internal/version"
)

// stream is a conversation over one connection, as with git:// and SSH.
type stream struct {
	in     *packets
	out    io.Writer
	hangUp func()
	// complaint returns what the host wrote to standard error, if it has one.
	complaint func() error
	unwatch   func() bool
}

func newStream(ctx context.Context, in io.Reader, out io.Writer, hangUp func()) *stream {
	return &stream{in: newPackets(in), out: out, hangUp: hangUp, unwatch: context.AfterFunc(ctx, hangUp)}
}

func (s *stream) greeting() (*packets, error) {
	clock := time.AfterFunc(answerTimeout, s.hangUp)
	_, err := s.in.in.Peek(4)
	if !clock.Stop() {
		return nil, fmt.Errorf("the host did not answer within %s", answerTimeout)
	}
	if err != nil && s.complaint != nil {
		if err := s.complaint(); err != nil {
			return nil, err
		}
	}
	return s.in, nil
}

func (s *stream) ask(request []byte, _ bool) (*packets, error) {
	_, err := s.out.Write(request)
	return s.in, err
}

func (s *stream) close() {
	_, _ = io.WriteString(s.out, flush) // A goodbye keeps the host from logging an error.
	s.unwatch()
	s.hangUp()
}

func connectDaemon(u *url.URL, a access) func(context.Context) (conversation, error) {
	return func(ctx context.Context) (conversation, error) {
		conn, err := a.dialStream(ctx, hostPort(u))
		if err != nil {
			return nil, err
		}
		s := newStream(ctx, conn, conn, func() { _ = conn.Close() })
		hello := "git-upload-pack " + u.Path + "\x00host=" + u.Host + "\x00\x00version=2\x00"
		if _, err := fmt.Fprintf(conn, "%04x%s", len(hello)+4, hello); err != nil {
			s.close()
			return nil, err
		}
		return s, nil
	}
}

// smartHTTP is a repository's address over HTTP, which the greeting's redirect may move.
type smartHTTP struct {
	web         *web
	home, moved *url.URL
}

func (h *smartHTTP) connect(ctx context.Context) (conversation, error) {
	return &httpConversation{smartHTTP: h, ctx: ctx}, nil
}

type httpConversation struct {
	*smartHTTP
	ctx  context.Context
	body io.ReadCloser
}

func (c *httpConversation) greeting() (*packets, error) {
	at := c.home.JoinPath("info/refs")
	at.RawQuery = "service=git-upload-pack"
	resp, err := c.send(http.MethodGet, at, nil, true) //nolint:bodyclose // close does it.
	if err != nil {
		return nil, err
	}
	if !strings.HasPrefix(resp.Header.Get("Content-Type"), "application/x-git-upload-pack-advertisement") {
		return nil, errors.New("this is not a Git repository, or it is served as plain files (the dumb protocol), which is not supported")
	}
	c.moved = resp.Request.URL.JoinPath("../..")
	c.moved.RawQuery = ""
	return newPackets(c.body), nil
}

func (c *httpConversation) ask(request []byte, v2 bool) (*packets, error) {
	if _, err := c.send(http.MethodPost, c.moved.JoinPath("git-upload-pack"), request, v2); err != nil { //nolint:bodyclose // close does it.
		return nil, err
	}
	return newPackets(c.body), nil
}

func (c *httpConversation) send(method string, at *url.URL, body []byte, v2 bool) (*http.Response, error) {
	c.close()
	req, err := http.NewRequestWithContext(c.ctx, method, at.String(), bytes.NewReader(body))
	if err != nil {
		return nil, errors.New("not a valid URL")
	}
	// Some hosts speak the smart protocol only to an agent named git.
	req.Header.Set("User-Agent", "git/2.0 (slipway/"+version.Version+")")
	if v2 {
		req.Header.Set("Git-Protocol", "version=2")
	}
	if method == http.MethodPost {
		req.Header.Set("Content-Type", "application/x-git-upload-pack-request")
		req.Header.Set("Accept", "application/x-git-upload-pack-result")
		// A nil value is not sent, but lets net/http repeat the request when a kept connection has gone stale.
		req.Header["Idempotency-Key"] = nil
	}
	resp, err := c.web.do(req)
	if err == nil {
		c.body = resp.Body
	}
	return resp, err
}

func (c *httpConversation) close() {
	if c.body != nil {
		_, _ = io.CopyN(io.Discard, c.body, 4<<10) // Reading to the end lets the connection be used again.
		_ = c.body.Close()
		c.body = nil
	}
}
