package syncer

import (
	"context"
	"fmt"
	"slices"

	"github.com/poolsync/poolsync/agent/plan"
	"github.com/poolsync/poolsync/agent/state"
	"github.com/poolsync/poolsync/agent/state/cluster"
	"github.com/poolsync/poolsync/rollout"
)

// released says that a person has handed the pools back, and nothing has asked for them since.
func (p *pass) released() bool {
	handback := p.job.View.State.Handback
	if handback == nil || !handback.Ready || p.Once && p.Adopt {
		return false
	}
	return p.fetched.declarations == nil || p.fetched.commit == handback.Commit
}

// mustHandBack says that our holds have to give way, to a release or to an upgrade.
func (p *pass) mustHandBack() bool {
	if p.job.View.State.Handback != nil {
		// A person can call off a release that cannot succeed.
		return !p.job.View.State.Handback.Ready && (!p.Once || !p.Adopt)
	}
	upgrading := p.job.View.Upgrading
	if !upgrading || p.mode != state.Alongside || p.DryRun || p.job.View.State.Source != p.source {
		return false
	}
	return p.job.View.State.Applying != nil || slices.ContainsFunc(p.job.View.Pools, func(pool *cluster.Pool) bool {
		return pool.Held() && !p.job.View.State.Rollout.Pools[pool.Name].Abandoned
	})
}

// Release is a sync that hands the pools back whatever the state says. With DryRun it gives the cost.
func (s *Syncer) Release(ctx context.Context) (*Outcome, error) {
	return s.untilFinished(ctx, func(p *pass, ctx context.Context) error {
		if problem := p.handBack(ctx); problem != nil {
			return problem.Cause
		}
		return nil
	})
}

// handBack makes it safe to lift every hold. The stock controller rolls a pool
// to its target the moment that its pause ends, so a pool with nodes still to
// move first gets the target of the last finished rollout back.
func (p *pass) handBack(ctx context.Context) *state.Problem {
	view := p.job.View
	revision := view.State.Applied
	if view.State.Finished != nil && (view.State.Applying != nil || p.nodesStillToMove()) {
		revision = view.State.Finished
	}
	var err error
	if !p.mode.BesideStock() || revision == nil {
		if !p.DryRun {
			err = p.update(ctx, func(stored *state.State) {
				if stored.Handback != nil {
					stored.Handback.Ready = true
				}
			})
		}
	} else if problem := p.syncStored(ctx, plan.HandingBack, *revision); problem != nil {
		err = problem
	} else if pool, blocked := p.job.View.State.Blocked(); blocked && !p.DryRun {
		err = fmt.Errorf("the stock render of pool %s is not the expected one; see \"poolsync status\"", pool)
	}
	if err != nil {
		err = fmt.Errorf("the pools stay paused, because the last finished rollout could not be put back: %w", err)
		return &state.Problem{Commit: p.fetched.commit, Reason: state.HandbackFailed, Message: p.Redact(err.Error()), Cause: err}
	}
	if view.Upgrading && p.mode.BesideStock() {
		return &state.Problem{Commit: p.fetched.commit, Reason: state.UpgradeRunning,
			Message: fmt.Sprintf("the cluster is upgrading to %s; the commit is applied when that has finished", view.Upgrade)}
	}
	return nil
}

// nodesStillToMove leaves out pools that a person has paused too: lifting our hold changes nothing for those.
func (p *pass) nodesStillToMove() bool {
	members := p.job.View.Members()
	return slices.ContainsFunc(p.job.View.Pools, func(pool *cluster.Pool) bool {
		stored := p.job.View.State.Rollout.Pools[pool.Name]
		return pool.Held() && len(pool.PausedBy) == 0 && !stored.Abandoned && (stored.Halt != nil || slices.ContainsFunc(members[pool.Name], func(node *rollout.Node) bool {
			return node.CurrentConfig != "" && node.DesiredConfig != pool.Spec.Configuration.Name
		}))
	})
}
