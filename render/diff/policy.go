package diff

import (
	"path"
	"slices"
	"strings"

	operatorv1 "github.com/openshift/api/operator/v1"

	"github.com/poolsync/poolsync/internal/mco"
)

// RegistriesPath is the one file whose cost depends on what changed in it.
const RegistriesPath = "/etc/containers/registries.conf"

// cost is what an entry of a policy asks for. The zero value asks for nothing.
type cost struct {
	reboot, drain bool
	// inspect leaves it to the contents of registries.conf whether the node is drained.
	inspect bool
	// steps are the reloads and restarts, such as "reload crio.service".
	steps []string
}

var rebooting = cost{reboot: true}

func running(steps ...string) cost { return cost{steps: steps} }

// services gives the dearest of the reloads and restarts.
func (c cost) services() Action {
	switch {
	case slices.ContainsFunc(c.steps, func(step string) bool { return strings.HasPrefix(step, "restart ") }):
		return Restart
	case len(c.steps) > 0:
		return Reload
	}
	return None
}

// reach says which files below its path an entry covers.
type reach int

const (
	anyDepth reach = iota
	childrenOnly
	nothingBelow
)

// entry is the cost of a path, or of a unit's name.
type entry struct {
	name  string
	cost  cost
	reach reach
}

// covers follows the daemon, which cleans the entry's path and adds a slash. So "/" covers nothing.
func (e entry) covers(file string) bool {
	rest, below := strings.CutPrefix(file, path.Clean(e.name)+"/")
	switch {
	case file == e.name:
		return true
	case e.reach == childrenOnly:
		return below && !strings.Contains(rest, "/")
	}
	return below && e.reach == anyDepth
}

// policy is a node disruption policy as one daemon holds it, defaults included.
type policy struct {
	files, units []entry
	users        cost
}

// defaultPolicy gives what a release charges when the user says nothing.
func defaultPolicy(daemon mco.Daemon) *policy {
	const anchors = "/etc/pki/ca-trust/source/anchors/"
	const reloadSystemd, updateTrust = "reload systemd", "restart coreos-update-ca-trust.service"
	const restartKubelet, restartRegistry = "restart kubelet.service", "restart iri-registry.service"
	reloadCRIO := running("reload crio.service")
	folder, file := anyDepth, anyDepth
	if !daemon.CoversSubdirectories {
		folder, file = childrenOnly, nothingBelow
	}
	p := &policy{files: []entry{
		{"/var/lib/kubelet/config.json", cost{}, file},
		{"/etc/nmstate/openshift", cost{}, folder},
		{"/etc/containers/policy.json", reloadCRIO, file},
		{"/etc/containers/registries.d", reloadCRIO, folder},
		{"/etc/machine-config-daemon/no-reboot/containers-gpg.pub", reloadCRIO, file},
		{RegistriesPath, cost{inspect: true, steps: reloadCRIO.steps}, file},
		{anchors + "openshift-config-user-ca-bundle.crt", running(updateTrust, "restart crio.service"), file},
	}}
	add := func(path string, c cost) { p.files = append(p.files, entry{path, c, file}) }
	if daemon.IgnoresKubeletCA {
		add("/etc/kubernetes/kubelet-ca.crt", cost{})
	}
	if daemon.ReloadsNamespacePolicies {
		add("/etc/crio/policies", reloadCRIO)
	}
	if daemon.RestartsForProviders {
		add("/etc/kubernetes/credential-providers", running(restartKubelet))
		add("/etc/systemd/system/kubelet.service.d/40-kubelet-crio-image-credential-provider.conf", running(reloadSystemd, restartKubelet))
	}
	if daemon.RestartsInternalRegistry {
		add(anchors+"iri-root-ca.crt", running(updateTrust))
		add("/etc/iri-registry", running(restartRegistry))
		add("/usr/local/bin/load-registry-image.sh", running(restartRegistry))
		p.units = []entry{{name: "iri-registry.service", cost: running(reloadSystemd, restartRegistry)}}
	}
	return p
}

