//go:build linux

package release_test

import (
	"fmt"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"slipway.dev/slipway/internal/testcluster"
)

// BenchmarkFiftyReleases installs one chart fifty times and upgrades each release,
// by one command for each, with Slipway and the stock clients on the same control plane.
func BenchmarkFiftyReleases(b *testing.B) {
	m := testcluster.Up(b, "--no-node")
	chart := chartFiles(files{
		"templates/web.yaml": deployment, "templates/secret.yaml": secret,
		"templates/service.yaml": "{apiVersion: v1, kind: Service, metadata: {name: {{ .Release.Name }}}, spec: {selector: {app: {{ .Release.Name }}}, ports: [{port: 80}]}}",
		"templates/account.yaml": "{apiVersion: v1, kind: ServiceAccount, metadata: {name: {{ .Release.Name }}}}",
	}).Write(b, b.TempDir())
	sites := 0
	for _, concurrency := range []int{1, 8} {
		for _, tool := range []string{"helm3", "helm", "slipway"} {
			b.Run(fmt.Sprintf("concurrency=%d/%s", concurrency, tool), func(b *testing.B) {
				spent := map[string]time.Duration{}
				for b.Loop() {
					sites++
					s := newSite(b, m, fmt.Sprint("bench-", sites))
					for _, action := range []string{"install", "upgrade"} {
						var group errgroup.Group
						group.SetLimit(concurrency)
						began := time.Now()
						for i := range 50 {
							cmd := s.command(tool, action, fmt.Sprint("shop-", i), chart, "--set", "data.after="+action)
							group.Go(func() error {
								if output, err := cmd.CombinedOutput(); err != nil {
									return fmt.Errorf("%w: %s", err, output)
								}
								return nil
							})
						}
						must(b, group.Wait())
						spent[action] += time.Since(began)
						s.equal(s.data("shop-49"), "[after:"+action+"]")
					}
				}
				for action, total := range spent {
					b.ReportMetric(total.Seconds()/float64(b.N), action+"-s")
				}
			})
		}
	}
}
