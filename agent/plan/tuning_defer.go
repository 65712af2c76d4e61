package plan

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolsync/poolsync/agent/state"
	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/fields"
	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/rollout"
	"github.com/poolsync/poolsync/rollout/policy"
)

// What TuneD sets at run time reaches all of a pool's nodes at once, paused or not. So a change of
// tuning is written only when the pool may start. The rest of its commit goes ahead, since pools
// whose windows never meet could otherwise share no commit.

// tuningWait keeps back the changes of tuning whose pools may not start.
func (m *maker) tuningWait() *state.Problem {
	var problem *state.Problem
	var lines []string
	for _, pool := range m.plan.Result.Pools {
		wait := m.tuningObstacle(pool)
		if wait == nil {
			continue
		}
		if problem == nil {
			problem = m.problem(state.TuningWaits, "")
			problem.Awaited = map[string]string{}
		}
		if problem.Until.IsZero() || (!wait.Until.IsZero() && wait.Until.Before(problem.Until)) {
			problem.Until = wait.Until
		}
		name := pool.Object.Name
		problem.Awaited[name] = m.askedName(pool)
		if wait.Reason == rollout.ReasonAfterCluster {
			problem.Unpromoted = append(problem.Unpromoted, name)
		}
		lines = append(lines, fmt.Sprintf("the tuning of pool %s is not applied until the pool may start (%s): %s%s", name, wait.Reason, wait.Message, m.sharedWith(pool)))
	}
	if problem != nil {
		problem.Message = "recorded, but " + strings.Join(lines, "\nand ")
	}
	return problem
}

// commitsTuning gives the writes that change a pool's tuning, less those that only undo someone's edit.
func (m *maker) commitsTuning(pool *render.PoolRender) []*Change {
	changes := m.plan.retuning(pool)
	if pool.Tuning != nil && pool.Tuning.Reloads {
		// A Tuned wins on the pools whose selector matches its labels.
		if at := slices.IndexFunc(m.plan.Changes, func(change *Change) bool { return change.reselectsConfigs(pool.Object.Name) }); at >= 0 {
			changes = append(changes, m.plan.Changes[at])
		}
	}
	return slices.DeleteFunc(changes, m.plan.IsDrift)
}

func (c *Change) reselectsConfigs(pool string) bool {
	return c.Ref == decl.PoolRef(pool) && slices.ContainsFunc(c.Fields, func(path fields.Path) bool { return path.Under("spec", "machineConfigSelector") })
}

// tuningObstacle says why a pool's tuning may not be written now, or gives nil.
func (m *maker) tuningObstacle(pool *render.PoolRender) *rollout.Wait {
	name := pool.Object.Name
	if len(m.commitsTuning(pool)) == 0 || len(m.members[name]) == 0 || m.isHalfTuned(pool) {
		return nil
	}
	reachesNodes := pool.Tuning.Reloads || pool.Tuning.MayReboot != "" || m.view.State.Rollout.Pools[name].Target != pool.Rendered.Name
	if !reachesNodes {
		return nil
	}
	stored, asked := m.view.State.Rollout, m.askedName(pool)
	declared, _ := policy.Parse(pool.Object.Annotations)
	if !declared.NeedsApproval(m.tuningCost(pool).Disrupts()) {
		// Even a reload waits for the window, but it needs only the approval of a reload.
		stored = stored.Approve(name, asked)
	}
	if wait := m.startObstacle(pool, stored, asked, true); wait != nil {
		return wait
	}
	return m.earlierPoolWait(pool)
}

// isHalfTuned says that a sync which was cut short has written a part of a pool's tuning. That is no place to wait.
func (m *maker) isHalfTuned(pool *render.PoolRender) bool {
	return m.isBegun() && slices.ContainsFunc(m.plan.unsettled, func(input state.TuningInput) bool {
		return isTuning(input.Ref) && slices.Contains(m.plan.reachedBy(input), pool.Object.Name)
	})
}

// earlierPoolWait is the annotation "after" for a write that the rollout has no say in.
func (m *maker) earlierPoolWait(pool *render.PoolRender) *rollout.Wait {
	together := m.linkedTo(sets.New(pool.Object.Name))
	for _, name := range m.poolsBefore(pool.Object.Name) {
		rolled := m.view.State.Rollout.Pools[name]
		done := rolled.Target == m.plan.Targets[name] && !rolled.Completed.IsZero() && len(m.commitsTuning(m.plan.Result.Pool(name))) == 0
		// A pool that gets its change by the same write cannot finish first, nor can one that comes after such a pool.
		needsThisWrite := together.Has(name) || together.HasAny(m.poolsBefore(name)...)
		if !done && !needsThisWrite {
			return &rollout.Wait{Reason: rollout.ReasonAfter, Message: "rolls after " + name + ", which has yet to finish"}
		}
	}
	return nil
}

