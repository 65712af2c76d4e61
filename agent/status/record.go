package status

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/poolsync/poolsync/agent/kube"
	"github.com/poolsync/poolsync/agent/state"
	"github.com/poolsync/poolsync/agent/state/cluster"
	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/render/record"
	"github.com/poolsync/poolsync/rollout"
	"github.com/poolsync/poolsync/rollout/policy"
)

// longestPassingWait is how long a pool may wait for a sync before that is recorded. It outlasts the usual quiet period by far.
const longestPassingWait = 5 * time.Minute

// Record gives the status as the rendered branch keeps it. It gives nil while a pool is between two
// states, or before the first sync.
func (s *Status) Record(now time.Time) *record.Status {
	anyTarget := slices.ContainsFunc(s.Pools, func(pool PoolStatus) bool { return pool.Target != "" })
	if s.Mode == "" || s.Applying != "" || !anyTarget {
		return nil
	}
	recorded := &record.Status{Commit: s.Commit, AsOf: now}
	if s.Release != "" {
		recorded.Release = mco.ReleaseOf(s.Release).Name
	}
	for _, pool := range s.Pools {
		if pool.betweenStates(now) {
			return nil
		}
		if pool.Phase == rollout.PhaseDone && pool.Commit != s.Commit {
			// The commit is applied, and its target for this pool is not cleared. Other clusters must not take it for run.
			recorded.Commit = pool.Commit
		}
		entry := pool.recorded
		if entry.Target == pool.Target {
			entry.Action = pool.Action
		}
		if pool.stuck(now) && entry.Reason == "" {
			entry.State, entry.Reason = record.Waiting, pool.Reason
		}
		if !entry.Paused.IsZero() && entry.Paused.At.IsZero() {
			entry.Paused.At = now
		}
		recorded.Pools = append(recorded.Pools, entry)
	}
	return recorded
}

// betweenStates says that the pool will stand otherwise in a moment.
func (p *PoolStatus) betweenStates(now time.Time) bool {
	if p.stuck(now) {
		return false
	}
	waitsAMoment := p.Phase == rollout.PhaseWaiting && (rollout.Fleeting(p.Reason) || p.awaitsAnswer)
	// The control plane rolls on while its next target is not cleared yet.
	betweenTargets := p.Phase == rollout.PhaseRolling && p.Updated == p.Nodes
	return p.Reason == rollout.ReasonStockTarget || waitsAMoment || betweenTargets
}

// stuck says that a wait which mostly passes by itself may not. Such a pool must not keep the others from the record.
func (p *PoolStatus) stuck(now time.Time) bool {
	switch {
	case p.Target == "":
		return true
	case p.Reason == rollout.ReasonStockTarget:
		hasLasted := !p.Since.IsZero() && now.Sub(p.Since) > longestPassingWait
		return p.Mismatch != nil || hasLasted
	case p.Reason == rollout.ReasonNodesJoining:
		return p.Settled
	}
	return false
}

// AtStandstill is the status of a cluster that nothing rolls: a pool that could start has not.
func (s *Status) AtStandstill() *Status {
	still := *s
	still.Pools = slices.Clone(s.Pools)
	for i, pool := range still.Pools {
		oursToStart := !pool.HeldSince.IsZero() || pool.Control == rollout.Steered
		if pool.Phase == rollout.PhaseRolling && pool.Updating == 0 && oursToStart {
			still.Pools[i].recorded.State, still.Pools[i].recorded.Reason = record.Waiting, ""
		}
	}
	return &still
}

func recordOf(pool *PoolStatus, stored *state.State, watch *kube.Watch) record.PoolStatus {
	progress := stored.Rollout.Pools[pool.Name]
	entry := record.PoolStatus{
		Name: pool.Name, Runs: pool.Runs, Target: pool.Target, Origin: record.Origin(pool.Origin), Layered: watch.Layered(pool.Name),
		NodeSeconds: int(progress.NodeTime.Seconds()), Control: string(pool.Control), State: record.State(pool.Phase),
		Reason: pool.Reason, Since: pool.Since, Nodes: pool.Nodes, Updated: pool.Updated,
	}
	if live := watch.Pool(pool.Name); live != nil {
		for _, earlier := range policy.EarlierClusters(live.Annotations) {
			entry.AfterClusters = append(entry.AfterClusters, earlier.Path)
		}
	}
	if rollout.Fleeting(pool.Reason) {
		entry.Reason = ""
	}
	startsWithTheCommit := pool.Phase == rollout.PhaseDone || (pool.Phase == rollout.PhaseWaiting && slices.Contains(stored.Tuning.Deferred, pool.Name))
	if problem := stored.Problem; problem != nil && problem.Renders[pool.Name] != "" && startsWithTheCommit {
		// What this pool's nodes get next is a commit that is not applied yet.
		entry.Target, entry.Origin, entry.Updated = problem.Renders[pool.Name], record.Origin{Commit: cmp.Or(problem.BroughtBy[pool.Name], problem.Commit)}, 0
		entry.State, entry.Reason, entry.Since = record.Waiting, string(problem.Reason), problem.Since
		if slices.Contains(problem.Unpromoted, pool.Name) {
			entry.Reason = rollout.ReasonAfterCluster
		}
	}
	if act := progress.ApprovedBy; act.Config == entry.Target {
		entry.Approved = record.Act{By: act.By, At: act.At}
	}
	if act := progress.OverriddenBy; act.Config == entry.Target {
		entry.Overridden = record.Act{By: act.By, At: act.At}
	} else if pool.Reason == rollout.ReasonOverridden {
		entry.Overridden.By = policy.HoldKey + "=released"
	}
	if breach := pool.Breach; breach != nil {
		entry.Breach = record.Breach{Nodes: len(breach.Nodes), At: breach.At}
	}
	if pool.Control == rollout.Stopped {
		entry.Paused.By = cmp.Or(strings.Join(pool.PausedBy, ", "), policy.PausedKey)
		if act := progress.StoppedBy; slices.Contains(pool.PausedBy, cluster.PauseManager) && act.By != "" {
			entry.Paused = record.Act{By: act.By, At: act.At}
		}
	}
	return entry
}
