// Package plan says what a commit means: which of its objects count, what they render to, what has
// to be written and removed, what that costs the nodes, and what keeps the commit out.
//
// It is pure. The agent, a dry run, and the commands of a pull request all call [Make], so they
// cannot disagree.
package plan

import (
	"fmt"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolsync/poolsync/agent/state"
	"github.com/poolsync/poolsync/agent/state/cluster"
	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/rollout"
)

// Purpose says where a plan's declarations come from.
type Purpose int

// The purposes.
const (
	// Newest is a commit that has to pass every check and guard.
	Newest Purpose = iota
	// LastGood is what has passed them before. It is not checked again: a later release's
	// stricter check must not end its enforcement.
	LastGood
	// Meanwhile is what of the newest commit is applied while the rest waits.
	Meanwhile
	// RenderOnly fails only where the operator would.
	RenderOnly
)

// Input is all that a plan depends on.
type Input struct {
	Purpose      Purpose
	Declarations *decl.Declarations
	// Revision names the commit. Its digest is worked out.
	Revision state.Revision
	Known    Knowledge
	// Previous stands in for a cluster that cannot be seen: the plan that is taken to be applied. It may be nil.
	Previous *Plan
	Render   render.Options
	// ShowRefused makes a change that running nodes refuse a cost, and not an error.
	ShowRefused bool

	// The rest counts only with a view of the cluster.

	Mode state.Mode
	// Source is the value of our source label.
	Source string
	// Adopt allows taking over from another tool, and a first sync that moves nodes.
	Adopt bool
	// Foresee asks what happens once other tools have applied their part of the commit, and AsIfOurs
	// takes their part for ours.
	Foresee, AsIfOurs bool
	// ConfirmPrune allows the commit to remove most of what we manage.
	ConfirmPrune bool
	// ReportDrift leaves drift in place.
	ReportDrift bool
	// Unattended says that nothing will roll the nodes afterwards, so none may start by itself.
	Unattended bool
	// Version is that of this poolsync.
	Version string
	// LastSynced is how this release reads the commit that was synced last, if that may be news. It may be nil.
	LastSynced *decl.Declarations
	// Gates holds the answers that have been got for Plan.NeedsGates, by pool.
	Gates map[string]rollout.Gate
	// Upstreams holds those for Plan.NeedsUpstreams.
	Upstreams []rollout.Upstream
	Now       time.Time
}

// Plan is what a commit means.
type Plan struct {
	Purpose  Purpose
	Revision state.Revision
	// Objects are what poolsync applies: the declarations that it admits, and what it retains.
	Objects []*decl.Object
	// Yielded are the declarations that another tool applies in our place.
	Yielded []*decl.Object
	// Declarations are all that count in the render.
	Declarations *decl.Declarations
	// Retiring names the pools that have left Git, and stay until their nodes have left them.
	Retiring []string
	Facts    *decl.Facts
	// Result is nil if the declarations do not load or render.
	Result   *render.Result
	Findings decl.Findings
	Notes    []string
	// Changes are the writes, in order. Without a view of the cluster they have only a name and a verb.
	Changes []*Change
	// Problem says why the commit is not applied, or not yet. After a state.Invalid, no more is worked out.
	Problem *state.Problem

	// The rest needs a view of the cluster.

	// Meanwhile is what to apply while the Problem is one of waiting. It may be nil.
	Meanwhile *Plan
	// NeedsGates gives the queries, by pool, that decide whether the commit waits. Ask them and plan again.
	NeedsGates map[string]string
	// NeedsUpstreams gives what to ask about other clusters, likewise.
	NeedsUpstreams []rollout.UpstreamQuery
	// Deferred, Reread and Foreign are for the fields of state.State of those names.
	Deferred []string
	Reread   map[string]string
	Foreign  map[string]string
	// StandingNotes hold for as long as the plan is applied.
	StandingNotes []string

	// Drift holds the changes that undo someone's edit. If LeavesDrift, they are not among Changes.
	Drift       []*Change
	LeavesDrift bool
	// Targets gives the config that each pool's nodes are to reach.
	Targets map[string]string
	// Moves are the pools whose nodes get another target, and what that costs.
	Moves []Move
	// Affected names the pools whose nodes the writes could set off, and Holds those of them that
	// must be paused before the first.
	Affected []string
	Holds    []string
	// First says that this source has yet to take the cluster over.
	First bool
	// StateLost says that it once had, and the state is gone.
	StateLost bool
	// CaughtUp says that another tool has just brought the cluster to a new commit.
	CaughtUp bool
	// Same is set if the plan holds nothing new from Git, and Steady if it leads no
	// node anywhere new either, so that all it needs is recorded already.
	Same, Steady bool
	Differ       Differ

	// Announced and tuningDeferred are for the fields of state.Tuning.
	tuningDeferred []string
	Announced      map[string]state.Announcement
	// Covered gives, by pool, the announced name whose approval counts for its target, and Surprises
	// the pools of which the Node Tuning Operator has made something else than was announced.
	Covered   map[string]string
	Surprises map[string]state.Mismatch
	// tuningInputs are what that operator reads, and unsettled those on which it may have yet to act.
	tuningInputs, unsettled []state.TuningInput
}

