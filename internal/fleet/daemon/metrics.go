package daemon

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"slipway.dev/slipway/internal/fleet/arbiter"
)

type metrics struct {
	daemon           *daemon
	registry         *prometheus.Registry
	waits            *prometheus.HistogramVec
	ended            *prometheus.CounterVec
	snapshotFailures *prometheus.CounterVec
}

func newMetrics(d *daemon) *metrics {
	m := &metrics{
		daemon: d, registry: prometheus.NewRegistry(),
		waits: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "slipway_fleet_wait_seconds", Help: "Time from request to grant.", Buckets: []float64{0.01, 0.1, 1, 5, 15, 60, 300, 900, 3600},
		}, []string{"workspace"}),
		ended: prometheus.NewCounterVec(prometheus.CounterOpts{Name: "slipway_fleet_claims_ended_total", Help: "Claims that ended, by how."}, []string{"phase"}),
		snapshotFailures: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "slipway_fleet_snapshot_failures_total", Help: "Snapshots that were not written or not uploaded.",
		}, []string{"step"}),
	}
	// An alert on an increase needs the series from before the first failure.
	m.snapshotFailures.WithLabelValues("write")
	m.snapshotFailures.WithLabelValues("upload")
	m.registry.MustRegister(m, m.waits, m.ended, m.snapshotFailures)
	return m
}

func (m *metrics) observe(c arbiter.Claim) {
	if c.Phase == arbiter.Granted {
		m.waits.WithLabelValues(c.Workspace).Observe(c.Granted.Sub(c.Requested).Seconds())
	} else if !c.Phase.Open() {
		m.ended.WithLabelValues(string(c.Phase)).Inc()
	}
}

// Describe names nothing, because only the daemon that decides has the gauges.
func (m *metrics) Describe(chan<- *prometheus.Desc) {}

// Collect reads the gauges from the state.
func (m *metrics) Collect(out chan<- prometheus.Metric) {
	gauge := func(name, help string, value float64, labels prometheus.Labels) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc("slipway_fleet_"+name, help, nil, labels), prometheus.GaugeValue, value)
	}
	var tallies map[string]arbiter.Tally
	var nodes []arbiter.NodeStatus
	var oldest time.Duration
	var expires time.Time
	t, leading := m.daemon.term.Load(), 0.0
	if t != nil && t.locked(func(now time.Time) {
		tallies, nodes, oldest, expires = t.state.Tallies(), t.state.Nodes(now), t.state.LongestWait(now), t.authority.Expires()
	}) {
		leading = 1
	}
	if gauge("leader", "1 on the daemon that decides.", leading, nil); leading == 0 {
		return
	}
	gauge("longest_wait_seconds", "Age of the oldest queued claim.", oldest.Seconds(), nil)
	gauge("ca_expiry_timestamp_seconds", "When the authority that signs expires.", float64(expires.Unix()), nil)
	for workspace, tally := range tallies {
		gauge("queue_depth", "Claims that are queued.", float64(tally.Queued), prometheus.Labels{"workspace": workspace})
		gauge("claims_granted", "Claims that hold a node.", float64(tally.Granted), prometheus.Labels{"workspace": workspace})
	}
	states := map[string]float64{"Ready": 0, "Cordoned": 0, "Draining": 0, "Unhealthy": 0, "Silent": 0}
	used, capacity := map[[2]string]float64{}, map[[2]string]float64{}
	for _, n := range nodes {
		states[n.State]++
		used[[2]string{n.Fleet, n.Pool}] += n.Used.CPU
		capacity[[2]string{n.Fleet, n.Pool}] += n.Capacity.CPU
	}
	for state, count := range states {
		gauge("nodes", "Registered nodes.", count, prometheus.Labels{"state": state})
	}
	for pool := range capacity {
		gauge("cpu_claimed", "CPUs that claims hold.", used[pool], prometheus.Labels{"fleet": pool[0], "pool": pool[1]})
		gauge("cpu_capacity", "CPUs that nodes offer.", capacity[pool], prometheus.Labels{"fleet": pool[0], "pool": pool[1]})
	}
}
