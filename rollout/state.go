package rollout

import (
	"maps"
	"slices"
	"time"

	"k8s.io/utils/ptr"
)

// State is what rollouts must remember and the cluster's objects cannot show. Its size does not
// depend on the number of nodes. Its methods return a changed copy.
type State struct {
	Pools map[string]PoolState `json:"pools"`
	// Conflicts names some nodes that were reported as matching several pools.
	Conflicts []string `json:"conflicts,omitempty"`
}

// PoolState is the State of one pool.
type PoolState struct {
	// Target is the cleared target: recorded, applied and verified.
	Target    string    `json:"target,omitempty"`
	Commit    string    `json:"commit,omitempty"`
	ClearedAt time.Time `json:"clearedAt,omitzero"`
	// Ours is true when our apply made Target the stock controller's target.
	Ours bool `json:"ours,omitempty"`
	// Good is the last config that the pool ran well, where a rollback goes.
	Good string `json:"good,omitempty"`
	// Failed lists the targets that halted the pool since it was last done.
	Failed []string `json:"failed,omitempty"`
	// Approved lists the names that a person approved.
	Approved []string `json:"approved,omitempty"`
	// Override names the config for which a person set windows and freezes aside.
	Override string `json:"override,omitempty"`
	// NodeTime is how long a node of this pool takes to drain and reboot, once that was seen.
	NodeTime time.Duration `json:"nodeTime,omitempty"`
	// Round counts rollouts: each new target, and each time that a finished pool gets nodes to move.
	Round int `json:"round,omitempty"`
	// Waiting is the reason of a wait that outlasts single nodes, and WaitingSince its start.
	Waiting      string    `json:"waiting,omitempty"`
	WaitingSince time.Time `json:"waitingSince,omitzero"`
	// Noted holds a key for some of the standing troubles that have had their event.
	Noted []string `json:"noted,omitempty"`
	Progress
}

// Progress is the part of a PoolState that starts afresh with each target.
type Progress struct {
	Started   time.Time `json:"started,omitzero"`
	Completed time.Time `json:"completed,omitzero"`
	// Asked is true once people were told that Target awaits approval.
	Asked bool `json:"asked,omitempty"`
	// Landed is when the canaries were all done but not all ready, and SoakFrom when they were both.
	Landed   time.Time `json:"landed,omitzero"`
	SoakFrom time.Time `json:"soakFrom,omitzero"`
	Soaked   bool      `json:"soaked,omitempty"`
	// Proven is true when every node that could move has, and those are most of the pool.
	Proven bool `json:"proven,omitempty"`
	// Origins lists the configs that nodes came from, while there is no Good to send them back to.
	Origins []string `json:"origins,omitempty"`
	// Halt bars Target.
	Halt    *Halt     `json:"halt,omitempty"`
	Retried time.Time `json:"retried,omitzero"`
	// Lent is true once we have unpaused the pool for the stock controller to roll it, and Excused
	// names some nodes that were degraded by then.
	Lent    bool     `json:"lent,omitempty"`
	Excused []string `json:"excused,omitempty"`
	// Abandoned is true when the hold was given up with nodes still to move.
	Abandoned bool `json:"abandoned,omitempty"`
}

// Halt is the failure that stopped a pool.
type Halt struct {
	Node string `json:"node"`
	// Cause continues a sentence that starts with the node's name.
	Cause      string    `json:"cause"`
	At         time.Time `json:"at"`
	RolledBack bool      `json:"rolledBack,omitempty"`
}

// Equal reports whether two PoolStates say the same. It is spelt out because reflection would take
// a tenth of a small decision's time; a test sees to it that no field is missed.
func (p *PoolState) Equal(o *PoolState) bool {
	return p.Target == o.Target && p.Commit == o.Commit && p.ClearedAt.Equal(o.ClearedAt) && p.Ours == o.Ours &&
		p.Good == o.Good && slices.Equal(p.Failed, o.Failed) && slices.Equal(p.Approved, o.Approved) &&
		p.Override == o.Override && p.NodeTime == o.NodeTime && p.Round == o.Round &&
		p.Waiting == o.Waiting && p.WaitingSince.Equal(o.WaitingSince) && slices.Equal(p.Noted, o.Noted) &&
		p.Started.Equal(o.Started) && p.Completed.Equal(o.Completed) && p.Asked == o.Asked &&
		p.Landed.Equal(o.Landed) && p.SoakFrom.Equal(o.SoakFrom) && p.Soaked == o.Soaked && p.Proven == o.Proven &&
		slices.Equal(p.Origins, o.Origins) && ptr.Equal(p.Halt, o.Halt) && p.Retried.Equal(o.Retried) &&
		p.Lent == o.Lent && slices.Equal(p.Excused, o.Excused) && p.Abandoned == o.Abandoned
}

