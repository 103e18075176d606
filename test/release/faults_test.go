//go:build linux

package release_test

import (
	"encoding/json"
	"os"
	"strings"
	"time"

	"slipway.dev/slipway/internal/api/helm"
	"slipway.dev/slipway/internal/testcluster"
)

func service(annotations, spec string) files {
	return files{"templates/x.yaml": "{apiVersion: v1, kind: Service, metadata: {name: x, annotations: {" + annotations + "}}, spec: {" + spec + "}}"}
}

// trials wants a broken object or hook refused before anything is written, in a new namespace too.
func trials(s *site) {
	for _, annotations := range []string{"", "helm.sh/hook: post-install"} {
		chart := s.chart(service(annotations, "ports: [{port: 99999}]"))
		s.has(s.refused("install", "shop", chart), "shop/templates/x.yaml", "99999")
		s.equal(s.statuses("shop"), "[]")
		s.has(s.refused("install", "shop", chart, "-n", "trials-new", "--create-namespace"), "shop/templates/x.yaml", "99999")
		s.lacks(s.kubectl("get", "namespaces"), "trials-new")
	}
	// The hook's earlier run holds its name and its port.
	chart := s.chart(service(`helm.sh/hook: "pre-install,pre-upgrade"`, "type: NodePort, ports: [{port: 80, nodePort: 30017}]"))
	s.release("install", "shop", chart, "-n", "trials-new", "--create-namespace")
	s.release("upgrade", "shop", chart, "-n", "trials-new")
	s.equal(s.m.Kubectl(s, "get", "configmaps,services", "-n", "default", "--field-selector", "metadata.name=x", "-o", "name"), "")
}

func messages(s *site) {
	said := s.refused("install", "shop", s.chart(files{"templates/x.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: x}, data: {a: 1}}"}))
	s.has(said, "shop/templates/x.yaml", ".data.a: 1 must be a string")
	s.lacks(said, "typed patch")

	s.has(s.refused("install", "shop", s.chart(files{"crds/crd.yaml": crd("messages.example.com", "")}), "-n", "messages-none"), "--create-namespace")
	s.lacks(s.kubectl("get", "crds"), "messages.example.com")
	s.has(s.refused("upgrade", "shop", s.chart(nil)), "not found in the namespace messages", "--install")
	s.has(s.refused("uninstall", "shop"), "not found in the namespace messages")
	atomic := testcluster.Capture(s, s.command("slipway", "install", "shop", s.chart(nil), "--atomic"))
	s.equal(atomic.Code, "2")
	s.has(atomic.Stderr, "--atomic", "slipway release rollback")

	s.has(s.release("install", "shop", s.chart(files{"templates/x.yaml": settings})), "is in both shop/templates/settings.yaml and shop/templates/x.yaml")
	deployed := s.status("shop").Updated.Time
	s.await("true", func() any { return time.Since(deployed) > time.Second })
	var gone helm.Release
	must(s, json.Unmarshal([]byte(testcluster.Capture(s, s.command("slipway", "uninstall", "shop", "-o", "json")).Stdout), &gone))
	s.equal(gone.Updated.After(deployed), "true")
}

func audit(s *site) {
	chart := s.chart(files{"templates/x.yaml": `{{ fail .Values.password }}`})
	s.has(s.refused("install", "audited", chart, "--set", "password=open-sesame"), "open-sesame")
	var log string
	s.await("true", func() any {
		data, err := os.ReadFile(s.m.Dir.LogFile("server"))
		must(s, err)
		log = string(data)
		return strings.Contains(log, "audited result=InvalidArgument")
	})
	s.lacks(log, "open-sesame")
}

func warnings(s *site) {
	chart := s.chart(files{"templates/settings.yaml": settings + "immutable: true\n", "templates/stall.yaml": stall("pre-upgrade")})
	s.release("install", "shop", chart, "--set", "data.a=1")
	s.has(s.refused("diff", "shop", chart, "--set", "data.a=2"), "ConfigMap warnings/shop cannot be changed in place")
	s.refused("upgrade", "shop", chart, "--set", "data.a=1,stall=true", "--timeout", "2s")
	s.lacks(s.release("rollback", "shop", "1", "--dry-run"), "had failed")
	s.has(s.release("rollback", "shop", "2"), "revision 2, which this returns to, had failed")
}
