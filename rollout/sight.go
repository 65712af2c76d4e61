package rollout

import (
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"

	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/rollout/policy"
)

// These questions are asked outside a decision, which may be busy pricing a move while the stock
// controller is only seconds from starting a node.

// alone gives a pool outside any decision. It has no nodes.
func alone(live LivePool, s State, now time.Time) *pool {
	c := &cluster{Observation: &Observation{Now: now.UTC(), Alongside: true, State: s}}
	p := &pool{}
	p.init(c, live, nil)
	return p
}

// MustHold reports whether a pool has to be paused at once, for what can be seen on the pool alone.
func MustHold(live LivePool, s State, now time.Time) bool {
	p := alone(live, s, now)
	switch {
	case live.Object.Spec.Paused:
		return false
	case p.Mark == MarkHeld, p.policy.Paused:
		return true
	case p.released(), p.ungoverned(), !p.targetInDoubt():
		return false
	}
	return !p.controlPlaneRollsOn()
}

// MayStart says what, of the things that need no nodes to judge, keeps a pool from starting on
// config: a bad policy, a bar, a missing approval, a freeze, a window or, if it was asked, the gate.
// The config need not be cleared.
func MayStart(object *mcfgv1.MachineConfigPool, s State, config string, disrupts bool, gates map[string]Gate, now time.Time) *Wait {
	p := alone(LivePool{Object: object}, s, now)
	p.c.Gates = gates
	switch {
	case p.invalid != "":
		return p.invalidWait()
	case p.policy.Paused:
		return p.stopWait()
	case p.halted() && p.state.Target == config:
		return p.haltWait(ReasonHalted, "")
	}
	if w := p.approvalWait(config, disrupts); w != nil {
		return w
	}
	if w := p.calendarWait(config); w != nil && disrupts {
		return w
	}
	if _, asked := gates[object.Name]; !asked {
		return nil
	}
	w, _ := p.gateWait()
	return w
}

// BeginsPaused reports whether a pool that the operator waits for must be held before it gets a new
// target. Members is the number of nodes in each pool.
func BeginsPaused(object *mcfgv1.MachineConfigPool, members map[string]int) bool {
	p := alone(LivePool{Object: object}, State{}, time.Time{})
	own := members[p.name]
	p.c.quorum.size = members[mco.MasterPool] + members[mco.ArbiterPool]
	budget, _ := policy.MaxUnavailable(object, own)
	atRisk := p.controlPlane() && p.c.quorum.endangeredBy(budget, own)
	steers := p.policy.Driver == policy.DriverPoolsync || (p.policy.Driver == policy.DriverAuto && p.policy.HasCanaries())
	return atRisk || steers || len(p.policy.After) > 0
}
