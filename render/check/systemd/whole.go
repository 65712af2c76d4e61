package systemd

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/coreos/go-systemd/v22/unit"

	"github.com/poolsync/poolsync/internal/decl"
)

// checkWhole judges a unit together with its drop-ins, and reports whether it is sound.
func (n *node) checkWhole(u *Unit) bool {
	before := len(n.faults)
	switch section := u.section(); {
	case section == "Service":
		n.checkService(u)
	case !u.hasText():
	case section == "Timer":
		n.checkTimer(u)
	case section == "Mount" || section == "Automount":
		n.checkMount(u)
	}
	return len(n.faults) == before
}

// daemons are services of the OS that have one ExecStart, and are not of type oneshot.
var daemons = append(strings.Fields("chronyd.service sshd.service iscsid.service multipathd.service irqbalance.service auditd.service"), essential...)

func (n *node) checkService(u *Unit) {
	if !u.hasText() {
		if !slices.Contains(daemons, u.Name) {
			return
		}
		ofTheOS := &Piece{Settings: []Setting{{Section: "Service", Key: "ExecStart", Value: "daemon"}}}
		u = &Unit{Name: u.Name, Pieces: append([]*Piece{ofTheOS}, u.Pieces...)}
	}
	starts := u.list("Service", "ExecStart")
	kind, restart := u.last("Service", "Type"), u.last("Service", "Restart")
	oneshot := kind.Value == "oneshot" || (kind.Value == "" && len(starts) == 0)
	actsOtherwise := len(u.list("Service", "ExecStop"))+len(u.list("Unit", "SuccessAction")) > 0 && oneshot
	switch {
	case len(starts) == 0 && (!actsOtherwise || slices.Contains(essential, u.Name)):
		fix := "add ExecStart; contents replace the whole unit, so to change a part of it, make this a drop-in"
		if !u.Pieces[0].Declared {
			fix = "follow the empty ExecStart= with the new command"
		}
		n.refuse(u, u.Pieces[0], u.Name+" has no ExecStart", fix)
	case len(starts) > 1 && !oneshot && starts[1].piece.DropIn != "":
		n.refuse(u, starts[1].piece, "the drop-in "+starts[1].piece.DropIn+" adds a second ExecStart to "+u.Name, "put an empty ExecStart= before it")
	case len(starts) > 1 && !oneshot:
		n.refuse(u, starts[1].piece, u.Name+" has several ExecStart lines", "add Type=oneshot")
	case oneshot && (restart.Value == "always" || restart.Value == "on-success"):
		n.refuse(u, restart.piece, u.Name+" is of type oneshot and has Restart="+restart.Value, "use Restart=on-failure, or a timer to run it again")
	}
}

func (n *node) checkTimer(u *Unit) {
	for a := range u.assignments() {
		if a.Section == "Timer" && strings.HasPrefix(a.Key, "On") && a.Value != "" {
			return
		}
	}
	n.refuse(u, u.Pieces[0], u.Name+" has no time at which to run", "add OnCalendar or OnBootSec")
}

// links are the top-level folders that RHCOS keeps elsewhere.
var links = []struct{ name, target string }{
	{"/mnt", "/var/mnt"}, {"/home", "/var/home"}, {"/opt", "/var/opt"}, {"/srv", "/var/srv"}, {"/root", "/var/roothome"},
	{"/usr/local", "/var/usrlocal"}, {"/media", "/run/media"}, {"/var/run", "/run"},
}

// RealPath gives a path of a node without the links that RHCOS has in it.
func RealPath(name string) string {
	name = path.Clean(name)
	for _, link := range links {
		if rest, found := strings.CutPrefix(name, link.name); found && (rest == "" || rest[0] == '/') {
			return link.target + rest
		}
	}
	return name
}

func (n *node) checkMount(u *Unit) {
	where, suffix := u.last(u.section(), "Where"), path.Ext(u.Name)
	isPlain := path.IsAbs(where.Value) && !strings.ContainsAny(where.Value, `%\`)
	nameOf := func(place string) string { return unit.UnitNamePathEscape(path.Clean(place)) + suffix }
	switch real := RealPath(where.Value); {
	case isPlain && nameOf(where.Value) != u.Name:
		n.refuse(u, where.piece, "in "+u.Name+", Where does not match the unit's name", fmt.Sprintf("correct the path, or name the unit %.255s", nameOf(where.Value)))
	case isPlain && real != path.Clean(where.Value):
		n.refuse(u, where.piece, "in "+u.Name+", Where leads through a link", fmt.Sprintf("mount it at %.255s, and name the unit %.255s", real, nameOf(real)))
	case suffix == ".mount" && u.last("Mount", "What").Value == "":
		n.refuse(u, u.Pieces[0], u.Name+" has no What", "name the device or export to mount")
	}
}

// mentioned gives the names of the units that another may start.
func (n *node) mentioned() map[string]bool {
	names := map[string]bool{}
	for _, u := range n.units {
		switch u.section() {
		case "Timer", "Socket", "Path":
			names[u.stem()+".service"] = true
		case "Automount":
			names[u.stem()+".mount"] = true
		}
		for a := range u.assignments() {
			if a.Key == "After" || a.Key == "Before" || a.Key == "Description" {
				continue
			}
			for word := range strings.FieldsFuncSeq(a.Value, func(c rune) bool { return strings.ContainsRune(" \t\"';", c) }) {
				names[word] = names[word] || word != u.Name
				if a.Key == "RequiresMountsFor" {
					names[unit.UnitNamePathEscape(word)+".mount"] = true
				}
			}
		}
	}
	return names
}

func (n *node) checkStarted(u *Unit, mentioned map[string]bool) {
	if !u.hasText() || !u.Pieces[0].Declared || u.isTemplate() || mentioned[u.Name] || slices.Contains(essential, u.Name) {
		return
	}
	installs := slices.ContainsFunc(installKeys, func(key string) bool { return len(u.list("Install", key)) > 0 })
	switch {
	case u.isEnabled() && !installs:
		n.reportSwitch(u, "enabled", decl.CodeUnitNotStarted, u.Name+" is enabled, but has no [Install] section, so it does not start at boot",
			"add [Install] with WantedBy=multi-user.target")
	case u.Enabled == nil && installs:
		n.report(u, u.Pieces[0], decl.CodeUnitNotStarted, u.Name+" has an [Install] section but is not enabled, so it does not start at boot",
			"add enabled: true, or enabled: false if that is meant")
	}
}
