package compose

import (
	"encoding/json"
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"

	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/yaml"

	"slipway.dev/slipway/internal/api/slipway"
	"slipway.dev/slipway/internal/source/sourcetest"
)

var must = sourcetest.Must

// folder is a source in memory.
type folder map[string]string

func (f folder) fs() fs.FS {
	all := fstest.MapFS{}
	for name, text := range f {
		all[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return all
}

func (f folder) Bytes(name string) ([]byte, error) { return fs.ReadFile(f.fs(), name) }
func (f folder) Text(name string) ([]byte, error)  { return f.Bytes(name) }
func (f folder) Plain(name string) ([]byte, error) { return f.Bytes(name) }

func (f folder) IsDir(name string) (bool, error) {
	info, err := fs.Stat(f.fs(), name)
	return err == nil && info.IsDir(), err
}

func (f folder) List(name string) (names []string, err error) {
	entries, err := fs.ReadDir(f.fs(), name)
	for _, e := range entries {
		names = append(names, e.Name())
	}
	return names, err
}

func (f folder) input(shell string) Input {
	given, _ := ParseVariables(shell)
	return Input{Files: f, Dir: ".", Name: "shop", Variables: func(name string) (string, bool) {
		value, ok := given[name]
		return value, ok
	}}
}

// specs renders a stack, and returns its services by their Compose names.
func (f folder) specs(t *testing.T, variables string) (map[string]slipway.ServiceSpec, *Stack) {
	t.Helper()
	stack, err := Render(f.input(variables))
	must(t, err)
	specs := map[string]slipway.ServiceSpec{}
	for _, object := range stack.Objects {
		if object["kind"] == "StackService" {
			var service slipway.StackService
			data, _ := json.Marshal(object)
			must(t, json.Unmarshal(data, &service))
			specs[strings.TrimPrefix(service.Spec.Name, "shop_")] = service.Spec
		}
	}
	return specs, stack
}

func TestKeysBecomeFields(t *testing.T) {
	for _, c := range []struct{ keys, want string }{
		{`entrypoint: [], command: run "a b"`, `task: {container: {command: [run, a b]}}`},
		{`restart: "no"`, `task: {restart: {condition: none}}`},
		{`restart: "on-failure:3"`, `task: {restart: {condition: on-failure, maxAttempts: 3}}`},
		{`restart: "no", deploy: {restart_policy: {delay: 0s, window: 1m}}`, `task: {restart: {delay: 0s, window: 1m0s}}`},
		{`deploy: {replicas: 0, update_config: {parallelism: 0, max_failure_ratio: 0.3, order: start-first}}`, `{replicas: 0, update: {parallelism: 0, maxFailureRatio: "0.3", order: start-first}}`},
		{`platform: linux/arm64, deploy: {mode: global, placement: {constraints: [node.role==manager], preferences: [{spread: node.labels.zone}]}}`,
			`{mode: global, task: {placement: {constraints: [node.role==manager], spread: [node.labels.zone], platforms: [{os: linux, architecture: arm64}]}}}`},
		{`cpus: 0.1, mem_limit: 64m, gpus: [{count: 2}]`, `task: {limits: {nanoCPUs: 100000000, memoryBytes: 67108864}, reservations: {generic: [{kind: nvidia.com/gpu, count: 2}]}}`},
		{`ports: ["53:53/udp", "127.0.0.1:8080:80", "90"]`, `ports: [{protocol: udp, target: 53, published: 53, mode: ingress},
  {protocol: tcp, target: 80, published: 8080, mode: host, hostIP: 127.0.0.1}, {protocol: tcp, target: 90, mode: ingress}]`},
		{`healthcheck: {test: curl -f localhost, retries: 2}`, `task: {container: {healthcheck: {test: [CMD-SHELL, curl -f localhost], retries: 2}}}`},
		{`security_opt: ["no-new-privileges", "label=level:s0:c1", "seccomp:unconfined"], pid: host, ulimits: {nofile: 100}`,
			`task: {container: {privileges: {noNewPrivileges: true, seLinux: {level: "s0:c1"}, seccomp: unconfined, hostPID: true}, ulimits: [{name: nofile, soft: 100, hard: 100}]}}`},
		{`extra_hosts: ["db=10.0.0.1", "host:host-gateway"]`, `task: {container: {hosts: [10.0.0.1 db, host-gateway host]}}`},
		{`volumes: ["data:/data:ro", /cache, "/srv:/srv"], tmpfs: "/run:size=1m", shm_size: 1k`, `task: {container: {mounts: [
  {type: volume, source: shop_data, target: /data, readOnly: true}, {type: volume, target: /cache}, {type: bind, source: /srv, target: /srv, bind: {create: true}},
  {type: tmpfs, target: /run, tmpfs: {options: [size=1m]}}, {type: tmpfs, target: /dev/shm, tmpfs: {sizeBytes: 1024}}]}}`},
		{`secrets: [{source: key, target: tls.key, uid: "7", mode: 0400}]`, `task: {container: {secrets: [{object: key, name: key, target: tls.key, uid: 7, mode: 256}]}}`},
		{`network_mode: host`, `task: {networks: [{network: host, aliases: null}]}`},
	} {
		specs, stack := folder{"compose.yaml": "{services: {web: {image: web, " + c.keys + "}}, volumes: {data: {}}, secrets: {key: {external: true}}}"}.specs(t, "")
		want, _ := folder{"compose.yaml": "services: {web: {image: web}}"}.specs(t, "")
		merged := want["web"]
		must(t, yaml.UnmarshalStrict([]byte(c.want), &merged))
		if got := specs["web"]; !equality.Semantic.DeepEqual(got, merged) || len(stack.Warnings) > 0 {
			text, _ := yaml.Marshal(got)
			t.Errorf("%s gives %q and\n%s", c.keys, stack.Warnings, text)
		}
	}
}

func TestFilesVariablesAndProfiles(t *testing.T) {
	files := folder{
		"compose.yaml": `include: [db/compose.yaml]
x-base: &base {extends: {file: "${BASES}/base.yaml", service: base}}
services:
  web:
    <<: *base
    env_file: [web.env, {path: absent.env, required: false}, {path: raw.env, format: raw}]
    environment: [BOTH=environment, PASSED, UNSET]
    ports: ["80:80"]
    depends_on: {db: {condition: service_completed_successfully}}
  debug: {image: debug, profiles: [debug], cpu_shares: 5}
`,
		"compose.override.yaml": "services: {web: {ports: !override [\"81:80\"]}, db: {user: nobody}}",
		".env":                  "BASES=lib\nTAG=dotenv\nPASSED=${TAG}",
		"lib/base.yaml":         "services: {base: {extends: inner, command: [echo, $$HOME]}, inner: {image: 'web:${TAG}', env_file: base.env}}",
		"lib/base.env":          "BASE=1",
		"web.env":               "BOTH=file\nUNSET=file",
		"raw.env":               `RAW="$a"`,
		"db/compose.yaml":       "services: {db: {image: 'db:${TAG}-${OWN}'}}",
		"db/.env":               "OWN=own\nTAG=loses",
	}
	specs, stack := files.specs(t, "TAG=shell")
	web, db := specs["web"].Task.Container, specs["db"]
	if got := strings.Join(append(append([]string{web.Image}, web.Args...), web.Env...), " "); got != `web:shell echo $HOME BASE=1 BOTH=environment PASSED=shell RAW="$a"` {
		t.Errorf("web has %s", got)
	}
	if ports := specs["web"].Ports; len(specs) != 2 || len(ports) != 1 || ports[0].Published != 81 || len(stack.Warnings) > 0 {
		t.Errorf("got %+v and %q", specs, stack.Warnings)
	}
	if c := db.Task.Container; c.Image != "db:shell-own" || c.User != "nobody" || db.Task.Restart.Condition != slipway.RestartNone {
		t.Errorf("db is %+v", db)
	}
	specs, stack = files.specs(t, "COMPOSE_FILE=compose.yaml\nCOMPOSE_PROFILES=debug")
	if len(specs) != 3 || specs["web"].Ports[0].Published != 80 || len(stack.Warnings) != 1 || !strings.HasPrefix(stack.Warnings[0], "services.debug.cpu_shares has no effect") {
		t.Errorf("got %+v and %q", specs, stack.Warnings)
	}
}

func TestRelativeBinds(t *testing.T) {
	files := folder{
		"compose.yaml": "services: {web: {image: 'web$ABSENT', volumes: [./site:/site, /site/cache, ./run.sh:/run.sh, ./data:/data, ./huge:/huge]}}",
		"site/a b.css": "a", "run.sh": "#!/bin/sh", "huge": strings.Repeat("x", 2<<20),
	}
	specs, stack := files.specs(t, "")
	c := specs["web"].Task.Container
	if len(c.Mounts) != 3 || c.Mounts[0].Copy.Files[0].Path != "a b.css" || c.Mounts[0].Copy.Files[1].Path != "cache/.keep" || c.Mounts[2].Source != "shop_data" || *c.Configs[0].Mode != 0o555 {
		t.Errorf("got %+v", c)
	}
	for _, want := range []string{"ABSENT is not set", "site is mounted at /site as a read-only copy", "volume shop_data", "huge is not mounted"} {
		if !strings.Contains(strings.Join(stack.Warnings, "\n"), want) {
			t.Errorf("want %q in %q", want, stack.Warnings)
		}
	}
	files["site/a b.css"] = "b"
	if edited, _ := files.specs(t, ""); edited["web"].Task.Container.Mounts[0].Copy.Digest == c.Mounts[0].Copy.Digest {
		t.Error("an edited file would replace no task")
	}
}

func TestRefusals(t *testing.T) {
	web := func(keys string) string { return "services: {web: {image: web, " + keys + "}}\n" }
	for text, want := range map[string]string{
		"":                    "compose.yaml is empty",
		"services: {}":        "has no service",
		"services:\n  web: [": "compose.yaml: line 2",
		"- web":               "compose.yaml",
		"services: {a: {image: a, ports: [\"80:80\"]}, b: {image: b, ports: [\"80:81\"]}}": "both publish port 80/tcp",
		web("restrat: always"):                                      "restrat",
		web("restart: sometimes"):                                   `services.web: restart is "sometimes"`,
		web("deploy: {mode: everywhere}"):                           "deploy.mode",
		web("deploy: {replicas: 1000000}"):                          "limit of 1000",
		web("deploy: {placement: {constraints: [a=b]}}"):            `"a=b"`,
		web("depends_on: [db]"):                                     `undefined service "db"`,
		web("user: '${WHO:?name a user}'"):                          "name a user",
		web("env_file: absent.env"):                                 "absent.env",
		web("env_file: ../../outside.env"):                          "../../outside.env is outside the source",
		web("volumes: [../outside:/in]"):                            "../outside is outside the source",
		web("secrets: [a]") + "secrets: {a: {file: /absolute/key}}": "/absolute/key is outside the source",
		web("secrets: [a]") + "secrets: {a: {environment: KEY}}":    "KEY is not set",
		web("extends: {file: /absolute/base.yaml, service: web}"):   "outside the source",
		web("extends: {file: other.yaml, service: web}"):            "circle",
		"include: [compose.yaml]":                                   "circle",
		"services: {web: {image: 'Not An Image'}}":                  "services.web: image",
		"services: {" + strings.Repeat("w", 60) + ": {image: web}}": "longer than 63",
	} {
		_, err := Render(folder{"compose.yaml": text, "other.yaml": web("extends: {file: compose.yaml, service: web}")}.input(""))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "/^") {
			t.Errorf("%s: want %q, got %v", text, want, err)
		}
	}
}

func TestWhichFoldersAreStacks(t *testing.T) {
	const stack, manifest = "services: {}", "apiVersion: v1\nkind: Pod"
	for _, c := range []struct {
		files     folder
		variables string
		want      bool
	}{
		{folder{"docker-compose.yml": stack, "prometheus.yml": "global: {}"}, "", true},
		{folder{"stack.yml": stack}, "", true},
		{folder{"web.yml": stack, ".env": "COMPOSE_FILE=web.yml"}, "", true},
		{folder{"stack.yml": manifest}, "", false},
		{folder{"compose.yaml": stack, "pod.yaml": manifest}, "", false},
		{folder{"compose.yaml": stack, "pod.yaml": manifest}, "COMPOSE_FILE=compose.yaml", true},
		{folder{"compose.yaml": stack, "Chart.yaml": ""}, "", false},
	} {
		if got, err := Holds(c.files.input(c.variables)); got != c.want || err != nil {
			t.Errorf("%v with %q: %t, %v", c.files, c.variables, got, err)
		}
	}
}
