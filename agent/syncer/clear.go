package syncer

import (
	"context"
	"maps"
	"slices"

	"github.com/poolsync/poolsync/agent/plan"
	"github.com/poolsync/poolsync/agent/state"
)

// clear hands the targets to the rollout and takes the mark away, in one write.
func (p *pass) clear(ctx context.Context) error {
	if p.verdict.Unknown {
		return nil
	}
	if err := p.saveDeclarations(ctx); err != nil {
		return err
	}
	// The rollout must not meet a new target with the policy from before it.
	if err := p.Watch.Refresh(ctx); err != nil {
		return err
	}
	planned, kept := p.job.Plan, p.job.View.State.Digests()
	err := p.update(ctx, func(stored *state.State) {
		p.claim(stored)
		stored.Mismatches, stored.Trusted = withApprovals(p.verdict.Mismatches, stored), p.verdict.Trusted
		if _, blocked := stored.Blocked(); !blocked {
			p.clearTargets(stored)
		}
		if planned.Purpose == plan.Newest {
			stored.Rejected, stored.Adopted = nil, stored.Adopted || p.input.Adopt
			if p.fetched.problem == nil {
				stored.Problem = nil
			}
		}
		stored.Applied, stored.Applying, stored.Retiring = &planned.Revision, nil, planned.Retiring
	})
	if needed := p.job.View.State.Digests(); err == nil && !slices.Equal(kept, needed) {
		return p.Watch.DropDeclarations(ctx, needed)
	}
	return err
}

// withApprovals keeps an approval that a person has stored in the meantime.
func withApprovals(found map[string]state.Mismatch, stored *state.State) map[string]state.Mismatch {
	mismatches := maps.Clone(found)
	for pool, mismatch := range mismatches {
		before := stored.Mismatches[pool]
		mismatch.Approved = before.Approved && before.Stock == mismatch.Stock && before.Ours == mismatch.Ours
		mismatch.Held = mismatch.Held && !mismatch.Approved
		mismatches[pool] = mismatch
	}
	return mismatches
}

func (p *pass) clearTargets(stored *state.State) {
	planned := p.job.Plan
	for name, target := range planned.Targets {
		live := p.job.View.Pool(name)
		// An approval that came during this pass is not recorded yet; the next pass clears it.
		if p.mode.BesideStock() && (live == nil || live.Spec.Configuration.Name != target) {
			continue
		}
		stored.Rollout = stored.Rollout.Clear(name, target, planned.Revision.Commit, !p.mode.BesideStock() || live.Hold != nil, p.now)
		if planned.Purpose == plan.HandingBack {
			stored.Rollout = stored.Rollout.Release(name)
		}
	}
	for name := range stored.Rollout.Pools {
		if planned.Result.Pool(name) == nil {
			stored.Rollout = stored.Rollout.Forget(name)
		}
	}
	if planned.Purpose == plan.HandingBack && stored.Handback != nil {
		stored.Handback.Ready = true
	}
}
