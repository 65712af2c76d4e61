package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/poolsync/poolsync/agent/state"
	"github.com/poolsync/poolsync/agent/state/cluster"
	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/rollout"
)

// maxListed bounds the objects that one message names.
const maxListed = 20

// guard gives the problem, if any, that keeps a good commit out.
func (m *maker) guard() *state.Problem {
	if m.Purpose != Newest {
		return nil
	}
	if m.view == nil {
		// All others ask what only the cluster knows.
		return m.unconfirmedPrune()
	}
	for _, guard := range []func() *state.Problem{
		m.rejectedBefore, m.conflicts, m.unconfirmedPrune, m.unadopted, m.upgradeFirst, m.controlPlaneWait,
	} {
		if problem := guard(); problem != nil {
			return problem
		}
	}
	return nil
}

func (m *maker) rejectedBefore() *state.Problem {
	if rejected := m.view.State.Rejected; rejected != nil && rejected.Digest == m.plan.Revision.Digest {
		return m.problem(state.Rejected, "%s", rejected.Message)
	}
	return nil
}

func (m *maker) conflicts() *state.Problem {
	var lines []string
	for _, change := range m.plan.Changes {
		if change.Rival != "" {
			lines = append(lines, fmt.Sprintf("%s is managed by %s", m.plan.Place(change.Ref), change.Rival))
		}
	}
	if len(lines) == 0 || m.Adopt {
		return nil
	}
	return m.problem(state.Conflict, "%s\nStop the other tool from managing these, without deleting them, then sync with --adopt.", List(lines))
}

// unconfirmedPrune catches a wrong path or a bad merge, which would strip the nodes and reboot them.
func (m *maker) unconfirmedPrune() *state.Problem {
	var all, whole share
	for _, object := range m.managed {
		all.of++
		if !decl.KindOf(object.Ref).Partial {
			whole.of++
		}
	}
	var removed []string
	for _, change := range m.plan.Changes {
		if change.Verb != Delete && change.Verb != Withdraw {
			continue
		}
		removed = append(removed, change.String())
		all.removed++
		if !decl.KindOf(change.Ref).Partial {
			whole.removed++
		}
	}
	empty := len(m.Declarations.Objects) == 0 && (len(removed) > 0 || len(m.plan.Retiring) > 0)
	// Pools and singletons that stay must not hide that most of the configs go.
	if suspect := empty || all.most() || whole.most(); !suspect || m.pruneConfirmed() {
		return nil
	}
	what := fmt.Sprintf("would remove %d of the %d objects that poolsync manages", all.removed, all.of)
	if empty {
		what = "declares nothing, and " + what
	}
	return m.problem(state.NeedsConfirmation, "the commit %s:\n%s\nIf that is meant, sync with --confirm-prune, or run \"poolsync approve --prune %s\".",
		what, List(removed), cmp.Or(state.ShortCommit(m.Revision.Commit), "COMMIT"))
}

// share is how many of some objects are removed.
type share struct{ removed, of int }

func (s share) most() bool { return s.removed > 1 && 2*s.removed > s.of }

func (m *maker) pruneConfirmed() bool {
	commit := m.Revision.Commit
	if m.ConfirmPrune || m.view == nil || commit == "" {
		return m.ConfirmPrune
	}
	stored := m.view.State
	approved := stored.PruneConfirmed != "" && strings.HasPrefix(commit, stored.PruneConfirmed)
	applied := stored.Applied != nil && stored.Applied.Commit == commit
	begun := stored.Applying != nil && stored.Applying.Revision.Commit == commit
	return approved || applied || begun
}

// unadopted keeps a first sync from moving the nodes that were there before us.
func (m *maker) unadopted() *state.Problem {
	stored := m.view.State
	resumed := stored.Applying != nil && stored.Source == m.Source && stored.Applying.Revision.Digest == m.plan.Revision.Digest
	if !m.plan.First || m.Adopt || resumed {
		return nil
	}
	var lines []string
	affected := m.poolsAffected()
	for _, pool := range m.plan.Result.Pools {
		name := pool.Object.Name
		// The stock controller has its own reasons for the nodes of a pool that we do not touch.
		ourDoing := !m.Mode.BesideStock() || slices.Contains(affected, name)
		if moving := m.moving(name, pool.Rendered.Name); moving > 0 && ourDoing {
			lines = append(lines, fmt.Sprintf("pool %s: %d of %d nodes would move to %s", name, moving, len(m.members[name]), pool.Rendered.Name))
		}
	}
	if len(lines) == 0 {
		return nil
	}
	for _, change := range m.plan.Changes {
		lines = append(lines, fmt.Sprintf("would %s %s", change.Verb, change.Ref))
	}
	return m.problem(state.NeedsAdopt, "this is the first sync of this cluster, and it would move nodes that are already there:\n%s\n"+
		"See what changes with --dry-run, then sync with --adopt. To take over with no change, start from \"poolsync import\".", List(lines))
}

func (m *maker) upgradeFirst() *state.Problem {
	applied := m.view.State.Applied
	isApplied := applied != nil && applied.Digest == m.plan.Revision.Digest
	if isApplied || !m.view.Upgrading || !m.Mode.BesideStock() {
		return nil
	}
	return m.problem(state.UpgradeRunning, "the cluster is upgrading to %s; the commit is applied when that has finished", m.view.Upgrade)
}

// controlPlaneWait holds a whole commit back until its control-plane pools may
// start, because pausing one with a change pending degrades the operator.
func (m *maker) controlPlaneWait() *state.Problem {
	var problem *state.Problem
	for _, name := range m.plan.Holds {
		wait := m.controlPlaneObstacle(name)
		if wait == nil {
			continue
		}
		if problem == nil {
			problem = m.problem(state.ControlPlaneWaits, "recorded, but none of it is applied until pool %s may start (%s): %s", name, wait.Reason, wait.Message)
			problem.Until, problem.Awaited = wait.Until, map[string]string{}
		}
		problem.Awaited[name] = m.plan.Result.Pool(name).Rendered.Name
	}
	return problem
}

// controlPlaneObstacle says why a pool that the operator waits for may not start on its new render, or gives nil.
func (m *maker) controlPlaneObstacle(name string) *rollout.Wait {
	pool, live := m.plan.Result.Pool(name), m.view.Pool(name)
	if pool == nil || live == nil || !mco.IsRequiredForUpgrade(live) || live.Held() {
		return nil
	}
	stored, config := m.view.State.Rollout, pool.Rendered.Name
	if m.moving(name, config) == 0 || stored.Pools[name].Target == config {
		return nil
	}
	pausedByHand := slices.ContainsFunc(live.PausedBy, func(manager string) bool { return manager != cluster.Manager })
	if pool.Object.Spec.Paused || pausedByHand {
		return &rollout.Wait{Reason: rollout.ReasonPaused, Message: "a person has paused it"}
	}
	return rollout.MayStart(pool.Object, stored, config, m.priced(m.move(pool), pool).Action.Disrupts(), m.Now)
}

// List indents the first few lines, and counts the rest.
func List(lines []string) string {
	if len(lines) > maxListed {
		lines = append(slices.Clip(lines[:maxListed]), fmt.Sprintf("and %d more", len(lines)-maxListed))
	}
	return "  " + strings.Join(lines, "\n  ")
}
