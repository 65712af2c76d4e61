package rollout

import (
	"maps"
	"slices"
	"strings"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
)

// cluster is one decision in the making.
type cluster struct {
	*Observation
	// pools is sorted by name, and outside holds the nodes that are in none.
	pools   []pool
	outside []*Node
	quorum  quorum
	// costs holds the answers of Price. Most nodes of a pool ask what the one before did.
	costs    map[[2]string]Cost
	lastCost pricedMove
	// patched finds a node's entry in out.Updates, and chores counts those that are not urgent.
	patched map[*Node]int
	chores  int
	out     Decision
	// copiedPools is true once out.State.Pools is no longer the caller's map.
	copiedPools bool
}

// Next decides what to do now. With nothing to do it asks for no write of any kind.
func Next(o Observation) Decision { return decide(&o, true) }

// nextInForecast is Next for a forecast: it starts the same nodes, and leaves out drains, taints and status.
func nextInForecast(o *Observation) Decision { return decide(o, false) }

// decide makes the decision. Keeping house is the stock controller's work that it is not there to do, or skips.
func decide(o *Observation, keepHouse bool) Decision {
	c := newCluster(o)
	for i := range c.pools {
		p := &c.pools[i]
		p.survey()
		p.followMarks()
		p.noticeBreach()
		p.judge()
		p.advance()
	}
	c.quorum = c.countQuorum()
	// The etcd leader's pool acts last, to see whether the rest of the control plane moves.
	for _, leading := range []bool{false, true} {
		for i := range c.pools {
			if p := &c.pools[i]; p.leads == leading {
				p.act()
			}
		}
	}
	if keepHouse && !c.Alongside {
		c.serveRequests()
	}
	if keepHouse {
		c.tidyNodes()
	}
	for i := range c.pools {
		c.pools[i].explain()
	}
	c.noticeConflicts()
	c.out.Pools = make([]PoolReport, len(c.pools))
	for i := range c.pools {
		p := &c.pools[i]
		p.noticeTroubles()
		c.out.Pools[i] = p.report()
		if keepHouse && !c.Alongside {
			c.out.Pools[i].Status = nextPoolStatus(p.Object, p.nodes, c.Now)
		}
		c.keep(p)
	}
	return c.out
}

func newCluster(o *Observation) *cluster {
	o.Now = o.Now.UTC()
	c := &cluster{Observation: o, pools: make([]pool, len(o.Pools))}
	c.out.State = o.State
	c.out.Memory = &Memory{Pools: make(map[string]PoolMemory, len(o.Pools))}
	observed := slices.Clone(o.Pools)
	slices.SortFunc(observed, func(a, b LivePool) int { return strings.Compare(a.Object.Name, b.Object.Name) })
	objects := make([]*mcfgv1.MachineConfigPool, len(observed))
	for i := range observed {
		objects[i] = observed[i].Object
	}
	var known *Homes
	moving := 0
	if o.Memory != nil {
		known, moving = o.Memory.Homes, len(o.Memory.Moving)
	}
	c.out.Memory.Moving = make(map[string]Journey, moving)
	assigned := assignHomes(o.Nodes, objects, known)
	c.outside, c.out.Conflicts, c.out.Memory.Homes = assigned.Outside, assigned.Conflicts, assigned.Homes
	for i := range observed {
		c.pools[i].init(c, observed[i], assigned.Members[i])
	}
	return c
}

// pool finds a pool by name, or gives nil.
func (c *cluster) pool(name string) *pool {
	for i := range c.pools {
		if c.pools[i].name == name {
			return &c.pools[i]
		}
	}
	return nil
}

// keep hands on what the pool has to remember.
func (c *cluster) keep(p *pool) {
	c.out.Memory.Pools[p.name] = p.memory
	if p.state.Equal(&p.stored) {
		return
	}
	if !c.copiedPools {
		c.out.State.Pools, c.copiedPools = make(map[string]PoolState, len(c.pools)), true
		maps.Copy(c.out.State.Pools, c.State.Pools)
	}
	c.out.State.Pools[p.name], c.out.StateChanged = p.state, true
}

// disrupts reports whether a move between two configs drains or reboots.
func (c *cluster) disrupts(from, to string) bool { return c.price(from, to).Disrupts }

func (c *cluster) price(from, to string) Cost {
	if from == to || c.Price == nil {
		return Cost{Disrupts: from != to}
	}
	if last := &c.lastCost; last.from == from && last.to == to {
		return last.Cost
	}
	answer, asked := c.costs[[2]string{from, to}]
	if !asked {
		if c.costs == nil {
			c.costs = map[[2]string]Cost{}
		}
		answer = c.Price(from, to)
		c.costs[[2]string{from, to}] = answer
	}
	c.lastCost = pricedMove{from, to, answer}
	return answer
}

type pricedMove struct {
	from, to string
	Cost
}

// wake asks for another decision at t, if that is still to come.
func (c *cluster) wake(t time.Time) {
	if t.After(c.Now) && (c.out.WakeAt.IsZero() || t.Before(c.out.WakeAt)) {
		c.out.WakeAt = t
	}
}
