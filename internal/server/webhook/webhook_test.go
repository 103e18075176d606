package webhook_test

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"

	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/server/webhook"
)

const (
	repo    = "https://git.example.com/shop.git"
	hubPush = `{"ref":"refs/heads/main","repository":{"clone_url":"` + repo + `"}}`
	labPush = `{"object_kind":"push","project":{"git_http_url":"` + repo + `"}}`
)

func sign(secret, body string) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(body))
	return hex.EncodeToString(mac.Sum(nil))
}

var secrets = map[string]string{"webhook.github.secret": "hub\n", "webhook.gitlab.secret": "lab", "webhook.gitea.secret": "tea"}

func deliver(secrets map[string]string, body string, headers ...string) (status int, poked []string) {
	r := httptest.NewRequest(http.MethodPost, "/api/webhook", strings.NewReader(body))
	for pair := range slices.Chunk(headers, 2) {
		r.Header.Set(pair[0], pair[1])
	}
	receiver := webhook.New(func(key string) []byte { return []byte(secrets[key]) }, func(_ context.Context, urls []string) error {
		poked = urls
		return nil
	})
	return fault.HTTPStatus(receiver.Receive(httptest.NewRecorder(), r)), poked
}

func github(event, body string) []string {
	return []string{"X-GitHub-Event", event, "X-Hub-Signature-256", "sha256=" + sign("hub", body)}
}

func TestReceive(t *testing.T) {
	form, huge := "payload="+url.QueryEscape(hubPush), strings.Repeat(" ", 6<<20)+hubPush
	for name, c := range map[string]struct {
		body    string
		headers []string
		status  int
		pokes   bool
	}{
		"GitHub":           {hubPush, github("push", hubPush), 200, true},
		"GitHub as a form": {form, append(github("push", form), "Content-Type", "application/x-www-form-urlencoded"), 200, true},
		"GitHub's ping":    {"{}", github("ping", "{}"), 200, false},
		"GitLab":           {labPush, []string{"X-Gitlab-Event", "Push Hook", "X-Gitlab-Token", "lab"}, 200, true},
		"Gitea":            {hubPush, []string{"X-Gitea-Event", "push", "X-GitHub-Event", "push", "X-Gitea-Signature", sign("tea", hubPush)}, 200, true},
		"no signature":     {hubPush, []string{"X-GitHub-Event", "push"}, 401, false},
		"another body":     {hubPush + " ", github("push", hubPush), 401, false},
		"wrong token":      {labPush, []string{"X-Gitlab-Event", "Push Hook", "X-Gitlab-Token", "hub"}, 401, false},
		"unknown host":     {hubPush, nil, 400, false},
		"not JSON":         {"{", github("push", "{"), 400, false},
		"no repository":    {"null", github("push", "null"), 400, false},
		"too large":        {huge, github("push", huge), 413, false},
	} {
		if status, poked := deliver(secrets, c.body, c.headers...); status != c.status || slices.Contains(poked, repo) != c.pokes {
			t.Errorf("%s: status %d, poked %v", name, status, poked)
		}
	}
}

func TestAHostWithoutASecretIsRefused(t *testing.T) {
	for _, headers := range [][]string{{"X-Gitlab-Event", "Push Hook"}, {"X-GitHub-Event", "push", "X-Hub-Signature-256", "sha256=" + sign("", labPush)}} {
		if status, poked := deliver(nil, labPush, headers...); status != http.StatusUnauthorized || poked != nil {
			t.Errorf("%v: status %d, poked %v", headers, status, poked)
		}
	}
}

func FuzzSignedBody(f *testing.F) {
	f.Add(hubPush)
	f.Add(`{"repository":[],"project":7}`)
	f.Fuzz(func(t *testing.T, body string) {
		if status, poked := deliver(secrets, body, github("push", body)...); (status == http.StatusOK) != (len(poked) > 0) {
			t.Errorf("status %d, poked %v", status, poked)
		}
	})
}