// maxNames bounds each list of configs in a PoolState.
const maxNames = 8

// remember returns names with name in it, less the oldest if they are too many.
func remember(names []string, name string) []string {
	if slices.Contains(names, name) {
		return names
	}
	return append(slices.Clone(names[max(0, len(names)-maxNames+1):]), name)
}

func (s State) with(pool string, change func(*PoolState)) State {
	pools := make(map[string]PoolState, len(s.Pools)+1)
	maps.Copy(pools, s.Pools)
	p := pools[pool]
	change(&p)
	pools[pool] = p
	s.Pools = pools
	return s
}

// Clear records that Sync cleared config as the pool's target. A new target lifts the bar of the
// old one; the same again only updates the commit. Alongside, ours says that our apply caused it.
func (s State) Clear(pool, config, commit string, ours bool, now time.Time) State {
	return s.with(pool, func(p *PoolState) {
		p.Commit = commit
		if p.Target == config {
			return
		}
		if p.Halt != nil {
			p.Failed = remember(p.Failed, p.Target)
		} else if p.Proven {
			p.Good = p.Target
		}
		if p.Override != config {
			p.Override = ""
		}
		p.Approved = slices.DeleteFunc(slices.Clone(p.Approved), func(name string) bool { return name == p.Target })
		if len(p.Approved) == 0 {
			p.Approved = nil
		}
		p.Target, p.Ours, p.ClearedAt = config, ours, now.UTC()
		p.Round++
		p.Waiting, p.WaitingSince, p.Progress = "", time.Time{}, Progress{}
	})
}

// Forget drops a pool that is gone.
func (s State) Forget(pool string) State {
	s.Pools = maps.Clone(s.Pools)
	delete(s.Pools, pool)
	return s
}

// Approve records a person's approval of a rendered name, which need not be cleared yet.
func (s State) Approve(pool, config string) State {
	return s.with(pool, func(p *PoolState) { p.Approved = remember(p.Approved, config) })
}

// Retry lifts the pool's bar, if it has one. Nodes that are still failing get node-timeout anew.
func (s State) Retry(pool string, now time.Time) State {
	if s.Pools[pool].Halt == nil {
		return s
	}
	return s.with(pool, func(p *PoolState) {
		if p.Halt.RolledBack {
			p.Soaked = false
		}
		p.Halt, p.Retried, p.Proven, p.Lent = nil, now.UTC(), false, false
		p.Landed, p.SoakFrom = time.Time{}, time.Time{}
	})
}

// OverrideFor sets windows and freezes aside until the pool runs config, which need not be cleared yet.
func (s State) OverrideFor(pool, config string) State {
	return s.with(pool, func(p *PoolState) { p.Override = config })
}

// Release records that the pool is handed to the stock controller: for its present target, a hold
// that stands is lifted and none is taken again.
func (s State) Release(pool string) State {
	if _, known := s.Pools[pool]; !known {
		return s
	}
	return s.with(pool, func(p *PoolState) { p.Abandoned = true })
}

// Reclaim undoes Release, and a person's override, for a pool that is held for a new target.
func (s State) Reclaim(pool string) State {
	if !s.Pools[pool].Abandoned {
		return s
	}
	return s.with(pool, func(p *PoolState) { p.Abandoned = false })
}

// Needed lists, sorted, the configs that a rollout or a rollback may send a node to.
func (s State) Needed() []string {
	var names []string
	for _, p := range s.Pools {
		names = append(append(names, p.Target, p.Good), p.Origins...)
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
}
