package metrics

import (
	"maps"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// PoolGauges is the present state of one pool.
type PoolGauges struct {
	Name  string
	Nodes Nodes
	// WaitReason is a stable code, or empty if the pool does not wait.
	WaitReason string
	// WaitSince, if zero, is taken to be when the reason was first given.
	WaitSince time.Time
	// HeldSince is when we paused the pool, or zero if we do not hold it.
	HeldSince         time.Time
	Halted            bool
	OSImageOverridden bool
	// RenderMismatch is set while the stock render differs from ours.
	RenderMismatch bool
	// Control says who may start nodes.
	Control string
	// PendingOrigin is who brought about a target that some node lacks, or empty if none does.
	PendingOrigin string
	OwesUpgrade   bool
	// HarmlessSince is when a change that needs no drain began to wait behind one that does, or zero.
	HarmlessSince time.Time
	// BreachAt is when the stock controller started a node on the present target against the policy, or zero.
	BreachAt time.Time
}

// Nodes counts a pool's nodes. The first three add up to the pool; the others overlap them.
type Nodes struct {
	Updated, Updating, Pending     int
	Unavailable, Degraded, Drifted int
}

// StuckDrain is a drain that cannot evict a pod. Pod and Budget are
// "namespace/name"; Budget is empty if something else is in the way.
type StuckDrain struct{ Node, Pod, Budget string }

// SetLeader says whether this agent holds the Lease. Losing it drops the gauges
// of syncs, pools and drains, which only a leader keeps true.
func (m *Metrics) SetLeader(leading bool) {
	m.state.update(func(now *snapshot) {
		if !leading {
			*now = snapshot{}
		}
		now.leading = leading
	})
}

// SetCommit names the source commit that is enforced.
func (m *Metrics) SetCommit(commit string) {
	m.state.update(func(now *snapshot) { now.commit = commit })
}

// SetPools replaces the gauges of all pools.
func (m *Metrics) SetPools(pools []PoolGauges) {
	m.state.update(func(now *snapshot) {
		before := now.pools
		now.pools = make(map[string]PoolGauges, len(pools))
		for _, pool := range pools {
			if pool.WaitSince.IsZero() {
				pool.WaitSince = time.Now()
				if old := before[pool.Name]; old.WaitReason != "" && old.WaitReason == pool.WaitReason {
					pool.WaitSince = old.WaitSince
				}
			}
			now.pools[pool.Name] = pool
		}
		for name := range before {
			if _, stays := now.pools[name]; !stays {
				m.commitToNodes.DeleteLabelValues(label(name))
			}
		}
	})
}

// SetStuckDrains replaces the list of stuck drains.
func (m *Metrics) SetStuckDrains(drains []StuckDrain) {
	// A series that stood twice would fail the whole scrape.
	set := make(map[StuckDrain]bool, len(drains))
	for _, drain := range drains {
		set[drain] = true
	}
	m.state.update(func(now *snapshot) { now.stuck = set })
}

// SetStandingDrift replaces the count, by kind, of objects that differ from Git
// and were left so, as under --drift report.
func (m *Metrics) SetStandingDrift(byKind map[string]int) {
	m.state.update(func(now *snapshot) { now.drift = maps.Clone(byKind) })
}

// snapshot's maps are replaced and never changed, so a scrape sees whole sets.
type snapshot struct {
	leading     bool
	commit      string
	lastResult  SyncResult
	lastSuccess time.Time
	pools       map[string]PoolGauges
	stuck       map[StuckDrain]bool
	drift       map[string]int
}

// state collects the gauges that come and go.
type state struct {
	mu  sync.Mutex
	now snapshot
}

func (s *state) update(change func(*snapshot)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.now)
}

func gauge(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labels, nil)
}

