// Package webhook turns a Git host's signed notice of a push into a refresh.
//
// A body is bounded, then authenticated, and only then parsed. A host for which
// no secret is set cannot send anything.
package webhook

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/server/rpc"
)

// Secret holds a key webhook.HOST.secret for each kind of Git host.
const Secret = "argocd-secret"

const (
	maxBody = 5 << 20
	// Only maxReaders bodies larger than smallBody are read at once, which bounds the memory
	// that senders who are not yet authenticated can take. Their headers may be as large.
	smallBody  = 64 << 10
	maxReaders = 8
)

// host is a kind of Git host, known by the header that names its event.
type host struct {
	eventHeader string
	// keys are tried in order.
	keys   []string
	pushes []string
	signed func(header http.Header, body, secret []byte) bool
}

// Gitea comes first because it sends GitHub's headers as well.
var hosts = []host{
	{"X-Gitea-Event", []string{"webhook.gitea.secret", "webhook.gogs.secret"}, []string{"push", "create", "delete"}, signedBy("X-Gitea-Signature", "")},
	{"X-GitHub-Event", []string{"webhook.github.secret"}, []string{"push", "create", "delete"}, signedBy("X-Hub-Signature-256", "sha256=")},
	{"X-Gitlab-Event", []string{"webhook.gitlab.secret"}, []string{"Push Hook", "Tag Push Hook"}, func(header http.Header, _, secret []byte) bool {
		return hmac.Equal([]byte(header.Get("X-Gitlab-Token")), secret)
	}},
}

func signedBy(name, prefix string) func(http.Header, []byte, []byte) bool {
	return func(header http.Header, body, secret []byte) bool {
		mac := hmac.New(sha256.New, secret)
		mac.Write(body)
		return hmac.Equal([]byte(header.Get(name)), []byte(prefix+hex.EncodeToString(mac.Sum(nil))))
	}
}

// Receiver takes webhooks.
type Receiver struct {
	secret   func(key string) []byte
	announce func(ctx context.Context, urls []string) error
	readers  chan struct{}
}

// New returns a Receiver that reads keys of Secret through secret, and calls announce with the URLs of a repository that changed.
func New(secret func(key string) []byte, announce func(ctx context.Context, urls []string) error) *Receiver {
	return &Receiver{secret: secret, announce: announce, readers: make(chan struct{}, maxReaders)}
}

// Receive handles one request. An event that is not a push is accepted and ignored.
func (rc *Receiver) Receive(w http.ResponseWriter, r *http.Request) error {
	i := slices.IndexFunc(hosts, func(h host) bool { return r.Header.Get(h.eventHeader) != "" })
	if i < 0 {
		return fault.Invalid.Errorf("the request has no event header of GitHub, GitLab or Gitea")
	}
	h := hosts[i]
	var secret []byte
	for _, key := range h.keys {
		if len(secret) == 0 {
			secret = []byte(strings.TrimRight(string(rc.secret(key)), "\r\n"))
		}
	}
	if len(secret) == 0 {
		return fault.Unauthenticated.Errorf("webhooks from this host are off: set %s in the Secret %s", h.keys[0], Secret)
	}
	// A sender of little, or one who stalls before much is sent, waits for nobody and keeps nobody out.
	small, err := io.ReadAll(io.LimitReader(r.Body, smallBody+1))
	if err != nil {
		return fault.Invalid.Errorf("reading the webhook: %w", err)
	}
	if len(small) > smallBody {
		select {
		case rc.readers <- struct{}{}:
			defer func() { <-rc.readers }()
		case <-r.Context().Done():
			return r.Context().Err()
		}
	}
	r.Body = io.NopCloser(io.MultiReader(bytes.NewReader(small), r.Body))
	body, err := rpc.ReadBody(w, r, "webhook", maxBody)
	if err != nil {
		return err
	}
	if !h.signed(r.Header, body, secret) {
		return fault.Unauthenticated.Errorf("the webhook's signature is missing or does not match %s", h.keys[0])
	}
	if !slices.Contains(h.pushes, r.Header.Get(h.eventHeader)) {
		return nil
	}
	urls, err := repositoryURLs(r.Header.Get("Content-Type"), body)
	if err != nil {
		return err
	}
	return rc.announce(r.Context(), urls)
}

// addresses are the names under which the hosts give a repository's URLs.
type addresses struct {
	Clone     string `json:"clone_url"`
	SSH       string `json:"ssh_url"`
	Git       string `json:"git_url"`
	Page      string `json:"html_url"`
	LabHTTP   string `json:"git_http_url"`
	LabSSH    string `json:"git_ssh_url"`
	LabWebURL string `json:"web_url"`
}

func repositoryURLs(contentType string, body []byte) ([]string, error) {
	if strings.HasPrefix(contentType, "application/x-www-form-urlencoded") {
		if form, err := url.ParseQuery(string(body)); err == nil && form.Has("payload") {
			body = []byte(form.Get("payload"))
		}
	}
	var event struct{ Repository, Project addresses }
	if err := json.Unmarshal(body, &event); err != nil {
		return nil, fault.Invalid.Errorf("the event is not JSON: %w", err)
	}
	var urls []string
	for _, a := range []addresses{event.Repository, event.Project} {
		urls = append(urls, a.Clone, a.SSH, a.Git, a.Page, a.LabHTTP, a.LabSSH, a.LabWebURL)
	}
	if urls = slices.DeleteFunc(urls, func(u string) bool { return u == "" || len(u) > 2048 }); len(urls) == 0 {
		return nil, fault.Invalid.Errorf("the event names no repository")
	}
	return urls, nil
}
