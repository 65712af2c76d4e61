package systemd

import (
	"slices"
	"strings"

	"github.com/poolsync/poolsync/internal/decl"
)

// Fault is one thing that is wrong with a unit.
type Fault struct {
	Unit *Unit
	// Piece is the text at fault. If it is nil, Switch is "enabled" or "mask".
	Piece  *Piece
	Switch string

	Code, Message, Fix string
}

// Program is a program that a unit runs.
type Program struct {
	// Path is as written: absolute, or a bare name.
	Path  string
	Unit  *Unit
	Piece *Piece
	// Blocks names the essential unit that stays down if the program cannot be run, or is "".
	Blocks string
	// MadeExecutable says that the unit runs chmod first.
	MadeExecutable bool
}

// essential are the units without which a node does not come back.
var essential = []string{"kubelet.service", "crio.service", "NetworkManager.service"}

// node is all the units of one node.
type node struct {
	units  []*Unit
	byName map[string]*Unit
	// needed gives, for a unit without which an essential one does not start, that one.
	needed   map[string]string
	faults   []Fault
	programs []Program
}

// Verdict holds the faults of a node's units, and the programs that they run.
type Verdict struct {
	Faults []Fault
	// Programs start with those that block an essential unit.
	Programs []Program
}

// Check judges all the units of a node.
func Check(units []*Unit) Verdict {
	n := &node{units: units, byName: map[string]*Unit{}}
	for _, u := range units {
		n.byName[u.Name] = u
	}
	n.findNeeded()
	mentioned := n.mentioned()
	for _, u := range units {
		untouched := !u.Switched && u.blame(nil) == nil
		if untouched || u.section() == "" { // the render refuses a name without a type
			continue
		}
		// One fault of a unit often brings on the others.
		sound := n.checkSwitches(u) && !u.Masked && n.checkInstall(u) && n.checkLines(u) && n.checkWhole(u)
		if sound {
			n.checkStarted(u, mentioned)
		}
	}
	for _, u := range units {
		n.findPrograms(u)
	}
	n.checkOrder()
	slices.SortStableFunc(n.programs, func(a, b Program) int { return strings.Compare(b.Blocks, a.Blocks) })
	return Verdict{n.faults, n.programs}
}

func (n *node) report(u *Unit, piece *Piece, code, message, fix string) {
	if blamed := u.blame(piece); blamed != nil {
		n.faults = append(n.faults, Fault{Unit: u, Piece: blamed, Code: code, Message: message, Fix: fix})
	}
}

func (n *node) reportSwitch(u *Unit, name, code, message, fix string) {
	if u.Switched {
		n.faults = append(n.faults, Fault{Unit: u, Switch: name, Code: code, Message: message, Fix: fix})
	}
}

// refuse reports what keeps systemd from loading a unit. It is an error if the node needs the unit.
func (n *node) refuse(u *Unit, piece *Piece, fault, fix string) {
	if needs := n.needed[u.Name]; needs != "" {
		n.report(u, piece, decl.CodeUnitEssential, fault+", so "+StaysDown(needs), fix)
	} else {
		n.report(u, piece, decl.CodeUnitSyntax, fault+", so systemd refuses to start it", fix)
	}
}

// StaysDown words what follows if an essential unit cannot start.
func StaysDown(unit string) string {
	return unit + " does not start and the node never comes back from its reboot"
}

// findNeeded follows hard dependencies from the essential units. One that is not also
// ordered does not hold up the unit that has it.
func (n *node) findNeeded() {
	type order struct{ later, earlier string }
	ordered := map[order]bool{}
	for _, u := range n.units {
		for _, name := range u.names("Unit", "After") {
			ordered[order{u.Name, name}] = true
		}
		for _, name := range u.names("Unit", "Before") {
			ordered[order{name, u.Name}] = true
		}
	}
	waitsFor := func(later, earlier string) bool {
		return ordered[order{later, earlier}] || strings.HasSuffix(later, ".target")
	}

	requires := map[string][]string{"kubelet.service": {"crio.service", kubeletDependencies}}
	for _, u := range n.units {
		for _, name := range slices.Concat(u.names("Unit", "Requires"), u.names("Unit", "BindsTo"), u.names("Unit", "Requisite")) {
			if waitsFor(u.Name, name) {
				requires[u.Name] = append(requires[u.Name], name)
			}
		}
		for _, name := range u.names("Install", "RequiredBy") {
			if u.isEnabled() && waitsFor(name, u.Name) {
				requires[name] = append(requires[name], u.Name)
			}
		}
	}
	n.needed = map[string]string{}
	for _, name := range essential {
		n.needed[name] = name
	}
	for queue := slices.Clone(essential); len(queue) > 0; queue = queue[1:] {
		for _, name := range requires[queue[0]] {
			if n.needed[name] == "" {
				n.needed[name] = n.needed[queue[0]]
				queue = append(queue, name)
			}
		}
	}
}

const kubeletDependencies = "kubelet-dependencies.target"
