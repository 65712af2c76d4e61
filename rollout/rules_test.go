package rollout_test

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/poolsync/poolsync/rollout"
)

// The safety rules, by their numbers, checked at every write with none of the decision's own logic.
const (
	ruleProtocol  = 0
	ruleRecorded  = 1
	ruleOneReboot = 3
	ruleBudget    = 4
	ruleWindows   = 5
	rulePeopleWin = 9
	ruleLostState = 10
	ruleNeverBack = 13
)

func (w *world) breach(rule int, format string, args ...any) {
	w.t.Helper()
	w.broke(rule, fmt.Sprintf(format, args...))
}

func (w *world) allowReboot(pool string) {
	for _, m := range w.nodes {
		m.mayReboot = m.mayReboot || m.pool == pool
	}
}

func (w *world) checkDecision(d *rollout.Decision) {
	for _, p := range w.pools {
		if w.state.Pools[p.name].Halt == nil && d.State.Pools[p.name].Halt != nil {
			w.allowReboot(p.name) // for the way back
		}
	}
	for i, u := range d.Updates {
		afterChore := i > 0 && u.Starts && !d.Updates[i-1].Starts && w.mode == direct
		if u.Empty() || afterChore {
			w.breach(ruleProtocol, "the update of %s is empty, or a start that comes after a chore", u.Name)
		}
	}
	for i := range d.Pools {
		r := &d.Pools[i]
		if r.Wait == nil && (r.Phase == rollout.PhaseWaiting || r.Phase == rollout.PhaseHalted || r.Phase == rollout.PhaseSoaking) && r.Hold == rollout.HoldKeep {
			w.breach(ruleProtocol, "%s is %s and does not say why: %+v", r.Name, r.Phase, d.State.Pools[r.Name])
		}
		if r.Wait != nil && (r.Wait.Reason == "" || r.Wait.Message == "" || strings.Contains(r.Wait.Message, "\n") || strings.HasSuffix(r.Wait.Message, " ")) {
			w.breach(ruleProtocol, "%s waits with %+v", r.Name, r.Wait)
		}
		if p := w.pool(r.Name); w.mode == alongside && !p.Object.Spec.Paused && r.Hold != rollout.HoldTake && !w.exempt(p) {
			w.checkLeftToStock(p, d.State.Pools[p.name])
		}
	}
}

// exempt reports whether a person has released the pool, or it is the control plane in an upgrade.
func (w *world) exempt(p *fakePool) bool {
	target := p.Object.Spec.Configuration.Name
	return p.Mark == rollout.MarkReleased || (isControlPlane(p.name) && slices.ContainsFunc(w.nodes, func(m *machine) bool {
		return m.seenPool == p.name && releaseOf(m.seen.CurrentConfig) != releaseOf(target)
	}))
}

// checkLeftToStock judges a pool that the decision leaves or makes unpaused.
func (w *world) checkLeftToStock(p *fakePool, state rollout.PoolState) {
	target, annotations := p.Object.Spec.Configuration.Name, p.Object.Annotations
	if !w.owesReboots(p) {
		return
	}
	asks := annotations["poolsync.io/approval"] == "reboot" || annotations["poolsync.io/approval"] == "always"
	marked := p.Mark != rollout.MarkNone
	switch {
	case annotations["poolsync.io/guard"] == "false" && !marked:
	case w.closed(p):
		w.breach(ruleWindows, "%s is left to the stock controller outside its window", p.name)
	case asks && !slices.Contains(state.Approved, target) && target != state.Good:
		w.breach(ruleWindows, "%s is left to the stock controller unapproved", p.name)
	case !marked:
	case state.Halt != nil:
		w.breach(ruleOneReboot, "%s is left open onto a barred target", p.name)
	case state.Unconfirmed:
		w.breach(ruleLostState, "%s is left open after the state was lost", p.name)
	case isControlPlane(p.name) && target != state.Target:
	case target != state.Target:
		w.breach(ruleRecorded, "%s is left open onto %s, which is not cleared", p.name, target)
	case w.given.Upgrade != "" && releaseOf(target) != w.given.Upgrade:
		w.breach(ruleOneReboot, "%s is left open just before an upgrade's target", p.name)
	}
}

func (w *world) closed(p *fakePool) bool {
	return p.opens != nil && !p.opens(w.now) && p.overridden != w.state.Pools[p.name].Target
}

// owesReboots reports whether the agent can see a node that the stock controller has yet to reboot.
func (w *world) owesReboots(p *fakePool) bool {
	target := p.Object.Spec.Configuration.Name
	for _, m := range w.nodes {
		if m.seenPool == p.name && m.seen.Joined() && m.seen.DesiredConfig != target && disrupts(m.seen.CurrentConfig, target) {
			return true
		}
	}
	return false
}

func (w *world) checkUpdate(m *machine, u *rollout.NodeUpdate) {
	if u.Unschedulable != nil && !*u.Unschedulable && m.personsCordon {
		w.breach(rulePeopleWin, "a person's cordon of %s is lifted", m.Name)
	}
	_, answers := u.Annotations[rollout.LastAppliedDrainKey]
	if answers && m.WantsDrain() && !m.empty && !w.given.SingleNode {
		w.breach(ruleProtocol, "%s is told that it is drained, and is not", m.Name)
	}
	chore := u.Taints != nil || u.Labels != nil
	if w.mode == alongside && (answers || u.Unschedulable != nil || (chore && !w.pool(m.seenPool).held())) {
		w.breach(ruleProtocol, "%s gets a write that is the stock controller's to make", m.Name)
	}
	if to := u.Annotations[rollout.DesiredConfigKey]; to != nil {
		w.checkStart(m, *to)
	}
}

