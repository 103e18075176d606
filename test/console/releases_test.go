//go:build linux

package console_test

import "testing"

func (s *site) releases(t *testing.T) {
	b := s.admin.in(t)
	chart := files{
		"Chart.yaml": "{apiVersion: v2, name: cache, version: 1.2.0, appVersion: '7.4'}", "values.yaml": "{size: 64Mi, eviction: oldest}",
		"templates/settings.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: cache}, data: {size: {{ .Values.size }} } }",
		"templates/secret.yaml":   `{apiVersion: v1, kind: Secret, metadata: {name: cache}, stringData: {url: "redis://:{{ .Values.phrase }}@cache"} }`,
		"templates/NOTES.txt":     "Connect with {{ .Values.phrase }}. " + markup,
	}.Write(t, t.TempDir())
	b.open("/releases")
	s.Slipway(t, "release", "install", "cache", chart, "--namespace", "default", "--set", "size=128Mi,phrase="+canary)
	b.sees(".rows", "cache 1.2.0", "Deployed")
	b.looks("releases")
	b.click(".rows .name")
	b.sees("#values", "size: 128Mi")
	s.Slipway(t, "release", "upgrade", "cache", chart, "--namespace", "default", "--set", "size=256Mi,phrase="+canary+"-2,admin.password="+canary+"-3")
	b.sees("#history", "Superseded")
	b.sees(".changed .old", "size: 128Mi")
	b.sees(".changed .new", "size: 256Mi", "phrase: ++++++++++++", "password: ++++++++")
	b.sees("pre", markup)
	b.hides(canary)
	b.looks("release")
	b.click("[name=all]")
	b.sees("#values", "eviction: oldest")
	b.hides(canary)
}
