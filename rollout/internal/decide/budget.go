package decide

import (
	"cmp"
	"slices"
	"strings"

	"github.com/poolsync/poolsync/rollout/internal/model"
)

const leaderUnknownNote = "the etcd leader is not known, so it may not go last"

// controlPlaneRoles are the labels of a node that runs etcd.
var controlPlaneRoles = []string{masterRole, controlPlaneRole, "node-role.kubernetes.io/arbiter"}

// quorum is the budget that the master and arbiter pools share.
type quorum struct {
	size int
	// down holds the members that are unavailable, or that this decision starts.
	down []*model.Node
	// moving counts those of them that are under way.
	moving int
}

// limit gives the number of members that may be down.
func (q *quorum) limit() int { return max(1, q.size-(q.size/2+1)) }

func (c *cluster) countQuorum() quorum {
	var q quorum
	for i := range c.pools {
		if p := &c.pools[i]; p.controlPlane() {
			q.size += len(p.nodes)
			q.down = append(q.down, p.down...)
			q.moving += len(p.moving) + len(p.recovering)
		}
	}
	// A master that two custom pools claim is in no pool, and still an etcd member.
	for _, n := range c.outside {
		if slices.ContainsFunc(controlPlaneRoles, n.Labels.Has) {
			if q.size++; !n.Available() {
				q.down = append(q.down, n)
			}
		}
	}
	slices.SortFunc(q.down, model.ByName)
	return q
}

// quorumSpares reports whether a node that counts as down already may be rebooted too. It may be
// a working etcd member yet, so what matters is how many others are gone or about to go.
func (p *pool) quorumSpares(n *model.Node) bool {
	if !p.controlPlane() || !n.Ready {
		return true
	}
	q := &p.c.quorum
	gone := countFunc(q.down, func(other *model.Node) bool {
		atWork := other.CurrentConfig != other.DesiredConfig && !other.Degraded()
		return other != n && (!other.Ready || atWork || p.c.starting(other))
	})
	return gone < q.limit()
}

// capacity gives the number of nodes in service that may start now.
func (p *pool) capacity() int {
	free := p.budget - len(p.down)
	if p.controlPlane() {
		free = min(free, p.c.quorum.limit()-len(p.c.quorum.down)-p.c.otherControlPlane(p).stockMayStart())
	}
	return free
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
	if p == nil || !p.c.Alongside || p.Object.Spec.Paused && p.hold != model.HoldLift {
		return 0
	}
	return min(len(p.candidates), max(0, p.budget-len(p.down)))
}

// choose picks up to most of the candidates, as the budget and the order allow. Others is the
// number of nodes that start with them.
func (p *pool) choose(candidates []*model.Node, most, others int) []*model.Node {
	if most = min(most, p.capacity()); most <= 0 || len(candidates) == 0 {
		return nil
	}
	p.needsLeader = p.controlPlane() && p.c.quorum.size > 1
	first := make([]*model.Node, 0, min(most, len(candidates))+1)
	for _, n := range candidates {
		if len(first) == most && p.c.order(n, first[most-1]) > 0 {
			continue
		}
		at, _ := slices.BinarySearchFunc(first, n, p.c.order)
		first = slices.Insert(first, at, n)
		first = first[:min(len(first), most)]
	}
	// The leader hands over once, to a member that stays up: it starts alone, when all else is done.
	if last := len(first) - 1; p.leads && first[last].Name == p.c.EtcdLeader && last+others+p.c.quorum.moving > 0 {
		return first[:last]
	}
	return first
}

// order says which of two nodes goes first: by zone, then the older. The agent's own node goes
// late, and the etcd leader last.
func (c *cluster) order(a, b *model.Node) int {
	if byRank := cmp.Compare(c.rank(a), c.rank(b)); byRank != 0 {
		return byRank
	}
	if a.Zone != b.Zone {
		return strings.Compare(a.Zone, b.Zone)
	}
	if a.Created != b.Created {
		return cmp.Compare(a.Created, b.Created)
	}
	return model.ByName(a, b)
}

func (c *cluster) rank(n *model.Node) int {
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
	return p.controlPlane() && p.c.EtcdLeader == "" && p.c.quorum.size > 1 && p.driven()
}

// budgetWait says what has used up the budget. It gives nil if that is the rollout itself.
func (p *pool) budgetWait() *model.Wait {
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
	return waitFor(model.ReasonBudget, "maxUnavailable is %d, and %s", p.budget, p.describeDown(p.down))
}

func (p *pool) quorumWait(down []*model.Node) *model.Wait {
	q := &p.c.quorum
	p.passing = q.moving > 0
	cause := p.describeDown(down)
	if other := p.c.otherControlPlane(p); other.stockMayStart() > 0 {
		cause, p.passing = "the stock controller is rolling "+other.name, true
	}
	return waitFor(model.ReasonQuorum, "the control plane can spare %d of %s, and %s", q.limit(), count(q.size, "node"), cause)
}
