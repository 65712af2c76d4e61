package syncer

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/poolsync/poolsync/agent/kube"
	"github.com/poolsync/poolsync/agent/state"
	"github.com/poolsync/poolsync/internal/decl"
)

// pass is one look at Git and the cluster.
type pass struct {
	*Syncer
	now       time.Time
	mode      state.Mode
	source    string
	fetched   fetched
	state     *state.State
	inventory *kube.Inventory
	outcome   *Outcome

	digestKey []byte
	wrote     bool
	// standingDrift holds the kind of each drift that this pass leaves in place.
	standingDrift map[string]string
}

func (p *pass) run(ctx context.Context) error {
	if err := p.checkBase(); err != nil {
		return err
	}
	if p.released() {
		p.note("The pools are released. A new commit, or \"poolsync sync --adopt\", takes them again.")
		return nil
	}
	if p.mustHandBack() {
		p.outcome.Problem = p.waitForUpgrade()
		return errors.Join(p.handBack(ctx), p.report(ctx))
	}

	applied, err := p.tryNewest(ctx)
	if err != nil && !errors.As(err, &p.outcome.Problem) {
		p.outcome.Problem = &state.Problem{Commit: p.fetched.commit, Reason: state.SyncFailed, Message: p.redacted(err).Error()}
		// A fault of Git's must not keep the last good commit from being enforced.
		if !p.wrote {
			err = errors.Join(err, p.enforceLastGood(ctx))
		}
		return errors.Join(err, p.report(ctx))
	}
	if p.outcome.Problem == nil || p.fetched.problem != nil && !p.outcome.Problem.Waiting() {
		p.outcome.Problem = p.fetched.problem
	}
	if err = nil; !applied {
		err = p.enforceLastGood(ctx)
	}
	return errors.Join(err, p.report(ctx))
}

// tryNewest applies Git's newest commit, or gives the state.Problem that keeps it out.
func (p *pass) tryNewest(ctx context.Context) (applied bool, err error) {
	if p.fetched.declarations == nil {
		return false, nil
	}
	plan, err := p.planNewest(ctx)
	if err != nil {
		return false, err
	}
	if err := p.mayApply(plan); err != nil {
		return false, err
	}
	if p.DryRun {
		if p.describe(plan); p.mode == state.Direct {
			_, err = p.generatedChanges(ctx, plan)
		}
		return true, err
	}
	if wait := p.controlPlaneWait(plan); wait != nil {
		if err := p.record(ctx, plan); err != nil {
			return false, err
		}
		return false, wait
	}
	if err := p.rehearse(ctx, plan); err != nil {
		return false, err
	}
	if err := p.carryOut(ctx, plan); err != nil {
		return false, err
	}
	// A standing --adopt would turn into a tug of war with the tool that we took over from.
	p.Adopt = p.Adopt && (p.Once || p.outcome.Unsettled)
	return true, nil
}

// enforceLastGood finishes an interrupted sync, or else undoes drift from the applied revision.
func (p *pass) enforceLastGood(ctx context.Context) error {
	revision := p.state.Applied
	if p.state.Applying != nil {
		revision = &p.state.Applying.Revision
	}
	if revision == nil || p.state.Source != p.source || p.state.Handback != nil || p.DryRun {
		return nil
	}
	plan, err := p.planStored(ctx, *revision)
	var failures decl.Findings
	if errors.As(err, &failures) {
		return p.degrade(ctx, failures)
	}
	if err == nil {
		err = p.carryOut(ctx, plan)
	}
	if err != nil {
		return fmt.Errorf("enforcing the last good commit %s: %w", state.ShortCommit(revision.Commit), err)
	}
	return nil
}

// carryOut records, applies and verifies a plan, and then clears its targets.
func (p *pass) carryOut(ctx context.Context, plan *plan) error {
	p.describe(plan)
	// Undoing drift is a race with the stock controller, and needs nothing new on the branch.
	if !plan.steady {
		if err := p.record(ctx, plan); err != nil {
			return err
		}
	}
	err := p.apply(ctx, plan)
	var rejection *rejection
	if errors.As(err, &rejection) {
		return p.reject(ctx, plan, rejection)
	}
	if err == nil && plan.steady && plan.purpose == newest && !p.outcome.Unsettled {
		err = p.record(ctx, plan)
	}
	return err
}

func (p *pass) apply(ctx context.Context, plan *plan) error {
	if len(plan.changes) > 0 {
		if err := p.begin(ctx, plan); err != nil {
			return err
		}
	}
	if p.mode == state.Direct {
		return p.applyDirect(ctx, plan)
	}
	return p.applyAlongside(ctx, plan)
}

// update changes the stored state, and our copy of it.
func (p *pass) update(ctx context.Context, change func(*state.State)) error {
	before := p.state
	err := p.Watch.UpdateState(ctx, func(stored *state.State) error { change(stored); return nil })
	if err == nil {
		p.state, err = p.Watch.State()
	}
	p.wrote = p.wrote || p.state != before
	return err
}

func (p *pass) note(format string, args ...any) {
	p.outcome.Notes = append(p.outcome.Notes, fmt.Sprintf(format, args...))
}

// problem is a fault of the newest commit.
func (p *pass) problem(reason state.Reason, format string, args ...any) *state.Problem {
	return &state.Problem{Commit: p.fetched.commit, Reason: reason, Message: p.Redact(fmt.Sprintf(format, args...))}
}
