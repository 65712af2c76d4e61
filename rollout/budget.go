package rollout

import (
	"cmp"
	"slices"
	"strings"
)

const leaderUnknownNote = "the etcd leader is not known, so it may not go last"

// capacity gives the number of nodes in service that may start now.
func (p *pool) capacity() int {
	free := p.budget - len(p.down)
	if p.controlPlane() {
		free = min(free, p.c.quorum.limit()-len(p.c.quorum.down)-p.c.otherControlPlane(p).stockMayStart())
	}
	return free
}

// choose picks up to most of the candidates, as the budget and the order allow. Others is the
// number of nodes that start with them.
func (p *pool) choose(candidates []*Node, most, others int) []*Node {
	most = min(most, p.capacity())
	if most <= 0 || len(candidates) == 0 {
		return nil
	}
	p.needsLeader = p.controlPlane() && p.c.quorum.size > 1
	first := make([]*Node, 0, min(most, len(candidates))+1)
	for _, n := range candidates {
		if len(first) == most && p.c.order(n, first[most-1]) > 0 {
			continue
		}
		at, _ := slices.BinarySearchFunc(first, n, p.c.order)
		first = slices.Insert(first, at, n)
		first = first[:min(len(first), most)]
	}
	// The leader hands over once, to a member that stays up: it starts alone, when all else is done.
	if last := len(first) - 1; p.leads && first[last].Name == p.c.EtcdLeader && last+others+len(p.c.quorum.moving) > 0 {
		return first[:last]
	}
	return first
}

// order says which of two nodes goes first: by zone, then the older. The agent's own node goes
// late, and the etcd leader last.
func (c *cluster) order(a, b *Node) int {
	if byRank := cmp.Compare(c.rank(a), c.rank(b)); byRank != 0 {
		return byRank
	}
	if a.Zone != b.Zone {
		return strings.Compare(a.Zone, b.Zone)
	}
	if a.Created != b.Created {
		return cmp.Compare(a.Created, b.Created)
	}
	return ByName(a, b)
}

func (c *cluster) rank(n *Node) int {
	switch {
	case n.Name == c.EtcdLeader:
		return 3
	case n.Name == c.OwnNode:
		return 2
	case n.Zone == "":
		return 1
	}
	return 0
}

func (p *pool) leaderUnknown() bool {
	return p.controlPlane() && p.c.EtcdLeader == "" && p.c.quorum.size > 1 && p.control == Steered
}

// budgetWait says what has used up the budget. It gives nil if that is the rollout itself.
func (p *pool) budgetWait() *Wait {
	q := &p.c.quorum
	switch {
	case len(p.moving)+len(p.recovering) > 0:
		return nil
	case p.controlPlane() && len(p.down) < p.budget:
		return p.quorumWait(q.down)
	case len(p.failing) > 0:
		return p.stuckWait()
	}
	p.passing = p.expectsJoiners()
	return waitFor(ReasonBudget, "maxUnavailable is %d, and %s", p.budget, p.describeDown(p.down))
}
