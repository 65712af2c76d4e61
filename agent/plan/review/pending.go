package review

import (
	"cmp"
	"slices"
	"strings"

	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/render/diff"
	"github.com/poolsync/poolsync/rollout/policy"
)

// Pending is what a pool's nodes have ahead of them without the proposal.
type Pending struct {
	Pool   string      `json:"name"`
	Action diff.Action `json:"action"`
	// Nodes is nil if it is not known how many have yet to move.
	Nodes *int   `json:"nodes"`
	Cause string `json:"cause"`
	// Reason is the code of why it waits, if that is known.
	Reason string `json:"reason,omitempty"`
	Fate   Fate   `json:"fate"`
	// isRefused says that the agent has not accepted the commit that brings it.
	isRefused bool
}

// Fate is what a proposal does to a pending change.
type Fate string

// The fates.
const (
	// Stays happens with or without the proposal.
	Stays Fate = "stays"
	// Released may happen sooner, and so counts as the proposal's doing.
	Released Fate = "released"
	// Cancelled no longer happens to the nodes that have yet to move.
	Cancelled Fate = "cancelled"
)

// course is where one pool's nodes go, with the proposal and without.
type course struct {
	old, next *render.PoolRender
	standing
	// proposed is the difference of the two sides, which is empty if they agree.
	proposed diff.PoolDifference
	// lagging are the groups that have yet to reach the old side.
	lagging  []lag
	released bool
	// overtakes says that the proposal is applied ahead of a commit that waits for the control plane.
	overtakes bool
}

// lag is a group's move to the old side, and that to the new.
type lag struct {
	group
	anyway, total diff.Difference
}

// price fills in Pools and Pending. It starts from what the nodes run, and gives the proposal
// the changes that it touches, makes dearer, or lets start sooner.
func (r *reviewer) price() error {
	differences := diff.Results(r.before, r.after)
	var courses []*course
	for _, old := range r.before.Pools {
		c, err := r.courseOf(old, differences)
		if err != nil {
			return err
		}
		if c != nil {
			courses = append(courses, c)
			r.courses[old.Object.Name] = c
		}
	}
	r.release(courses)
	markOvertaking(courses)
	for _, difference := range differences {
		if r.courses[difference.Name] == nil {
			r.review.Pools = append(r.review.Pools, PoolReview{PoolDifference: difference})
		}
	}
	for _, c := range courses {
		if added, adds := c.added(); adds {
			r.review.Pools = append(r.review.Pools, PoolReview{PoolDifference: added, course: c})
		}
		// A record without a status may only be behind, which is no news until the proposal has a part in it.
		if len(c.lagging) > 0 && (c.tracked || c.released) {
			pending := c.pending()
			pending.isRefused = r.keptOut() && !r.old.Problem.Waiting()
			r.review.Pending = append(r.review.Pending, pending)
		}
	}
	slices.SortFunc(r.review.Pools, func(a, b PoolReview) int { return cmp.Compare(a.Name, b.Name) })
	return nil
}

// courseOf gives nil for a pool that is removed.
func (r *reviewer) courseOf(old *render.PoolRender, differences []diff.PoolDifference) (*course, error) {
	name := old.Object.Name
	c := &course{old: old, next: r.after.Pool(name)}
	if c.next == nil {
		return nil, nil
	}
	c.proposed = diff.PoolDifference{Name: name, Change: diff.Changed, From: old.Rendered.Name, To: c.next.Rendered.Name}
	if count, known := r.after.Facts.Nodes[name]; known {
		c.proposed.Nodes = &count
	}
	if at := slices.IndexFunc(differences, func(d diff.PoolDifference) bool { return d.Name == name }); at >= 0 {
		c.proposed = differences[at]
	}
	var err error
	if c.standing, err = r.standingOf(old); err != nil {
		return nil, err
	}
	for _, g := range c.groups {
		if g.onOldSide {
			continue
		}
		l := lag{group: g, anyway: unreadable(), total: unreadable()}
		if g.config != nil {
			l.anyway = *diff.Price(g.config, old.Rendered, diff.DaemonOf(r.before))
			if total, err := diff.FromRunning(g.config, name, r.before, r.after); err == nil {
				l.total = total
			}
		}
		c.lagging = append(c.lagging, l)
	}
	return c, nil
}

// unreadable is the move from a config that cannot be had.
func unreadable() diff.Difference {
	return diff.NewDifference([]diff.Change{{
		Kind: diff.Section, Path: "spec.config", Change: diff.Changed, Action: diff.Reboot, Uncertain: true,
		Details: []string{"some nodes are on a config that cannot be read from here"},
	}}, false)
}

// release marks the pools whose pending change the proposal may let start sooner.
func (r *reviewer) release(courses []*course) {
	letIn := r.keptOut() && r.next.Problem == nil
	for _, c := range courses {
		loosened := slices.ContainsFunc(r.review.Policies, func(p PolicyChange) bool { return p.Pool == c.proposed.Name && p.Releases() })
		// A halt bars one target only, and a move without a drain waits for no window.
		newTarget := c.halted && c.proposed.From != c.proposed.To
		cheaper := c.anyway().Action.Disrupts() && !c.total().Disrupts()
		c.released = len(c.lagging) > 0 && (loosened || newTarget || cheaper || letIn)
	}
	waitsFor := func(c, other *course) bool {
		rules, _ := policy.Parse(c.old.Object.Annotations)
		// Beside the stock controller, nothing of a commit is applied until the control plane may start.
		holdsAll := r.after.Facts.Stock != nil && mco.IsRequiredForUpgrade(other.old.Object)
		return holdsAll || slices.Contains(rules.After, other.proposed.Name)
	}
	for again := true; again; {
		again = false
		for _, c := range courses {
			if len(c.lagging) == 0 || c.released {
				continue
			}
			c.released = slices.ContainsFunc(courses, func(other *course) bool {
				return other != c && (other.released || other.cancelled()) && waitsFor(c, other)
			})
			again = again || c.released
		}
	}
}

