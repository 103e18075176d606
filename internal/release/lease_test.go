package release

import (
	"bytes"
	"encoding/json"
	"testing"
)

// An operation that one version of the server began may be finished by the next.
func TestTheFirstVersionOfARecordIsStillRead(t *testing.T) {
	const stored = `{"version":1,"id":"X","action":"upgrade","namespace":"shop","name":"web",` +
		`"principal":{"user":"slipway:ann","groups":["slipway:dev"],"cluster":"https://edge"},"options":{"wait":true,"timeoutSeconds":60},` +
		`"app":{"name":"web","namespace":"shop","input":"sha256:1","spare":["Secret shop/a"]},"revision":2,"content":"sha256:2","done":1,` +
		`"runs":{"0":{"started_at":"2026-01-02T03:04:05Z","phase":"Succeeded"}},"resumed":1}`
	var rec record
	decoder := json.NewDecoder(bytes.NewReader([]byte(stored)))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&rec); err != nil {
		t.Fatal(err)
	}
	if again, err := json.Marshal(rec); err != nil || string(again) != stored {
		t.Errorf("it is written back as %s (%v)", again, err)
	}
}
