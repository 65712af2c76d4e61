// Package metrics holds what the agent tells Prometheus.
package metrics

import (
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// SyncResult is how a sync ended.
type SyncResult string

// The ends of a sync. The first three are successes.
const (
	// SyncUnchanged found nothing to do.
	SyncUnchanged SyncResult = "unchanged"
	// SyncApplied recorded or applied something.
	SyncApplied SyncResult = "applied"
	// SyncWaiting has a good commit that may not be applied yet.
	SyncWaiting SyncResult = "waiting"
	// SyncRejected met a commit that is at fault.
	SyncRejected SyncResult = "rejected"
	// SyncFailed could not reach or use Git or the cluster.
	SyncFailed SyncResult = "failed"
)

// Metrics is safe to share between goroutines.
type Metrics struct {
	registry *prometheus.Registry
	state    *state

	syncs, drift, webhooks, pruned *prometheus.CounterVec
	collected                      prometheus.Counter
	syncDuration                   prometheus.Histogram
	commitToNodes                  *prometheus.HistogramVec
}

// New gives metrics in a registry of their own, with those of Go and the process.
func New() *Metrics {
	registry := prometheus.NewRegistry()
	with := promauto.With(registry)
	counters := func(name, help string, labels ...string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	m := &Metrics{
		registry: registry,
		state:    &state{},
		syncs:    counters("poolsync_syncs_total", "Syncs by result.", "result"),
		drift:    counters("poolsync_drift_total", "Edits and deletions of managed objects that were found.", "kind"),
		webhooks: counters("poolsync_webhooks_total", "Webhook deliveries by forge and result.", "forge", "result"),
		pruned:   counters("poolsync_pruned_objects_total", "Objects deleted because they left Git.", "kind"),
		collected: with.NewCounter(prometheus.CounterOpts{
			Name: "poolsync_collected_configs_total", Help: "Rendered MachineConfigs deleted because nothing needs them.",
		}),
		syncDuration: with.NewHistogram(prometheus.HistogramOpts{
			Name: "poolsync_sync_duration_seconds", Help: "Time that a sync takes.",
			Buckets: []float64{0.05, 0.1, 0.2, 0.5, 1, 2, 5, 15, 60, 300},
		}),
		commitToNodes: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "poolsync_commit_to_nodes_seconds", Help: "Time from a commit until all nodes of a pool run it.",
			Buckets: []float64{10, 60, 300, 900, 1800, 3600, 2 * 3600, 6 * 3600, 24 * 3600, 3 * 24 * 3600, 7 * 24 * 3600},
		}, []string{"pool"}),
	}
	// A counter that is born at 1 shows no increase.
	for _, result := range []SyncResult{SyncUnchanged, SyncApplied, SyncWaiting, SyncRejected, SyncFailed} {
		m.syncs.WithLabelValues(string(result))
	}
	registry.MustRegister(m.state, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return m
}

// Handler serves the metrics.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{MaxRequestsInFlight: 8})
}

// Synced counts a sync that ran from start to end.
func (m *Metrics) Synced(result SyncResult, start, end time.Time) {
	m.syncs.WithLabelValues(string(result)).Inc()
	m.syncDuration.Observe(max(0, end.Sub(start).Seconds()))
	m.state.update(func(now *snapshot) {
		now.lastResult = result
		if result != SyncRejected && result != SyncFailed {
			now.lastSuccess = end
		}
	})
}

// RolledOut notes that all nodes of a pool run a commit, that long after it was made.
func (m *Metrics) RolledOut(pool string, took time.Duration) {
	m.commitToNodes.WithLabelValues(label(pool)).Observe(max(0, took.Seconds()))
}

// Drifted counts one edit or deletion of a managed object.
func (m *Metrics) Drifted(kind string) { m.drift.WithLabelValues(label(kind)).Inc() }

// Webhook counts a delivery. Both values must come from a fixed set, never from the request.
func (m *Metrics) Webhook(forge, result string) {
	m.webhooks.WithLabelValues(label(forge), label(result)).Inc()
}

// Pruned counts one object that was deleted because it left Git.
func (m *Metrics) Pruned(kind string) { m.pruned.WithLabelValues(label(kind)).Inc() }

// Collected counts one rendered MachineConfig that was deleted as garbage.
func (m *Metrics) Collected() { m.collected.Inc() }

// label guards against the client library, which panics on what is not UTF-8.
func label(value string) string { return strings.ToValidUTF8(value, "?") }
