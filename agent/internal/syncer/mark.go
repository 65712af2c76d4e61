package syncer

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/poolsync/poolsync/agent/internal/changes"
	"github.com/poolsync/poolsync/agent/internal/facts"
	"github.com/poolsync/poolsync/agent/kube"
	"github.com/poolsync/poolsync/agent/state"
	"github.com/poolsync/poolsync/internal/decl"
)

// begin stores all that another agent would need to finish or undo this sync,
// and sets the mark that keeps rollouts still until one of us has.
func (p *pass) begin(ctx context.Context, plan *plan) error {
	p.wrote = true
	if err := p.ensureDigestKey(ctx, plan); err != nil {
		return err
	}
	if err := p.Watch.SaveDeclarations(ctx, plan.revision.Digest, plan.objects); err != nil {
		return err
	}
	mark := state.Applying{Since: p.now}
	applied, finished := p.state.Applied, p.state.Finished
	if p.state.Source != p.source {
		applied, finished = nil, nil
	} else if p.state.Applying != nil {
		mark = *p.state.Applying
		applied = &p.state.Applying.Undo
	}
	var err error
	if mark.Undo, err = p.saveUndo(ctx, applied, plan); err != nil {
		return err
	}
	if p.mode == state.Alongside {
		undo, err := p.saveUndo(ctx, finished, plan)
		if err != nil {
			return err
		}
		finished, mark.Holds = &undo, union(mark.Holds, p.poolsToHold(plan)...)
	}
	mark.Revision, mark.Undoing = plan.revision, mark.Undoing && plan.purpose != newest
	for _, change := range plan.changes {
		if change.ChangesSpec() && p.mode == state.Alongside && facts.Lags(change.Kind) {
			mark.Changing = union(mark.Changing, change.Ref)
		}
	}
	return p.update(ctx, func(stored *state.State) {
		p.claim(stored, plan)
		stored.Applying, stored.Finished = &mark, finished
		for _, name := range mark.Holds {
			if pool := plan.result.Pool(name); plan.purpose == newest && pool != nil && stored.Rollout.Pools[name].Target != p.target(pool) {
				stored.Rollout = stored.Rollout.Reclaim(name)
			}
		}
	})
}

func union[T comparable](set []T, more ...T) []T {
	set = slices.Clone(set)
	for _, item := range more {
		if !slices.Contains(set, item) {
			set = append(set, item)
		}
	}
	return set
}

// claim makes the stored state that of this source and mode.
func (p *pass) claim(stored *state.State, plan *plan) {
	if stored.Source != p.source {
		stored.Applied, stored.Finished, stored.Rejected = nil, nil, nil
	}
	if stored.Mode != p.mode {
		stored.Mismatches, stored.Trusted = nil, nil
	}
	if plan.purpose == newest {
		stored.Handback = nil
	}
	stored.Source, stored.Mode = p.source, p.mode
	stored.OwnTemplates = p.mode == state.Direct && p.Templates != nil
}

// saveUndo stores a revision, which may be nil, together with what the plan takes over from people.
func (p *pass) saveUndo(ctx context.Context, revision *state.Revision, plan *plan) (undo state.Revision, err error) {
	var before []*decl.Object
	if revision != nil {
		undo = *revision
		before, err = p.Watch.LoadDeclarations(ctx, revision.Digest)
		if errors.Is(err, kube.ErrNotStored) {
			// With nothing known to go back to, going forward is the only safe undo.
			return plan.revision, nil
		} else if err != nil {
			return undo, err
		}
	}
	objects, err := changes.Undo(before, plan.objects, p.inventory, p.source)
	if err != nil {
		return undo, err
	}
	undo.Digest = state.Digest(p.digestKey, objects)
	return undo, p.Watch.SaveDeclarations(ctx, undo.Digest, objects)
}

// finish clears the targets and takes the mark away, in one write.
func (p *pass) finish(ctx context.Context, plan *plan, verdict verdict) error {
	if err := p.ensureDigestKey(ctx, plan); err != nil {
		return err
	}
	if err := p.Watch.SaveDeclarations(ctx, plan.revision.Digest, plan.objects); err != nil {
		return err
	}
	if err := p.Watch.Refresh(ctx); err != nil {
		return err
	}
	kept := p.state.Digests()
	err := p.update(ctx, func(stored *state.State) {
		p.claim(stored, plan)
		stored.Mismatches, stored.Trusted = verdict.mismatches(stored), verdict.trusted
		if _, blocked := stored.Blocked(); !blocked {
			p.clearTargets(stored, plan)
		}
		if plan.purpose == newest {
			stored.Rejected, stored.Problem = nil, p.standingProblem(stored)
		}
		stored.Applied, stored.Applying, stored.Retiring = &plan.revision, nil, plan.retiring
	})
	if err != nil || slices.Equal(kept, p.state.Digests()) {
		return err
	}
	return p.Watch.DropDeclarations(ctx, p.state.Digests())
}

// standingProblem is the stored problem if applying the newest fetched commit does not end it.
func (p *pass) standingProblem(stored *state.State) *state.Problem {
	if p.fetched.problem != nil {
		return stored.Problem
	}
	return nil
}

func (p *pass) clearTargets(stored *state.State, plan *plan) {
	for _, pool := range plan.result.Pools {
		name := pool.Object.Name
		target := p.target(pool)
		live := p.Watch.Pool(name)
		// An approval that came during this pass is not recorded yet; the next pass clears it.
		if p.mode == state.Alongside && (live == nil || live.Spec.Configuration.Name != target) {
			continue
		}
		stored.Rollout = stored.Rollout.Clear(name, target, plan.revision.Commit, p.mode == state.Direct || live.Hold != nil, p.now)
		if plan.purpose == handingBack {
			stored.Rollout = stored.Rollout.Release(name)
		}
	}
	for name := range stored.Rollout.Pools {
		if plan.result.Pool(name) == nil {
			stored.Rollout = stored.Rollout.Forget(name)
		}
	}
	if plan.purpose == handingBack && stored.Handback != nil {
		stored.Handback.Ready = true
	}
}

// rejection is a declaration that the cluster refused after we had begun.
type rejection struct{ message string }

func (r *rejection) Error() string { return r.message }

// reject turns the mark around, so that whoever comes next puts things back.
func (p *pass) reject(ctx context.Context, plan *plan, rejection *rejection) error {
	mark := p.state.Applying
	if mark == nil || mark.Undoing || plan.purpose == handingBack || mark.Undo.Digest == plan.revision.Digest {
		return rejection
	}
	message := p.Redact(rejection.message) + "\nThe declarations were put back. Mend the commit, or run \"poolsync retry\"."
	err := p.update(ctx, func(stored *state.State) {
		stored.Rejected = &state.Rejection{Digest: plan.revision.Digest, Message: message}
		if stored.Applying != nil {
			stored.Applying.Revision, stored.Applying.Undoing = stored.Applying.Undo, true
		}
	})
	if err == nil {
		p.inventory, err = p.Watch.Inventory(ctx)
	}
	if err != nil {
		return fmt.Errorf("putting back after a refusal (%s): %w", rejection.message, err)
	}
	p.outcome.Changes, p.outcome.Pools = nil, nil
	return p.problem(state.Rejected, "%s", message)
}