var (
	leader        = gauge("poolsync_leader", "1 on the agent that holds the Lease.")
	commitInfo    = gauge("poolsync_commit_info", "The source commit that is enforced.", "commit")
	lastResult    = gauge("poolsync_sync_last_result", "1 for the result of the last sync.", "result")
	lastSuccess   = gauge("poolsync_sync_last_success_timestamp_seconds", "When the last successful sync ended.")
	standingDrift = gauge("poolsync_drifted_objects", "Managed objects that differ from Git and were left so.", "kind")
	poolNodes     = gauge("poolsync_pool_nodes", "Nodes of a pool by state.", "pool", "state")
	poolWait      = gauge("poolsync_pool_wait_start_timestamp_seconds", "Why a pool waits, and since when.", "pool", "reason")
	poolHold      = gauge("poolsync_pool_hold_start_timestamp_seconds", "Since when poolsync holds a pool paused.", "pool")
	poolHalted    = gauge("poolsync_pool_halted", "1 while a failure has halted a pool.", "pool")
	poolOSImage   = gauge("poolsync_pool_os_image_overridden", "1 while a MachineConfig overrides a pool's OS image.", "pool")
	poolMismatch  = gauge("poolsync_pool_render_mismatch", "1 while the stock render of a pool differs from the recorded one.", "pool")
	poolControl   = gauge("poolsync_pool_control", "1 for who may start a pool's nodes.", "pool", "control")
	poolPending   = gauge("poolsync_pool_pending_origin", "1 for who brought about a target that some node lacks.", "pool", "origin")
	poolUpgrade   = gauge("poolsync_pool_owes_upgrade", "1 while a node of a pool has yet to get its target's release.", "pool")
	poolHarmless  = gauge("poolsync_pool_harmless_wait_start_timestamp_seconds", "Since when a change that needs no drain waits behind one that does.", "pool")
	poolBreach    = gauge("poolsync_pool_breach_timestamp_seconds", "When the stock controller started a node against the pool's policy.", "pool")
	// Prometheus would rename a label "pod", which it sets to the agent's own.
	drainStuck = gauge("poolsync_drain_stuck", "1 for each pod that keeps a node from being drained.", "node", "blocked_pod", "budget")
)

func (s *state) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{
		leader, commitInfo, lastResult, lastSuccess, standingDrift,
		poolNodes, poolWait, poolHold, poolHalted, poolOSImage, poolMismatch, drainStuck,
		poolControl, poolPending, poolUpgrade, poolHarmless, poolBreach,
	} {
		out <- desc
	}
}

func (s *state) Collect(out chan<- prometheus.Metric) {
	s.mu.Lock()
	now := s.now
	s.mu.Unlock()

	scrape := scrape(out)
	scrape.flag(leader, now.leading)
	scrape.time(lastSuccess, now.lastSuccess)
	if now.commit != "" {
		scrape.flag(commitInfo, true, now.commit)
	}
	if now.lastResult != "" {
		scrape.flag(lastResult, true, string(now.lastResult))
	}
	for kind, count := range now.drift {
		scrape.value(standingDrift, float64(count), kind)
	}
	for drain := range now.stuck {
		scrape.flag(drainStuck, true, drain.Node, drain.Pod, drain.Budget)
	}
	for _, pool := range now.pools {
		scrape.pool(pool)
	}
}

type scrape chan<- prometheus.Metric

func (s scrape) pool(pool PoolGauges) {
	for state, count := range map[string]int{
		"updated": pool.Nodes.Updated, "updating": pool.Nodes.Updating, "pending": pool.Nodes.Pending,
		"unavailable": pool.Nodes.Unavailable, "degraded": pool.Nodes.Degraded, "drifted": pool.Nodes.Drifted,
	} {
		s.value(poolNodes, float64(count), pool.Name, state)
	}
	if pool.WaitReason != "" {
		s.time(poolWait, pool.WaitSince, pool.Name, pool.WaitReason)
	}
	s.time(poolHold, pool.HeldSince, pool.Name)
	s.flag(poolHalted, pool.Halted, pool.Name)
	s.flag(poolOSImage, pool.OSImageOverridden, pool.Name)
	s.flag(poolMismatch, pool.RenderMismatch, pool.Name)
	s.flag(poolUpgrade, pool.OwesUpgrade, pool.Name)
	s.time(poolHarmless, pool.HarmlessSince, pool.Name)
	s.time(poolBreach, pool.BreachAt, pool.Name)
	if pool.Control != "" {
		s.flag(poolControl, true, pool.Name, pool.Control)
	}
	if pool.PendingOrigin != "" {
		s.flag(poolPending, true, pool.Name, pool.PendingOrigin)
	}
}

func (s scrape) time(desc *prometheus.Desc, at time.Time, labels ...string) {
	if !at.IsZero() {
		s.value(desc, float64(at.Unix()), labels...)
	}
}

func (s scrape) flag(desc *prometheus.Desc, on bool, labels ...string) {
	if on {
		s.value(desc, 1, labels...)
	} else {
		s.value(desc, 0, labels...)
	}
}

func (s scrape) value(desc *prometheus.Desc, value float64, labels ...string) {
	for i := range labels {
		labels[i] = label(labels[i])
	}
	s <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
}
