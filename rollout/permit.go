package rollout

import (
	"slices"
	"strings"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"

	"github.com/poolsync/poolsync/rollout/policy"
)

// MayStart says what, of the things that need no nodes to judge, keeps a pool from starting on config.
func MayStart(object *mcfgv1.MachineConfigPool, s State, config string, disrupts bool, now time.Time) *Wait {
	p := pool{c: &cluster{Observation: &Observation{Now: now.UTC()}}, name: object.Name, state: s.Pools[object.Name]}
	if p.policy, p.invalid = readPolicy(object.Annotations); p.invalid != "" {
		return p.invalidWait()
	}
	if p.state.Halt != nil && p.state.Target == config {
		return p.haltWait(ReasonHalted, "")
	}
	if w := p.approvalWait(config, disrupts); w != nil || !disrupts {
		return w
	}
	return p.calendarWait(config)
}

// standstill says why no node of the pool may be sent anywhere, forward or back.
func (p *pool) standstill() *Wait {
	switch {
	case p.PausedByPerson || !p.c.Alongside && p.Object.Spec.Paused && !p.Held:
		return waitFor(ReasonPaused, "paused by a person; to go on: poolsync resume %s", p.name)
	case p.c.Applying:
		p.passing = true
		return waitFor(ReasonApplying, "a commit is being applied")
	case p.c.Alongside && p.Object.Status.ObservedGeneration < p.Object.Generation:
		// A pass of the stock controller that began before the pause may still be sending nodes.
		p.passing = true
		return waitFor(ReasonHoldPending, "the stock controller has yet to take note of the pool's last change")
	}
	return nil
}

// targetWait says why the target is not to be trusted for now.
func (p *pool) targetWait() *Wait {
	if p.Blocked != nil {
		return p.blocked()
	}
	if stock := p.Object.Spec.Configuration.Name; p.c.Alongside && stock != p.state.Target {
		return waitFor(ReasonStockTarget, "the stock controller's target is %s, not %s; the next sync looks into it", stock, p.state.Target)
	}
	return nil
}

// blocked gives a copy of Sync's wait, or nil.
func (p *pool) blocked() *Wait {
	if p.Blocked == nil {
		return nil
	}
	w := *p.Blocked
	return &w
}

// policyWait says what in the policy keeps such a move from starting, but for the gate.
func (p *pool) policyWait(disrupts bool) *Wait {
	if p.invalid != "" {
		return p.invalidWait()
	}
	if w := p.afterWait(); w != nil {
		return w
	}
	if w := p.approvalWait(p.state.Target, disrupts); w != nil || !disrupts {
		return w
	}
	return p.calendarWait(p.state.Target)
}

func (p *pool) invalidWait() *Wait { return waitFor(ReasonInvalidPolicy, "%s", p.invalid) }

func (p *pool) approvalWait(config string, disrupts bool) *Wait {
	if !p.policy.NeedsApproval(disrupts) || slices.Contains(p.state.Approved, config) || healing(&p.state, config) {
		return nil
	}
	return waitFor(ReasonApproval, "awaits approval: poolsync approve %s %s", p.name, config)
}

// room gives the time that must be left before the calendar closes for a node to start.
func (p *pool) room() time.Duration {
	calendar := &p.policy.Calendar
	nodeTime := max(p.state.NodeTime, p.memory.Slowest)
	if nodeTime == 0 {
		// A guess must not use up a short window.
		if nodeTime = policy.AssumedNodeTime; calendar.Longest() > 0 {
			nodeTime = min(nodeTime, calendar.Longest()/4)
		}
	}
	return max(calendar.Room(p.c.Now, nodeTime), time.Nanosecond) // no room at all would fit a closed window
}

