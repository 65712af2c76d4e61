package plan

import (
	"slices"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"

	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/render/diff"
	"github.com/poolsync/poolsync/rollout"
)

// Move is a pool whose nodes get another target.
type Move struct {
	Pool, From, To string
	Action         diff.Action
	Summary        string
	Nodes          int
	// Origin is of what is new since the last cleared target, and Harmless says that some of that
	// needs no drain although the move does.
	Origin   rollout.Origin
	Harmless bool
}

func (m *maker) findMoves() {
	for _, pool := range m.plan.Result.Pools {
		name := pool.Object.Name
		if slices.Contains(m.view.Layered, name) {
			m.note("Pool %s uses on-cluster layering, so the stock controller moves all its nodes: no canary, soak or rollback applies.", name)
		}
		if move := m.move(pool); m.isNews(move) {
			move = m.priced(move, pool)
			move.Origin = m.originOf(pool)
			move.Harmless = m.bringsHarmless(move, pool)
			m.plan.Moves = append(m.plan.Moves, move)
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
	mismatch, differs := m.view.State.Mismatches[move.Pool]
	switch {
	case m.view.Pool(move.Pool) == nil:
		return true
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
		move.Summary = "the stock render"
		if stock, _ := m.view.Config(move.To); stock != nil {
			move.Action = diff.Price(current, stock, m.daemon(pool)).Action
		}
	case move.From == move.To && move.Nodes > 0:
		move.Summary = "the config that the pool had before"
	default:
		difference := m.price(current, pool)
		move.Action, move.Summary = difference.Action, difference.Summary()
	}
	return move
}

func (m *maker) price(from *mcfgv1.MachineConfig, pool *render.PoolRender) *diff.Difference {
	return diff.Price(from, pool.Rendered, m.daemon(pool))
}

func (m *maker) daemon(pool *render.PoolRender) diff.Daemon {
	daemon := diff.DaemonOf(m.plan.Result)
	daemon.Layered = slices.Contains(m.view.Layered, pool.Object.Name)
	return daemon
}

// Move gives the move of a pool, which is zero if it has none.
func (p *Plan) Move(pool string) Move {
	if at := slices.IndexFunc(p.Moves, func(move Move) bool { return move.Pool == pool }); at >= 0 {
		return p.Moves[at]
	}
	return Move{}
}
