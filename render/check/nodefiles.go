package check

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/render/check/nodefile"
	"github.com/poolsync/poolsync/render/generate"
)

func init() {
	onNode(checkFileContents)
	onNode(checkDefaultRuntime)
	onNode(checkClientCertificates)
}

func checkFileContents(n *node) {
	for _, name := range n.paths {
		file := n.files[name]
		if n.declaration(file.writer) == nil || file.contents.Source == nil || !nodefile.Reads(name) || n.mayBeGenerated(name) {
			continue
		}
		for _, fault := range fromContents(file, "faults of "+name, func(data []byte) []nodefile.Fault { return nodefile.Read(name, data) }) {
			n.reportContents(file, fault.Code, fault.Message, fault.Fix)
		}
	}
}

// mayBeGenerated is true of kubelet.conf without a render, since a generated entry replaces most declared ones.
func (n *node) mayBeGenerated(name string) bool { return !n.rendered && name == generate.KubeletConf }

// providedRuntimes are those that a package or an operator defines, in files that may not be known here.
var providedRuntimes = []string{"runc", "crun", "high-performance"}

func checkDefaultRuntime(n *node) {
	files := n.filesIn("/etc/crio/crio.conf.d")
	if main := n.files["/etc/crio/crio.conf"]; main != nil {
		files = slices.Insert(files, 0, main)
	}
	if !n.rendered || !slices.ContainsFunc(files, func(file *nodeFile) bool { return n.declaration(file.writer) != nil }) {
		return
	}
	defined, wanted := slices.Clone(providedRuntimes), ""
	var chooser *nodeFile
	for _, file := range files {
		runtimes := fromContents(file, "runtimes", nodefile.RuntimesOf)
		defined = append(defined, runtimes.Defined...)
		if runtimes.Default != "" {
			wanted, chooser = runtimes.Default, file
		}
	}
	if chooser != nil && !slices.Contains(defined, wanted) && !strings.HasPrefix(wanted, "kata") {
		n.reportContents(chooser, decl.CodeContentsInvalid,
			fmt.Sprintf("%s sets default_runtime to %.40q, which no file of the pool defines, so CRI-O does not start", chooser.path, wanted),
			decl.SuggestFix(wanted, defined, "add a table of that name under [crio.runtime.runtimes]"))
	}
}

func checkClientCertificates(n *node) {
	partners := map[string]string{".cert": ".key", ".key": ".cert"}
	for _, name := range n.paths {
		partner := partners[path.Ext(name)]
		inRegistryFolder := isBelowAny(name, []string{"/etc/containers/certs.d", "/etc/docker/certs.d"})
		if partner != "" && inRegistryFolder && n.files[strings.TrimSuffix(name, path.Ext(name))+partner] == nil {
			n.reportContents(n.files[name], decl.CodeContentsRefused, name+" counts as half of a client's key pair and has no "+partner+" beside it, so pulls from that registry fail",
				"name an authority ca.crt, and a client's pair client.cert and client.key")
		}
	}
}
