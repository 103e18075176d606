//go:build linux

package service_test

import (
	"fmt"
	"testing"
	"time"

	"slipway.dev/slipway/internal/api/slipway"
	"slipway.dev/slipway/internal/testcluster"
)

// BenchmarkThirtyReplicas times a service on a network, and a Deployment of the
// same image, from creation until each reports all replicas. They take turns to go first.
func BenchmarkThirtyReplicas(b *testing.B) {
	s := newSpace(b, testcluster.Up(b))
	s.network("net", false)
	s.create("warm", "", `{task: {networks: [{network: net}]}}`)
	s.reaches("warm", slipway.PhaseRunning)
	create := map[string]func(){
		"stackservice": func() { s.create("thirty", "", `{replicas: 30, task: {networks: [{network: net}]}}`) },
		"deployment": func() {
			s.kubectl("create", "deployment", "thirty", "--image", "slipway.local/web:1", "--replicas", "30")
		},
	}
	field := map[string]string{"stackservice": "running", "deployment": "readyReplicas"}
	took, order := map[string]time.Duration{}, []string{"stackservice", "deployment", "deployment", "stackservice"}
	for b.Loop() {
		for _, kind := range order {
			began := time.Now()
			create[kind]()
			s.kubectl("wait", kind+"/thirty", "--timeout=5m", "--for=jsonpath={.status."+field[kind]+"}=30")
			took[kind] += time.Since(began)
			s.kubectl("delete", kind, "thirty")
			testcluster.Eventually(b, "the pods to go", func() error {
				if left := s.kubectl("get", "pods", "--output", "name", "--selector", slipway.LabelService+"!=warm"); left != "" {
					return fmt.Errorf("%s", left)
				}
				return nil
			})
		}
	}
	b.ReportMetric(took["stackservice"].Seconds()/float64(2*b.N), "service-s")
	b.ReportMetric(took["deployment"].Seconds()/float64(2*b.N), "deployment-s")
	b.ReportMetric(float64(took["stackservice"])/float64(took["deployment"]), "ratio")
}
