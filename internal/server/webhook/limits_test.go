package webhook_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"

	"slipway.dev/slipway/internal/bound/boundtest"
	"slipway.dev/slipway/internal/server/webhook"
	"slipway.dev/slipway/internal/source/sourcetest"
)

func TestWebhookLimit(t *testing.T) {
	boundtest.Capped(t, 32, func() {
		r := httptest.NewRequest(http.MethodPost, "/api/webhook", boundtest.Repeat(t, 6<<20, "", " "))
		r.Header.Set("X-GitHub-Event", "push")
		err := webhook.New(func(string) []byte { return []byte("hub") }, nil).Receive(httptest.NewRecorder(), r)
		sourcetest.WantError(t, err, "limit of 5 MiB")
	})
}

func TestStalledSendersKeepNoWebhookOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var announced []string
		receiver := webhook.New(func(string) []byte { return []byte("lab") }, func(_ context.Context, urls []string) error {
			announced = append(announced, urls...)
			return nil
		})
		send := func(token string, body io.Reader) error {
			r := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/api/webhook", body)
			r.Header.Set("X-Gitlab-Event", "Push Hook")
			r.Header.Set("X-Gitlab-Token", token)
			return receiver.Receive(httptest.NewRecorder(), r)
		}
		silence, end := io.Pipe()
		defer func() { sourcetest.Must(t, end.Close()) }()

		// Senders who stall after one byte hold up no webhook, and those who stall later no small one.
		for _, c := range []struct{ sent, padding int }{{1, 1 << 20}, {1 << 20, 0}} {
			for range 20 {
				go func() { _ = send("", io.MultiReader(strings.NewReader(strings.Repeat(" ", c.sent)), silence)) }()
			}
			synctest.Wait()
			sourcetest.Must(t, send("lab", strings.NewReader(`{"project": {"web_url": "https://git.test/shop"}}`+strings.Repeat(" ", c.padding))))
		}
		if len(announced) != 2 {
			t.Errorf("announced %q", announced)
		}
	})
}