// set lays entries over the policy. Each replaces one whose name is the very same string.
func (p *policy) set(entries operatorv1.NodeDisruptionPolicyClusterStatus, below reach) {
	put := func(list []entry, e entry) []entry {
		at := slices.IndexFunc(list, func(old entry) bool { return old.name == e.name })
		if at < 0 {
			return append(list, e)
		}
		list[at] = e
		return list
	}
	for _, file := range entries.Files {
		p.files = put(p.files, entry{file.Path, costOf(file.Actions), below})
	}
	for _, unit := range entries.Units {
		p.units = put(p.units, entry{name: string(unit.Name), cost: costOf(unit.Actions)})
	}
	if len(entries.SSHKey.Actions) > 0 {
		p.users = costOf(entries.SSHKey.Actions)
	}
}

func costOf(actions []operatorv1.NodeDisruptionPolicyStatusAction) cost {
	var total cost
	for _, action := range actions {
		switch {
		case action.Type == operatorv1.NoneStatusAction:
		case action.Type == operatorv1.DrainStatusAction:
			total.drain = true
		case action.Type == operatorv1.SpecialStatusAction:
			total.inspect, total.steps = true, append(total.steps, "reload crio.service")
		case action.Type == operatorv1.DaemonReloadStatusAction:
			total.steps = append(total.steps, "reload systemd")
		case action.Type == operatorv1.ReloadStatusAction && action.Reload != nil:
			total.steps = append(total.steps, "reload "+string(action.Reload.ServiceName))
		case action.Type == operatorv1.RestartStatusAction && action.Restart != nil:
			total.steps = append(total.steps, "restart "+string(action.Restart.ServiceName))
		default:
			return rebooting
		}
	}
	return total
}

// file gives the cost of the entry that covers a file and is the longest as written, or the earlier of two.
func (p *policy) file(name string) cost {
	longest, found := -1, rebooting
	for _, e := range p.files {
		if len(e.name) > longest && e.covers(name) {
			longest, found = len(e.name), e.cost
		}
	}
	return found
}

func (p *policy) unit(name string) cost {
	for _, e := range p.units {
		if e.name == name {
			return e.cost
		}
	}
	return rebooting
}

// RuleChange is an entry of the node disruption policy whose cost differs.
type RuleChange struct {
	// Subject is a path, a unit's name, or "sshkey".
	Subject string `json:"subject"`
	From    Action `json:"from"`
	To      Action `json:"to"`
}

// worst gives the most that the entry can cost.
func (c cost) worst() Action {
	switch {
	case c.reboot:
		return Reboot
	case c.drain || c.inspect:
		return Drain
	}
	return c.services()
}

// CompareRules gives the entries that cost otherwise under one daemon's policy than under another's.
func CompareRules(before, after Daemon) []RuleChange {
	// Only what the user's entries make of one release is of interest.
	before.Release, before.Doubted, after.Doubted = after.Release, false, false
	old, next := before.policies()[0], after.policies()[0]
	var changes []RuleChange
	compare := func(subject string, was, is cost) {
		if was.worst() != is.worst() {
			changes = append(changes, RuleChange{subject, was.worst(), is.worst()})
		}
	}
	for _, e := range slices.Concat(old.files, next.files) {
		// An entry for a folder stands for the files in it, however its path is written.
		sample := path.Clean(e.name) + "/any"
		if e.reach == nothingBelow {
			sample = e.name
		}
		compare(e.name, old.file(sample), next.file(sample))
	}
	for _, e := range slices.Concat(old.units, next.units) {
		compare(e.name, old.unit(e.name), next.unit(e.name))
	}
	compare("sshkey", old.users, next.users)
	slices.SortFunc(changes, func(a, b RuleChange) int { return strings.Compare(a.Subject, b.Subject) })
	return slices.Compact(changes)
}
