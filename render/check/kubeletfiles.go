package check

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/document"
	"github.com/poolsync/poolsync/render/check/nodefile"
	"github.com/poolsync/poolsync/render/generate"
)

func init() { onNode(checkKubeletFiles) }

// checkKubeletFiles holds a kubelet.conf or drop-in that is written by hand to the rules of a
// KubeletConfig. The kubelet lays the drop-ins over its file, and judges only the result.
func checkKubeletFiles(n *node) {
	main := n.files[generate.KubeletConf]
	if !n.rendered || main == nil {
		return
	}
	files := slices.DeleteFunc(n.filesIn(nodefile.KubeletDropIns), func(file *nodeFile) bool { return path.Ext(file.path) != ".conf" })
	files = slices.Insert(files, 0, main)
	if !slices.ContainsFunc(files, func(file *nodeFile) bool { return n.declaration(file.writer) != nil }) {
		return
	}
	var merged any = map[string]any{}
	setBy := map[string]*nodeFile{}
	for _, file := range files {
		settings := fromContents(file, "kubelet settings", nodefile.KubeletSettings)
		merged = overlay(merged, settings)
		for key := range settings {
			setBy[key] = file
		}
	}
	s := &subject{value: map[string]any{"spec": map[string]any{"kubeletConfig": merged}}}
	checkKubeletValues(s)
	for _, p := range s.problems {
		file := setBy[p.field[len(kubeletField)]]
		// In a drop-in, evictionHard adds to the thresholds that are there already.
		addsToDefaults := file != main && p.code == decl.CodeKubeletValueOdd && p.field[len(kubeletField)] == "evictionHard" && len(p.field) == len(kubeletField)+1
		if file != nil && !addsToDefaults {
			n.reportContents(file, p.code, "in "+file.path+", "+strings.TrimPrefix(p.message, document.FieldName(kubeletField)+"."), p.fix)
		}
	}
}

// overlay merges mappings key by key, and changes neither.
func overlay(below, above any) any {
	lower, lowerIsMapping := below.(map[string]any)
	upper, upperIsMapping := above.(map[string]any)
	if !lowerIsMapping || !upperIsMapping {
		return above
	}
	merged := maps.Clone(lower)
	for key, value := range upper {
		merged[key] = overlay(lower[key], value)
	}
	return merged
}
