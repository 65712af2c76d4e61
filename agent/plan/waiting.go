package plan

import (
	"slices"
	"strings"

	"github.com/poolsync/poolsync/agent/state"
	"github.com/poolsync/poolsync/agent/state/cluster"
	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/rollout"
	"github.com/poolsync/poolsync/rollout/policy"
)

func (m *maker) upgradeFirst() *state.Problem {
	if m.isApplied() || m.isBegun() || !m.view.Upgrading || !m.Mode.BesideStock() {
		return nil
	}
	return m.problem(state.UpgradeRunning, "the cluster is upgrading to %s; the commit is applied when that has finished", m.view.Upgrade)
}

func (m *maker) isApplied() bool {
	applied := m.view.State.Applied
	return applied != nil && applied.Digest == m.plan.Revision.Digest
}

// isBegun says that a sync of these very declarations was cut short. Half of them are no place to wait.
func (m *maker) isBegun() bool {
	mark := m.view.State.Applying
	return mark != nil && m.view.State.Source == m.Source && mark.Revision.Digest == m.plan.Revision.Digest
}

// controlPlaneWait keeps a commit back until its control-plane pools may start, because pausing
// one with a change pending degrades the operator.
func (m *maker) controlPlaneWait() *state.Problem {
	if m.isBegun() || !m.Mode.BesideStock() {
		return nil
	}
	var problem *state.Problem
	for _, name := range m.plan.Affected {
		pool, live := m.plan.Result.Pool(name), m.view.Pool(name)
		if pool == nil || live == nil || !mco.IsRequiredForUpgrade(live) {
			continue
		}
		wait := m.obstacle(pool, live)
		if wait == nil {
			continue
		}
		if problem == nil {
			problem = m.problem(state.ControlPlaneWaits, "recorded, but not applied until pool %s may start (%s): %s", name, wait.Reason, wait.Message)
			problem.Until, problem.Awaited = wait.Until, map[string]string{}
		}
		problem.Awaited[name] = pool.Rendered.Name
		if wait.Reason == rollout.ReasonAfterCluster {
			problem.Unpromoted = append(problem.Unpromoted, name)
		}
	}
	return problem
}

// obstacle says why a pool that the operator waits for may not start on its new render, or gives nil.
func (m *maker) obstacle(pool *render.PoolRender, live *cluster.Pool) *rollout.Wait {
	stored, config := m.view.State.Rollout, pool.Rendered.Name
	// A pool that is held for its rollout has degraded the operator already, and may be waiting for this very fix.
	heldForRollout := live.Held() && stored.Pools[live.Name].Completed.IsZero()
	if heldForRollout || m.moving(live.Name, config) == 0 || stored.Pools[live.Name].Target == config {
		return nil
	}
	return m.startObstacle(pool, stored, config, m.priced(m.move(pool), pool).Action.Disrupts())
}

// startObstacle says why a pool may not start on a config, or gives nil.
func (m *maker) startObstacle(pool *render.PoolRender, stored rollout.State, config string, disrupts bool) *rollout.Wait {
	if live := m.view.Pool(pool.Object.Name); pool.Object.Spec.Paused || (live != nil && m.stoppedOnCluster(live)) {
		return &rollout.Wait{Reason: rollout.ReasonPaused, Message: "a person has paused it"}
	}
	if wait := m.upstreamWait(pool, config); wait != nil {
		return wait
	}
	wait := rollout.MayStart(pool.Object, stored, config, disrupts, m.Gates, m.Now)
	gateDecides := wait == nil || wait.Reason == rollout.ReasonGateClosed || wait.Reason == rollout.ReasonGateUnknown
	if query := strings.TrimSpace(pool.Object.Annotations[policy.GateKey]); query != "" && gateDecides {
		if m.plan.NeedsGates == nil {
			m.plan.NeedsGates = map[string]string{}
		}
		m.plan.NeedsGates[pool.Object.Name] = query
	}
	return wait
}

// stoppedOnCluster is true of a person's pause, unless it came from Git, where the new commit decides.
func (m *maker) stoppedOnCluster(live *cluster.Pool) bool {
	declared := decl.IndexOf(m.previous())[decl.PoolRef(live.Name)]
	fromGit := declared != nil && declared.Annotations[policy.PausedKey] != ""
	pausedByHand := slices.ContainsFunc(live.PausedBy, func(manager string) bool { return manager != cluster.Manager })
	return pausedByHand || (live.Annotations[policy.PausedKey] == "true" && !fromGit)
}
