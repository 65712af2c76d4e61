package plan

import (
	"slices"

	"github.com/poolsync/poolsync/agent/state"
	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/render"
)

// The Node Tuning Operator stands between a PerformanceProfile or Tuned and the render. This file
// says which writes reach which pools by way of it.

func isTuning(ref decl.Ref) bool { return decl.KindOf(ref).Reach == decl.ByTuning }

// tunedBy names the pools whose tuning an object takes part in, before the plan or after it.
func (p *Plan) tunedBy(ref decl.Ref) []string {
	var names []string
	for _, pool := range p.Result.Pools {
		if pool.Tuning != nil && (ref == decl.PoolRef(pool.Object.Name) || slices.Contains(pool.Tuning.Sources, ref)) {
			names = append(names, pool.Object.Name)
		}
	}
	return names
}

// retuning gives the writes that change a pool's tuning.
func (p *Plan) retuning(pool *render.PoolRender) []*Change {
	return slices.DeleteFunc(slices.Clone(p.Changes), func(change *Change) bool {
		return !isTuning(change.Ref) || !change.Renders() || pool.Tuning == nil || !slices.Contains(pool.Tuning.Sources, change.Ref)
	})
}

// wakesOperator says that the Node Tuning Operator may act on the plan's writes.
func (p *Plan) wakesOperator() bool {
	return slices.ContainsFunc(p.Changes, func(change *Change) bool {
		// It copies a pool's labels, ours too.
		return isTuning(change.Ref) || (change.Kind == decl.KindPool && len(p.tunedBy(change.Ref)) > 0)
	})
}

// AwaitsOperator says that it has inputs on which it may have yet to act.
func (p *Plan) AwaitsOperator() bool { return len(p.unsettled) > 0 }

// EndsAfterWrites says that the plan's targets are not to be cleared: a plan with nothing left to
// write has to wait for the operator first, and to judge what it has made.
func (p *Plan) EndsAfterWrites() bool {
	return p.wakesOperator() || (len(p.Changes) > 0 && (p.AwaitsOperator() || len(p.Announced) > 0))
}

// unfoundedPrediction keeps direct mode from rolling what the operator is not going to make, since the
// edit of its input stays in place. Such a render may hold stand-in text.
func (m *maker) unfoundedPrediction() *state.Problem {
	if m.Mode.BesideStock() || !m.plan.LeavesDrift {
		return nil
	}
	for _, drift := range m.plan.Drift {
		for _, name := range m.plan.tunedBy(drift.Ref) {
			if m.plan.Move(name).Nodes > 0 && m.plan.Result.Pool(name).Tuning.Provisional != "" {
				return m.problem(state.ModelMismatch, "direct mode applies nothing here: %s is not as Git has it, and drift is only reported, "+
					"so the render of pool %s would be a guess. Put it back, or commit the edit.", drift.Ref, name)
			}
		}
	}
	return nil
}
