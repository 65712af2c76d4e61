package syncer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"

	"github.com/poolsync/poolsync/agent/internal/changes"
	"github.com/poolsync/poolsync/agent/internal/facts"
	"github.com/poolsync/poolsync/agent/kube"
	"github.com/poolsync/poolsync/agent/review"
	"github.com/poolsync/poolsync/agent/state"
	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/render/withhold"
	"github.com/poolsync/poolsync/rollout"
)

// purpose says where a plan's declarations come from.
type purpose int

const (
	newest purpose = iota
	lastGood
	handingBack
)

// plan is a render, and the writes that take the cluster there.
type plan struct {
	purpose  purpose
	revision state.Revision
	// objects are the declarations that we apply, and previous those that we applied last.
	objects, previous []*decl.Object
	retiring          []string
	result            *render.Result
	// current is what each pool's nodes ran when its last rollout ended.
	current map[string]*mcfgv1.MachineConfig
	differ  changes.Differ
	changes []*changes.Change
	// drift holds the changes that undo someone's edit, made or only reported.
	drift []*changes.Change
	// members are each pool's nodes once the plan is applied.
	members map[string][]*rollout.Node
	// same is set if the plan holds nothing new from Git, and steady if it leads
	// no node anywhere new either, so that all it needs is recorded already.
	same, steady bool
}

// first says that this source has yet to take the cluster over.
func (p *pass) first() bool {
	return p.state.Applied == nil || p.state.Source != p.source || p.state.Handback != nil
}

func (p *pass) planNewest(ctx context.Context) (*plan, error) {
	loaded := p.fetched.declarations
	plan := &plan{purpose: newest, revision: state.Revision{Commit: p.fetched.commit, Time: p.fetched.time}}
	readOnly, err := p.prepare(ctx, plan, loaded.Objects)
	if err != nil {
		return nil, err
	}
	declared := append(slices.Clone(plan.objects), readOnly...)
	known, err := p.facts(ctx, plan, declared)
	if err != nil {
		return nil, err
	}
	declarations := &decl.Declarations{Objects: decl.IndexOf(declared).Sorted(), Skipped: loaded.Skipped, Findings: loaded.Findings}
	plan.result, p.outcome.Findings = review.Evaluate(declarations, known, render.Options{Templates: p.Templates})
	if err := p.outcome.Findings.Err(); err != nil {
		return nil, p.problem(state.Invalid, "%v", err)
	}
	return plan, p.compare(plan)
}

// planStored does not check again what was checked when it was new: a later
// release's stricter check must not end its enforcement.
func (p *pass) planStored(ctx context.Context, revision state.Revision) (*plan, error) {
	objects, err := p.Watch.LoadDeclarations(ctx, revision.Digest)
	if err != nil {
		return nil, err
	}
	plan := &plan{purpose: lastGood, revision: revision}
	if _, err := p.prepare(ctx, plan, objects); err != nil {
		return nil, err
	}
	known, err := p.facts(ctx, plan, plan.objects)
	if err != nil {
		return nil, err
	}
	if plan.result, err = render.Render(&decl.Declarations{Objects: plan.objects}, known, render.Options{Templates: p.Templates}); err != nil {
		return nil, err
	}
	return plan, p.compare(plan)
}

