// Package nodefile reads the files of a node as their own programs would, and says what
// those would refuse or pass over. A format is one file here, and one row of the table.
//
// A fault gives a line number or the name of a setting, and never a value, which may be a secret.
package nodefile

import (
	"bytes"
	"fmt"
	"iter"
	"path"
	"strings"

	"github.com/poolsync/poolsync/internal/decl"
)

// Fault is one thing that is wrong with a file.
type Fault struct {
	Code, Message, Fix string
}

// format is a kind of file.
type format struct {
	// patterns are for path.Match. The first row with a match counts.
	patterns []string
	read     func(*file)
	// refusal is what follows if the program refuses the file, and code how bad that is.
	code, refusal string
	// skipsMark says that the program takes a byte order mark at the start.
	skipsMark bool
}

const runtimeFails = "the container runtime fails on the node"

var formats = []format{
	{[]string{"/etc/crio/crio.conf", "/etc/crio/crio.conf.d/*", "/etc/crio/crio.conf.d/*/*"}, readCRIO, decl.CodeContentsInvalid, "CRI-O does not start", true},
	{[]string{"/etc/containers/storage.conf"}, readStorage, decl.CodeContentsInvalid, runtimeFails, true},
	{[]string{"/etc/containers/registries.conf", "/etc/containers/registries.conf.d/*.conf"}, readRegistries, decl.CodeContentsInvalid, runtimeFails, true},
	{[]string{"/etc/containers/registries.d/*.yaml"}, readSignatureStores, decl.CodeContentsInvalid, pullsNothing, true},
	{[]string{"/etc/containers/policy.json", "/etc/crio/policies/*.json"}, readPolicy, decl.CodeContentsInvalid, pullsNothing, false},
	{[]string{"/var/lib/kubelet/config.json"}, readPullSecret, decl.CodeContentsInvalid, pullsNothing, false},
	{[]string{"/etc/kubernetes/kubelet.conf", KubeletDropIns + "/*.conf"}, readKubelet, decl.CodeContentsInvalid, "the kubelet refuses to start", true},
	{[]string{"/etc/NetworkManager/NetworkManager.conf", "/etc/NetworkManager/conf.d/*.conf"}, readNetworkManager, decl.CodeContentsInvalid, "NetworkManager exits and the node has no network", false},
	{[]string{"/etc/nmstate/openshift/*.yml", "/etc/nmstate/*.yml"}, readNMState, decl.CodeContentsInvalid, "the node comes up without this network", true},

	{[]string{"/etc/NetworkManager/system-connections/*"}, readConnection, decl.CodeContentsRefused, "NetworkManager refuses the profile", false},
	{[]string{"/etc/chrony.conf", "/etc/chrony.d/*.conf"}, readChrony, decl.CodeContentsRefused, "chronyd exits and the node has no time service", false},
	{[]string{"/etc/ssh/sshd_config", "/etc/ssh/sshd_config.d/*.conf"}, readSSHD, decl.CodeContentsRefused, "sshd does not start", false},
	{[]string{"/etc/sudoers", "/etc/sudoers.d/*"}, readSudoers, decl.CodeContentsRefused, "sudo refuses the rule", false},
	{[]string{"/etc/audit/rules.d/*.rules"}, readAuditRules, decl.CodeContentsRefused, "the rule is not loaded, and those after it may not be", false},
	{[]string{"/etc/pki/ca-trust/source/anchors/*"}, readAnchor, decl.CodeContentsRefused, "the node does not trust it", true},
	{[]string{"/etc/containers/certs.d/*/*", "/etc/docker/certs.d/*/*"}, readRegistryCertificate, decl.CodeContentsRefused, "it is not used for the registry", false},
	{[]string{"/etc/sysctl.conf", "/etc/sysctl.d/*.conf"}, readSysctl, decl.CodeContentsIgnored, lineIsLost, false},
	{[]string{"/etc/modprobe.d/*.conf"}, readModprobe, decl.CodeContentsIgnored, lineIsLost, false},
	{[]string{"/etc/modules-load.d/*.conf"}, readModulesLoad, decl.CodeContentsIgnored, "the module is not loaded", false},
	{[]string{"/etc/systemd/*.conf", "/etc/systemd/*.conf.d/*.conf"}, readSystemdConf, decl.CodeContentsIgnored, "the nodes keep their default", true},
}

