package review

import (
	"cmp"
	"slices"

	"github.com/poolsync/poolsync/agent/plan"
	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/render/diff"
)

// side is the plan of one set of declarations.
type side struct {
	*plan.Plan
	// written are the declarations as Git has them.
	written *decl.Declarations
}

// usableBeside says whether the nodes can be taken to run this side. The agent
// applies nothing that has errors, but one that the next side shares may be an
// artefact of the facts, and hides no difference.
func (s side) usableBeside(next side) bool {
	remains := among(next.Findings)
	return s.Result != nil && !slices.ContainsFunc(s.Findings, func(f decl.Finding) bool {
		return f.Severity == decl.Error && !remains(f)
	})
}

// shown leaves out the pools that only wait for their nodes to leave, so that the cost of that leaving shows now.
func (s side) shown() *render.Result {
	result := *s.Result
	result.Pools = slices.DeleteFunc(slices.Clone(result.Pools), func(pool *render.PoolRender) bool {
		return slices.Contains(s.Retiring, pool.Object.Name)
	})
	return &result
}

// side plans declarations, which may be nil. For the new side, old is what they land on.
func (p Proposal) side(written *decl.Declarations, old *plan.Plan) (side, error) {
	written = cmp.Or(written, &decl.Declarations{})
	if reference := cmp.Or(p.After, p.Before); p.Known.Source(reference) == decl.FromInput {
		if len(written.Objects) == 0 && written.Findings.Err() == nil {
			// Without its description there is no cluster, and so no pool.
			facts := &decl.Facts{Source: decl.FromInput}
			if p.Known.Recorded != nil {
				facts.Nodes = p.Known.Recorded.Nodes
			}
			return side{&plan.Plan{Facts: facts, Result: &render.Result{Facts: facts}}, written}, nil
		}
		written = withCluster(written, reference)
	}
	input := plan.For(p.Known, written, p.Options)
	input.Now, input.Previous, input.ShowRefused = p.Now, old, old != nil
	planned, err := plan.Make(input)
	return side{planned, written}, err
}

// withCluster lends a side the objects without which nothing renders, if it lacks them.
func withCluster(d, lender *decl.Declarations) *decl.Declarations {
	if slices.ContainsFunc(d.Objects, func(o *decl.Object) bool { return o.Kind == decl.KindControllerConfig }) {
		return d
	}
	lent := slices.DeleteFunc(slices.Clone(lender.Objects), func(o *decl.Object) bool {
		return o.Kind != decl.KindControllerConfig && o.Kind != decl.KindFeatureGate
	})
	more := *d
	more.Objects = decl.IndexOf(append(lent, d.Objects...)).Sorted()
	return &more
}

// replaceBroken finds what the nodes run instead of an old side that the agent
// would not have applied, so that it does not stand in the way of its fix.
func (p Proposal) replaceBroken(broken, next side, review *Review) (side, error) {
	const problem = "The old side has errors, so the agent never applied it. "
	if p.Earlier != nil {
		for name, declared := range p.Earlier {
			earlier, err := p.side(declared, nil)
			if err != nil || earlier.usableBeside(next) {
				review.note(problem+"This plan starts from %s, the last revision without them.", name)
				return earlier, err
			}
		}
	}
	if standing, err := diff.Standing(next.Facts, next.Result); err == nil {
		review.note(problem + "This plan starts from each pool's current render.")
		return side{&plan.Plan{Objects: next.Objects, Facts: next.Facts, Result: standing}, next.written}, nil
	}
	review.Unknown = true
	review.note(problem + "What the nodes run is not known; this plan starts from the objects that have no errors.")
	return p.soundPart(broken, next)
}

// soundPart drops the objects that have errors, until none is left that has.
func (p Proposal) soundPart(old, next side) (side, error) {
	for {
		sound := slices.DeleteFunc(slices.Clone(old.written.Objects), func(object *decl.Object) bool {
			return slices.ContainsFunc(old.Findings, func(f decl.Finding) bool { return f.Severity == decl.Error && f.Object == object.String() })
		})
		if len(sound) == len(old.written.Objects) && old.written.Findings.Err() == nil {
			sound = nil // the errors name no object
		}
		var err error
		old, err = p.side(&decl.Declarations{Objects: sound}, nil)
		switch {
		case err != nil || old.usableBeside(next):
			return old, err
		case len(sound) == 0:
			return side{&plan.Plan{Facts: old.Facts, Result: &render.Result{Facts: old.Facts}}, old.written}, nil
		}
	}
}
