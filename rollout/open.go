package rollout

import (
	"cmp"
	"slices"
	"time"
)

// The stock controller rolls a pool the moment that our pause ends. This file decides when it may.

const (
	// closingHorizon is how far beyond what it needs an open pool looks for its window's end.
	closingHorizon = 10 * time.Minute
	// windowMargin is how many times over the nodes that are left must fit into the window for the pool to stay open.
	windowMargin = 2
)

// opening is the answer to whether the stock controller may roll the pool now.
type opening struct {
	judged, allowed bool
	// wait is nil for a pool that is only held between two waves, or has no node that could start.
	wait *Wait
}

func (p *pool) mayOpen() bool {
	if !p.opening.judged {
		allowed, wait := p.judgeOpening()
		p.opening = opening{judged: true, allowed: allowed, wait: wait}
	}
	return p.opening.allowed
}

func (p *pool) isOpen() bool { return !p.Object.Spec.Paused && p.Mark != MarkHeld }

func (p *pool) judgeOpening() (allowed bool, wait *Wait) {
	isOpen := p.isOpen()
	// What only passes keeps a pool from opening, but is no reason to close it.
	if w := p.passingWait(); w != nil && !isOpen {
		return false, w
	}
	some, disrupts := p.unsent()
	if !some {
		return p.staysOpenToTheEnd(isOpen), nil
	}
	if w := cmp.Or(p.clusterWait(), p.targetWait(), p.suspectWait()); w != nil {
		return false, w
	}
	if w := p.policyWait(disrupts); w != nil {
		return false, w
	}
	if p.controlPlane() && p.quorumAtRisk() {
		if w := p.stockQuorumWait(); w != nil {
			return false, w
		}
	}
	if w, answered := p.gateWait(); w != nil && (answered || !isOpen) {
		p.passing = true
		return false, w
	}
	if w := p.freshUpstreamWait(p.targetPromotion()); w != nil {
		return false, w
	}
	return p.hasRoomToRoll(disrupts), nil
}

// staysOpenToTheEnd is for a pool whose last nodes are under way. A pause would strand their taints.
func (p *pool) staysOpenToTheEnd(isOpen bool) bool {
	if p.required() {
		return true
	}
	unwatched := p.c.Unattended || !p.busy() || p.calendarWait(p.state.Target) != nil
	return isOpen && (!p.holdsAtRest() || !unwatched)
}

// hasRoomToRoll is for a pool whose policy lets the next node start.
func (p *pool) hasRoomToRoll(disrupts bool) bool {
	fits := p.restFitsWindow()
	if p.required() {
		// It is paused only for a reason, and with nobody watching, the window's end is one.
		return fits || !disrupts || !p.c.Unattended
	}
	canStart := len(p.candidates)+len(p.foreign) > 0 || p.Layered
	switch {
	case p.c.Unattended:
		return false
	case !fits:
		// One wave at a time, so that an agent that dies cannot leave the pool to overrun its window.
		return canStart && !p.busy() && len(p.down) < p.budget
	}
	return canStart || p.busy() || !p.holdsAtRest()
}

// restFitsWindow reports whether the nodes that are left would be done well before the calendar
// closes, and asks for a decision when that ends.
func (p *pool) restFitsWindow() bool {
	calendar, now := &p.policy.Calendar, p.c.Now
	if !calendar.Restricts() || p.state.Override == p.state.Target {
		return true
	}
	width := max(1, p.effectiveBudget()-len(p.down)+len(p.moving))
	waves := (len(p.nodes) - p.updated + width - 1) / width
	room := p.room()
	need := windowMargin * time.Duration(max(waves, 1)) * room
	closes := calendar.OpenUntil(now, now.Add(need+closingHorizon))
	p.c.wake(closes.Add(time.Millisecond - need))
	p.c.wake(closes.Add(time.Millisecond - room))
	return closes.Sub(now) >= need
}

// unsent gives whether any node has yet to be sent to the target, and whether that disrupts one.
func (p *pool) unsent() (some, disrupts bool) {
	if p.awaitsImage() {
		return true, true
	}
	for _, n := range p.nodes {
		if n.Joined() && n.DesiredConfig != p.state.Target {
			some = true
			if p.moveDisrupts(n) {
				return true, true
			}
		}
	}
	return some, false
}

