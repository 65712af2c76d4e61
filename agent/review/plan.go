package review

import (
	"iter"
	"slices"
	"time"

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
	// Facts serve both sides. If they are from the input, each side brings its
	// own objects, and only the pull secret and the node counts are shared.
	Facts   *decl.Facts
	Options render.Options
	// Now is when the rollout would begin.
	Now time.Time
}

// Plan is what a proposal does to one cluster. It holds no secret.
type Plan struct {
	// Pools are those that change, sorted by name.
	Pools []Pool
	// Findings are the errors of the new side, and the warnings that the change
	// brings or that are about an object that it touches.
	Findings decl.Findings
	// Notes are what a reviewer should know beside the differences, in sentences.
	Notes []string
	// Unknown is set if the change may cost more than Pools says. A note says why.
	Unknown bool
	// Provisional is set if the rendered names may differ from the cluster's.
	Provisional bool
}

// Pool is what happens to one pool, and when.
type Pool struct {
	diff.PoolDifference
	// Schedule is nil if the number of nodes is not known, or none would move.
	Schedule *Schedule `json:"schedule,omitempty"`
}

// Plan renders both sides and compares them.
func (p Proposal) Plan() *Plan {
	plan := &Plan{}
	old := p.baseline(plan)
	next := p.proposed(old, plan)
	if next.result == nil {
		plan.Findings, plan.Unknown = next.findings, true
		return plan
	}
	if !old.usableBeside(next) {
		old = p.replaceBroken(old, next, plan)
		next = p.proposed(old, &Plan{})
		if next.result == nil {
			plan.Findings, plan.Unknown = next.findings, true
			return plan
		}
	}
	plan.Provisional = next.result.Provisional
	for _, difference := range diff.Results(old.result, next.result) {
		plan.Pools = append(plan.Pools, Pool{PoolDifference: difference})
	}
	edits := editsBetween(old.declared, next.declared)
	plan.Findings = relevant(next.findings, old.findings, edits)
	plan.notePools()
	plan.noteIdle(edits, old.result, next.result, p.Facts.Source)
	plan.noteLag(old.result, p.Facts)
	plan.schedule(next.result, p.Now)
	return plan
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
