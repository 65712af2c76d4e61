// Package review says what a pull request does: it plans the old side and the new, and compares them.
package review

import (
	"iter"
	"slices"
	"time"

	"github.com/poolsync/poolsync/agent/plan"
	"github.com/poolsync/poolsync/agent/state"
	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/render/diff"
)

// Proposal is a change to one cluster's declarations.
type Proposal struct {
	// Before and After are nil where the cluster's directory does not exist.
	Before, After *decl.Declarations
	// Earlier yields the revisions that led to Before, newest first, each with
	// its name. It is read only if Before is broken, and may be nil.
	Earlier iter.Seq2[string, *decl.Declarations]
	// Known serves both sides.
	Known   plan.Knowledge
	Options render.Options
	// Now is when the rollout would begin.
	Now time.Time
}

// Review is what a proposal does to one cluster. It holds no secret.
type Review struct {
	// Pools are those that change, sorted by name.
	Pools []PoolReview
	// Findings are the errors of the new side, and the warnings that the change
	// brings or that are about an object that it touches.
	Findings decl.Findings
	// Notes are what a reviewer should know beside the differences, in sentences.
	Notes []string
	// Unknown is set if the change may cost more than Pools says. A note says why.
	Unknown bool
	// Provisional is set if the rendered names may differ from the cluster's.
	Provisional bool
	// Writes are the objects that the agent would write or remove.
	Writes []Write
	// Guard says why the agent would keep a good commit out, or make it wait. It may be nil.
	Guard *state.Problem
}

// Write is what the agent would do to one object.
type Write struct {
	Object string    `json:"object"`
	Verb   plan.Verb `json:"verb"`
}

// PoolReview is what happens to one pool, and when.
type PoolReview struct {
	diff.PoolDifference
	// Schedule is nil if the number of nodes is not known, or none would move.
	Schedule *Schedule `json:"schedule,omitempty"`
}

// Review plans both sides and compares them. It fails only for a cluster that cannot be planned for.
func (p Proposal) Review() (*Review, error) {
	review := &Review{}
	old, next, err := p.sides(review)
	if err != nil {
		return nil, err
	}
	if next.Result == nil {
		review.Findings, review.Unknown = next.Findings, true
		return review, nil
	}
	review.Provisional = next.Result.Provisional
	before, after := old.shown(), next.shown()
	for _, difference := range diff.Results(before, after) {
		review.Pools = append(review.Pools, PoolReview{PoolDifference: difference})
	}
	edits := editsBetween(old.written, next)
	review.Findings = relevant(next.Findings, old.Findings, edits)
	review.noteAgent(next.Plan)
	review.notePools()
	review.noteIdle(edits, before, after, next.Facts.Source)
	review.noteLag(before, next.Facts)
	review.schedule(after, p.Now)
	return review, nil
}

func (p Proposal) sides(review *Review) (old, next side, err error) {
	if p.Before == nil {
		review.note("The directory is new, so all that it declares counts as added.")
	}
	if p.After == nil {
		review.note("The directory is removed, so all that it declared counts as removed. An agent that follows it stops with an error instead.")
	}
	if old, err = p.side(p.Before, nil); err != nil {
		return old, next, err
	}
	next, err = p.side(p.After, old.Plan)
	if err != nil || next.Result == nil || old.usableBeside(next) {
		return old, next, err
	}
	if old, err = p.replaceBroken(old, next, review); err != nil {
		return old, next, err
	}
	next, err = p.side(p.After, old.Plan)
	return old, next, err
}

// relevant leaves out the warnings that were there before, unless their object is edited.
func relevant(findings, before decl.Findings, edits []edit) decl.Findings {
	isOld, edited := among(before), map[string]bool{}
	for _, e := range edits {
		edited[e.String()] = true
	}
	return slices.DeleteFunc(slices.Clone(findings), func(f decl.Finding) bool {
		return f.Severity != decl.Error && isOld(f) && !edited[f.Object]
	})
}

// among gives a test for a finding, wherever in the file it now stands.
func among(findings decl.Findings) func(decl.Finding) bool {
	type gist struct{ code, object, message string }
	known := map[gist]bool{}
	for _, f := range findings {
		known[gist{f.Code, f.Object, f.Message}] = true
	}
	return func(f decl.Finding) bool { return known[gist{f.Code, f.Object, f.Message}] }
}
