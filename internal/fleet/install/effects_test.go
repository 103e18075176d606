package install

import (
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"testing"

	"slipway.dev/slipway/internal/fleet/config"
)

// effect is what giving a field another value does to the plan. A text that begins with ! goes from it, and any other appears.
type effect struct{ field, value, text string }

var effects = map[string][]effect{
	config.ModeCluster: {
		{"mode", `"container"`, "docker run"},
		{"deployment.kind", `"taskserv"`, "[Service]"},
		{"name", `"builds"`, `name: "builds-snapshots"`},
		{"version", `"7"`, `fleet-version: "7"`},
		{"image_ref", `"example.com/other:2"`, `image: "example.com/other:2"`},
		{"deployment.namespace", `"ci"`, `namespace: "ci"`},
		{"deployment.replicas", `3`, "replicas: 3"},
		{"deployment.resources.requests.cpu", `"250m"`, `"requests":{"cpu":"250m"`},
		{"deployment.resources.requests.memory", `"64Mi"`, `"memory":"64Mi"},"limits"`},
		{"deployment.resources.limits.cpu", `"2"`, `"limits":{"cpu":"2"`},
		{"deployment.resources.limits.memory", `"1Gi"`, `"memory":"1Gi"}}`},
		{"deployment.service.port", `9443`, "containerPort: 9443"},
		{"deployment.service.channel_nodeport", `30001`, "type: NodePort"},
		{"deployment.service.channel_nodeport", `30001`, "nodePort: 30001"},
		{"deployment.service.tls_secret_ref", `"own-tls"`, `  secretName: "own-tls"`},
		{"deployment.target_cluster.workspace", `"infra"`, `workspace: "infra"`},
		{"deployment.target_cluster.cluster_name", `"east"`, `cluster-name: "east"`},
		{"provides.service", `"builds"`, `"builds.fleet-system.svc"`},
		{"nats.nkey_creds_ref", `"seed"`, `secretName: "seed", optional: false`},
		{"sops.age_key_secret_ref", `"keys"`, `secretName: "keys", optional: true`},
		{"requires.credentials", `["logins"]`, "/etc/slipway-fleet/secrets/logins"},
		{"snapshot.local_path", `"/data"`, `mountPath: "/data"`},
		{"snapshot.pvc_size", `"9Gi"`, `storage: "9Gi"`},
		{"snapshot.pvc_storage_class", `"fast"`, `storageClassName: "fast"`},
		{"pki.enabled", `false`, "!cert-manager.io"},
		{"pki.ca_parent_issuer", `"root"`, `ClusterIssuer, name: "root"`},
		{"pki.ca_common_name", `"Ours"`, `commonName: "Ours"`},
		{"pki.ca_duration", `"1000h"`, `duration: "1000h0m0s"`},
		{"pki.ca_renew_before", `"99h"`, `renewBefore: "99h0m0s"`},
		{"pki.cert_duration", `"999h"`, `duration: "999h0m0s"`},
		{"pki.cert_renew_before", `"9h"`, `renewBefore: "9h0m0s"`},
		{"netpol.enabled", `false`, "!kind: NetworkPolicy"},
		{"netpol.operator_ingress_cidrs", `["192.0.2.0/24"]`, `cidr: "192.0.2.0/24"`},
		{"netpol.cluster_internal_cidrs", `["198.51.100.0/24"]`, "core-service\"}}\n        - ipBlock: {cidr: \"198.51.100.0/24\""},
		{"netpol.nats_namespace", `"nats"`, `metadata.name: "nats"`},
		{"netpol.external_egress_https", `false`, "!port: 443"},
		{"l2_announcement.enabled", `false`, "!CiliumL2AnnouncementPolicy"},
		{"l2_announcement.interfaces", `["eth1"]`, `interfaces: ["eth1"]`},
		{"node.ip", `"192.0.2.77"`, `externalIPs: ["192.0.2.77"]`},
		{"prometheus_rule.enabled", `false`, "!kind: PrometheusRule"},
		{"prometheus_rule.selector", `"main"`, `release: "main", prometheus: "main"`},
	},
	config.ModeTaskserv: {
		{"name", `"builds"`, "/etc/slipway-fleet/builds.json"},
		{"version", `"7"`, "(version 7)"},
		{"deployment.resources.limits.cpu", `"2"`, "CPUQuota=200%"},
		{"deployment.resources.limits.memory", `"1Gi"`, "MemoryMax=1073741824"},
		{"snapshot.local_path", `"/data"`, `ReadWritePaths="/data"`},
	},
	config.ModeContainer: {
		{"name", `"builds"`, "--name builds"},
		{"version", `"7"`, "image.version=7"},
		{"image_ref", `"example.com/other:2"`, "example.com/other:2 fleet serve"},
		{"deployment.resources.limits.cpu", `"2"`, "--cpus 2 "},
		{"deployment.resources.limits.memory", `"1Gi"`, "--memory 1073741824"},
		{"snapshot.local_path", `"/data"`, "--volume /data:/data"},
	},
}

