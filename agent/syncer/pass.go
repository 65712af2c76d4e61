package syncer

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/poolsync/poolsync/agent/driver"
	"github.com/poolsync/poolsync/agent/plan"
	"github.com/poolsync/poolsync/agent/state"
	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/render"
)

// pass is one look at Git and the cluster, and what follows from it.
type pass struct {
	*Syncer
	now     time.Time
	mode    state.Mode
	driver  driver.Driver
	source  string
	fetched fetched
	outcome *Outcome

	// input is what is being synced: the newest commit, or else the last good one.
	input   plan.Input
	job     driver.Job
	verdict driver.Verdict
	// outdated is set once the view is known to lag behind the cluster.
	outdated bool
	// recordPutOff is set if the record has made way for the undoing of drift.
	recordPutOff bool
	// standingDrift holds the kind of each drift that this pass leaves in place.
	standingDrift map[string]string
}

// errOvertaken ends a pass whose plan no longer stands. The next one follows at once.
var errOvertaken = errors.New("the commit or the cluster has changed")

// sync takes one revision to the cluster.
func (p *pass) sync(ctx context.Context, input plan.Input) *state.Problem {
	p.input = input
	steps := []func(context.Context) error{p.observe, p.plan, p.record, p.mark, p.apply, p.verify, p.clear}
	if p.DryRun {
		steps = []func(context.Context) error{p.observe, p.plan, p.preview}
	}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return p.failure(ctx, err)
		}
	}
	return nil
}

// run syncs the newest commit. If that is kept out, the last good one stays enforced.
func (p *pass) run(ctx context.Context) error {
	seen := p.job.View.Fingerprint() + p.fetched.stamp()
	if p.last != nil && seen == p.lastInput && !p.last.due(p.now) {
		p.outcome = p.last
		return p.collectGarbage(ctx)
	}
	p.last = nil
	if err := p.driver.Check(p.job.View); err != nil {
		return err
	}
	var newest, lastGood *state.Problem
	switch {
	case p.released():
		p.outcome.Notes = append(p.outcome.Notes, "The pools are released. A new commit, or \"poolsync sync --adopt\", takes them again.")
		return nil
	case p.mustHandBack():
		newest = p.handBack(ctx)
	case p.fetched.declarations == nil:
		lastGood = p.syncLastGood(ctx)
	default:
		newest = p.sync(ctx, p.inputOf(plan.Newest, state.Revision{Commit: p.fetched.commit, Time: p.fetched.time}, p.fetched.declarations))
		if p.keptOut(newest) {
			lastGood = p.syncLastGood(ctx)
		}
	}
	return p.exit(ctx, seen, newest, lastGood)
}

// keptOut is false for a sync that was only cut short: the next pass finishes that.
func (p *pass) keptOut(failure *state.Problem) bool {
	if failure == nil || errors.Is(failure, errOvertaken) {
		return false
	}
	return failure.Cause == nil || !p.job.Wrote
}

// syncLastGood finishes an interrupted sync, or else undoes drift from the applied revision.
func (p *pass) syncLastGood(ctx context.Context) *state.Problem {
	stored := p.job.View.State
	revision := stored.Applied
	if stored.Applying != nil {
		revision = &stored.Applying.Revision
	}
	if revision == nil || stored.Source != p.source || stored.Handback != nil || p.DryRun {
		return nil
	}
	failure := p.syncStored(ctx, plan.LastGood, *revision)
	if failure != nil && failure.Cause != nil {
		failure.Cause = fmt.Errorf("enforcing the last good commit %s: %w", state.ShortCommit(revision.Commit), failure.Cause)
	}
	return failure
}

func (p *pass) syncStored(ctx context.Context, purpose plan.Purpose, revision state.Revision) *state.Problem {
	objects, err := p.Watch.LoadDeclarations(ctx, revision.Digest)
	if err != nil {
		return p.failure(ctx, err)
	}
	return p.sync(ctx, p.inputOf(purpose, revision, &decl.Declarations{Objects: objects}))
}

func (p *pass) inputOf(purpose plan.Purpose, revision state.Revision, declared *decl.Declarations) plan.Input {
	stored := p.job.View.State
	adoptionOver := !p.Once && stored.Adopted && stored.Source == p.source
	return plan.Input{
		Purpose: purpose, Revision: revision, Declarations: declared, Render: render.Options{Templates: p.Templates},
		Mode: p.mode, Source: p.source, Now: p.now,
		Adopt: p.Adopt && !adoptionOver, ConfirmPrune: p.ConfirmPrune, ReportDrift: p.ReportDrift,
	}
}

// failure gives the one value in which a sync fails, whatever the step met.
func (p *pass) failure(ctx context.Context, err error) *state.Problem {
	var rejection *driver.Rejection
	if errors.As(err, &rejection) {
		err = p.turnAround(ctx, rejection)
	}
	problem, isProblem := errors.AsType[*state.Problem](err)
	if !isProblem {
		problem = &state.Problem{Reason: state.SyncFailed, Message: err.Error(), Cause: err}
	}
	problem.Commit, problem.Message = p.fetched.commit, p.Redact(problem.Message)
	return problem
}

// update changes the stored state, and our view of it.
func (p *pass) update(ctx context.Context, change func(*state.State)) error {
	view := p.job.View
	before := view.State
	err := p.Watch.UpdateState(ctx, func(stored *state.State) error { change(stored); return nil })
	if err == nil {
		view.State, err = p.Watch.State()
	}
	p.job.Wrote = p.job.Wrote || view.State != before
	return err
}
