package systemd

import (
	"maps"
	"slices"
	"strings"

	"github.com/poolsync/poolsync/internal/decl"
)

// bootOrder gives what each unit of every boot waits for, whatever the configs say.
var bootOrder = map[string][]string{
	"local-fs-pre.target":    nil,
	"local-fs.target":        {"local-fs-pre.target"},
	"sysinit.target":         {"local-fs.target"},
	"basic.target":           {"sysinit.target"},
	"NetworkManager.service": {"basic.target"},
	"network.target":         {"NetworkManager.service"},
	"network-online.target":  {"network.target"},
	kubeletDependencies:      {"network-online.target"},
	"crio.service":           {"network-online.target"},
	"kubelet.service":        {"crio.service", kubeletDependencies},
	"multi-user.target":      {"basic.target", "kubelet.service"},
}

// wait says that a unit starts after another.
type wait struct {
	earlier string
	// unit and piece say so. They are nil for an order of the OS.
	unit  *Unit
	piece *Piece
}

// checkOrder finds units that wait for each other at boot. systemd breaks such a loop by dropping any one of them.
func (n *node) checkOrder() {
	const most = 10
	waits := n.waits()
	done, position := map[string]bool{}, map[string]int{}
	var trail []wait
	var visit func(name string)
	loops := 0
	visit = func(name string) {
		position[name] = len(trail)
		for _, next := range waits[name] {
			trail = append(trail, next)
			start, open := position[next.earlier]
			if open && loops < most {
				loops++
				n.reportLoop(trail[start:])
			} else if !open && !done[next.earlier] {
				visit(next.earlier)
			}
			trail = trail[:len(trail)-1]
		}
		delete(position, name)
		done[name] = true
	}
	for _, name := range slices.Sorted(maps.Keys(waits)) {
		if !done[name] {
			visit(name)
		}
	}
}

func (n *node) reportLoop(loop []wait) {
	at := slices.IndexFunc(loop, func(w wait) bool { return w.piece != nil && w.piece.Declared })
	if at < 0 {
		return
	}
	culprit := loop[at]
	if slices.ContainsFunc(n.faults, func(f Fault) bool { return f.Unit == culprit.unit && f.Code == decl.CodeUnitOrder }) {
		return
	}
	var names []string
	for _, w := range loop {
		names = append(names, w.earlier)
	}
	start := max(0, slices.Index(names, culprit.unit.Name))
	names = slices.Concat(names[start:], names[:start+1])
	if len(names) > 10 {
		names = append(names[:9], "others")
	}
	fix := "remove one After or Before"
	if slices.Contains(names, "basic.target") || slices.Contains(names, "sysinit.target") {
		fix += "; a service that must run before basic.target needs DefaultDependencies=no"
	}
	n.report(culprit.unit, culprit.piece, decl.CodeUnitOrder,
		"units wait for each other, so systemd leaves one of them out at boot: "+strings.Join(names, " after "), fix)
}

// waits gives the order among the units that a boot starts.
func (n *node) waits() map[string][]wait {
	started := n.startedAtBoot()
	waits := map[string][]wait{}
	add := func(later string, w wait) {
		if started[later] && started[w.earlier] && later != w.earlier {
			waits[later] = append(waits[later], w)
		}
	}
	for later, earlier := range bootOrder {
		for _, name := range earlier {
			add(later, wait{earlier: name})
		}
	}
	for _, u := range n.units {
		for _, a := range u.list("Unit", "After") {
			for name := range strings.FieldsSeq(a.Value) {
				add(u.Name, wait{name, u, a.piece})
			}
		}
		for _, a := range u.list("Unit", "Before") {
			for name := range strings.FieldsSeq(a.Value) {
				add(name, wait{u.Name, u, a.piece})
			}
		}
		if !u.hasText() || isNo(u.last("Unit", "DefaultDependencies").Value) {
			continue
		}
		if u.section() == "Service" {
			add(u.Name, wait{earlier: "basic.target"})
		}
		if u.isLocalMount() {
			add("local-fs.target", wait{u.Name, u, u.Pieces[0]})
		}
		// A target waits for what it pulls in, unless that waits for the target.
		const target = "multi-user.target"
		if u.isEnabled() && slices.Contains(u.names("Install", "WantedBy"), target) && !slices.Contains(u.names("Unit", "After"), target) {
			add(target, wait{earlier: u.Name})
		}
	}
	return waits
}

func (u *Unit) isLocalMount() bool {
	options := u.last("Mount", "Options").Value
	awaited := !strings.Contains(options, "_netdev") && !strings.Contains(options, "nofail")
	return awaited && slices.Contains([]string{"xfs", "ext4", "vfat", "tmpfs"}, u.last("Mount", "Type").Value)
}

func (n *node) startedAtBoot() map[string]bool {
	started := map[string]bool{}
	queue := slices.Collect(maps.Keys(bootOrder))
	for _, u := range n.units {
		if u.isEnabled() && len(u.list("Install", "WantedBy"))+len(u.list("Install", "RequiredBy")) > 0 {
			queue = append(queue, u.Name)
		}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		name := queue[0]
		u := n.byName[name]
		if started[name] || (u != nil && u.Masked) {
			continue
		}
		started[name] = true
		if u != nil {
			queue = append(queue, slices.Concat(u.names("Unit", "Wants"), u.names("Unit", "Requires"), u.names("Unit", "BindsTo"))...)
		}
	}
	return started
}
