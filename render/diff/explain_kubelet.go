package diff

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/render/merge"
)

const (
	kubeletPath = "/etc/kubernetes/kubelet.conf"
	sizingPath  = "/etc/node-sizing-enabled.env"
	loggingPath = "/etc/systemd/system/kubelet.service.d/20-logging.conf"
)

// home is where a kubelet setting is declared, and where it lands on a node.
type home struct {
	// field is its dotted path under a KubeletConfig's spec.
	field string
	file  string
	// variable is its name in a file that is not kubelet.conf.
	variable string
}

var elsewhere = map[string]home{
	"logLevel":                         {"logLevel", loggingPath, "KUBELET_LOG_LEVEL"},
	"autoSizingReserved":               {"autoSizingReserved", sizingPath, "NODE_SIZING_ENABLED"},
	"systemReserved":                   {"kubeletConfig.systemReserved", sizingPath, `SYSTEM_RESERVED_\w+`},
	"systemReserved.memory":            {"kubeletConfig.systemReserved.memory", sizingPath, "SYSTEM_RESERVED_MEMORY"},
	"systemReserved.cpu":               {"kubeletConfig.systemReserved.cpu", sizingPath, "SYSTEM_RESERVED_CPU"},
	"systemReserved.ephemeral-storage": {"kubeletConfig.systemReserved.ephemeral-storage", sizingPath, "SYSTEM_RESERVED_ES"},
}

// setting traces a kubelet setting. Each KubeletConfig yields a whole file, so
// the last one wins even where it is silent.
func (t *tracer) setting(name string) *Explanation {
	name = strings.TrimPrefix(strings.TrimPrefix(name, "spec."), "kubeletConfig.")
	h, found := elsewhere[name]
	if !found {
		h = home{field: "kubeletConfig." + name, file: kubeletPath}
	}
	e := &Explanation{Kind: "kubelet setting", Name: name}
	var winner *merge.Input
	known, defaulted := false, false
	for _, input := range slices.Backward(t.pool.Inputs) {
		if render.LocateFile(input, h.file) == nil {
			continue
		}
		value, set := t.valueIn(input, name, h)
		claim, declared := declaredIn(input, h)
		known = known || set || declared
		generatedUnasked := input.Class == merge.GeneratedInput && kubeletConfigOf(input) == nil
		isDefault := input.Class == merge.BaseInput || generatedUnasked
		switch {
		case winner == nil:
			winner, e.Value = input, value
			e.Claims = winning(input, h, claim, declared, value)
		case declared:
			claim.Outcome, claim.Why = Loses, replaced(winner, input, h)
			e.Claims = append(e.Claims, claim)
		case set && (!isDefault || !defaulted) && kubeletConfigOf(input) == nil:
			e.Claims = append(e.Claims, claims(input, h.file, Claim{Outcome: Loses, Value: value})...)
		}
		// The base and the generators repeat one default. Once is enough.
		defaulted = defaulted || isDefault
	}
	if !known {
		return nil
	}
	return e
}

func winning(input *merge.Input, h home, claim Claim, declared bool, value string) []Claim {
	switch {
	case !declared:
		fallback := Claim{Outcome: Wins, Value: value}
		if config := kubeletConfigOf(input); config != nil {
			fallback.Why = "it does not set this, so its " + h.file + " holds the default"
			return []Claim{fallback.by(config, config.Origin)}
		}
		return claims(input, h.file, fallback)
	case claim.Value == value:
	case value == notSet:
		claim.Outcome, claim.Why = Loses, "it is empty or not a setting that the kubelet knows, so it is dropped"
		return []Claim{claim}
	case slices.Contains([]string{"0", "false", `""`, "[]", "0s"}, claim.Value):
		claim.Outcome, claim.Why = Loses, "zero, false and empty values never replace a default"
		return []Claim{{Outcome: Wins, Object: "the base's default", Value: value}, claim}
	}
	claim.Outcome = Wins
	return []Claim{claim}
}

func replaced(winner, loser *merge.Input, h home) string {
	return "all of " + h.file + " is replaced: " + order(winner, loser)
}

func kubeletConfigOf(input *merge.Input) *decl.Object {
	for _, cause := range input.Causes {
		if cause.Kind == decl.KindKubeletConfig {
			return cause
		}
	}
	return nil
}

// declaredIn gives the claim of the KubeletConfig behind an input, if it sets the setting.
func declaredIn(input *merge.Input, h home) (Claim, bool) {
	config := kubeletConfigOf(input)
	var fields any
	if config == nil || json.Unmarshal(config.JSON, &fields) != nil {
		return Claim{}, false
	}
	value, keys := lookUp(fields, "spec."+h.field)
	if keys == nil {
		return Claim{}, false
	}
	return Claim{Value: show(value)}.by(config, config.Locate(keys...)), true
}

const notSet = "not set (the kubelet's own default)"

// valueIn reads the setting from an input's version of its file.
func (t *tracer) valueIn(input *merge.Input, name string, h home) (string, bool) {
	contents := t.filter.Contents(*render.LocateFile(input, h.file))
	if contents.Withheld || contents.Unreadable {
		return "unknown (the file is withheld or unreadable)", !strings.Contains(name, "/")
	}
	if h.variable != "" {
		var values, settings []string
		for _, match := range regexp.MustCompile(h.variable+`=([^\s"]*)`).FindAllStringSubmatch(string(contents.Bytes), -1) {
			settings, values = append(settings, match[0]), append(values, match[1])
		}
		switch len(values) {
		case 0:
			return notSet, false
		case 1:
			return values[0], true
		}
		return strings.Join(settings, " "), true
	}
	var fields any
	if yaml.Unmarshal(contents.Bytes, &fields) == nil {
		if value, keys := lookUp(fields, name); keys != nil {
			return show(value), true
		}
	}
	return notSet, false
}

// lookUp follows a dotted path whose keys may hold dots, as "memory.available"
// does. It gives the value and the keys, which are nil if there is none.
func lookUp(value any, dotted string) (any, []string) {
	fields, _ := value.(map[string]any)
	if found, ok := fields[dotted]; ok {
		return found, []string{dotted}
	}
	for key, inner := range fields {
		if rest, ok := strings.CutPrefix(dotted, key+"."); ok {
			if found, keys := lookUp(inner, rest); keys != nil {
				return found, append([]string{key}, keys...)
			}
		}
	}
	return nil, nil
}

func show(value any) string {
	if text, ok := value.(string); ok && text != "" {
		return text
	}
	data, _ := json.Marshal(value) // it was decoded from JSON
	return string(data)
}

// settingNames lists the settings that the pool's kubelet has.
func (t *tracer) settingNames() []string {
	var fields map[string]any
	for _, file := range t.pool.Ignition.Storage.Files {
		if file.Path == kubeletPath {
			// A file that does not parse has no settings to suggest.
			_ = yaml.Unmarshal(t.filter.Contents(file).Bytes, &fields)
		}
	}
	return slices.AppendSeq(slices.Collect(maps.Keys(fields)), maps.Keys(elsewhere))
}