// prepare settles what the plan applies. It gives back the copies of read-only
// objects that count in the render, because the cluster has none of its own.
func (p *pass) prepare(ctx context.Context, plan *plan, declared []*decl.Object) (readOnly []*decl.Object, err error) {
	for _, object := range declared {
		kind, _ := decl.KindNamed(object.Kind)
		theirs := kind.ReadOnly || object.Kind == decl.KindControllerConfig && p.mode == state.Alongside
		switch live := p.inventory.Get(object.Ref); {
		case object.Kind == decl.KindMachineConfig && object.Annotations[kube.GeneratedByAnnotation] != "":
			p.note("%s (%s) was made by a controller, and is not applied.", object.Ref, object.Origin)
		case !theirs:
			plan.objects = append(plan.objects, object)
		case live == nil:
			readOnly = append(readOnly, object)
		case changes.Contradicts(live, object):
			p.note("%s (%s) differs from the cluster's. poolsync never writes it, and uses the cluster's.", object.Ref, object.Origin)
		}
	}
	if p.digestKey == nil {
		if p.digestKey, err = p.Watch.DigestKey(ctx, false); err != nil {
			return nil, err
		}
	}
	if !p.first() {
		plan.previous, err = p.Watch.LoadDeclarations(ctx, p.state.Applied.Digest)
		if err != nil && !errors.Is(err, kube.ErrNotStored) {
			return nil, err
		}
	}
	err = p.keepOccupiedPools(plan)
	plan.revision.Digest = state.Digest(p.digestKey, plan.objects)
	return readOnly, err
}

func (p *pass) facts(ctx context.Context, plan *plan, declared []*decl.Object) (*decl.Facts, error) {
	known, err := facts.Read(ctx, p.Watch, facts.Query{Inventory: p.inventory, State: p.state, Mode: p.mode, Source: p.source, Declared: declared})
	if err == nil {
		plan.current = known.Current
	}
	return known, err
}

// compare finds the writes, and which of them undo drift.
func (p *pass) compare(plan *plan) error {
	p.redactor.Store(withhold.NewRedactor(plan.result))
	plan.members, _ = rollout.Assign(p.Watch.Nodes(), plan.pools())
	plan.result.Facts.Nodes = facts.CountNodes(p.Watch.Nodes(), plan.pools())
	known := !p.first() && p.state.Applied.Digest == plan.revision.Digest
	plan.same = known && p.state.Applying == nil
	plan.steady = (known || plan.purpose != newest) && !slices.ContainsFunc(plan.result.Pools, func(pool *render.PoolRender) bool {
		return p.state.Rollout.Pools[pool.Object.Name].Target != p.target(pool)
	})
	plan.differ = changes.NewDiffer(p.source, plan.result)
	var err error
	if plan.changes, err = plan.differ.Declared(p.inventory, plan.objects, plan.result.Facts.Suffixes); err != nil {
		return fmt.Errorf("comparing with the cluster: %w", err)
	}
	if plan.purpose == lastGood {
		// We have lost these to another tool, and must not pull at them.
		plan.changes = slices.DeleteFunc(plan.changes, func(change *changes.Change) bool { return change.Rival != "" })
	}
	previous, next := decl.IndexOf(plan.previous), decl.IndexOf(plan.objects)
	for _, change := range plan.changes {
		before, after := previous[change.Ref], next[change.Ref]
		if p.state.Applying == nil && before != nil && after != nil && bytes.Equal(before.JSON, after.JSON) && change.Visible() {
			plan.drift = append(plan.drift, change)
		}
	}
	if p.leavesDrift(plan) {
		plan.changes = slices.DeleteFunc(plan.changes, func(change *changes.Change) bool { return slices.Contains(plan.drift, change) })
	}
	return nil
}

// leavesDrift is false for a new commit even under --drift report: its render
// holds no drift, so neither may the cluster that has to arrive at that render.
func (p *pass) leavesDrift(plan *plan) bool { return p.ReportDrift && plan.same }

func (plan *plan) pools() []*mcfgv1.MachineConfigPool {
	pools := make([]*mcfgv1.MachineConfigPool, len(plan.result.Pools))
	for i, pool := range plan.result.Pools {
		pools[i] = pool.Object
	}
	return pools
}

// target is the config that a pool's nodes are to reach: ours, or the stock
// render that a person has taken in its place.
func (p *pass) target(pool *render.PoolRender) string {
	if mismatch := p.state.Mismatches[pool.Object.Name]; mismatch.Approved && mismatch.Ours == pool.Rendered.Name {
		return mismatch.Stock
	}
	return pool.Rendered.Name
}
