package compose

import (
	"path"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation"
)

// inside is a folder that notices a path which leaves it.
type inside struct {
	folder
	t *testing.T
}

func (f inside) check(name string) string {
	if path.IsAbs(name) || name != path.Clean(name) || strings.HasPrefix(name+"/", "../") {
		f.t.Errorf("it asks for %q", name)
	}
	return name
}

func (f inside) Bytes(name string) ([]byte, error) { return f.folder.Bytes(f.check(name)) }
func (f inside) Text(name string) ([]byte, error)  { return f.folder.Text(f.check(name)) }

func FuzzStack(f *testing.F) {
	f.Add(`services:
  web:
    extends: {file: base.yaml, service: base}
    ports: ["8000-8002:80/udp"]
    env_file: [{path: .env, format: raw}]
    volumes: ["./conf:/etc/conf:ro", "data:/data"]
    secrets: [key]
    healthcheck: {test: "true", interval: 1s}
    deploy: {replicas: 2, placement: {constraints: [node.role == worker]}, resources: {limits: {memory: 5M}}}
volumes: {data: }
secrets: {key: {file: conf/a}}
`, "TAG=1\nexport B=\"${TAG:-x}\\n\" # c\nC")
	f.Add("include: [base.yaml]\nx-a: &a {build: ., depends_on: [base], networks: [n]}\nservices: {a: {<<: *a}}\nnetworks: {n: {}}", "COMPOSE_PROFILES=a,b")
	f.Add("services: {a: {image: a, env_file: ../../etc/passwd}}", "")
	f.Fuzz(func(t *testing.T, file, variables string) {
		content := folder{"compose.yaml": file, ".env": variables, "base.yaml": "services: {base: {image: 'web:${TAG:-1}'}}", "conf/a": "a"}
		in := content.input(variables)
		in.Files = inside{content, t}
		_, _ = Holds(in)
		stack, err := Render(in)
		if err != nil {
			if strings.Contains(err.Error(), "runtime error") {
				t.Fatal(err)
			}
			return
		}
		for _, object := range stack.Objects {
			if name, _ := asModel(object["metadata"])["name"].(string); len(validation.IsDNS1123Subdomain(name)) > 0 {
				t.Fatalf("the %s is named %q", object["kind"], name)
			}
		}
	})
}

func FuzzVariables(f *testing.F) {
	f.Add("A=1\n  # a comment\nB= '$2' \nC\n=D")
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = ParseVariables(text)
		for name, value := range rawVariables(text, func(string) (string, bool) { return "", false }) {
			if name == "" || strings.Contains(value, "\n") || !strings.Contains(text, name+"="+value) {
				t.Fatalf("%q is %q", name, value)
			}
		}
	})
}
