package review

import (
	"slices"

	"github.com/poolsync/poolsync/agent/state"
	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/render/diff"
)

// A commit that waits for the control plane keeps no later change back that does not reach that pool.
// The agent applies each object that such a change edits, whole, and the rest when it may.

func markOvertaking(courses []*course) {
	isControlPlane := func(c *course) bool { return mco.IsRequiredForUpgrade(c.old.Object) }
	differs := func(c *course) bool { return c.proposed.From != c.proposed.To }
	joinsTheCommit := slices.ContainsFunc(courses, func(c *course) bool { return isControlPlane(c) && (differs(c) || c.released) })
	for _, c := range courses {
		c.overtakes = !joinsTheCommit && differs(c) && len(c.lagging) > 0 && c.reason == string(state.ControlPlaneWaits)
	}
}

// takesAlong says that a pending change stands in an object that the proposal edits, and so goes ahead with it.
func (c *course) takesAlong(pending diff.Change) bool {
	return c.overtakes && slices.ContainsFunc(c.proposed.Changes, func(proposed diff.Change) bool {
		return slices.ContainsFunc(proposed.Causes, func(cause decl.Ref) bool { return slices.Contains(pending.Causes, cause) })
	})
}

// leavesADrainBehind says that nodes which have had the proposal still owe a drain for the commit that waits.
func (c *course) leavesADrainBehind() bool {
	touched := actionsBySubject(c.proposed.Changes)
	staysBehind := func(change diff.Change) bool {
		return change.Action.Disrupts() && touched[subject(change)] == "" && !c.takesAlong(change)
	}
	return c.overtakes && slices.ContainsFunc(c.lagging, func(l lag) bool { return slices.ContainsFunc(l.total.Changes, staysBehind) })
}

func (p *Review) noteOvertaking() {
	for _, pool := range p.Pools {
		if pool.course != nil && pool.Action.Disrupts() && pool.course.leavesADrainBehind() {
			p.note("This change goes ahead of the commit that waits for the control plane, "+
				"so the nodes of pool %s go down twice, unless its window opens with the control plane's.", pool.Name)
		}
	}
}
