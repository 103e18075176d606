package bound

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"go.yaml.in/yaml/v2"
)

// FuzzJSON compares the count with that of encoding/json's tokens.
func FuzzJSON(f *testing.F) {
	f.Add([]byte(`{"a": [1, null, {"b": "[{,\",\\"}], "c": {}, "d": []}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.UseNumber()
		var count func() int
		count = func() (values int) {
			token, _ := decoder.Token()
			if _, opens := token.(json.Delim); !opens {
				return 0
			}
			for decoder.More() {
				if token == json.Delim('{') {
					_, _ = decoder.Token()
				}
				values += 1 + count()
			}
			_, _ = decoder.Token()
			return max(values, 1)
		}
		if _ = JSON(data, 3); !json.Valid(data) {
			return
		}
		if values := count(); JSON(data, values) != nil || values > 0 && JSON(data, values-1) == nil {
			t.Fatalf("it has %d values", values)
		}
	})
}

// FuzzYAML checks that what passes is small for the decoder of Kubernetes, which is another version of the library.
func FuzzYAML(f *testing.F) {
	f.Add([]byte("a: &a [" + strings.Repeat("x", 40) + "]\nb: &b {<<: {c: *a}, d: [*a, *a]}\ne: [*b, *b]\n"))
	f.Add([]byte("- &a " + strings.Repeat("x", 100) + strings.Repeat("\n- *a", 30)))
	f.Add([]byte("&a [*a]"))
	f.Add([]byte("[&a " + strings.Repeat("x", 100) + strings.Repeat(",*a", 30) + "]\n\"\n"))
	var text func(value any) int
	text = func(value any) (size int) {
		switch v := value.(type) {
		case string:
			return len(v)
		case []any:
			for _, item := range v {
				size += text(item)
			}
		case map[any]any:
			for key, item := range v {
				size += text(key) + text(item)
			}
		}
		return size
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var value any
		limit := 4*len(data) + 16
		if YAML(data, limit) == nil && yaml.Unmarshal(data, &value) == nil && text(value) > limit {
			t.Fatalf("%d bytes passed, and hold %d", len(data), text(value))
		}
	})
}

// FuzzSmallYAML checks that the decoder of Kubernetes never finds more values than were counted.
func FuzzSmallYAML(f *testing.F) {
	for _, seed := range []string{
		"a: [b, {c, d: e}, f: g]\nh:\n- - i\n-\n? j\n", `["a":b,"c":d,? e]`, "-\u0085-\u2028-", "a: &a [b, c, d]\ne: [*a, *a, *a]", "\xff\xfe-\x00\n\x00-\x00",
	} {
		f.Add([]byte(seed))
	}
	var count func(value any) int
	count = func(value any) (values int) {
		switch v := value.(type) {
		case []any:
			for _, item := range v {
				values += 1 + count(item)
			}
		case map[any]any:
			for _, item := range v {
				values += 1 + count(item)
			}
		}
		return values
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var value any
		if SmallYAML(data, 1<<20, 10_000) != nil || yaml.Unmarshal(data, &value) != nil {
			return
		}
		if values := count(value); values > 0 && SmallYAML(data, 1<<20, values-1) == nil {
			t.Fatalf("it has %d values", values)
		}
	})
}
