package render

import (
	"io/fs"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/source"
)

const stackFile = `services:
  web:
    image: web:${TAG}
    extends: {file: base.yaml, service: base}
    secrets: [key]
secrets: {key: {file: ../key}}
`

func TestAStackRendersInTheWorkerAndFollowsWhatItRead(t *testing.T) {
	f := newFixture(t, files{"app/compose.yaml": stackFile, "app/base.yaml": "services: {base: {user: ann}}", "app/.env": "TAG=1\n", "key": "one"})
	const image = "spec.task.container.image"
	service := func(result *Result) Object { return result.Objects[len(result.Objects)-1] }
	first := f.render("path: app")
	if first.Types[0] != v1alpha1.SourceTypeStack || field(service(first), image) != "web:1" || field(service(first), "spec.task.container.user") != "ann" {
		t.Fatalf("got %s %s", first.Types, service(first).JSON)
	}
	if byFile := f.render("path: app/compose.yaml"); byFile.Digest != first.Digest {
		t.Errorf("named by its file it is %s", service(byFile).JSON)
	}

	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(stackFile, "\n", "\r\n"))
	must(t, err)
	f.commit(files{"app/compose.yaml": wide, "app/.env": "\ufeffTAG=1\r\n"})
	if saved := f.render("path: app"); saved.Digest != first.Digest {
		t.Errorf("as Windows saves it, it is %s", service(saved).JSON)
	}
	f.commit(files{"key": "two"})
	if edited := f.render("path: app"); slices.Equal(service(edited).JSON, service(first).JSON) {
		t.Error("the service is the same with another secret")
	}
	f.commit(files{"app/compose.override.yaml": "services: {web: {image: 'other:${TAG}'}}"})
	req := f.request("path: app")
	for _, tag := range []string{"2", "3"} {
		req.StackVariables = "TAG=" + tag
		if got := field(service(f.do(req)), image); got != "other:"+tag {
			t.Errorf("with %s the image is %s", req.StackVariables, got)
		}
	}
}

func TestAnUploadHoldsOnlyWhatTheStackUses(t *testing.T) {
	all, err := source.OfFiles(map[string][]byte{
		"app/compose.yaml": []byte(stackFile), "app/base.yaml": []byte("services: {base: {}}"), "key": []byte("one"), "app/main.go": nil,
	})
	must(t, err)
	shell := map[string]string{"TAG": "7", "PRIVATE": "unused"}
	gathered, _, err := LocalStack{Files: all, Dir: "app", Shell: func(name string) (string, bool) { return shell[name], shell[name] != "" }}.Gather("shop")
	must(t, err)
	names, err := fs.Glob(gathered, "*/*")
	must(t, err)
	variables, err := gathered.ReadFile("app/" + stackVariablesFile)
	must(t, err)
	if len(names) != 3 || slices.Contains(names, "app/main.go") || string(variables) != `{"version":1,"variables":{"TAG":"7"}}` {
		t.Errorf("it has %q and %s", names, variables)
	}
}
