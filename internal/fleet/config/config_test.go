package config

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"
	"golang.org/x/text/encoding/unicode"
)

func example(t *testing.T) string {
	data, err := os.ReadFile("../../../examples/fleet/fleet.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func read(t *testing.T, name, text string) (*Report, error) {
	file := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Read(t.Context(), file)
}

func TestDefaultsAndFormats(t *testing.T) {
	clean, err := read(t, "f.yaml", example(t))
	if err != nil || clean.Err() != nil || len(clean.Warnings) > 0 {
		t.Fatal(err, clean)
	}
	c := clean.Config
	got := []any{c.Mode, c.Deployment.Service.Port, c.Deployment.Resources.Limits.Memory, c.Node.BuildkitPort, c.Snapshot.UploadRegistry, c.PKI.CACommonName, c.Operations.Delete}
	if want := []any{"cluster", 19012, "512Mi", 1234, "", "Slipway Fleet CA", true}; !slices.Equal(got, want) {
		t.Errorf("defaults are %v, want %v", got, want)
	}
	asJSON, _ := json.MarshalIndent(clean.Filled, "", "\t")
	var asTOML bytes.Buffer
	if err := toml.NewEncoder(&asTOML).Encode(clean.Filled); err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{"f.yml": example(t), "f.json": string(asJSON), "f.toml": asTOML.String()} {
		wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		for _, saved := range []string{text, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"), wide, strings.TrimSpace(text)} {
			if r, err := read(t, name, saved); err != nil || r.Err() != nil || !reflect.DeepEqual(r.Filled, clean.Filled) {
				t.Errorf("%s beginning %.8q gives %v and %v", name, saved, r, err)
			}
		}
	}
}

func TestEveryErrorHasItsPath(t *testing.T) {
	text := strings.NewReplacer("name: fleet-daemon", "mode: vm", "cpu: 8", "cpu: many, colour: red", "quota: 2", "quota: 1.5", "[shop]", "[shop, shop]",
		"nats://nats.example.com", "http://u:hunter2@nats.example.com").Replace(example(t))
	r, err := read(t, "f.yaml", text+"pki: {cert_renew_before: 9999h}\nsnapshot: {upload_schedule: TZ=UTC}\nextra: 1\n")
	if err != nil {
		t.Fatal(err)
	}
	paths := func(problems []Problem) (all []string) {
		for _, p := range problems {
			all = append(all, p.Path)
		}
		return all
	}
	want := []string{"name", "mode", "nats.url", "node.cpu", "access_policy.max_concurrent_claims_per_workspace[0].quota",
		"snapshot.upload_schedule", "pki.cert_renew_before", "access_policy.priority_order[1]"}
	if !slices.Equal(paths(r.Errors), want) || !slices.Equal(paths(r.Warnings), []string{"node.colour", "extra"}) || strings.Contains(r.Err().Error(), "hunter2") {
		t.Errorf("got %v and the warnings %v", r.Err(), r.Warnings)
	}
}

func TestYAMLThatJSONHasNoTypeFor(t *testing.T) {
	r, err := read(t, "f.yaml", strings.Replace(example(t), `"1"`, "2026-01-31", 1)+"context: {ports: {80: web}, <<: {merged: true}}\n")
	if err != nil || r.Err() != nil || r.Config.Version != "2026-01-31" || r.Config.Context["merged"] != true {
		t.Fatalf("got %+v and %v", r, err)
	}
	r, err = read(t, "f.yaml", strings.NewReplacer(`"1"`, "1.10", "cpu: 8", "cpu: .inf").Replace(example(t)))
	if err != nil || len(r.Errors) != 2 || !strings.Contains(r.Errors[0].String(), "version: must be a string, not a number; put it in quotes") || r.Errors[1].Path != "node.cpu" {
		t.Errorf("got %+v and %v", r, err)
	}
}

// TestNickelFilesAreExported has a stand-in for nickel, which no package of the tests' has.
func TestNickelFilesAreExported(t *testing.T) {
	clean, err := read(t, "f.yaml", example(t))
	if err != nil {
		t.Fatal(err)
	}
	exported, _ := json.Marshal(clean.Filled)
	bin := t.TempDir()
	script := "#!/bin/sh\n[ \"$1 $2 $3\" = 'export --format json' ] && grep -q sound \"$4\" || { echo contract broken >&2; exit 1; }\necho '" + string(exported) + "'\n"
	if err := os.WriteFile(filepath.Join(bin, "nickel"), []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	if r, err := read(t, "f.ncl", "sound"); err != nil || !reflect.DeepEqual(r.Filled, clean.Filled) {
		t.Errorf("got %+v and %v", r, err)
	}
	if _, err := read(t, "f.ncl", "faulty"); err == nil || !strings.Contains(err.Error(), "contract broken") {
		t.Errorf("nickel's complaint is not in %v", err)
	}
}

func TestUnreadableFiles(t *testing.T) {
	t.Setenv("PATH", "")
	for _, c := range [][3]string{
		{"f.yaml", "# nothing", "no configuration"}, {"f.yaml", "a: 1\n---\nb: 2", "more than one"}, {"f.yaml", "a: 1\na: 2", "already defined"},
		{"f.yaml", "a:\n\tb: 1", "line 2 is indented with a tab"}, {"f.yaml", "```\na: 1\n```", "Markdown fence"}, {"f.yaml", "a:\u00a01\nb: 2", "line 1 has a no-break space"},
		{"f.toml", "a = ", "line 1"}, {"f.ncl", "{}", "needs the nickel program"},
	} {
		if _, err := read(t, c[0], c[1]); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%q gives %v, want %q", c[1], err, c[2])
		}
	}
}

func TestManualHasEveryField(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/fleet-configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	var walk func(prefix string, record reflect.Type)
	walk = func(prefix string, record reflect.Type) {
		for field := range record.Fields() {
			name := strings.TrimSuffix(field.Tag.Get("json"), ",omitempty")
			if field.Type.Kind() == reflect.Struct {
				walk(prefix+name+".", field.Type)
			} else if name != "-" && !bytes.Contains(manual, []byte("`"+prefix+name+"`")) {
				t.Errorf("the manual lacks %s%s", prefix, name)
			}
		}
	}
	walk("", reflect.TypeFor[Config]())
}
