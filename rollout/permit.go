package rollout

import (
	"slices"
	"strings"
	"time"

	"github.com/poolsync/poolsync/rollout/policy"
)

// standstill says why we may send no node of the pool anywhere, forward or back.
func (p *pool) standstill() *Wait {
	pausedInDirectMode := !p.c.Alongside && p.Object.Spec.Paused && p.Mark != MarkHeld
	switch {
	case p.stopped() || pausedInDirectMode:
		return p.stopWait()
	case p.c.Alongside && !p.held():
		p.passing = true
		return waitFor(ReasonHoldPending, "the pool is being paused")
	}
	if w := p.passingWait(); w != nil {
		return w
	}
	if p.c.Unattended {
		return unattendedWait()
	}
	return p.clusterWait()
}

func unattendedWait() *Wait { return waitFor(ReasonApplying, "no agent is there to watch a node") }

func (p *pool) stopWait() *Wait {
	switch {
	case p.PausedByOperator != "":
		p.passing = true
		return waitFor(ReasonOperatorPause, "%s has paused the pool for work of its own", p.PausedByOperator)
	case p.policy.Paused:
		return waitFor(ReasonPaused, "paused by the annotation %s; to go on, remove it or run: poolsync resume %s", policy.PausedKey, p.name)
	}
	return waitFor(ReasonPaused, "paused by a person; to go on: poolsync resume %s", p.name)
}

// passingWait says what has to settle before a node starts or a hold is lifted.
func (p *pool) passingWait() *Wait {
	var w *Wait
	switch {
	case p.c.Applying:
		w = waitFor(ReasonApplying, "a commit is being applied")
	case p.PolicyChanged:
		// It may be drift, which is about to be undone.
		w = waitFor(ReasonApplying, "its policy was edited on the cluster; the next sync looks into it")
	case p.c.Alongside && p.pauseUnseen():
		// A pass of the stock controller that began before the pause may still be sending nodes.
		w = waitFor(ReasonHoldPending, "the stock controller has yet to take note of the pool's last change")
	}
	// An open pool rolls on meanwhile.
	if w != nil && (p.Object.Spec.Paused || !p.c.Alongside) {
		p.passing = true
	}
	return w
}

func (p *pool) pauseUnseen() bool { return p.Object.Status.ObservedGeneration < p.Object.Generation }

// clusterWait says what, outside the pool, makes this a bad time for any of its nodes to move.
func (p *pool) clusterWait() *Wait {
	c := p.c
	switch {
	case c.Upgrade != "" && c.ReleaseOf(p.state.Target) != c.Upgrade:
		return waitFor(ReasonUpgrade, "the upgrade to %s is about to give it a new target, and one reboot will do for both", c.Upgrade)
	case c.CommitAwaitsUpgrade && !p.required():
		return waitFor(ReasonUpgrade, "a commit is applied when the upgrade has ended, and one reboot will do for both")
	case c.DisruptionPolicyStale:
		p.passing = true
		return waitFor(ReasonDisruptionPolicy, "the operator has yet to copy the node disruption policy to the status of MachineConfiguration/cluster")
	}
	return nil
}

// checkedOnceQuiet ends the message of a wait that follows every change by another tool, and is no fault.
const checkedOnceQuiet = "as with any change, poolsync checks it once the cluster is quiet"

// targetWait says why no node may go forward to the target for now.
func (p *pool) targetWait() *Wait {
	stock := p.stockTarget()
	switch {
	case p.Blocked != nil:
		return p.blocked()
	case p.c.Alongside && stock != p.state.Target:
		return waitFor(ReasonStockTarget, "the stock controller has rendered %s; %s", stock, checkedOnceQuiet)
	case p.InputChanged || p.Expected != "":
		p.passing = true
		return waitFor(ReasonStockTarget, "something that goes into its render has changed; %s", checkedOnceQuiet)
	case p.commitIsDue():
		p.passing = true
		p.c.wake(p.CommitDue.Add(patienceForCommit))
		return waitFor(ReasonApplying, "a commit that waited for the control plane is about to be applied, and one reboot will do for both")
	case p.state.Unconfirmed:
		return waitFor(ReasonStateLost, "poolsync's state was lost, so it cannot tell whether %s has failed before; to go on: poolsync resume %s", p.state.Target, p.name)
	}
	refuses := func(n *Node) bool { return p.c.price(n.CurrentConfig, p.state.Target).Refused }
	if i := slices.IndexFunc(p.candidates, refuses); i >= 0 && p.state.Override != p.state.Target {
		return waitFor(ReasonRefused, "node %s would refuse %s and turn degraded; change that, or try all the same: poolsync resume %s --now",
			p.candidates[i].Name, p.state.Target, p.name)
	}
	return nil
}

// patienceForCommit is how long a sync may take to begin with a commit that is due.
const patienceForCommit = 2 * time.Minute

// commitIsDue keeps a pool whose window opens with the control plane's from starting a moment before
// the commit that waited for that window is applied.
func (p *pool) commitIsDue() bool {
	return !p.c.Now.Before(p.CommitDue) && p.c.Now.Before(p.CommitDue.Add(patienceForCommit))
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
	if w := p.upstreamWait(p.targetPromotion()); w != nil {
		return w
	}
	if p.AwaitsTuning && disrupts {
		return p.tuningWait()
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
		nodeTime = policy.AssumedNodeTime
		if calendar.Longest() > 0 {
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