const (
	pullsNothing = "the node pulls no image"
	lineIsLost   = "that line has no effect"

	// MaxSize is the most that is read of a file. No file of these formats is near it.
	MaxSize = 1 << 20
	// maxFaults is enough to show that a file is of another format altogether.
	maxFaults = 5

	// ByteOrderMark is what a Windows editor puts before UTF-8.
	ByteOrderMark = "\ufeff"
)

func formatOf(name string) *format {
	for i := range formats {
		for _, pattern := range formats[i].patterns {
			fixed, _, _ := strings.Cut(pattern, "*")
			if !strings.HasPrefix(name, fixed) {
				continue
			}
			if matched, _ := path.Match(pattern, name); matched { // the patterns are valid
				return &formats[i]
			}
		}
	}
	return nil
}

// Reads reports whether the file at a path has a reader.
func Reads(name string) bool { return formatOf(name) != nil }

// Read gives the first faults of the file at a path.
func Read(name string, data []byte) []Fault {
	f := &file{format: formatOf(name), path: name, data: data}
	switch {
	case f.format == nil || len(data) > MaxSize:
	case bytes.HasPrefix(data, []byte(ByteOrderMark)) && !f.skipsMark:
		f.refuse("starts with a byte order mark", "save it as UTF-8 without one")
	case isUTF16(data) && !f.skipsMark:
		f.refuse("is saved as UTF-16", "save it as UTF-8, without a byte order mark")
	default:
		f.read(f)
	}
	return f.faults
}

func isUTF16(data []byte) bool {
	return bytes.HasPrefix(data, []byte{0xff, 0xfe}) || bytes.HasPrefix(data, []byte{0xfe, 0xff})
}

// file is one file under its reader.
type file struct {
	*format
	path   string
	data   []byte
	faults []Fault
}

// report words a fault, which goes on from the file's path.
func (f *file) report(code, fault, fix string) {
	if !f.hasEnough() {
		f.faults = append(f.faults, Fault{Code: code, Message: f.path + " " + fault, Fix: fix})
	}
}

func (f *file) hasEnough() bool { return len(f.faults) >= maxFaults }

// refuse reports what the program does not take.
func (f *file) refuse(fault, fix string) { f.report(f.code, fault+", so "+f.refusal, fix) }

func (f *file) refuseLine(number int, fault, fix string) {
	f.refuse(fmt.Sprintf("has, at its line %d, %s", number, fault), fix)
}

// ignore reports what the program passes over.
func (f *file) ignore(fault, fix string) { f.report(decl.CodeContentsIgnored, fault, fix) }

// lines yields the number and trimmed text of each line that is neither blank nor starts with one of comments.
func (f *file) lines(comments string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		number := 0
		for line := range strings.Lines(string(f.data)) {
			number++
			line = strings.Trim(line, " \t\r\n")
			if line == "" || strings.Contains(comments, line[:1]) {
				continue
			}
			if f.hasEnough() || !yield(number, line) {
				return
			}
		}
	}
}

// isPlaceholder is true of a word that an example or a template left to be filled in.
func isPlaceholder(word string) bool {
	return strings.HasPrefix(word, "<") || strings.HasPrefix(word, "$") || strings.Contains(word, "{{")
}

// words is a list of names, written as text.
type words []string

func wordsOf(text string) words { return strings.Fields(text) }

func (w words) hasInAnyCase(word string) bool {
	for _, known := range w {
		if strings.EqualFold(known, word) {
			return true
		}
	}
	return false
}

// choose words the mend of a value that is none of these.
func (w words) choose(word string) string {
	return decl.SuggestFix(word, w, "use one of "+strings.Join(w, ", "))
}
