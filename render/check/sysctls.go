package check

import (
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/render/check/nodefile"
)

func init() { onNode(checkSysctlOrder) }

const sysctlDir = "/etc/sysctl.d"

// baseSysctls are files of OpenShift's base that our own templates leave out. They stand in for the real ones under default facts.
var baseSysctls = map[string]map[string]string{
	"arp.conf":                {"net.ipv4.conf.all.arp_announce": "2"},
	"enable-userfaultfd.conf": {"vm.unprivileged_userfaultfd": "1"},
	"gc-thresh.conf": {
		"net.ipv4.neigh.default.gc_thresh1": "8192", "net.ipv4.neigh.default.gc_thresh2": "32768", "net.ipv4.neigh.default.gc_thresh3": "65536",
		"net.ipv6.neigh.default.gc_thresh1": "8192", "net.ipv6.neigh.default.gc_thresh2": "32768", "net.ipv6.neigh.default.gc_thresh3": "65536",
	},
}

// sysctlFile is a file under the name by which it sorts. One of baseSysctls has no nodeFile.
type sysctlFile struct {
	file     *nodeFile
	settings map[string]string
}

// checkSysctlOrder finds a setting that a later file sets back. Digits sort before letters, so 99- is not last.
func checkSysctlOrder(n *node) {
	files := n.sysctlFiles()
	type winner struct{ name, value string }
	winners := map[string]winner{}
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(files))) {
		file, reported := files[name].file, 0
		for _, key := range slices.Sorted(maps.Keys(files[name].settings)) {
			value := files[name].settings[key]
			later, taken := winners[key]
			if !taken {
				winners[key] = winner{name, value}
				continue
			}
			if file == nil || later.value == value || reported == 5 || n.isOwnVersion(files[later.name].file, file) {
				continue
			}
			reported++
			n.reportContents(file, decl.CodeOverridden,
				fmt.Sprintf("%.80s of %s is set back by %s, whose name sorts later", key, file.path, path.Join(sysctlDir, later.name)),
				"start the file's name with zz-, since digits sort before letters")
		}
	}
}

func (n *node) sysctlFiles() map[string]sysctlFile {
	byName := map[string]*nodeFile{}
	if main := n.files["/etc/sysctl.conf"]; main != nil {
		byName["99-sysctl.conf"] = main // the OS links it there
	}
	for _, file := range n.filesIn(sysctlDir) {
		if path.Ext(file.path) == ".conf" {
			byName[path.Base(file.path)] = file
		}
	}
	files := map[string]sysctlFile{}
	if n.facts.Source == decl.FromDefaults {
		for name, settings := range baseSysctls {
			files[name] = sysctlFile{settings: settings}
		}
	}
	for name, file := range byName {
		files[name] = sysctlFile{file, fromContents(file, "sysctls", nodefile.Sysctls)}
	}
	return files
}

// isOwnVersion is true of a custom pool's file that overrides one that the pool inherits.
func (n *node) isOwnVersion(winner, loser *nodeFile) bool {
	return winner != nil && roleOf(winner.writer) != roleOf(loser.writer) && roleOf(loser.writer) == mco.WorkerPool && n.declaration(winner.writer) != nil
}
