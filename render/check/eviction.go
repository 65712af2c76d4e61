package check

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/document"
)

// defaultHardEviction is what the kubelet uses where evictionHard is not given at all.
var defaultHardEviction = map[string]string{
	"memory.available": "100Mi", "nodefs.available": "10%", "nodefs.inodesFree": "5%", "imagefs.available": "15%", "imagefs.inodesFree": "5%",
}

func (k *kubeletSubject) checkEvictionTogether() {
	hard := maps.Clone(k.EvictionHard)
	if len(hard) == 0 || ptr.Deref(k.MergeDefaultEvictionSettings, false) {
		hard = maps.Clone(defaultHardEviction)
		maps.Copy(hard, k.EvictionHard)
	}
	// Images lie on the node's one file system, and inodes seldom run out first. So these two matter.
	lost := slices.DeleteFunc([]string{"memory.available", "nodefs.available"}, func(signal string) bool { return hard[signal] != "" })
	misspelt := slices.ContainsFunc(slices.Collect(maps.Keys(hard)), func(signal string) bool { return !slices.Contains(evictionSignals, signal) })
	if len(lost) > 0 && !misspelt {
		at := kubeletField.with("evictionHard")
		k.report(decl.CodeKubeletValueOdd, at, document.FieldName(at)+" replaces all default thresholds, so no pod is evicted for "+strings.Join(lost, " or ")+" any more",
			"give every threshold, such as "+lost[0]+": "+defaultHardEviction[lost[0]]+", or set mergeDefaultEvictionSettings: true")
	}
	for signal, soft := range k.EvictionSoft {
		if isBelow(soft, hard[signal]) && k.EvictionSoftGracePeriod[signal] != "" {
			at := kubeletField.with("evictionSoft", signal)
			k.report(decl.CodeKubeletValueOdd, at, document.FieldName(at)+" is below the hard threshold of "+hard[signal]+", which is then met first, so pods get no grace period",
				"both say what must stay free, so make the soft one the larger")
		}
	}
}

// isBelow compares two thresholds of one kind. 0% and 100% switch one off.
func isBelow(a, b string) bool {
	firstPercent, firstIsPercent := percentage(a)
	secondPercent, secondIsPercent := percentage(b)
	if firstIsPercent && secondIsPercent {
		return 0 < firstPercent && firstPercent < secondPercent && secondPercent < 100
	}
	first, firstOK := parseQuantity(a)
	second, secondOK := parseQuantity(b)
	return firstOK && secondOK && first.Cmp(second) < 0
}
