package rollout

import (
	"slices"

	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/rollout/policy"
)

// Control says who may start a pool's nodes.
type Control string

// The states of control.
const (
	// Free is not paused, and the stock controller's alone.
	Free Control = "free"
	// Held is paused by us. Nobody starts a node.
	Held Control = "held"
	// Open is not paused. The stock controller starts nodes, and we judge each.
	Open Control = "open"
	// Steered is paused by us, and we start the nodes.
	Steered Control = "steered"
	// Stopped is paused by a person. Nobody starts a node.
	Stopped Control = "stopped"
)

// controlRule is one row of a control table. then may be nil.
type controlRule struct {
	when    func(*pool) bool
	control Control
	then    func(*pool)
}

// besideStock decides who moves a pool while the stock controller runs. The first row that fits counts.
var besideStock = []controlRule{
	{(*pool).onlyWatched, Free, (*pool).watchStock},
	{(*pool).stopped, Stopped, (*pool).stayStopped},
	{(*pool).released, Free, (*pool).watchStock},
	{(*pool).ungoverned, Free, (*pool).watchStock},
	{(*pool).upgradeNeedsRescue, Steered, (*pool).rescue},
	{(*pool).controlPlaneUpgrades, Free, (*pool).watchStock},
	{(*pool).restsUnderHold, Held, (*pool).rest},
	{(*pool).atRest, Free, nil},
	{(*pool).controlPlaneRollsOn, Open, (*pool).followStock},
	{(*pool).targetInDoubt, Held, (*pool).awaitSync},
	{(*pool).rollingBack, Steered, (*pool).stayHalted},
	{(*pool).halted, Held, (*pool).stayHalted},
	{(*pool).needsSteering, Steered, (*pool).goForward},
	{(*pool).mayOpen, Open, (*pool).open},
	{always, Held, (*pool).stayHeld},
}

// withoutStock is the table of direct mode, in which nobody else moves a node.
var withoutStock = []controlRule{
	{(*pool).stopped, Stopped, (*pool).steerAlone},
	{always, Steered, (*pool).steerAlone},
}

func always(*pool) bool { return true }

// act settles who controls the pool, and does what that calls for.
func (p *pool) act() {
	table := withoutStock
	if p.c.Alongside {
		table = besideStock
	}
	rule := table[slices.IndexFunc(table, func(rule controlRule) bool { return rule.when(p) })]
	p.control = rule.control
	if rule.then != nil {
		rule.then(p)
	}
	p.hold = p.holdWrite()
	p.wakeForFreeze()
	if p.c.Alongside && p.maySteer() {
		p.noteMoves()
	}
}

// holdWrite gives the write that takes the pool to its control.
func (p *pool) holdWrite() Hold {
	wantsPause := p.control == Held || p.control == Steered || (p.control == Stopped && p.needsHoldUnderStop())
	switch {
	case p.c.Watching:
		return HoldKeep
	case p.c.Alongside && wantsPause:
		return holdIf(!p.held(), HoldTake)
	case p.control == Open:
		return holdIf(p.Object.Spec.Paused || p.Mark == MarkHeld || p.Mark == MarkReleased, HoldOpen)
	case p.control == Free && p.released():
		return HoldKeep
	}
	// That includes a mark left from before a change to direct mode.
	return holdIf(p.Mark != MarkNone, HoldLift)
}

func holdIf(due bool, hold Hold) Hold {
	if due {
		return hold
	}
	return HoldKeep
}

// needsHoldUnderStop is true if the end of a person's pause, or our own lifting, could set nodes off.
func (p *pool) needsHoldUnderStop() bool {
	switch {
	case p.Mark == MarkReleased && p.PauseOutlastsHold:
		return true
	case !p.PauseOutlastsHold, p.holdsAtRest():
		return true
	}
	return p.governed() && (!p.atRest() || (p.held() && p.c.Applying))
}

// held reports whether our pause stands.
func (p *pool) held() bool { return p.Mark == MarkHeld && p.Object.Spec.Paused }

func (p *pool) stockTarget() string { return p.Object.Spec.Configuration.Name }

// required reports whether the operator turns Degraded while the pool is paused and not updated.
func (p *pool) required() bool { return mco.IsRequiredForUpgrade(p.Object) }

func (p *pool) onlyWatched() bool { return p.c.Watching }

func (p *pool) stopped() bool { return p.PausedByPerson || p.policy.Paused || p.PausedByOperator != "" }

// released reports whether a person's release stands. It is for one target, and ends when that is done.
func (p *pool) released() bool {
	sameTarget := p.state.ReleasedFor == "" || p.state.ReleasedFor == p.stockTarget()
	return p.Mark == MarkReleased && sameTarget && !p.InputChanged && p.Expected == "" && !p.atRest()
}

// governed reports whether the policy applies to what the pool has to roll.
func (p *pool) governed() bool {
	// Nothing of a layered pool is ours to judge, unless it has a policy.
	oursUnderWay := !p.Layered && (p.Expected != "" || (p.state.Ours && p.state.Completed.IsZero()))
	marked := p.Mark == MarkHeld || p.Mark == MarkOpen
	return !p.c.Watching && (marked || oursUnderWay || p.policy.Guards() || p.invalid != "")
}

func (p *pool) ungoverned() bool { return !p.governed() }

// holdsAtRest is never true of the control plane, whose pause degrades the operator.
func (p *pool) holdsAtRest() bool {
	return !p.required() && (p.policy.HoldsAtRest(p.c.Now) || p.invalid != "")
}

