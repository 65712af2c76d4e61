package diff

import "slices"

// Action is the most that a change does to a node.
type Action string

// The actions, cheapest first.
const (
	None    Action = "none"
	Reload  Action = "reload"
	Restart Action = "restart"
	Drain   Action = "drain"
	Reboot  Action = "reboot"
	Refused Action = "refused"
)

var actionOrder = []Action{None, Reload, Restart, Drain, Reboot, Refused}

// Exceeds says whether a costs more than b.
func (a Action) Exceeds(b Action) bool {
	return slices.Index(actionOrder, a) > slices.Index(actionOrder, b)
}

// Disrupts says whether the action takes a node out of service.
func (a Action) Disrupts() bool { return a.Exceeds(Restart) }

// Max gives the dearer of two actions.
func Max(a, b Action) Action {
	if b.Exceeds(a) {
		return b
	}
	return a
}
