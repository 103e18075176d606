package server

import (
	"context"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway.dev/slipway/internal/cluster/roster"
)

var (
	nodeExpiry = prometheus.NewDesc("slipway_node_certificate_expiry_timestamp_seconds", "When the first of a machine's certificates ends.", []string{"node"}, nil)
	rootExpiry = prometheus.NewDesc("slipway_cluster_authority_expiry_timestamp_seconds", "When the first of the cluster's authorities ends.", nil, nil)
	formerKeys = prometheus.NewDesc("slipway_cluster_former_managers", "Former managers that know the keys of the present authorities.", nil, nil)
)

// expiries reads the members at each scrape. A cluster that Slipway did not make has none, and no such metrics.
type expiries struct {
	roster *roster.Roster
	log    *slog.Logger
}

func (expiries) Describe(out chan<- *prometheus.Desc) {
	out <- nodeExpiry
	out <- rootExpiry
	out <- formerKeys
}

func (e expiries) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
	defer cancel()
	settings, err := e.roster.Settings(ctx)
	if err != nil || settings.Status.Keys.Root == "" {
		return
	}
	keys := settings.Status.Keys
	out <- prometheus.MustNewConstMetric(rootExpiry, prometheus.GaugeValue, float64(keys.RootExpires.Unix()))
	out <- prometheus.MustNewConstMetric(formerKeys, prometheus.GaugeValue, float64(len(keys.FormerManagers())))
	members, err := e.roster.Members.List(ctx, metav1.ListOptions{ResourceVersion: "0"})
	if err != nil {
		e.log.Warn("listing the members for metrics", "error", err)
		return
	}
	for _, member := range members.Items {
		if end := member.Status.Certificates.Expires; !end.IsZero() {
			out <- prometheus.MustNewConstMetric(nodeExpiry, prometheus.GaugeValue, float64(end.Unix()), member.Name)
		}
	}
}
