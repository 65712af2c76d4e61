// Package review says what a pull request does: it plans the old side and the new, and compares them.
package review

import (
	"cmp"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/poolsync/poolsync/agent/plan"
	"github.com/poolsync/poolsync/agent/state"
	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/render/diff"
	"github.com/poolsync/poolsync/rollout"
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
	// Pools say what the proposal adds to what would happen anyway. They are sorted by name.
	Pools []PoolReview
	// Pending is what would happen anyway.
	Pending []Pending
	// Policies and Disruption are the changes of rollout policies, and of the node disruption policy.
	Policies   []PolicyChange
	Disruption []diff.RuleChange
	// Suspects may reboot nodes beyond what Pools says. With any, Unknown is set.
	Suspects []Suspect
	// Unlisted names the files that the proposal adds beside a kustomization that does not list them.
	Unlisted []string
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

	// course is nil for a pool that is added or removed, and once the review is made.
	course *course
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
	r := &reviewer{Proposal: p, review: review, old: old, next: next, before: old.shown(), after: next.shown(), courses: map[string]*course{}}
	r.members = sync.OnceValue(func() map[string][]*rollout.Node { return p.Known.Cluster.Members() })
	r.comparePolicies()
	if err := r.price(); err != nil {
		return nil, err
	}
	edits := editsBetween(old.written, next)
	review.Findings = relevant(next.Findings, old.Findings, edits)
	review.Unlisted = newlyUnlisted(next.Findings, old.Findings)

	r.suspectOthers(cmp.Or(p.Before, &decl.Declarations{}), next.written)
	r.suspectSelection()
	r.suspectLayering()
	r.doubtUnseenWaits()
	r.doubtModel(edits)
	r.noteTuning()

	if r.agentApplies() {
		review.noteAgent(next.Plan)
	}
	review.notePools()
	review.notePending()
	review.noteOvertaking()
	r.noteIdle(edits)
	if review.Findings.Err() == nil {
		Schedules(review.Pools, r.after, p.Now)
	}
	for i := range review.Pools {
		// It holds both renders, and a plan keeps the reviews of thousands of clusters.
		review.Pools[i].course = nil
	}
	return review, nil
}

// reviewer is a review in the making, once both sides have rendered.
type reviewer struct {
	Proposal
	review        *Review
	old, next     side
	before, after *render.Result
	// courses holds the pools that both sides have.
	courses map[string]*course
	// members gives each pool's nodes. It needs a view of the cluster.
	members func() map[string][]*rollout.Node
}

// agentApplies is false if the cluster shows that another tool applies Git, so that no write or guard is the agent's.
func (r *reviewer) agentApplies() bool {
	return r.Known.Cluster == nil || r.Known.Cluster.State.Mode.AppliesGit()
}

// keptOut says that a guard of the agent keeps the old side from the cluster.
func (r *reviewer) keptOut() bool { return r.old.Problem != nil && r.agentApplies() }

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

func newlyUnlisted(findings, before decl.Findings) []string {
	var files []string
	for _, f := range findings {
		wasUnlisted := func(old decl.Finding) bool { return old.Code == f.Code && old.File == f.File && old.Object == f.Object }
		if f.Code == decl.CodeManifestUnlisted && !slices.ContainsFunc(before, wasUnlisted) {
			files = append(files, f.File)
		}
	}
	return slices.Compact(files)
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
