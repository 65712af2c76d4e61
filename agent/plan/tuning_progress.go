package plan

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolsync/poolsync/agent/state"
	"github.com/poolsync/poolsync/agent/state/cluster"
	"github.com/poolsync/poolsync/internal/decl"
)

// OperatorLook is what shows how far the Node Tuning Operator is.
type OperatorLook struct {
	// View is the one that the plan was made from, or a later one with the same fingerprint.
	View     *cluster.View
	Profiles map[string]cluster.TunedProfile
	// Rested says that no object has changed for so long that only time could tell that the operator has finished.
	Rested bool
	// Timeout is how long a pool is waited for.
	Timeout time.Duration
	Now     time.Time
}

// TuningProgress gives what is to be remembered of the operator after a look: the inputs with which
// it has finished, and what it has yet to do for each other pool.
func (p *Plan) TuningProgress(look OperatorLook) state.Tuning {
	next := look.View.State.Tuning
	next.Waits = nil
	inputsOf := map[string][]state.TuningInput{}
	for _, input := range p.unsettled {
		for _, pool := range p.reachedBy(input) {
			inputsOf[pool] = append(inputsOf[pool], input)
		}
	}
	waits, pending := map[string]state.TuningWait{}, sets.New[decl.Ref]()
	for pool, inputs := range inputsOf {
		wait, waiting := p.waitFor(pool, inputs, look)
		if !waiting {
			continue
		}
		waits[pool] = wait
		for _, input := range inputs {
			if !wait.Waived {
				pending.Insert(input.Ref)
			}
		}
	}
	for pool, wait := range waits {
		wait.Holds = p.heldWith(pool, inputsOf[pool], look.View.State)
		// A waiver is needed for as long as another pool keeps its inputs unsettled.
		if slices.ContainsFunc(inputsOf[pool], func(input state.TuningInput) bool { return pending.Has(input.Ref) }) {
			if next.Waits == nil {
				next.Waits = map[string]state.TuningWait{}
			}
			next.Waits[pool] = wait
		}
	}
	next.Settled = slices.DeleteFunc(p.settledInputs(), func(input state.TuningInput) bool { return pending.Has(input.Ref) })
	for _, input := range look.View.State.Tuning.Settled {
		if pending.Has(input.Ref) {
			next.Settled = append(next.Settled, input)
		}
	}
	return next
}

// AtRest gives what is remembered of the operator, brought up to date where nothing is waited for.
func (p *Plan) AtRest(tuning state.Tuning) state.Tuning {
	if p.AwaitsOperator() {
		return tuning
	}
	tuning.Settled, tuning.Waits = p.settledInputs(), nil
	if p.wakesOperator() {
		// The render is of inputs that are yet to be written.
		return tuning
	}
	tuning.Odd = nil
	for _, pool := range p.Result.Pools {
		if pool.Tuning != nil {
			tuning.Odd = append(tuning.Odd, pool.Tuning.Behind...)
		}
	}
	return tuning
}

// DeferredTuning gives the pools whose tuning is kept back once the plan is applied. The last good commit
// knows nothing of the one that waits, so it must not let a pool reboot for a part of that.
func (p *Plan) DeferredTuning(stored state.Tuning) []string {
	if p.Purpose == LastGood {
		return sets.List(sets.New(stored.Deferred...).Insert(p.tuningDeferred...))
	}
	return p.tuningDeferred
}

// settledInputs gives the inputs as they stand. It is never nil.
func (p *Plan) settledInputs() []state.TuningInput {
	inputs := make([]state.TuningInput, len(p.tuningInputs))
	for i, input := range p.tuningInputs {
		input.Pools = p.tunedBy(input.Ref)
		inputs[i] = input
	}
	return inputs
}

// reachedBy names the pools that an input reached when it had last settled, or does now.
func (p *Plan) reachedBy(input state.TuningInput) []string {
	return sets.List(sets.New(input.Pools...).Insert(p.tunedBy(input.Ref)...))
}

func (p *Plan) waitFor(pool string, inputs []state.TuningInput, look OperatorLook) (wait state.TuningWait, waiting bool) {
	change := shortStamp(fmt.Append(nil, inputs))
	wait = look.View.State.Tuning.Waits[pool]
	if wait.For != change {
		wait = state.TuningWait{For: change, Since: look.Now.UTC().Truncate(time.Second)}
	}
	if wait.Waived {
		return wait, true
	}
	found := p.holdupOf(pool, inputs, look)
	wait.Node, wait.Message = found.node, found.message
	wait.Overdue = look.Now.Sub(wait.Since) > look.Timeout
	return wait, found.message != ""
}

// heldWith names the pools that get no new target while one waits.
func (p *Plan) heldWith(pool string, inputs []state.TuningInput, stored *state.State) []string {
	if stored.Mode == state.Direct {
		// No render is written from a prediction.
		return slices.Sorted(maps.Keys(p.Targets))
	}
	held := sets.New(pool)
	for _, input := range inputs {
		held.Insert(p.reachedBy(input)...)
	}
	if _, ofOurCommit := stored.Tuning.Announced[pool]; ofOurCommit {
		held = held.Union(sets.KeySet(stored.Tuning.Announced))
	}
	return sets.List(held)
}