// copyOfConfiguration would show every value, whether or not it has an effect.
var copyOfConfiguration = regexp.MustCompile(`(?m)^  fleet.json: .*$`)

func planWith(t *testing.T, changes ...effect) string {
	t.Helper()
	report, err := config.Read(t.Context(), "../../../examples/fleet/fleet.yaml")
	if err != nil {
		t.Fatal(err)
	}
	for _, change := range changes {
		record, path := report.Filled, strings.Split(change.field, ".")
		for _, name := range path[:len(path)-1] {
			record = record[name].(map[string]any)
		}
		if err := json.Unmarshal([]byte(`{"`+path[len(path)-1]+`": `+change.value+`}`), &record); err != nil {
			t.Fatal(err)
		}
	}
	if report = config.Check(report.Filled); report.Err() != nil || len(report.Warnings) > 0 {
		t.Fatal(report.Err(), report.Warnings)
	}
	plan, err := Options{Config: report.Config}.Plan()
	if err != nil {
		t.Fatal(err)
	}
	return copyOfConfiguration.ReplaceAllString(plan, "")
}

func TestEachFieldHasItsEffect(t *testing.T) {
	for mode, all := range effects {
		base := []effect{{field: "mode", value: `"` + mode + `"`}, {field: "l2_announcement.enabled", value: "true"}}
		before := planWith(t, base...)
		for _, e := range all {
			text, goes := strings.CutPrefix(e.text, "!")
			if after := planWith(t, append(base, e)...); strings.Contains(before, text) != goes || strings.Contains(after, text) == goes {
				t.Errorf("in the mode %s, %s = %s does not lead to %s:\n%s", mode, e.field, e.value, e.text, after)
			}
		}
	}
}

func TestNoFieldOfTheManualsInstallationIsLeftOut(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/fleet-configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(manual), "## Installation")
	section, _, _ = strings.Cut(section, "\n## ")
	tested := map[string]bool{}
	for _, e := range effects[config.ModeCluster] {
		tested[e.field] = true
	}
	rows := regexp.MustCompile("(?m)^\\| (`[^|]+`) \\|").FindAllStringSubmatch(section, -1)
	if len(rows) == 0 {
		t.Fatal("the manual has no such table")
	}
	for _, row := range rows {
		for field := range strings.SplitSeq(strings.ReplaceAll(row[1], "`", ""), ", ") {
			// The switches change no plan. The test of the commands has them.
			if !tested[field] && !strings.HasPrefix(field, "operations.") {
				t.Errorf("no effect of %s is tested", field)
			}
		}
	}
}

func TestANewConfigurationRestartsThePods(t *testing.T) {
	digest := regexp.MustCompile(`slipway.dev/configuration: "\w+"`)
	if before, after := digest.FindString(planWith(t)), digest.FindString(planWith(t, effect{field: "version", value: `"2"`})); before == after {
		t.Errorf("the pods have %q both times", before)
	}
}
