package rollout

import (
	"fmt"
	"slices"
	"time"
)

// judge halts the pool if a node has failed on the target.
func (p *pool) judge() {
	if p.state.Halt != nil || !p.driven() && !p.lent() {
		return
	}
	n, cause := p.firstFailure()
	if n == nil {
		return
	}
	p.state.Halt = &Halt{Node: n.Name, Cause: cause, At: p.c.Now}
	next := "no other node starts"
	if p.rollsBack() {
		next = "the nodes that moved go back"
	}
	p.event(EventHalted, true, "", "%s is barred: node %s %s; %s", p.state.Target, n.Name, cause, next)
}

func (p *pool) firstFailure() (*Node, string) {
	for _, n := range p.failing {
		if p.failedOnTarget(n) {
			return n, p.trouble(n)
		}
	}
	if p.onTrial() && p.tried > 0 {
		for _, n := range p.down {
			if cause := p.trialFailure(n); cause != "" {
				return n, cause
			}
		}
	}
	slices.SortFunc(p.recovering, ByName)
	for _, n := range p.recovering {
		deadline := later(p.deadline(n), time.Unix(n.ReadyChanged, 0).Add(p.policy.NodeTimeout))
		if !p.c.Now.Before(deadline) {
			return n, "was not ready within " + brief(p.policy.NodeTimeout) + " of its update"
		}
		p.c.wake(deadline)
	}
	return nil, ""
}

func (p *pool) failedOnTarget(n *Node) bool {
	if p.lent() {
		return n.DesiredConfig == p.state.Target && n.CurrentConfig != p.state.Target && p.hasOwnError(n) &&
			!slices.Contains(p.state.Excused, n.Name)
	}
	if !p.answers(n) {
		return false
	}
	// Being overdue tells nothing of a node that has arrived since, or that was down when it was sent
	// and never took the target up.
	tookItUp := n.Move.Fault == "" || requested(n, DrainPrefix)
	return p.hasOwnError(n) || tookItUp && (n.CurrentConfig != n.DesiredConfig || n.Degraded())
}

// trialFailure says how a canary that had arrived failed to stay healthy, or gives "".
func (p *pool) trialFailure(n *Node) string {
	switch {
	case !p.answers(n):
	case p.isDrifted(n):
		return p.trouble(n)
	case n.Ready || !n.Done():
	case !p.state.SoakFrom.IsZero():
		return "turned NotReady during the soak"
	case !p.state.Landed.IsZero() && !p.c.Now.Before(p.state.Landed.Add(p.policy.Soak)):
		return "was NotReady throughout the soak"
	}
	return ""
}

// trouble says what is wrong with a failing node, to follow its name.
func (p *pool) trouble(n *Node) string {
	switch {
	case n.State == StateUnreconcilable:
		return fmt.Sprintf("refused the change (%s)", n.Complaint())
	case n.Degraded():
		return fmt.Sprintf("is degraded (%s)", n.Complaint())
	}
	return "did not finish within " + brief(p.policy.NodeTimeout)
}

// remedy says what a person must do for a failing node that no config of ours can heal.
func (p *pool) remedy(n *Node) string {
	switch {
	case n.WantsDrain():
		return "a drain cannot be cancelled, so let it finish"
	case !n.Ready:
		return "its daemon cannot act: restart or replace the machine"
	case n.DesiredConfig != p.state.Target && p.stockDriven():
		return fmt.Sprintf("the stock controller may not send it on: set its annotation %s to %s", DesiredConfigKey, p.state.Target)
	case p.cordonInTheWay(n):
		return "the stock controller would lift its cordon, which is not ours: uncordon it"
	case n.Degraded():
		return "mend the cause on the node, or create /run/machine-config-daemon-force there to have it rewritten and rebooted"
	}
	return "read the log of its machine-config-daemon pod, and restart that or the machine"
}
