package rollout_test

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/poolsync/poolsync/rollout"
)

// The safety rules, by their numbers, checked at every write with none of the decision's own logic.
const (
	ruleProtocol  = 0
	ruleOneReboot = 3
	ruleBudget    = 4
	ruleWindows   = 5
	rulePeopleWin = 9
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
		if u.Empty() || i > 0 && u.Starts && !d.Updates[i-1].Starts && w.mode == direct {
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
		if p := w.pool(r.Name); w.mode == alongside && !p.Object.Spec.Paused && r.Hold != rollout.HoldTake &&
			d.State.Pools[p.name].Lent && !d.State.Pools[p.name].Abandoned && w.closed(p) && w.owesReboots(p) {
			w.breach(ruleWindows, "%s is left to the stock controller outside its window", p.name)
		}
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
	if w.mode == alongside && (answers || u.Taints != nil || u.Labels != nil || u.Unschedulable != nil || !w.pool(m.pool).Held) {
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
	if m.State == rollout.StateWorking && w.now.UnixMilli()-m.Move.At < nodeTime.Milliseconds() && m.Move.To == m.DesiredConfig {
		w.breach(ruleOneReboot, "%s is sent to %s in the middle of an update", m.Name, to)
	}
	if disrupts(m.CurrentConfig, to) {
		if !m.mayReboot {
			w.breach(ruleOneReboot, "%s is to reboot twice for one commit", m.Name)
		}
		m.mayReboot = false
		if !back && !state.Abandoned && w.closed(p) {
			w.breach(ruleWindows, "%s starts outside the window", m.Name)
		}
	}
	if p.PausedByPerson || m.personsCordon && m.Done() {
		w.breach(rulePeopleWin, "%s starts although a person paused its pool or cordoned it", m.Name)
	}
	if w.given.Applying || w.mode == alongside && (!p.Object.Spec.Paused || p.Object.Status.ObservedGeneration != p.Object.Generation) {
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
	switch {
	case w.mode == direct:
		w.breach(ruleProtocol, "%s has no hold to %s in direct mode", p.name, hold)
	case hold == rollout.HoldTake && state.Abandoned:
		w.breach(rulePeopleWin, "%s is paused again after a person unpaused it", p.name)
	case hold != rollout.HoldLift:
	case p.PausedByPerson || !p.Held:
		w.breach(rulePeopleWin, "a pause of %s that is not ours is lifted", p.name)
	case w.given.Applying:
		w.breach(ruleOneReboot, "the hold of %s is lifted during an apply", p.name)
	case state.Abandoned || p.Layered:
	case state.Halt != nil:
		w.breach(ruleOneReboot, "the hold of %s is lifted onto a barred target", p.name)
	case w.closed(p) && w.owesReboots(p):
		w.breach(ruleWindows, "the hold of %s is lifted outside its window", p.name)
	}
}
