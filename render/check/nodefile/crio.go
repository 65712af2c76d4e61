package nodefile

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/poolsync/poolsync/internal/decl"
)

func readCRIO(f *file) {
	var top map[string]any
	if _, ok := f.decodeTOML(&top); ok {
		f.walkCRIO(top, "", "")
	}
}

// walkCRIO checks one table. Its name is as written, and general has * for a runtime's or workload's own name.
func (f *file) walkCRIO(table map[string]any, name, general string) {
	for _, key := range slices.Sorted(maps.Keys(table)) {
		if f.hasEnough() {
			return
		}
		value, step := table[key], strings.ToLower(key) // the decoder takes any case
		if _, named := crioSettings()[general+"*"]; named {
			step = "*"
		}
		written := fmt.Sprintf("%s%.60s", name, key)
		switch wanted, known := crioSettings()[general+step]; {
		case !known:
			f.ignore("has "+written+", which CRI-O does not know at that place and drops", mendCRIOKey(general, step))
		case !wanted.fits(value):
			f.refuse("has "+written+" of the wrong type", "write "+string(wanted))
		case wanted == aTable:
			f.walkCRIO(value.(map[string]any), written+".", general+step+".")
		default:
			if fix := mendCRIOValue(general+step, value); fix != "" {
				f.refuse("has a value of "+written+" that CRI-O does not take", fix)
			}
		}
	}
}

func mendCRIOKey(table, key string) string {
	var siblings []string
	home := ""
	for _, setting := range slices.Sorted(maps.Keys(crioSettings())) {
		end := strings.LastIndexByte(setting, '.') + 1
		if setting[:end] == table {
			siblings = append(siblings, setting[end:])
		}
		if setting[end:] == key && end > 0 && (home == "" || end <= len(home)) {
			home = setting[:end-1]
		}
	}
	if home != "" {
		return "put it under [" + strings.ReplaceAll(home, "*", "<name>") + "]"
	}
	return decl.SuggestFix(key, siblings, "remove it, or silence this if the cluster's CRI-O has that setting")
}

var crioChoices = map[string]words{
	"crio.runtime.log_level":               wordsOf("trace debug info warn warning error fatal panic"),
	"crio.runtime.cgroup_manager":          wordsOf("systemd cgroupfs"),
	"crio.runtime.runtimes.*.runtime_type": wordsOf("oci vm pod"),
	"crio.image.image_volumes":             wordsOf("mkdir bind ignore"),
}

var ulimit = regexp.MustCompile(`^(?i:rlimit_)?[A-Za-z]+=-?\d+(:-?\d+)?$`)

// mendCRIOValue gives "" for a value that is fine.
func mendCRIOValue(setting string, value any) string {
	text, _ := value.(string)
	if choices := crioChoices[setting]; choices != nil && text != "" && !choices.hasInAnyCase(text) {
		return choices.choose(text)
	}
	switch setting {
	case "crio.runtime.log_size_max":
		if size := value.(int64); size >= 0 && size < 8192 {
			return "use 8192 or more, or -1 for no limit"
		}
	case "crio.runtime.default_ulimits":
		if slices.ContainsFunc(value.([]any), func(item any) bool { return !ulimit.MatchString(item.(string)) }) {
			return "write each as name=soft:hard, such as nofile=1024:2048, with -1 for no limit"
		}
	}
	return ""
}

// Runtimes is what one CRI-O file says of OCI runtimes.
type Runtimes struct {
	Default string
	Defined []string
}

// RuntimesOf reads a CRI-O file as far as it can be read.
func RuntimesOf(data []byte) Runtimes {
	var config struct {
		CRIO struct {
			Runtime struct {
				Default  string `toml:"default_runtime"`
				Runtimes map[string]any
			}
		}
	}
	unreported := &file{format: &format{}, data: data}
	unreported.decodeTOML(&config)
	return Runtimes{Default: config.CRIO.Runtime.Default, Defined: slices.Sorted(maps.Keys(config.CRIO.Runtime.Runtimes))}
}
