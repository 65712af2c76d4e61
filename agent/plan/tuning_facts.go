package plan

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolsync/poolsync/agent/state"
	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/render/tuning"
)

// tuningFacts also finds the operator's inputs, for the plan.
func (m *maker) tuningFacts() (*decl.Tuning, error) {
	facts := &decl.Tuning{}
	var inputs, pools []state.TuningInput
	for _, live := range m.view.All() {
		if !isTuning(live.Ref) && live.Kind != decl.KindPool {
			continue
		}
		object, err := decl.NewObject(live.JSON)
		if err != nil {
			return nil, fmt.Errorf("reading %s: %w", live.Ref, err)
		}
		if !live.Leaving() {
			facts.Seen = append(facts.Seen, object)
		}
		switch {
		case live.Kind == decl.KindPool:
			pool := m.view.Pool(live.Name)
			pools = append(pools, tuningInput(live.Ref, pool.Labels, pool.Spec.NodeSelector.String(), pool.Spec.MachineConfigSelector.String()))
		case !tuning.IsOutput(object):
			inputs = append(inputs, tuningInput(live.Ref, live.Meta.UID, live.Meta.Generation, object.Annotations, live.Leaving()))
		}
	}
	// Pools matter only to a cluster that is tuned.
	if len(inputs) > 0 {
		inputs = append(inputs, pools...)
	}
	m.plan.tuningInputs, m.plan.unsettled = inputs, unsettledInputs(m.view.State.Tuning.Settled, inputs)
	for _, input := range m.plan.unsettled {
		facts.Changing = append(facts.Changing, input.Ref)
	}
	if len(inputs) > 0 || slices.ContainsFunc(m.plan.Objects, func(object *decl.Object) bool { return isTuning(object.Ref) }) {
		facts.Machines = m.machines()
	}
	return facts, nil
}

func tuningInput(ref decl.Ref, version ...any) state.TuningInput {
	return state.TuningInput{Ref: ref, Stamp: shortStamp(fmt.Append(nil, version...))}
}

// unsettledInputs gives the inputs that have changed or gone since the operator last finished, with
// the pools that they reached then. One that is gone has no stamp.
func unsettledInputs(settled, present []state.TuningInput) []state.TuningInput {
	if settled == nil {
		// What a first look finds is taken to be at rest.
		return nil
	}
	before := map[decl.Ref]state.TuningInput{}
	for _, input := range settled {
		before[input.Ref] = input
	}
	var unsettled []state.TuningInput
	for _, input := range present {
		if earlier := before[input.Ref]; earlier.Stamp != input.Stamp {
			input.Pools = earlier.Pools
			unsettled = append(unsettled, input)
		}
		delete(before, input.Ref)
	}
	for _, ref := range slices.SortedFunc(maps.Keys(before), decl.CompareRefs) {
		unsettled = append(unsettled, state.TuningInput{Ref: ref, Pools: before[ref].Pools})
	}
	return unsettled
}

// machines gives the nodes of each pool as the pools stand.
func (m *maker) machines() map[string][]decl.Machine {
	machines := map[string][]decl.Machine{}
	for pool, nodes := range m.view.Members() {
		machines[pool] = make([]decl.Machine, len(nodes))
		for i, node := range nodes {
			machines[pool][i] = decl.Machine{Name: node.Name, Labels: node.Labels.Map(), Architecture: node.Labels.Get(corev1.LabelArchStable), CPUs: node.CPUs}
		}
	}
	return machines
}
