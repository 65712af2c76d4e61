package rollout

import (
	"slices"
	"time"

	"github.com/poolsync/poolsync/internal/mco"
)

// census sorts a pool's nodes by where they stand.
type census struct {
	// updated counts the nodes whose current and desired config are the target, with no work left.
	updated int
	// candidates are in service on another config. The unfit are on another config too, and
	// cordoned, not ready or drifted.
	candidates, unfit []*Node
	// moving nodes are under way. The failing were, and are degraded or overdue.
	moving, failing []*Node
	// joining nodes have no config yet. The foreign need an update that only the stock controller gives.
	joining, foreign []*Node
	// Each node is in exactly one of the above. The rest overlap with them.

	// down holds all that count against the budget.
	down    []*Node
	drifted []*Node
	// recovering nodes are not ready, although we updated them just now or they are on trial.
	recovering []*Node
	// tried counts the nodes that answer for the target, and triedDone those of them that are done.
	tried, triedDone int
	// lastReady is the latest Unix time at which one of those turned ready.
	lastReady int64
	// leads is true when the etcd leader is in the pool.
	leads bool
}

func (p *pool) survey() {
	for _, n := range p.nodes {
		resting := n.Done() && !n.Requesting()
		if !resting || !n.Ready || n.Cordoned {
			p.down = append(p.down, n)
		}
		switch {
		case !n.Joined():
			p.joining = append(p.joining, n)
		case resting:
			p.arrived(n)
			p.surveyResting(n)
		case p.isDrifted(n):
			p.drifted = append(p.drifted, n)
			p.surveyResting(n)
		default:
			p.surveyBusy(n)
		}
	}
	p.leads = p.controlPlane() && slices.ContainsFunc(p.nodes, func(n *Node) bool { return n.Name == p.c.EtcdLeader })
	for _, nodes := range [...][]*Node{p.unfit, p.moving, p.failing, p.joining, p.down, p.drifted} {
		slices.SortFunc(nodes, ByName)
	}
}

func (p *pool) surveyResting(n *Node) {
	switch {
	case n.CurrentConfig == p.state.Target:
		p.updated++
		if !p.answers(n) {
			return
		}
		p.tried++
		p.triedDone++
		p.lastReady = max(p.lastReady, n.ReadyChanged)
		if p.downSinceUpdate(n) || (!n.Ready && p.onTrial()) {
			p.recovering = append(p.recovering, n)
		}
	case n.Layered || p.c.bootPool(n, p) != nil:
		p.foreign = append(p.foreign, n)
	case n.Ready && !n.Cordoned && !n.Degraded():
		if p.candidates == nil {
			p.candidates = make([]*Node, 0, len(p.nodes)-p.updated)
		}
		p.candidates = append(p.candidates, n)
	default:
		p.unfit = append(p.unfit, n)
	}
}

func (p *pool) surveyBusy(n *Node) {
	failing := p.hasOwnError(n) || p.overdue(n)
	p.travels(n, failing)
	if failing {
		p.failing = append(p.failing, n)
		return
	}
	p.moving = append(p.moving, n)
	p.c.wake(p.busyDeadline(n))
	if p.answers(n) {
		p.tried++
	}
}

// answers reports whether what happens to a node tells about the target: this very rollout sent it
// there, and it was not broken already.
func (p *pool) answers(n *Node) bool {
	switch {
	case !p.state.Completed.IsZero():
		return false
	case p.sentByStock(n):
		// Without a note, a node that has arrived can be told from one that joined only while all are on trial.
		onItsWay := n.CurrentConfig != n.DesiredConfig
		return (onItsWay || (p.state.Opened && p.onTrial())) && !slices.Contains(p.state.Excused, n.Name)
	}
	return n.Move.Round == p.state.Round && n.Move.To == p.state.Target && sentByUs(n) && !n.Move.Blameless
}

// downSinceUpdate reports whether a node is not ready, and has not been since we last moved it or
// soon after.
func (p *pool) downSinceUpdate(n *Node) bool {
	return !n.Ready && sentByUs(n) && n.ReadyChanged <= p.deadline(n).Unix()
}

// isDrifted tells a node whose disk was changed from one that is on its way back after an error.
// Both are degraded with current equal to desired.
func (p *pool) isDrifted(n *Node) bool {
	return n.CurrentConfig == n.DesiredConfig && p.hasOwnError(n) && !inHandshake(n)
}

// hasOwnError reports whether the node is degraded by an error that its present move has to answer for.
func (p *pool) hasOwnError(n *Node) bool {
	if !n.Degraded() || n.TiredOfDrain() {
		return false
	}
	journey, _ := p.c.journey(n)
	switch {
	case p.answers(n) && journey.overcame(n):
		return false
	case n.CurrentConfig != n.DesiredConfig && requested(n, UncordonPrefix):
		// The update is applied. The daemon only tired of waiting for its uncordon, and tries again.
		return false
	case !sentByUs(n):
		return true
	case p.answers(n) && n.Move.At < p.state.Retried.UnixMilli():
		return false
	}
	return n.Move.Fault != n.Fault()
}

// deadline gives the end of node-timeout, which runs from a node's start or the last request served.
func (p *pool) deadline(n *Node) time.Time {
	from := p.c.Now
	if sentByUs(n) {
		from = time.UnixMilli(max(n.Move.At, n.Served))
	} else if journey, seen := p.c.journey(n); seen && !journey.Asking && journey.To == n.DesiredConfig {
		from = later(journey.Started, journey.Served)
	}
	return later(from, p.state.Retried).Add(p.policy.NodeTimeout).UTC()
}

// busyDeadline is the deadline of a node under way, or zero while its clock does not run.
func (p *pool) busyDeadline(n *Node) time.Time {
	if n.Requesting() || p.needsStamp(n) {
		return time.Time{}
	}
	return p.deadline(n)
}

func (p *pool) overdue(n *Node) bool {
	deadline := p.busyDeadline(n)
	return !deadline.IsZero() && !p.c.Now.Before(deadline)
}

// needsStamp reports whether the stock controller has drained a node of ours and we have not yet
// noted when. If we missed the whole drain, the uncordon stands in for it, but only when it matters.
func (p *pool) needsStamp(n *Node) bool {
	unstamped := sentByUs(n) && n.Served == 0
	updating := n.CurrentConfig != n.DesiredConfig && !n.Requesting()
	if !p.c.Alongside || !unstamped || !updating || !p.maySteer() {
		return false
	}
	return requested(n, DrainPrefix) || (requested(n, UncordonPrefix) && !p.c.Now.Before(p.deadline(n)))
}

// bootPool gives the custom pool whose config a new worker booted with and whose labels it still
// lacks, or nil. Such a node needs those labels and no update.
func (c *cluster) bootPool(n *Node, in *pool) *pool {
	if !n.AsBooted || in.name != mco.WorkerPool {
		return nil
	}
	name := owner(n.CurrentConfig)
	if !isCustom(name) {
		return nil
	}
	owner := c.pool(name)
	if owner == nil || n.Created <= owner.Object.CreationTimestamp.Unix() {
		return nil
	}
	if selector := owner.Object.Spec.NodeSelector; selector == nil || len(selector.MatchLabels) == 0 {
		return nil
	}
	return owner
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
