package plan

import (
	"slices"

	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/render/diff"
)

// Move is a pool whose nodes get another target.
type Move struct {
	Pool, From, To string
	Action         diff.Action
	Summary        string
	Nodes          int
}

func (m *maker) findMoves() {
	for _, pool := range m.plan.Result.Pools {
		name := pool.Object.Name
		if slices.Contains(m.view.Layered, name) {
			m.note("Pool %s uses on-cluster layering, so it is left to the stock controller: no hold, window or canary applies.", name)
		}
		if move := m.move(pool); m.isNews(move) {
			m.plan.Moves = append(m.plan.Moves, m.priced(move, pool))
		}
	}
	for _, name := range m.plan.Retiring {
		m.note("Pool %s has left Git. It stays, with what serves it alone, until its nodes are relabelled and have moved.", name)
	}
}

func (m *maker) move(pool *render.PoolRender) Move {
	name := pool.Object.Name
	return Move{Pool: name, To: m.plan.Targets[name], Nodes: m.moving(name, m.plan.Targets[name])}
}

// moving counts the nodes of a pool that have joined, and are not bound for the config.
func (m *maker) moving(pool, config string) int {
	count := 0
	for _, node := range m.members[pool] {
		if node.Joined() && node.DesiredConfig != config {
			count++
		}
	}
	return count
}

// isNews says whether the plan changes where a pool's nodes go, or when.
func (m *maker) isNews(move Move) bool {
	live := m.view.Pool(move.Pool)
	mismatch, differs := m.view.State.Mismatches[move.Pool]
	switch {
	case live == nil:
		return true
	case m.Purpose == HandingBack:
		// Even with its target unchanged, the end of our hold sets the nodes off.
		return move.Nodes > 0 && len(live.PausedBy) == 0 && (live.Held() || live.Spec.Configuration.Name != move.To)
	case differs && !mismatch.Approved && m.plan.Same, m.plan.First && move.Nodes == 0:
		return false
	}
	return m.view.State.Rollout.Pools[move.Pool].Target != move.To
}

// priced compares a pool's new render with what its nodes run. What it cannot compare counts as a reboot.
func (m *maker) priced(move Move, pool *render.PoolRender) Move {
	move.Action = diff.Reboot
	current := m.plan.Facts.Current[move.Pool]
	if current == nil {
		move.Summary = "a new pool"
		return move
	}
	move.From = current.Name
	switch {
	case move.To != pool.Rendered.Name:
		move.Summary = "the approved stock render"
	case move.From == move.To && move.Nodes > 0:
		move.Summary = "the config that the pool had before"
	default:
		move.Summary = "a change of unknown cost"
		if difference, err := diff.Compare(current, pool.Rendered, m.plan.Result.Objects); err == nil {
			move.Action, move.Summary = difference.Action, difference.Summary()
		}
	}
	return move
}
