package syncer

import (
	"context"
	"fmt"
	"slices"

	"github.com/poolsync/poolsync/agent/kube"
	"github.com/poolsync/poolsync/agent/state"
	"github.com/poolsync/poolsync/rollout"
)

// released says that a person has handed the pools back, and nothing has asked for them since.
func (p *pass) released() bool {
	handback := p.state.Handback
	if handback == nil || !handback.Ready || p.Once && p.Adopt {
		return false
	}
	return p.fetched.declarations == nil || p.fetched.commit == handback.Commit
}

// mustHandBack says that our holds have to give way, to a release or to an upgrade.
func (p *pass) mustHandBack() bool {
	if p.state.Handback != nil {
		// A person can call off a release that cannot succeed.
		return !p.state.Handback.Ready && (!p.Once || !p.Adopt)
	}
	_, upgrading := p.Watch.Upgrade()
	if !upgrading || p.mode != state.Alongside || p.DryRun || p.state.Source != p.source {
		return false
	}
	return p.state.Applying != nil || slices.ContainsFunc(p.Watch.Pools(), func(pool *kube.WatchedPool) bool {
		return pool.Held() && !p.state.Rollout.Pools[pool.Name].Abandoned
	})
}

// Release is a pass that hands the pools back whatever the state says. With
// DryRun it gives the cost.
func (s *Syncer) Release(ctx context.Context) (*Outcome, error) {
	p, err := s.observe(ctx)
	if err != nil {
		return nil, err
	}
	if err := p.handBack(ctx); err != nil {
		return p.outcome, p.redacted(err)
	}
	return p.outcome, nil
}

// handBack makes it safe to lift every hold. The stock controller rolls a pool
// to its target the moment that its pause ends, so a pool with nodes still to
// move first gets the target of the last finished rollout back.
func (p *pass) handBack(ctx context.Context) error {
	revision := p.state.Applied
	if p.state.Finished != nil && (p.state.Applying != nil || p.nodesStillToMove()) {
		revision = p.state.Finished
	}
	if p.mode == state.Direct || revision == nil {
		if p.DryRun {
			return nil
		}
		return p.update(ctx, func(stored *state.State) {
			if stored.Handback != nil {
				stored.Handback.Ready = true
			}
		})
	}
	plan, err := p.planStored(ctx, *revision)
	if err == nil {
		plan.purpose = handingBack
		if p.DryRun {
			p.describe(plan)
			return nil
		}
		err = p.carryOut(ctx, plan)
	}
	if pool, blocked := p.state.Blocked(); err == nil && blocked && !p.outcome.Unsettled {
		err = fmt.Errorf("the stock render of pool %s is not the expected one; see \"poolsync status\"", pool)
	}
	if err != nil {
		err = fmt.Errorf("the pools stay paused, because the last finished rollout could not be put back: %w", err)
		p.outcome.Problem = p.problem(state.HandbackFailed, "%v", err)
	}
	return err
}

// nodesStillToMove leaves out pools that a person has paused too: lifting our hold changes nothing for those.
func (p *pass) nodesStillToMove() bool {
	members, _ := rollout.Assign(p.Watch.Nodes(), p.Watch.PoolObjects())
	return slices.ContainsFunc(p.Watch.Pools(), func(pool *kube.WatchedPool) bool {
		stored := p.state.Rollout.Pools[pool.Name]
		return pool.Held() && len(pool.PausedBy) == 0 && !stored.Abandoned && (stored.Halt != nil || slices.ContainsFunc(members[pool.Name], func(node *rollout.Node) bool {
			return node.CurrentConfig != "" && node.DesiredConfig != pool.Spec.Configuration.Name
		}))
	})
}
