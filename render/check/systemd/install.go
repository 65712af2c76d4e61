package systemd

import (
	"path"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/poolsync/poolsync/internal/decl"
)

const enableFails = ", so systemctl enable fails and the node degrades"

var (
	installKeys = strings.Fields("WantedBy RequiredBy UpheldBy Alias Also")
	bootTargets = strings.Fields("multi-user.target default.target network-online.target local-fs.target remote-fs.target sysinit.target timers.target sockets.target")
	// otherNames are what other systems call the services of RHCOS.
	otherNames = map[string]string{
		"chrony.service": "chronyd.service", "ntpd.service": "chronyd.service", "ssh.service": "sshd.service", "cri-o.service": "crio.service",
		"multipath.service": "multipathd.service", "open-iscsi.service": "iscsid.service", "networkmanager.service": "NetworkManager.service",
	}
)

// checkSwitches judges enabled and mask, and reports whether they are sound.
func (n *node) checkSwitches(u *Unit) bool {
	before := len(n.faults)
	disabled := u.Enabled != nil && !*u.Enabled
	switch {
	case u.Masked && n.needed[u.Name] != "":
		n.reportSwitch(u, "mask", decl.CodeUnitEssential, u.Name+" is masked, so "+StaysDown(n.needed[u.Name]), "remove mask")
	case u.Name == "kubelet.service" && disabled:
		n.reportSwitch(u, "enabled", decl.CodeUnitEssential, "kubelet.service is disabled, so the node never comes back from its reboot", "remove enabled")
	case u.Masked && u.isEnabled():
		n.reportSwitch(u, "mask", decl.CodeUnitEnableFails, u.Name+" is both masked and enabled, as the pool's entries for it merge"+enableFails, "put enabled: false beside the mask")
	case u.isEnabled() && !u.hasText():
		if meant := n.meantBy(u.Name); meant != "" {
			n.reportSwitch(u, "enabled", decl.CodeUnitNotStarted, u.Name+" is enabled, but nothing writes it and RHCOS is not known to have it", "did you mean "+meant+"?")
		}
	}
	return len(n.faults) == before
}

// meantBy gives the unit that a name without a text is a slip of, or "".
func (n *node) meantBy(name string) string {
	const most = 1000 // so that the search does not grow with the square of a huge input
	for _, other := range n.units[:min(len(n.units), most)] {
		waitsForIt := other.hasText() && other.Enabled == nil && !other.isTemplate()
		if waitsForIt && isSlip(name, other.Name) {
			return other.Name
		}
	}
	return otherNames[name]
}

func isSlip(name, of string) bool {
	near := len(name) < 256 && max(len(name)-len(of), len(of)-len(name)) <= 1
	return near && levenshtein.ComputeDistance(name, of) == 1
}

// checkInstall judges the [Install] section, and reports whether it is sound.
func (n *node) checkInstall(u *Unit) bool {
	for _, key := range installKeys {
		for _, a := range u.list("Install", key) {
			for name := range strings.FieldsSeq(a.Value) {
				fault, fix, refused := installFault(u, key, name)
				switch {
				case fault == "" || u.blame(a.piece) == nil:
					continue
				case refused && u.isEnabled():
					n.report(u, a.piece, decl.CodeUnitEnableFails, "in "+u.Name+", "+fault+enableFails, fix)
				case refused && u.isTemplate():
					continue // its instances are enabled, not it
				default:
					n.report(u, a.piece, decl.CodeUnitSyntax, "in "+u.Name+", "+fault+", so the unit does not start at boot", fix)
				}
				return false
			}
		}
	}
	return true
}

// installFault also says whether systemctl refuses to enable the unit.
func installFault(u *Unit, key, name string) (fault, fix string, refused bool) {
	name = strings.Trim(name, `"'`)
	meant := ""
	for _, target := range bootTargets {
		if name+".target" == target || isSlip(name, target) {
			meant = "did you mean " + target + "?"
		}
	}
	pullsIn := key != "Alias" && key != "Also"
	switch {
	case !isUnitName(name) && meant != "" && !strings.Contains(name, ","):
		return key + " has an entry that is not the name of a unit", meant, true
	case !isUnitName(name):
		return key + " has an entry that is not the name of a unit", wholeNames, true
	case key == "Alias" && path.Ext(name) != path.Ext(u.Name) && !strings.Contains(name, "%"):
		return "Alias has another suffix than the unit", "end it in " + path.Ext(u.Name), true
	case pullsIn && u.isTemplate() && u.last("Install", "DefaultInstance").Value == "" && !strings.Contains(name, "@"):
		return key + " needs an instance, and this is a template", "enable an instance, such as " + u.stem() + "a" + path.Ext(u.Name) + ", in an entry of its own", true
	case pullsIn && meant != "":
		return key + " names a target that does not exist", meant, false
	}
	return "", "", false
}
