//go:build linux

package console_test

import (
	"strings"
	"testing"
)

func (s *site) sets(t *testing.T) {
	b := s.admin.in(t)
	apply := func(names string) {
		s.Apply(t, `{apiVersion: argoproj.io/v1alpha1, kind: ApplicationSet, metadata: {name: shops, namespace: slipway}, spec: {
  generators: [{list: {elements: [{id: "`+strings.ReplaceAll(names, " ", `"}, {id: "`)+`"}]}}], syncPolicy: {preserveResourcesOnDeletion: true},
  template: {metadata: {name: "shop-{{id}}"}, spec: {project: default, destination: {name: in-cluster}}}}}`)
	}
	b.open("/sets")
	apply("a b c d e f g h i j k l")
	b.sees(".rows", "shops", "Healthy", "12")
	b.looks("sets")
	b.click(".rows .name")
	b.sees(".rows", "shop-a", "shop-l")
	b.sees("#facts", "List of 12", "shop-{{id}}", "leaves its objects")
	b.click("#app-shop-a .name")
	b.click("#set")
	apply("a")
	b.sees("#problems", "Deletions wait for approval", "shop-l")
	b.sees("#problems code", "slipway appset approve shops")
	b.sees("#app-shop-l", "To delete")
	b.lacks("#app-shop-a .wide .badge")
	b.looks("set")
	b.click("#approve")
	b.sees(".heading", "Healthy")
	s.Kubectl(t, "--namespace", "slipway", "wait", "--for=delete", "--timeout=3m", "application/shop-l")
	s.Kubectl(t, "--namespace", "slipway", "delete", "applicationset", "shops", "--cascade=foreground")
}