// awaitsImage reports whether a layered pool has nodes to move, which a new build gives it with no new target.
func (p *pool) awaitsImage() bool {
	status := &p.Object.Status
	return p.Layered && p.c.Alongside && int(status.MachineCount-status.UpdatedMachineCount) > len(p.moving)
}

// open lets the stock controller roll the pool.
func (p *pool) open() {
	if some, _ := p.unsent(); some || (len(p.moving) > 0 && p.state.Completed.IsZero()) {
		p.openRound()
		p.state.Opened = true
	}
	switch {
	case len(p.failing) > 0:
		p.wait = cmp.Or(p.suspectWait(), p.stuckWait())
	case p.soaking():
	case p.busy():
		p.followStock()
	case len(p.candidates) > 0 && len(p.down) >= p.budget:
		p.wait = p.budgetWait()
	case len(p.candidates)+len(p.foreign) > 0 || p.awaitsImage():
		p.followStock()
	}
}

func (p *pool) followStock() {
	p.passing = true
	p.wait = waitFor(ReasonStockRolling, "the stock controller moves the nodes")
}

// stayHeld says why a pool with nodes to move is not opened.
func (p *pool) stayHeld() {
	p.wait = p.opening.wait
	switch {
	case p.wait != nil || p.busy() || len(p.candidates) == 0:
	case p.c.Unattended:
		p.wait = unattendedWait()
	default:
		p.wait = p.budgetWait()
	}
}

// rest keeps the hold of a pool that has nothing to roll.
func (p *pool) rest() {
	if !p.holdsAtRest() {
		p.wait = p.passingWait()
	}
	// A stranded taint is ours to take off, once the stock controller has seen the pause.
	p.passing = p.passing || slices.ContainsFunc(p.nodes, func(n *Node) bool { return n.Tainted })
}

func (p *pool) stayStopped() {
	switch {
	case p.state.Target != "" && p.halted():
		p.stayHalted()
	case !p.atRest(), p.held() && !p.PauseOutlastsHold && !p.holdsAtRest():
		p.wait = p.stopWait()
	}
}

// awaitSync keeps a pool still until its target is recorded and cleared.
func (p *pool) awaitSync() {
	switch {
	case p.state.Target == "":
		p.awaitTarget()
	case p.rollingBack():
		// Nodes go back whatever the target turns into.
		p.control = Steered
		p.stayHalted()
	case p.halted():
		p.stayHalted()
	case p.Blocked == nil && p.c.Applying:
		p.wait = p.passingWait()
	default:
		p.wait = p.targetWait()
	}
}

// watchStock describes a pool that is the stock controller's alone.
func (p *pool) watchStock() {
	switch {
	case p.state.Target == "":
		p.awaitTarget()
	case p.complete && p.stockTarget() == p.state.Target:
	case p.halted() && p.stopped():
		p.wait = waitFor(ReasonHalted, "a node has failed on %s, and the stock controller rolls that out if the pool is unpaused; revert it first", p.state.Target)
	case p.halted():
		p.wait = p.haltWait(ReasonHalted, "; poolsync no longer holds the pool, so the stock controller may roll it")
	case p.stopped():
		p.wait = p.stopWait()
	case len(p.failing) > 0:
		p.wait = p.stuckWait()
	case p.released():
		p.wait = waitFor(ReasonOverridden, "a person has released the pool, so the stock controller moves the nodes and no policy applies")
	case p.controlPlaneUpgrades():
		p.wait = waitFor(ReasonStockRolling, "the stock controller upgrades the control plane, which waits for no policy")
	case p.stockTarget() != p.state.Target:
		p.wait = p.targetWait()
	case p.Layered:
		p.wait = layeredWait()
	default:
		p.wait = waitFor(ReasonStockRolling, "the stock controller moves the nodes; poolsync does not hold the pool, so no policy applies")
	}
}

func layeredWait() *Wait {
	return waitFor(ReasonLayered, "the pool uses on-cluster layering, which only the stock controller can roll")
}