// maker is a plan in the making.
type maker struct {
	Input
	plan *Plan
	// view is nil if the cluster cannot be seen.
	view *cluster.View
	// managed are the objects that stand because an earlier commit declared them.
	managed []managedObject
	// unapplied count in the render, but are never written.
	unapplied []*decl.Object
	// yielded names the objects that are let go of, and never pruned.
	yielded sets.Set[decl.Ref]
	// credited is the commit that new declarations come from.
	credited string
	// differing names the objects in which the cluster is not as Git has it, where another tool applies Git.
	differing []string
	// members are each pool's nodes once the plan is applied.
	members map[string][]*rollout.Node
}

// Make gives the plan. What is wrong with a commit is the plan's Problem; an error is a cluster
// that cannot be read, or cannot be rendered for.
func Make(in Input) (*Plan, error) {
	m := newMaker(in)
	planned, err := m.make()
	if err != nil || in.Purpose != LastGood || planned.Problem != nil {
		return planned, err
	}
	return m.lessLateTuning()
}

func newMaker(in Input) *maker {
	return &maker{Input: in, view: in.Known.Cluster, credited: in.Revision.Commit, plan: &Plan{Purpose: in.Purpose, Revision: in.Revision}}
}

func (m *maker) make() (*Plan, error) {
	m.admit()
	m.findYielded()
	m.findManaged()
	if err := m.settleObjects(); err != nil {
		return nil, err
	}
	if err := m.gatherFacts(); err != nil {
		return nil, err
	}
	if !m.evaluate() {
		return m.plan, nil
	}
	if err := m.compare(); err != nil {
		return nil, fmt.Errorf("comparing with the cluster: %w", err)
	}
	m.plan.Problem = m.guard()
	return m.plan, m.planMeanwhile()
}

// settleObjects says which declarations are in force.
func (m *maker) settleObjects() error {
	if !m.Mode.AppliesGit() {
		return m.follow()
	}
	m.keepEarlierReading()
	return m.retain()
}

// Pools gives the pools as they will be.
func (p *Plan) Pools() []*mcfgv1.MachineConfigPool {
	pools := make([]*mcfgv1.MachineConfigPool, len(p.Result.Pools))
	for i, pool := range p.Result.Pools {
		pools[i] = pool.Object
	}
	return pools
}

// Place names an object, after its file and line if it is declared.
func (p *Plan) Place(ref decl.Ref) string {
	return placeOf(decl.Find(p.Objects, ref))
}

func placeOf(object *decl.Object) string {
	if object.Origin.File == "" {
		return object.String()
	}
	return object.Origin.String() + ": " + object.String()
}

func (m *maker) note(format string, args ...any) {
	m.plan.Notes = append(m.plan.Notes, fmt.Sprintf(format, args...))
}

func (m *maker) standingNote(format string, args ...any) {
	m.note(format, args...)
	m.plan.StandingNotes = append(m.plan.StandingNotes, fmt.Sprintf(format, args...))
}

func (m *maker) problem(reason state.Reason, format string, args ...any) *state.Problem {
	return &state.Problem{Commit: m.Revision.Commit, Reason: reason, Message: fmt.Sprintf(format, args...)}
}