// wakeForFreeze asks for a decision when a freeze begins or ends, since that alone may decide the hold.
func (p *pool) wakeForFreeze() {
	if p.c.Alongside {
		p.c.wake(p.policy.Calendar.NextFreezeEdge(p.c.Now))
	}
}

// controlPlaneUpgrades reports whether the upgrade has reached a pool that the operator waits for.
// Holding that would stop the whole upgrade halfway.
func (p *pool) controlPlaneUpgrades() bool { return p.required() && p.owesUpgrade(p.stockTarget()) }

// upgradeNeedsRescue reports whether an earlier target has left a node where the stock controller
// would never pick it up, so that the upgrade could not end.
func (p *pool) upgradeNeedsRescue() bool {
	mayHelp := p.maySteer() && !p.targetInDoubt() && !p.state.Unconfirmed && !p.halted()
	return mayHelp && p.controlPlaneUpgrades() && slices.ContainsFunc(p.strays(), func(n *Node) bool { return p.quorumSpares(n) })
}

// owesUpgrade reports whether config brings any node another release.
func (p *pool) owesUpgrade(config string) bool {
	return config != "" && slices.ContainsFunc(p.nodes, func(n *Node) bool {
		return n.Joined() && p.c.price(n.CurrentConfig, config).Upgrades
	})
}

// targetInDoubt reports whether the stock controller's target is, or may soon be, other than the cleared one.
func (p *pool) targetInDoubt() bool {
	return p.state.Target == "" || p.stockTarget() != p.state.Target || p.InputChanged || p.Expected != "" || p.Blocked != nil
}

func (p *pool) atRest() bool { return p.complete && !p.targetInDoubt() }

func (p *pool) restsUnderHold() bool {
	// Drift may have taken the policy away, and a sync may be about to rely on the hold.
	mayNotLift := p.held() && (p.PolicyChanged || p.c.Applying || p.pauseUnseen())
	return p.atRest() && (p.holdsAtRest() || mayNotLift)
}

// controlPlaneRollsOn reports whether the control plane stays unpaused although its target is not
// cleared. Every pause degrades the operator, so it gets one only for a reason.
func (p *pool) controlPlaneRollsOn() bool {
	switch {
	case !p.required() || !p.targetInDoubt() || p.Object.Spec.Paused || p.Mark == MarkHeld:
		return false
	case p.Expected != "":
		// The sync has asked the policy. Any other target is half of its writes, or not what it predicted.
		// An agent that leaves before the render has come may be leaving just such a half.
		awaitsRender := p.stockTarget() == p.state.Target && !p.c.Unattended
		return p.stockTarget() == p.Expected || awaitsRender
	}
	unsent := slices.ContainsFunc(p.nodes, func(n *Node) bool { return n.Joined() && n.DesiredConfig != p.stockTarget() })
	return (!unsent && !p.InputChanged) || p.mayTakeAnyTarget()
}

// mayTakeAnyTarget reports whether the policy would let the stock controller start on a config of unknown cost.
func (p *pool) mayTakeAnyTarget() bool {
	if p.invalid != "" || p.halted() || p.state.Unconfirmed || p.Blocked != nil {
		return false
	}
	waitsForOthers := p.policy.Approval != policy.ApprovalNever || p.policy.Gate != "" || len(p.policy.After) > 0
	mayBeAPromotion := p.AppliedByOthers && len(p.policy.AfterClusters) > 0
	return !waitsForOthers && !mayBeAPromotion && !p.steersControlPlane() && p.calendarWait(noConfig) == nil
}

// noConfig stands for a target that has no name yet.
const noConfig = "?"

func (p *pool) halted() bool { return p.state.Halt != nil }

func (p *pool) rollingBack() bool { return p.halted() && p.rollsBack() }

// maySteer reports whether we may set the config of this pool's nodes.
func (p *pool) maySteer() bool {
	if p.Layered || p.state.Target == "" || p.c.Watching {
		return false
	}
	return !p.c.Alongside || (p.governed() && p.Mark != MarkReleased && p.policy.Driver != policy.DriverStock)
}

// needsSteering reports whether the next nodes need what the stock controller cannot do.
func (p *pool) needsSteering() bool {
	onlyForeignLeft := len(p.foreign) > 0 && p.updated+len(p.foreign) == len(p.nodes)
	switch {
	case !p.maySteer() || onlyForeignLeft:
		return false
	case p.policy.Driver == policy.DriverPoolsync, p.quorumAtRisk():
		return true
	case p.onTrial() && p.hasCanaries():
		return true
	case len(p.strays()) > 0:
		// It never picks a node that is cordoned or not ready.
		return true
	case slices.ContainsFunc(p.unfit, func(n *Node) bool { return n.Ready && !n.Cordoned }):
		// It does pick one that has drifted, which would then update whenever someone mends it.
		return true
	}
	return !p.required() && p.onlyHarmlessMayStart()
}

// onlyHarmlessMayStart is true if the nodes that may start need no drain. An open pool would take
// the others along, or follow the next target, outside its window.
func (p *pool) onlyHarmlessMayStart() bool {
	if !slices.ContainsFunc(p.candidates, func(n *Node) bool { return !p.moveDisrupts(n) }) {
		return false
	}
	return !slices.ContainsFunc(p.candidates, p.moveDisrupts) || p.policyWait(true) != nil
}

// steersControlPlane reports whether a rollout of the control plane has to begin paused.
func (p *pool) steersControlPlane() bool {
	if p.policy.Driver == policy.DriverStock {
		return p.controlPlane() && p.quorumAtRisk()
	}
	return p.policy.Driver == policy.DriverPoolsync || p.policy.HasCanaries() || p.quorumAtRisk()
}
