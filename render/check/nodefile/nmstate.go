package nodefile

import (
	"path"
	"strings"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/document"
)

// nmstateSections are those of a state, and of a policy around one.
var nmstateSections = wordsOf(`interfaces routes route-rules dns-resolver hostname ovs-db ovn dispatch description
	capture desiredState desired`)

func readNMState(f *file) {
	top, ok := f.decodeYAML()
	if !ok {
		return
	}
	host := strings.TrimSuffix(path.Base(f.path), ".yml")
	if path.Base(path.Dir(f.path)) == "openshift" && strings.Contains(host, ".") {
		f.report(decl.CodePathNotRead, "has no effect, because a node looks only for cluster.yml and for its short host name", "leave out the domain")
	}
	if top["kind"] != nil && top["spec"] != nil {
		f.refuse("is a Kubernetes object, not a network state", "keep only what stands under spec.desiredState")
		return
	}
	if key := unknownKey(top, nmstateSections); key != "" {
		f.refuse("has "+key+" at its top, which nmstate does not know", decl.SuggestFix(key, nmstateSections, "check its indentation"))
		return
	}
	interfaces, isList := top["interfaces"].([]any)
	if top["interfaces"] != nil && !isList {
		f.refuse("has interfaces that are not a list", "start each with - name:")
	}
	for _, entry := range interfaces {
		if document.Get[any](entry, "name") == nil {
			f.refuse("has an interface without a name", "start each with - name:, and check the indentation")
			return
		}
	}
}
