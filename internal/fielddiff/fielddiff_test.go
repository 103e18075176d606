package fielddiff_test

import (
	"strings"
	"testing"

	"slipway.dev/slipway/internal/fielddiff"
)

func TestCompare(t *testing.T) {
	for name, c := range map[string]struct{ from, to, want string }{
		"bookkeeping": {`{"metadata":{"generation":1},"status":{"a":1}}`, `{"metadata":{"generation":2}}`, ""},
		"new object":  {`{}`, `{"kind":"A","metadata":{"name":"a"},"data":{"a":"<b>"}}`, `+ data.a: "<b>"`},
		"scalars": {
			`{"spec":{"a":9007199254740993,"b":true}}`, `{"spec":{"a":9007199254740992,"c":false}}`,
			"~ spec.a: 9007199254740993 -> 9007199254740992\n- spec.b: true\n+ spec.c: false",
		},
		"insertion into a named list": {
			`{"env":[{"name":"B","value":"1"}]}`, `{"env":[{"name":"A"},{"name":"B","value":"1"}]}`, `+ env[name=A].name: "A"`,
		},
		"reordering":   {`{"env":[{"name":"A"},{"name":"B"}]}`, `{"env":[{"name":"B"},{"name":"A"}]}`, `~ env: [{"name":"A"},{"name":"B"}] -> [{"name":"B"},{"name":"A"}]`},
		"unnamed list": {`{"ports":[{"port":1}]}`, `{"ports":[{"port":2}]}`, "~ ports[0].port: 1 -> 2"},
		"list of text": {`{"args":["a"]}`, `{"args":["a","b"]}`, `~ args: ["a"] -> ["a","b"]`},
		"empty object": {`{"spec":{"a":1}}`, `{"spec":{"a":1,"emptyDir":{}}}`, "+ spec.emptyDir: {}"},
		"dotted key":   {`{"data":{"a.txt":"1"}}`, `{"data":{"a.txt":"2"}}`, `~ data["a.txt"]: "1" -> "2"`},
		"many lines":   {`{"a":"x\ny"}`, `{"a":"x\nz"}`, "~ a:\n    @@ -1,2 +1,2 @@\n     x\n    -y\n    +z"},
	} {
		changes, err := fielddiff.Compare(c.from, c.to)
		if err != nil {
			t.Fatal(err)
		}
		var lines []string
		for _, change := range changes {
			lines = append(lines, change.String())
		}
		if got := strings.Join(lines, "\n"); got != c.want {
			t.Errorf("%s: got\n%s\nwant\n%s", name, got, c.want)
		}
	}
}
