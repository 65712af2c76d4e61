package rollout

import "time"

// Alongside, the stock controller rolls a pool the moment that our pause ends. This file decides
// when it may.

const (
	// maxExcused bounds PoolState.Excused.
	maxExcused = 32
	// closingHorizon is how far ahead a pool that the stock controller rolls looks for its window's end.
	closingHorizon = 10 * time.Minute
)

// abandon gives way to a person who has unpaused a pool that we held.
func (p *pool) abandon() {
	p.hold = HoldAbandon
	if p.state.Target == "" {
		p.awaitTarget()
	} else if !p.complete {
		p.state.Abandoned = true
		p.wait = p.stockWait()
	}
}

// handBack lifts a hold that has nothing left to protect.
func (p *pool) handBack() {
	if p.wait = p.standstill(); p.wait != nil {
		return
	}
	// A pool that is given up goes to the stock target, whatever that is, once Sync has no objection.
	if p.wait = p.blocked(); !p.state.Abandoned && !p.Layered {
		p.wait = p.targetWait()
	}
	if p.wait != nil || p.rescue() {
		return
	}
	if p.hold = HoldLift; !p.complete {
		p.wait = p.stockWait()
	}
}

// rescue sends failed nodes to the target before a hold is given up, because the stock controller
// never would. It reports whether there were any.
func (p *pool) rescue() bool {
	if p.Layered || p.policy.StockDriver || p.targetWait() != nil {
		return false
	}
	for _, n := range p.strays() {
		if n.CurrentConfig == p.state.Target || p.quorumSpares(n) {
			p.send(n, p.state.Target, true)
		}
	}
	return p.starts > 0
}

// lent reports whether the stock controller rolls the pool on our say.
func (p *pool) lent() bool {
	return p.c.Alongside && p.state.Lent && !p.state.Abandoned && (p.policy.StockDriver || !p.Held)
}

// unsent gives whether any node has yet to be sent to the target, and whether that disrupts one.
func (p *pool) unsent() (some, disrupts bool) {
	for _, n := range p.nodes {
		if n.Joined() && n.DesiredConfig != p.state.Target {
			if some = true; p.moveDisrupts(n) {
				return true, true
			}
		}
	}
	return some, false
}

// lend unpauses a pool with "driver: stock" once its nodes may start.
func (p *pool) lend() {
	some, disrupts := p.unsent()
	if !some {
		return
	}
	if p.wait = p.standstill(); p.wait != nil {
		return
	}
	if p.wait = p.targetWait(); p.wait != nil {
		return
	}
	if p.wait, _ = p.lendingWait(disrupts); p.wait != nil {
		return
	}
	p.openRound()
	if !p.state.Lent {
		p.state.Lent, p.state.Excused = true, nil
		for _, n := range p.down {
			if n.Degraded() && len(p.state.Excused) < maxExcused {
				p.state.Excused = append(p.state.Excused, n.Name)
			}
		}
	}
	p.hold = HoldLift
	p.wait = p.stockWait()
}

// lendingWait says why the stock controller may not start nodes. Certain is false when that is only
// for want of a fresh answer from the gate.
func (p *pool) lendingWait(disrupts bool) (w *Wait, certain bool) {
	if w = p.policyWait(disrupts); w != nil {
		return w, true
	}
	if p.controlPlane() {
		if w = p.stockQuorumWait(); w != nil {
			return w, true
		}
	}
	w, certain = p.gateWait()
	p.passing = w != nil
	return w, certain
}

// watchStock follows a pool that we do not hold, and takes back one that we lent when it must stop.
func (p *pool) watchStock() {
	if p.complete {
		p.wait = p.blocked()
		return
	}
	if p.lent() && p.Object.Spec.Configuration.Name == p.state.Target {
		if w, stop := p.mustTakeBack(); stop {
			p.hold, p.wait = HoldTake, w
			return
		}
	}
	p.wait = p.stockWait()
}

func (p *pool) mustTakeBack() (w *Wait, stop bool) {
	if p.state.Halt != nil {
		return p.haltWait(ReasonHalted, p.haltAdvice()), true
	}
	some, disrupts := p.unsent()
	if !some {
		return nil, false
	}
	if calendar := &p.policy.Calendar; disrupts && calendar.Restricts() {
		room := p.room()
		p.c.wake(calendar.OpenUntil(p.c.Now, p.c.Now.Add(room+closingHorizon)).Add(time.Millisecond - room))
	}
	w, certain := p.lendingWait(disrupts)
	return w, w != nil && certain || !p.policy.StockDriver
}

// stockWait describes a pool that is in the stock controller's hands.
func (p *pool) stockWait() *Wait {
	s := &p.state
	switch {
	case s.Halt != nil:
		return p.haltWait(ReasonHalted, "; we no longer hold the pool, so the stock controller may roll it")
	case p.Blocked != nil:
		return p.blocked()
	case p.PausedByPerson:
		return p.standstill()
	case p.Layered:
		return layeredWait()
	case len(p.failing) > 0:
		return p.stuckWait()
	case s.Abandoned || s.Ours && !s.Lent && s.Completed.IsZero() && p.Object.Spec.Configuration.Name == s.Target:
		return waitFor(ReasonOverridden, "our hold was given up, so the stock controller moves the nodes and no policy applies")
	case p.Object.Spec.Configuration.Name != s.Target:
		return p.targetWait()
	case !p.lent():
		return waitFor(ReasonStockRolling, "the stock controller moves the nodes; we do not hold the pool, so no policy applies")
	case p.hold != HoldKeep || len(p.moving) > 0:
	case len(p.candidates) == 0:
		return nil
	case len(p.down) >= p.budget:
		return p.budgetWait()
	}
	p.passing = true
	return waitFor(ReasonStockRolling, "the stock controller moves the nodes")
}

func layeredWait() *Wait {
	return waitFor(ReasonLayered, "the pool uses on-cluster layering, which only the stock controller can roll")
}

// stampServed notes when the stock controller's drains ended, since node-timeout runs from there.
func (p *pool) stampServed() {
	for _, n := range p.moving {
		if p.needsStamp(n) && !p.c.starting(n) {
			annotate(p.patch(n), ServedKey, stamp(p.c.Now))
		}
	}
}
