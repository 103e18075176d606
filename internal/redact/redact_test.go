package redact

import (
	"encoding/json"
	"testing"

	"sigs.k8s.io/yaml"
)

func TestTextHidesEachFormOfAValue(t *testing.T) {
	values := Values{}.With("hunter2", "hunter2-longer", "true", "-----BEGIN-----\nsecond line of a key\n", `say "please"`)
	for text, want := range map[string]string{
		"a hunter2-longer b hunter2":   "a ++++++++ b ++++++++",
		"in base64 aHVudGVyMg==":       "in base64 ++++++++",
		"only second line of a key":    "only ++++++++",
		`Invalid: "say \"please\"" it`: `Invalid: "++++++++" it`,
		"true stays":                   "true stays",
	} {
		if got := values.Text(text); got != want {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestObjectsHideValuesAndShowWhichDiffer(t *testing.T) {
	for _, c := range []struct{ a, b, wantA, wantB string }{
		{
			`{apiVersion: v1, kind: Secret, metadata: {annotations: {kubectl.kubernetes.io/last-applied-configuration: x}}, data: {same: eA==, other: YQ==}}`,
			`{apiVersion: v1, kind: Secret, data: {same: eA==, other: Yg==}, stringdata: {pin: 1}}`,
			`{"apiVersion":"v1","data":{"other":"++++++++","same":"++++++++"},"kind":"Secret","metadata":{"annotations":{}}}`,
			`{"apiVersion":"v1","data":{"other":"++++++++++++","same":"++++++++"},"kind":"Secret","stringdata":{"pin":"++++++++"}}`,
		},
		{
			`{env: [{name: URL, value: "db://hunter2@host"}, {name: OPEN, value: plain}]}`,
			`{env: [{name: OPEN, value: plain}, {name: URL, value: "db://former@host"}]}`,
			`{"env":[{"name":"URL","value":"++++++++"},{"name":"OPEN","value":"plain"}]}`,
			`{"env":[{"name":"OPEN","value":"plain"},{"name":"URL","value":"++++++++++++"}]}`,
		},
	} {
		var a, b map[string]any
		if yaml.Unmarshal([]byte(c.a), &a) != nil || yaml.Unmarshal([]byte(c.b), &b) != nil {
			t.Fatal("the case is not YAML")
		}
		Values{}.With("hunter2").Objects(a, nil, b)
		gotA, _ := json.Marshal(a)
		gotB, _ := json.Marshal(b)
		if string(gotA) != c.wantA || string(gotB) != c.wantB {
			t.Errorf("got\n%s\n%s", gotA, gotB)
		}
	}
}
