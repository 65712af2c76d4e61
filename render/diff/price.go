package diff

import (
	"slices"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
)

// Price says what a node does to go from one rendered MachineConfig to another. The changes
// name paths, and hold neither contents nor sources. What cannot be read counts as a reboot, and is Unknown.
func Price(from, to *mcfgv1.MachineConfig, daemon Daemon) *Difference {
	difference, err := compare(from, to, daemon, nil)
	if err != nil {
		return &Difference{Action: Reboot, Unknown: true, Changes: []Change{{
			Kind: Section, Path: "spec.config", Change: Changed, Action: Reboot, Uncertain: true, Details: []string{"one of the two configs cannot be read"},
		}}}
	}
	return difference
}

// charge is what one daemon does for one change.
type charge struct {
	action Action
	steps  []string
	// why explains an action that does not follow from the policy alone.
	why                 string
	uncertain, degrades bool
}

// price gives each change the worst that it costs under any policy that may be in force.
// It reports whether they disagree on the move as a whole.
func (c *comparison) price() (disputed bool) {
	worst := make([]charge, len(c.changes))
	var totals []Action
	for i, p := range c.daemon.policies() {
		total := None
		for j, charged := range c.charges(p) {
			total = Max(total, charged.action)
			differs := i > 0 && charged.action != worst[j].action
			if i == 0 || charged.action.Exceeds(worst[j].action) {
				worst[j] = charged
			}
			worst[j].uncertain = worst[j].uncertain || differs
		}
		totals = append(totals, total)
	}
	for i, charged := range worst {
		change := &c.changes[i]
		change.Action, change.Steps, change.Degrades = charged.action, charged.steps, charged.degrades
		change.Uncertain = change.Uncertain || charged.uncertain
		if charged.why != "" {
			change.Details = append(change.Details, charged.why)
		}
	}
	return len(slices.Compact(totals)) > 1
}

// charges follows the daemon's decision under one policy.
func (c *comparison) charges(p *policy) []charge {
	charges := make([]charge, len(c.changes))
	var inspected []int
	// decided is set once the node is known to be drained, or not to move.
	decided := false
	for i, change := range c.changes {
		asked, byPolicy := p.costOf(change)
		switch {
		case !byPolicy || change.Action == Refused:
			charges[i] = charge{action: change.Action, degrades: change.Degrades}
		case asked.reboot:
			charges[i] = charge{action: Reboot}
		default:
			charges[i] = charge{action: asked.services(), steps: asked.steps}
			if asked.drain {
				c.drain(&charges[i], "")
			}
			if asked.inspect && change.Path == RegistriesPath {
				inspected = append(inspected, i)
			}
		}
		decided = decided || asked.drain || charges[i].action.Disrupts()
	}
	for _, i := range inspected {
		switch verdict := c.registries; {
		case verdict.unreadable != "" && !decided:
			charges[i] = charge{action: Refused, degrades: true, why: "the node daemon cannot tell whether to drain, since " + verdict.unreadable +
				", and turns Degraded; make this change together with one that reboots, or give this path an entry in the node disruption policy"}
		case verdict.unsafe != "":
			c.drain(&charges[i], "drains because "+verdict.unsafe)
			charges[i].uncertain = verdict.withheld
		}
	}
	return charges
}

func (c *comparison) drain(charged *charge, why string) {
	if c.daemon.SingleNode {
		charged.why = "a single node is never drained"
		return
	}
	charged.action, charged.why = Drain, why
}

// costOf gives what the policy asks for a change, if it has a say in it.
func (p *policy) costOf(change Change) (asked cost, byPolicy bool) {
	switch change.Kind {
	case File:
		return p.file(change.Path), true
	case Unit:
		return p.unit(change.Path), true
	case SSHKey, User:
		return p.users, true
	}
	return cost{}, false
}