// poolsBefore names the pools that one rolls after, at any remove, the nearest first.
func (m *maker) poolsBefore(pool string) []string {
	names := []string{pool}
	for i := 0; i < len(names); i++ {
		declared, _ := policy.Parse(m.plan.Result.Pool(names[i]).Object.Annotations)
		for _, earlier := range declared.After {
			if m.plan.Result.Pool(earlier) != nil && !slices.Contains(names, earlier) {
				names = append(names, earlier)
			}
		}
	}
	return names[1:]
}

// linkedTo adds to some pools all that share a changed object with them, at any remove.
func (m *maker) linkedTo(pools sets.Set[string]) sets.Set[string] {
	for size := 0; size != pools.Len(); {
		size = pools.Len()
		for _, name := range sets.List(pools) {
			for _, change := range m.commitsTuning(m.plan.Result.Pool(name)) {
				pools.Insert(m.plan.tunedBy(change.Ref)...)
			}
		}
	}
	return pools
}

func (m *maker) sharedWith(pool *render.PoolRender) string {
	others := m.linkedTo(sets.New(pool.Object.Name)).Delete(pool.Object.Name)
	if others.Len() == 0 {
		return ""
	}
	return "; the same write reaches " + strings.Join(sets.List(others), " and ") + ", so all must be free to start together"
}

// lessLateTuning gives the plan, unless it finishes a sync whose tuning may no longer be written. Then it gives the rest.
func (m *maker) lessLateTuning() (*Plan, error) {
	if !m.finishesCommit() {
		return m.plan, nil
	}
	wait := m.tuningWait()
	if wait == nil {
		return m.plan, nil
	}
	waiting := sets.KeySet(wait.Awaited)
	rest, err := m.planWithoutTuning(waiting)
	if err == nil && rest == nil {
		// The control plane rolls for the rest in any case, so it takes its tuning along, for one reboot.
		if others := waiting.Difference(m.linkedTo(m.unpausable())); others.Len() > 0 {
			rest, err = m.planWithoutTuning(others)
		}
	}
	if err != nil || rest == nil {
		return m.plan, err
	}
	rest.NeedsGates, rest.NeedsUpstreams = m.plan.NeedsGates, m.plan.NeedsUpstreams
	return rest, nil
}

// finishesCommit says that a sync was cut short, and not one that only puts things back.
func (m *maker) finishesCommit() bool {
	if m.view == nil || m.view.State.Applying == nil {
		return false
	}
	mark, applied := m.view.State.Applying, m.view.State.Applied
	undoesDrift := applied != nil && applied.Digest == mark.Revision.Digest
	return !mark.Undoing && !undoesDrift
}

// unpausable names the pools that may not rest paused with a change pending.
func (m *maker) unpausable() sets.Set[string] {
	names := sets.New[string]()
	for _, pool := range m.plan.Result.Pools {
		if live := m.view.Pool(pool.Object.Name); live != nil && mco.IsRequiredForUpgrade(live) {
			names.Insert(pool.Object.Name)
		}
	}
	return names
}

// planWithoutTuning plans the commit with the tuning of some pools left as it stands. It gives nil if that cannot be done.
func (m *maker) planWithoutTuning(pools sets.Set[string]) (*Plan, error) {
	waiting := m.linkedTo(pools)
	objects := decl.IndexOf(m.plan.Objects)
	for name := range waiting {
		for _, change := range m.commitsTuning(m.plan.Result.Pool(name)) {
			standing, err := m.standing(change)
			if err == nil && change.Kind == decl.KindPool {
				standing, err = withPolicyOf(edit{Ref: change.Ref, object: decl.IndexOf(m.plan.Objects)[change.Ref]}, standing)
			}
			if err != nil {
				return nil, err
			}
			objects[change.Ref] = standing
			if standing == nil {
				delete(objects, change.Ref)
			}
		}
	}
	part, err := m.planPart(objects)
	if err != nil || part == nil {
		return nil, err
	}
	part.plan.tuningDeferred = m.tuningDeferred(part.plan, waiting)
	halfChanged := sets.New(part.plan.tuningDeferred...).Intersection(sets.New(part.plan.Affected...))
	if halfChanged.Intersection(m.unpausable()).Len() > 0 {
		return nil, nil
	}
	return part.plan, nil
}

// standing gives the declaration that leaves an object as it is, or nil if that is not ours.
func (m *maker) standing(change *Change) (*decl.Object, error) {
	applied := decl.IndexOf(m.previous())[change.Ref]
	switch {
	case applied != nil && m.view.State.Applying == nil:
		return applied, nil
	case change.Live != nil && change.Live.DeclaredBy(m.Source):
		return asDeclared(change.Live)
	}
	return nil, nil
}

// tuningDeferred names the pools that the rest of the commit may still reboot once a part is applied.
func (m *maker) tuningDeferred(part *Plan, waiting sets.Set[string]) []string {
	return slices.DeleteFunc(sets.List(waiting), func(name string) bool {
		return m.plan.Targets[name] == part.Targets[name] && m.plan.Result.Pool(name).Tuning.MayReboot == ""
	})
}