func (w *world) checkStart(m *machine, to string) {
	p, state := w.pool(m.pool), w.state.Pools[m.pool]
	back := state.Halt != nil
	if back == (to == state.Target) || to == m.DesiredConfig {
		w.breach(ruleOneReboot, "%s is sent to %s; the target is %s, barred: %t", m.Name, to, state.Target, back)
	}
	if back && (p.Object.Annotations["poolsync.io/on-failure"] != "rollback" || releaseOf(to) != releaseOf(state.Target)) {
		w.breach(ruleNeverBack, "%s is sent back to %s", m.Name, to)
	}
	if state.Unconfirmed && !back {
		w.breach(ruleLostState, "%s starts after the state was lost", m.Name)
	}
	if w.mode == alongside && (p.Object.Annotations["poolsync.io/driver"] == "stock" || (!back && to != p.Object.Spec.Configuration.Name)) {
		w.breach(ruleRecorded, "%s is steered to %s, which the stock controller would not do", m.Name, to)
	}
	if m.State == rollout.StateWorking && w.now.UnixMilli()-m.Move.At < nodeTime.Milliseconds() && m.Move.To == m.DesiredConfig {
		w.breach(ruleOneReboot, "%s is sent to %s in the middle of an update", m.Name, to)
	}
	if disrupts(m.CurrentConfig, to) {
		if !m.mayReboot {
			w.breach(ruleOneReboot, "%s is to reboot twice for one commit", m.Name)
		}
		m.mayReboot = false
		if !back && w.closed(p) && !w.exempt(p) {
			w.breach(ruleWindows, "%s starts outside the window", m.Name)
		}
	}
	if p.PausedByPerson || (m.personsCordon && m.Done()) {
		w.breach(rulePeopleWin, "%s starts although a person paused its pool or cordoned it", m.Name)
	}
	pauseSeen := p.Object.Spec.Paused && p.Object.Status.ObservedGeneration == p.Object.Generation
	if w.given.Applying || (w.mode == alongside && !pauseSeen) {
		w.breach(ruleProtocol, "%s starts during an apply, or before the pause has taken hold", m.Name)
	}
	if inService(m.Node) {
		w.checkBudget(m, p)
	}
}

func inService(n *rollout.Node) bool {
	return n.Ready && !n.Cordoned && n.State == rollout.StateDone && n.CurrentConfig == n.DesiredConfig && n.CurrentConfig != ""
}

// checkBudget counts the nodes that are down, as far as the agent can know it.
func (w *world) checkBudget(starting *machine, p *fakePool) {
	size, down, members, membersDown := 0, 1, 0, 1
	for _, m := range w.nodes {
		isDown := 0
		if !inService(m.Node) && !inService(m.seen) {
			isDown = 1
		}
		if m.seenPool == p.name {
			size, down = size+1, down+isDown
		}
		if isControlPlane(m.seenPool) {
			members, membersDown = members+1, membersDown+isDown
		}
		if starting.Name == w.given.EtcdLeader && m != starting && m.seenPool == p.name && inService(m.seen) &&
			m.seen.CurrentConfig == starting.CurrentConfig && w.state.Pools[p.name].Halt == nil {
			w.breach(ruleBudget, "the etcd leader starts before %s", m.Name)
		}
	}
	budget, err := intstr.GetScaledValueFromIntOrPercent(intstr.ValueOrDefault(p.Object.Spec.MaxUnavailable, intstr.FromInt32(1)), size, false)
	if err != nil || down > max(1, budget) {
		w.breach(ruleBudget, "%s makes %d nodes of %s unavailable; the budget is %d", starting.Name, down, p.name, budget)
	}
	if isControlPlane(p.name) && membersDown > max(1, (members-1)/2) {
		w.breach(ruleBudget, "%s makes %d of %d control-plane nodes unavailable", starting.Name, membersDown, members)
	}
}

func isControlPlane(pool string) bool { return pool == "master" || pool == "arbiter" }

func (w *world) checkHold(p *fakePool, hold rollout.Hold) {
	state := w.state.Pools[p.name]
	releaseStands := p.Mark == rollout.MarkReleased && state.ReleasedFor == p.Object.Spec.Configuration.Name && w.owesReboots(p)
	switch {
	case w.mode == direct:
		w.breach(ruleProtocol, "%s has no hold to %s in direct mode", p.name, hold)
	case hold == rollout.HoldTake && releaseStands && !p.PausedByPerson:
		w.breach(rulePeopleWin, "%s is paused again after a person released it", p.name)
	case hold == rollout.HoldTake || !p.Object.Spec.Paused:
	case !p.held() && !p.PausedByPerson, p.PausedByPerson && hold == rollout.HoldOpen:
		w.breach(rulePeopleWin, "a pause of %s that is not ours is lifted", p.name)
	case p.PausedByPerson || w.exempt(p):
	case w.given.Applying:
		w.breach(ruleOneReboot, "the hold of %s is lifted during an apply", p.name)
	default:
		w.checkLeftToStock(p, state)
	}
}
