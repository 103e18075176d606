package controller

import (
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"slipway.dev/slipway/internal/store"
)

// Metrics describe the Applications and the controller's work.
type Metrics struct {
	store  *store.Store
	passes prometheus.Histogram
	syncs  *prometheus.CounterVec
	queue  atomic.Pointer[queue]
}

var (
	appInfo = prometheus.NewDesc("slipway_app_info", "An Application, with its state in the labels.",
		[]string{"name", "project", "sync_status", "health_status"}, nil)
	queueDepth = prometheus.NewDesc("slipway_app_queue_depth", "Applications that wait to be reconciled.", nil, nil)
)

// NewMetrics returns a collector for the Applications of a store.
func NewMetrics(s *store.Store) *Metrics {
	return &Metrics{
		store: s,
		passes: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "slipway_app_reconcile_seconds", Help: "How long one pass over an Application takes.",
			Buckets: prometheus.ExponentialBuckets(0.001, 4, 9),
		}),
		syncs: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "slipway_app_syncs_total", Help: "Operations that have ended.",
		}, []string{"project", "phase"}),
	}
}

func (m *Metrics) watchQueue(q *queue) (stop func()) {
	m.queue.Store(q)
	return func() { m.queue.Store(nil) }
}

// Describe implements prometheus.Collector.
func (m *Metrics) Describe(out chan<- *prometheus.Desc) {
	out <- appInfo
	out <- queueDepth
	m.passes.Describe(out)
	m.syncs.Describe(out)
}

// Collect implements prometheus.Collector.
func (m *Metrics) Collect(out chan<- prometheus.Metric) {
	m.passes.Collect(out)
	m.syncs.Collect(out)
	if q := m.queue.Load(); q != nil {
		out <- prometheus.MustNewConstMetric(queueDepth, prometheus.GaugeValue, float64(q.depth()))
	}
	for _, app := range m.store.Apps.List() {
		out <- prometheus.MustNewConstMetric(appInfo, prometheus.GaugeValue, 1,
			app.Name, app.Spec.ProjectName(), string(app.Status.Sync.Status), string(app.Status.Health.Status))
	}
}
