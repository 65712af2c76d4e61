package review

import (
	"cmp"
	"slices"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/render/diff"
)

// side is one set of declarations, rendered and checked.
type side struct {
	declared *decl.Declarations
	// result is nil if they do not load or render.
	result   *render.Result
	findings decl.Findings
}

// usableBeside says whether the nodes can be taken to run this side. The agent
// applies nothing that has errors, but one that the next side shares may be an
// artefact of the facts, and hides no difference.
func (s side) usableBeside(next side) bool {
	remains := among(next.findings)
	return s.result != nil && !slices.ContainsFunc(s.findings, func(f decl.Finding) bool {
		return f.Severity == decl.Error && !remains(f)
	})
}

func (p Proposal) evaluate(d *decl.Declarations, facts *decl.Facts) side {
	if facts.Source == decl.FromInput {
		if len(d.Objects) == 0 && d.Findings.Err() == nil {
			return side{declared: d, result: &render.Result{Facts: facts}}
		}
		d = withCluster(d, cmp.Or(p.After, p.Before))
		if own, found := render.FactsInInput(d); found {
			own.PullSecret, own.Nodes, own.Suffixes = facts.PullSecret, facts.Nodes, facts.Suffixes
			facts = own
		}
	}
	result, findings := Evaluate(d, facts, p.Options)
	return side{d, result, findings}
}

// withCluster lends a side the objects without which nothing renders, if it lacks them.
func withCluster(d, lender *decl.Declarations) *decl.Declarations {
	if slices.ContainsFunc(d.Objects, func(o *decl.Object) bool { return o.Kind == decl.KindControllerConfig }) {
		return d
	}
	d, _ = withMissing(d, lender, func(o *decl.Object) bool {
		return o.Kind == decl.KindControllerConfig || o.Kind == decl.KindFeatureGate
	})
	return d
}

// withMissing gives d with those of the other's objects that it lacks and that are wanted.
func withMissing(d, other *decl.Declarations, wanted func(*decl.Object) bool) (*decl.Declarations, []*decl.Object) {
	var added []*decl.Object
	for _, object := range other.Objects {
		if wanted(object) && !slices.ContainsFunc(d.Objects, func(o *decl.Object) bool { return o.Ref == object.Ref }) {
			added = append(added, object)
		}
	}
	if len(added) == 0 {
		return d, nil
	}
	more := *d
	more.Objects = slices.SortedFunc(slices.Values(slices.Concat(d.Objects, added)), func(a, b *decl.Object) int {
		return decl.CompareRefs(a.Ref, b.Ref)
	})
	return &more, added
}

func (p Proposal) baseline(plan *Plan) side {
	if p.Before == nil {
		plan.note("The directory is new, so all that it declares counts as added.")
	}
	return p.evaluate(cmp.Or(p.Before, &decl.Declarations{}), p.Facts)
}

// proposed evaluates the new side as it would land on top of the old.
func (p Proposal) proposed(old side, plan *Plan) side {
	if p.After == nil {
		plan.note("The directory is removed, so all that it declared counts as removed. An agent that follows it stops with an error instead.")
	}
	declared := cmp.Or(p.After, &decl.Declarations{})
	if declared.Findings.Err() == nil && (p.After != nil || p.Facts.Source != decl.FromInput) {
		var kept []*decl.Object
		declared, kept = withMissing(declared, old.declared, func(o *decl.Object) bool { return o.Annotations["poolsync.io/prune"] == "false" })
		for _, object := range kept {
			plan.note("%s leaves Git but stays on the cluster, since it has poolsync.io/prune: \"false\".", object.Ref)
		}
	}
	facts := *p.Facts
	// What cannot be reconciled is to show as a refused change, not as a failed render.
	facts.Current = nil
	if old.result != nil && old.result.Facts != nil {
		// A KubeletConfig keeps its suffix, and so its rank, when another joins it.
		facts.Suffixes = old.result.Facts.Suffixes
	}
	return p.evaluate(declared, &facts)
}

// replaceBroken finds what the nodes run instead of an old side that the agent
// would not have applied, so that it does not stand in the way of its fix.
func (p Proposal) replaceBroken(broken, next side, plan *Plan) side {
	const problem = "The old side has errors, so the agent never applied it. "
	if p.Earlier != nil {
		for name, declared := range p.Earlier {
			if earlier := p.evaluate(cmp.Or(declared, &decl.Declarations{}), p.Facts); earlier.usableBeside(next) {
				plan.note(problem+"This plan starts from %s, the last revision without them.", name)
				return earlier
			}
		}
	}
	if standing, err := diff.Standing(p.Facts, next.result); err == nil {
		plan.note(problem + "This plan starts from each pool's current render.")
		return side{declared: next.declared, result: standing}
	}
	plan.Unknown = true
	plan.note(problem + "What the nodes run is not known; this plan starts from the objects that have no errors.")
	for old := broken; ; {
		sound := slices.DeleteFunc(slices.Clone(old.declared.Objects), func(object *decl.Object) bool {
			return slices.ContainsFunc(old.findings, func(f decl.Finding) bool { return f.Severity == decl.Error && f.Object == object.String() })
		})
		if len(sound) == len(old.declared.Objects) && old.declared.Findings.Err() == nil {
			sound = nil // the errors name no object
		}
		old = p.evaluate(&decl.Declarations{Objects: sound}, p.Facts)
		switch {
		case old.usableBeside(next):
			return old
		case len(sound) == 0:
			return side{declared: old.declared, result: &render.Result{}}
		}
	}
}
