package docker

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/moby/moby/api/types/swarm"
	"sigs.k8s.io/yaml"
)

// whole sets every field that is kept.
const whole = `
Name: shop_web
Labels: {a: b}
Mode: {Replicated: {Replicas: 3}}
UpdateConfig: {Parallelism: 0, Delay: 1500000000, FailureAction: rollback, Monitor: 1000, MaxFailureRatio: 0.3, Order: start-first}
RollbackConfig: {Parallelism: 2, FailureAction: continue, Monitor: 7000000000, Order: stop-first}
EndpointSpec: {Mode: dnsrr, Ports: [{Name: dns, Protocol: udp, TargetPort: 53, PublishedPort: 5353, PublishMode: host}]}
TaskTemplate:
  Runtime: container
  ForceUpdate: 2
  LogDriver: {Name: local}
  Networks: [{Target: net, Aliases: [web]}]
  Resources:
    Limits: {NanoCPUs: 2, MemoryBytes: 3, Pids: 4}
    Reservations: {NanoCPUs: 1, MemoryBytes: 2, GenericResources: [{DiscreteResourceSpec: {Kind: gpu, Value: 1}}]}
  RestartPolicy: {Condition: on-failure, Delay: 0, MaxAttempts: 3, Window: 60000000000}
  Placement: {Constraints: [node.role==worker], Preferences: [{Spread: {SpreadDescriptor: node.labels.a}}], MaxReplicas: 2, Platforms: [{OS: linux, Architecture: arm64}]}
  ContainerSpec:
    {Image: web, Labels: {c: d}, Command: [sh], Args: [-c], Hostname: h, Env: [A=b], Dir: /d, User: u, Groups: [g], Init: false, StopSignal: INT,
     TTY: true, OpenStdin: true, ReadOnly: true, StopGracePeriod: 0, Hosts: [10.0.0.1 db], Isolation: default, Sysctls: {a.b: "1"},
     CapabilityAdd: [CAP_KILL], CapabilityDrop: [ALL], Ulimits: [{Name: nofile, Soft: 1, Hard: 2}], OomScoreAdj: 5,
     Privileges: {NoNewPrivileges: true, SELinuxContext: {Level: s0}, Seccomp: {Mode: unconfined}, AppArmor: {Mode: disabled}},
     Healthcheck: {Test: [CMD, "true"], Interval: 1, Timeout: 2, Retries: 3, StartPeriod: 4, StartInterval: 5},
     DNSConfig: {Nameservers: [10.0.0.2], Search: [s], Options: ["ndots:2"]},
     Secrets: [{SecretID: i, SecretName: s, File: {Name: t, UID: "1", GID: "2", Mode: 288}}],
     Configs: [{ConfigID: j, ConfigName: c, File: {Name: /t, UID: "0", GID: "0", Mode: 0}}],
     Mounts: [
       {Type: bind, Source: /a, Target: /a, ReadOnly: true, BindOptions: {Propagation: rslave, NonRecursive: true, CreateMountpoint: true}},
       {Type: volume, Source: v, Target: /v, VolumeOptions: {NoCopy: true, Subpath: s, Labels: {e: f}, DriverConfig: {Name: local, Options: {size: 1G}}}},
       {Type: tmpfs, Target: /t, TmpfsOptions: {SizeBytes: 9, Mode: 1023, Options: [[exec], [uid, "1"]]}},
       {Type: image, Source: i, Target: /i, ImageOptions: {Subpath: s}}]}
`

func parse(t *testing.T, text string) (spec swarm.ServiceSpec) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte(text), &spec); err != nil {
		t.Fatal(err)
	}
	return spec
}

var plain = writing{networkID: func(name string) string { return name }}

func TestASpecComesBackAsItWasSent(t *testing.T) {
	var r reading
	sent := parse(t, whole)
	if back := plain.service(new(r.service(sent))); !reflect.DeepEqual(back, sent) || r.err != nil || r.warnings != nil {
		text, _ := json.Marshal(back)
		t.Errorf("%v, %q and %s", r.err, r.warnings, text)
	}
}

func TestWhatAClientReadsAndSendsBackReplacesNoTask(t *testing.T) {
	var r reading
	first := r.service(parse(t, `{Name: a, TaskTemplate: {ContainerSpec: {Image: a, Privileges: {}, DNSConfig: {}}, Resources: {Limits: {}}, RestartPolicy: {MaxAttempts: 0}}}`))
	if again := r.service(plain.service(&first)); !reflect.DeepEqual(again.Task, first.Task) {
		t.Errorf("%+v became %+v", first.Task, again.Task)
	}
}

func TestWhatHasNoEffectIsNamed(t *testing.T) {
	var r reading
	r.service(parse(t, `TaskTemplate: {LogDriver: {Options: {tag: a}}, Resources: {SwapBytes: 1}, ContainerSpec: {Privileges: {CredentialSpec: {File: f}},
  Mounts: [{Type: npipe, Target: /pipe}], Secrets: [null], Ulimits: [null]}}`))
	for _, want := range []string{"LogDriver", "SwapBytes", "CredentialSpec", "/pipe"} {
		if !strings.Contains(strings.Join(r.warnings, "\n"), want) {
			t.Errorf("want %s in %q", want, r.warnings)
		}
	}
}
