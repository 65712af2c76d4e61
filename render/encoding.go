package render

import (
	"bytes"
	"encoding/json"
	"slices"

	igntypes "github.com/coreos/ignition/v2/config/v3_5/types"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"k8s.io/utils/ptr"
	kjson "sigs.k8s.io/json"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/document"
	"github.com/poolsync/poolsync/internal/ignition"
	"github.com/poolsync/poolsync/internal/mco"
)

// KeepEncodings gives the declared objects, with each file that was built from Butane encoded as it
// already is, wherever its bytes are the same. The node daemon compares encodings, and Go's gzip may
// change between releases, so a rebuilt poolsync would otherwise reboot nodes with no commit.
//
// A file is looked for in the MachineConfig of the same name among earlier, which are the live objects
// or the old side of a plan, and then in current, the rendered config of the pool that its role names.
// An object that keeps nothing is returned as it is.
func KeepEncodings(declared, earlier []*decl.Object, current map[string]*mcfgv1.MachineConfig) []*decl.Object {
	if !slices.ContainsFunc(declared, func(o *decl.Object) bool { return o.FromButane }) {
		return declared
	}
	before := decl.IndexOf(earlier)
	onNodes := map[string]encodings{}
	kept := slices.Clone(declared)
	for i, o := range declared {
		if !o.FromButane {
			continue
		}
		role := o.Labels[mco.RoleLabel]
		if onNodes[role] == nil && current[role] != nil {
			onNodes[role] = encodingsOf(current[role].Spec.Config.Raw)
		}
		var own encodings
		if namesake := before[o.Ref]; namesake != nil {
			if bytes.Equal(namesake.JSON, o.JSON) {
				continue
			}
			own = encodingsOf(configOf(namesake))
		}
		kept[i] = reencoded(o, own, onNodes[role])
	}
	return kept
}

// encodings holds the contents of files as they are written, by path.
type encodings map[string]igntypes.Resource

func configOf(o *decl.Object) []byte {
	var mc struct {
		Spec struct{ Config json.RawMessage }
	}
	_ = json.Unmarshal(o.JSON, &mc) // what has no config has no encoding to keep
	return mc.Spec.Config
}

func encodingsOf(rawConfig []byte) encodings {
	var config struct {
		Storage struct {
			Files []struct {
				Path     string
				Contents igntypes.Resource
			}
		}
	}
	_ = json.Unmarshal(rawConfig, &config) // as above
	found := encodings{}
	for _, file := range config.Storage.Files {
		if file.Contents.Source != nil {
			found[file.Path] = file.Contents
		}
	}
	return found
}

func reencoded(o *decl.Object, sources ...encodings) *decl.Object {
	var fields map[string]any
	if kjson.UnmarshalCaseSensitivePreserveInts(o.JSON, &fields) != nil {
		return o
	}
	built, changed := encodingsOf(configOf(o)), false
	for _, file := range document.Get[[]any](fields, "spec", "config", "storage", "files") {
		path := document.Get[string](file, "path")
		wanted, found := encodingOfSameBytes(path, built[path], sources)
		if !found || sameEncoding(wanted, built[path]) {
			continue
		}
		contents := document.Get[map[string]any](file, "contents")
		contents["source"] = *wanted.Source
		delete(contents, "compression")
		if wanted.Compression != nil {
			contents["compression"] = *wanted.Compression
		}
		changed = true
	}
	if !changed {
		return o
	}
	kept := *o
	kept.JSON, _ = json.Marshal(fields) // they were decoded from JSON
	return &kept
}

func encodingOfSameBytes(path string, built igntypes.Resource, sources []encodings) (igntypes.Resource, bool) {
	for _, source := range sources {
		if earlier, found := source[path]; found && built.Source != nil && sameBytes(earlier, built) {
			return earlier, true
		}
	}
	return igntypes.Resource{}, false
}

func sameEncoding(a, b igntypes.Resource) bool {
	return *a.Source == *b.Source && ptr.Deref(a.Compression, "") == ptr.Deref(b.Compression, "")
}

func sameBytes(a, b igntypes.Resource) bool {
	if sameEncoding(a, b) {
		return true
	}
	first, errFirst := ignition.Contents(a)
	second, errSecond := ignition.Contents(b)
	return errFirst == nil && errSecond == nil && bytes.Equal(first, second)
}