func (p *pool) calendarWait(config string) *Wait {
	calendar, now := &p.policy.Calendar, p.c.Now
	if !calendar.Restricts() || p.state.Override == config {
		return nil
	}
	room := p.room()
	closes := calendar.OpenUntil(now, now.Add(room))
	if closes.Sub(now) >= room {
		return nil
	}
	next := calendar.NextStart(now, room)
	resumes := "nodes start " + p.when(next)
	// A freeze until the year 9999 means "until further notice", and its end has no form in JSON.
	if next.IsZero() || next.Year() > now.Year()+100 {
		next, resumes = never, "no start is in sight"
	}
	var w *Wait
	if _, frozen := calendar.Frozen(now); frozen {
		w = waitFor(ReasonFreeze, "in a freeze; %s", resumes)
	} else if closes.After(now) {
		w = waitFor(ReasonWindowClosing, "a node needs %s and would not finish by %s; %s", brief(room), p.when(closes), resumes)
	} else {
		w = waitFor(ReasonWindow, "outside its windows; %s", resumes)
	}
	w.Until = next
	p.c.wake(closes)
	p.c.wake(next)
	return w
}

func (p *pool) afterWait() *Wait {
	if len(p.policy.After) == 0 || p.healing() {
		return nil
	}
	earlier, missing := p.earlierPools()
	if slices.Contains(earlier, p) {
		cycle := policy.Cycle(p.name, func(name string) []string {
			if other := p.c.pool(name); other != nil {
				return other.policy.After
			}
			return nil
		})
		return waitFor(ReasonInvalidPolicy, "these pools wait for each other: %s", strings.Join(cycle, " after "))
	}
	if missing != "" {
		return waitFor(ReasonInvalidPolicy, "it is to roll after the pool %s, which does not exist", missing)
	}
	for _, other := range earlier {
		if halt := other.state.Halt; halt != nil {
			return waitFor(ReasonAfterHalted, "rolls after %s, which is halted: node %s %s", other.name, halt.Node, halt.Cause)
		}
	}
	for _, other := range earlier {
		if !other.runs(p.state.Commit) {
			p.awaited = other
			w := waitFor(ReasonAfter, "rolls after %s, which has %d of %s updated", other.name, other.updated, count(len(other.nodes), "node"))
			if other.soaking() && len(other.candidates) == 0 {
				w.Until = other.soakEnd()
				w.Message += " and soaks until " + p.when(w.Until)
			}
			return w
		}
	}
	return nil
}

// earlierPools gives the pools that this one comes after, at any remove, and one that is missing.
func (p *pool) earlierPools() (earlier []*pool, missing string) {
	for i, next := 0, p; ; i++ {
		for _, name := range next.policy.After {
			if other := p.c.pool(name); other == nil {
				missing = name
			} else if !slices.Contains(earlier, other) {
				earlier = append(earlier, other)
			}
		}
		if i == len(earlier) {
			return earlier, missing
		}
		next = earlier[i]
	}
}

// runs reports whether the pool has finished with a commit.
func (p *pool) runs(commit string) bool {
	s := &p.state
	if s.Target == "" && p.Blocked == nil {
		// Sync leaves this pool to others, so their target is all there is to go by.
		return !slices.ContainsFunc(p.nodes, func(n *Node) bool {
			return !n.Done() || n.CurrentConfig != p.Object.Spec.Configuration.Name
		})
	}
	return p.Blocked == nil && !s.Completed.IsZero() && (s.Commit == commit || s.Commit == "" || commit == "")
}

// gateWait says why the gate lets no node start, and sees to it that the answer stays fresh.
// The second result is false while there is no answer at all, not even a failure.
func (p *pool) gateWait() (w *Wait, answered bool) {
	query, now := p.policy.Gate, p.c.Now
	if query == "" || p.healing() {
		return nil, true
	}
	gate := p.c.Gates[p.name]
	age := now.Sub(gate.Checked).Abs()
	if gate.Query != query || age >= GateRefresh {
		p.needsGate = query
		p.c.wake(now.Add(GateRefresh))
	} else {
		p.c.wake(gate.Checked.Add(GateRefresh))
	}
	switch {
	case gate.Query != query || age >= GateMaxAge:
		return waitFor(ReasonGateUnknown, "its gate has not been asked yet"), false
	case gate.Failed:
		return waitFor(ReasonGateUnknown, "its gate cannot be asked: %s", oneLine(gate.Detail)), true
	case gate.Closed:
		return waitFor(ReasonGateClosed, "its gate is closed: %s", oneLine(gate.Detail)), true
	}
	return nil, true
}