// anyway gives the dearest move that is pending.
func (c *course) anyway() diff.Difference {
	var dearest diff.Difference
	for _, l := range c.lagging {
		if l.anyway.Action.Exceeds(dearest.Action) {
			dearest = l.anyway
		}
	}
	return dearest
}

// total gives the most that a lagging node does to reach the new side.
func (c *course) total() diff.Action {
	action := diff.None
	for _, l := range c.lagging {
		action = diff.Max(action, l.total.Action)
	}
	return action
}

// subject is what two changes share if they are about the same thing.
func subject(change diff.Change) string {
	name, _, _ := strings.Cut(change.Path, "=")
	switch change.Kind {
	case diff.KernelArgument:
		return "argument " + name
	case diff.SSHKey, diff.User:
		return "user " + change.Path
	}
	return string(change.Kind) + " " + change.Path
}

func actionsBySubject(changes []diff.Change) map[string]diff.Action {
	actions := map[string]diff.Action{}
	for _, change := range changes {
		actions[subject(change)] = diff.Max(actions[subject(change)], change.Action)
	}
	return actions
}

// cancelled says that none of what was pending is left.
func (c *course) cancelled() bool {
	for _, l := range c.lagging {
		pending := actionsBySubject(l.anyway.Changes)
		remains := slices.ContainsFunc(l.total.Changes, func(change diff.Change) bool { return pending[subject(change)] != "" })
		if remains || len(pending) == 0 {
			return false
		}
	}
	return len(c.lagging) > 0
}

// added gives what the proposal adds to what the pool's nodes would do anyway, if it adds anything.
func (c *course) added() (added diff.PoolDifference, adds bool) {
	added = c.proposed
	differs := added.From != added.To || len(added.Changes) > 0
	if len(c.lagging) == 0 {
		return added, differs
	}
	var changes []diff.Change
	var reached []group
	unknown := added.Unknown
	for _, g := range c.groups {
		if g.onOldSide && differs {
			changes, reached = slices.Clone(c.proposed.Changes), append(reached, g)
		}
	}
	if len(reached) == 0 && added.Reselects() {
		changes = slices.DeleteFunc(slices.Clone(added.Changes), func(change diff.Change) bool { return change.Kind != diff.NodeSelector })
	}
	for _, l := range c.lagging {
		if own := c.addedFor(l); len(own) > 0 {
			changes, reached, unknown = joined(changes, own), append(reached, l.group), unknown || l.total.Unknown
		}
	}
	added.Difference = diff.NewDifference(changes, unknown)
	if !added.Reselects() {
		added.Nodes = c.count(reached)
	}
	return added, len(reached) > 0 || added.Reselects()
}

func (c *course) addedFor(l lag) []diff.Change {
	touched, pending := actionsBySubject(c.proposed.Changes), actionsBySubject(l.anyway.Changes)
	if l.config == nil && !c.released {
		// All that can be said of such nodes is what the two sides differ in.
		return c.proposed.Changes
	}
	var own []diff.Change
	for _, change := range l.total.Changes {
		was, isPending := pending[subject(change)]
		switch {
		case !isPending || touched[subject(change)] != "":
		case change.Action.Exceeds(was):
			change.Details = append(slices.Clip(change.Details), "this is pending already, and costs more than it would have ("+string(was)+")")
		case c.released, c.takesAlong(change):
			change.Details = append(slices.Clip(change.Details), "this is pending already, and may now start sooner")
		default:
			continue
		}
		own = append(own, change)
	}
	return own
}

// joined adds the changes about subjects that the list lacks, or has at a lower cost.
func joined(changes, more []diff.Change) []diff.Change {
	have, offered := actionsBySubject(changes), actionsBySubject(more)
	replaced := func(change diff.Change) bool { return offered[subject(change)].Exceeds(have[subject(change)]) }
	changes = slices.DeleteFunc(changes, replaced)
	for _, change := range more {
		if replaced(change) {
			changes = append(changes, change)
		}
	}
	return changes
}

// count gives the nodes of some groups. Where that is not known, it is the whole pool.
func (c *course) count(groups []group) *int {
	nodes := 0
	for _, g := range groups {
		if g.nodes == uncounted {
			return c.proposed.Nodes
		}
		nodes += g.nodes
	}
	return &nodes
}

func (c *course) pending() Pending {
	var groups []group
	for _, l := range c.lagging {
		groups = append(groups, l.group)
	}
	anyway := c.anyway()
	pending := Pending{Pool: c.proposed.Name, Action: anyway.Action, Nodes: c.count(groups), Cause: anyway.Summary(), Reason: c.reason, Fate: Stays}
	switch {
	case c.cancelled():
		pending.Fate = Cancelled
	case c.released:
		pending.Fate = Released
	}
	return pending
}
