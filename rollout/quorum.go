package rollout

import "slices"

// controlPlaneRoles are the labels of a node that runs etcd.
var controlPlaneRoles = []string{masterRole, controlPlaneRole, "node-role.kubernetes.io/arbiter"}

// quorum is the budget that the master and arbiter pools share.
type quorum struct {
	size int
	// down holds the members that are unavailable, or that this decision starts.
	down []*Node
	// moving holds those of them that are under way.
	moving []*Node
}

// limit gives the number of members that may be down.
func (q *quorum) limit() int { return max(1, q.size-(q.size/2+1)) }

// endangeredBy reports whether the stock controller could break the quorum by rolling one of its
// pools. It uses all of that pool's budget, and knows of no member outside it.
func (q *quorum) endangeredBy(budget, poolSize int) bool {
	return poolSize > 0 && (min(budget, poolSize) > q.limit() || q.size > poolSize)
}

func (p *pool) quorumAtRisk() bool {
	return p.controlPlane() && p.c.quorum.endangeredBy(p.budget, len(p.nodes))
}

func (c *cluster) countQuorum() quorum {
	var q quorum
	for i := range c.pools {
		if p := &c.pools[i]; p.controlPlane() {
			q.size += len(p.nodes)
			q.down = append(q.down, p.down...)
			q.moving = slices.Concat(q.moving, p.moving, p.recovering)
		}
	}
	// A master that two custom pools claim is in no pool, and still an etcd member.
	for _, n := range c.outside {
		if slices.ContainsFunc(controlPlaneRoles, n.Labels.Has) {
			q.size++
			if !n.Available() {
				q.down = append(q.down, n)
			}
		}
	}
	slices.SortFunc(q.down, ByName)
	return q
}

// A member that counts as down may be a working etcd member yet. So before one of those is rebooted,
// what matters is how many others are gone or about to go.

// atWork reports whether a member's update may reboot it at any time. Being degraded does not rule
// that out: the daemon leaves an old error standing until it succeeds.
func (q *quorum) atWork(n *Node) bool {
	return slices.Contains(q.moving, n) || n.WantsDrain() || (n.CurrentConfig != n.DesiredConfig && !n.Degraded())
}

// quorumSpares reports whether a node that is down may be sent to another config, beside those
// that are chosen and not yet sent.
func (p *pool) quorumSpares(n *Node, chosen ...*Node) bool {
	if !p.controlPlane() || !n.Ready {
		return true
	}
	q := &p.c.quorum
	gone := countFunc(q.down, func(other *Node) bool {
		return other != n && (!other.Ready || q.atWork(other) || slices.Contains(chosen, other))
	})
	return gone < q.limit()
}

// forbidDrain gives the members for whose sake a node's drain must wait, or nil. Others may have
// failed since it was sent, and whoever else sets desiredConfig has checked no quorum.
func (q *quorum) forbidDrain(n *Node) []*Node {
	if !n.Ready || !n.WantsDrain() || !slices.Contains(q.down, n) {
		return nil
	}
	gone := filter(q.down, func(other *Node) bool {
		if other.Ready && other.WantsDrain() {
			return drainsBefore(other, n)
		}
		// A node that reboots stays Ready until its heartbeats are missed.
		drained := inHandshake(other) && !other.Requesting()
		return !other.Ready || (drained && q.atWork(other))
	})
	if len(gone) < q.limit() {
		return nil
	}
	return gone
}

// drainsBefore orders the members that ask for a drain. One that has begun keeps its turn.
func drainsBefore(a, b *Node) bool {
	if a.Cordoned != b.Cordoned {
		return a.Cordoned
	}
	return a.Name < b.Name
}

// otherControlPlane gives the pool that shares a quorum with this one, or nil.
func (c *cluster) otherControlPlane(than *pool) *pool {
	for i := range c.pools {
		if p := &c.pools[i]; p != than && p.controlPlane() {
			return p
		}
	}
	return nil
}

// stockMayStart gives the number of the pool's nodes that the stock controller is free to start at
// any moment. The pool may be nil.
func (p *pool) stockMayStart() int {
	if p == nil || !p.c.Alongside {
		return 0
	}
	if p.Object.Spec.Paused && p.hold != HoldOpen && p.hold != HoldLift {
		return 0
	}
	return min(len(p.candidates), max(0, p.budget-len(p.down)))
}

// stockQuorumWait guards the limit that the stock controller does not know: it will use all of
// maxUnavailable, whatever else of the control plane is down.
func (p *pool) stockQuorumWait() *Wait {
	q := &p.c.quorum
	if budget := min(p.budget, len(p.nodes)); budget > q.limit() {
		return waitFor(ReasonQuorum, "the stock controller would take down %d nodes at once, and the control plane can spare %d: lower maxUnavailable", budget, q.limit())
	}
	others := filter(q.down, func(n *Node) bool { return !slices.Contains(p.nodes, n) })
	taken := len(others)
	if p.held() {
		taken += p.c.otherControlPlane(p).stockMayStart()
	}
	if taken+min(p.budget, len(p.nodes)) > q.limit() {
		return p.quorumWait(others)
	}
	return nil
}

func (p *pool) quorumWait(down []*Node) *Wait {
	q := &p.c.quorum
	p.passing = len(q.moving) > 0
	cause := p.describeDown(down)
	if other := p.c.otherControlPlane(p); other.stockMayStart() > 0 {
		cause, p.passing = "the stock controller is rolling "+other.name, true
	}
	return waitFor(ReasonQuorum, "the control plane can spare %d of %s, and %s", q.limit(), count(q.size, "node"), cause)
}
