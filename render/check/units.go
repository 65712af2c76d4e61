package check

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	igntypes "github.com/coreos/ignition/v2/config/v3_5/types"

	"github.com/poolsync/poolsync/internal/decl"
)

func init() { onObject(decl.KindMachineConfig, checkUnits) }

var essentialUnits = []string{"kubelet.service", "crio.service", "NetworkManager.service"}

// unitSetting is one line of a unit. A section's header has no key.
type unitSetting struct{ section, key, value string }

// parseUnit keeps what stands before the first section, which libraries drop.
func parseUnit(text string) []unitSetting {
	var settings []unitSetting
	section, continued := "", false
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		switch {
		case strings.HasPrefix(line, "#") || strings.HasPrefix(line, ";"):
			continue
		case continued || line == "":
		case line[0] == '[':
			section = strings.Trim(line, "[]")
			settings = append(settings, unitSetting{section: section})
		default:
			key, value, _ := strings.Cut(line, "=")
			settings = append(settings, unitSetting{section, strings.TrimSpace(key), strings.TrimSpace(value)})
		}
		continued = strings.HasSuffix(line, `\`)
	}
	return settings
}

func checkUnits(s *subject) {
	for i, unit := range s.config.Systemd.Units {
		at := configField.with("systemd", "units", i)
		if slices.Contains(essentialUnits, unit.Name) && isTrue(unit.Mask) {
			s.report(decl.CodeUnitEssential, at.with("mask"), unit.Name+" is masked, so the node never comes back from its reboot", "remove mask")
		}
		if unit.Name == "kubelet.service" && unit.Enabled != nil && !*unit.Enabled {
			s.report(decl.CodeUnitEssential, at.with("enabled"), "kubelet.service is disabled, so the node never comes back from its reboot", "remove enabled")
		}
		if unit.Contents != nil && *unit.Contents != "" && !isTrue(unit.Mask) {
			settings := parseUnit(*unit.Contents)
			if checkUnitText(s, at.with("contents"), unit.Name, settings) {
				checkStart(s, at, unit, settings)
			}
		}
		for j, dropin := range unit.Dropins {
			if dropin.Contents == nil {
				continue
			}
			checkDropIn(s, at.with("dropins", j, "contents"), unit.Name, dropin.Name, *dropin.Contents)
		}
	}
}

func checkDropIn(s *subject, at field, unit, name, text string) {
	settings := parseUnit(text)
	checkUnitText(s, at, unit, settings)
	if commands := values(settings, "ExecStart"); slices.Contains(essentialUnits, unit) && len(commands) > 0 && commands[0] != "" {
		s.report(decl.CodeUnitEssential, at, "the drop-in "+name+" adds a second ExecStart to "+unit+", which systemd then refuses to start",
			"put an empty ExecStart= before it")
	}
}

var dropInDirectory = regexp.MustCompile(`^/etc/systemd/system/([^/]+\.(?:service|socket|timer|mount|path|slice))\.d$`)

// checkUnitFile checks a drop-in that is written as a plain file.
func checkUnitFile(s *subject, at field, name string, data []byte) {
	if match := dropInDirectory.FindStringSubmatch(path.Dir(name)); match != nil && path.Ext(name) == ".conf" && len(data) <= 1<<20 {
		checkDropIn(s, at, match[1], path.Base(name), string(data))
	}
}

func isTrue(flag *bool) bool { return flag != nil && *flag }

func values(settings []unitSetting, key string) []string {
	var found []string
	for _, setting := range settings {
		if setting.key == key {
			found = append(found, setting.value)
		}
	}
	return found
}

// checkUnitText reports the first line that systemd would ignore, and whether there was none.
func checkUnitText(s *subject, at field, unit string, settings []unitSetting) bool {
	sections := []string{"Unit", "Install"}
	if kind := strings.TrimPrefix(path.Ext(unit), "."); kind != "" {
		sections = append(sections, strings.ToUpper(kind[:1])+kind[1:])
	} else {
		return false // the render refuses the name
	}
	for _, setting := range settings {
		var fault, fix string
		switch home, known := directiveSections[setting.key]; {
		case setting.section == "":
			fault, fix = "what stands before its first section", "start it with a header such as [Unit] or [Service]"
		case strings.HasPrefix(setting.section, "X-"):
		case !slices.Contains(sections, setting.section):
			fault, fix = fmt.Sprintf("the section [%.40s]", setting.section), decl.SuggestFix(setting.section, sections, "use "+strings.Join(sections, ", "))
		case known && home != "" && home != setting.section:
			fault, fix = setting.key+" in ["+setting.section+"]", "move it to ["+home+"]"
		case !known && setting.key != "":
			if meant := misspeltDirective(setting.key); meant != "" {
				fault, fix = "the setting "+setting.key, "did you mean "+meant+"?"
			}
		}
		if fault != "" {
			s.report(decl.CodeUnitSyntax, at, "in "+unit+", systemd ignores "+fault, fix)
			return false
		}
		if fault, fix := valueFault(unit, setting); fault != "" {
			s.report(decl.CodeUnitSyntax, at, "in "+unit+", "+fault, fix)
			return false
		}
	}
	return true
}

func checkStart(s *subject, at field, unit igntypes.Unit, settings []unitSetting) {
	if strings.HasSuffix(unit.Name, ".service") && len(unit.Dropins) == 0 {
		commands := values(settings, "ExecStart")
		switch {
		case len(commands) == 0 && slices.Contains(essentialUnits, unit.Name):
			s.report(decl.CodeUnitEssential, at.with("contents"), "contents replace the whole of "+unit.Name+" and have no ExecStart, so the node never comes back from its reboot", "make this a drop-in")
			return
		case len(commands)+len(values(settings, "ExecStop"))+len(values(settings, "SuccessAction")) == 0:
			s.report(decl.CodeUnitSyntax, at.with("contents"), unit.Name+" has no ExecStart, so systemd refuses to start it; contents replace the whole unit", "add ExecStart, or make this a drop-in")
		case len(commands) > 1 && !slices.Contains(commands, "") && !slices.Contains(values(settings, "Type"), "oneshot"):
			s.report(decl.CodeUnitSyntax, at.with("contents"), unit.Name+" has several ExecStart lines, so systemd refuses to start it", "add Type=oneshot")
		}
	}
	installs := slices.ContainsFunc(settings, func(setting unitSetting) bool { return setting.section == "Install" && setting.key != "" })
	switch {
	case isTrue(unit.Enabled) && !installs && len(unit.Dropins) == 0 && !isStartedByAnother(s, unit.Name):
		s.report(decl.CodeUnitNotStarted, at.with("enabled"), unit.Name+" is enabled, but has no [Install] section, so it does not start at boot",
			"add [Install] with WantedBy=multi-user.target")
	case unit.Enabled == nil && installs && !slices.Contains(essentialUnits, unit.Name) && !isStartedByAnother(s, unit.Name):
		s.report(decl.CodeUnitNotStarted, at, unit.Name+" has an [Install] section but is not enabled, so it does not start at boot", "add enabled: true, or enabled: false if that is meant")
	}
}

// isStartedByAnother is true of a template, and of a unit that a timer, socket
// or other unit of the same MachineConfig may start.
func isStartedByAnother(s *subject, name string) bool {
	stem := strings.TrimSuffix(name, path.Ext(name))
	mentions := func(text *string) bool { return text != nil && strings.Contains(*text, name) }
	return strings.HasSuffix(stem, "@") || slices.ContainsFunc(s.config.Systemd.Units, func(other igntypes.Unit) bool {
		return other.Name != name && (strings.HasPrefix(other.Name, stem+".") || mentions(other.Contents) ||
			slices.ContainsFunc(other.Dropins, func(dropin igntypes.Dropin) bool { return mentions(dropin.Contents) }))
	})
}
