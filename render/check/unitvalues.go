package check

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/poolsync/poolsync/internal/decl"
)

var (
	serviceTypes = strings.Fields("simple exec forking oneshot dbus notify notify-reload idle")
	bootTargets  = strings.Fields("multi-user.target default.target network-online.target local-fs.target remote-fs.target sysinit.target timers.target sockets.target")
)

// valueFault says what is wrong with the value of a setting that systemd knows.
func valueFault(unit string, setting unitSetting) (fault, fix string) {
	value := setting.value
	if value == "" || strings.HasSuffix(value, `\`) {
		return "", ""
	}
	switch setting.section + "." + setting.key {
	case "Service.Type":
		if !slices.Contains(serviceTypes, value) {
			return "Type is not a service type, so systemd ignores it", decl.SuggestFix(value, serviceTypes, "use one of "+strings.Join(serviceTypes, ", "))
		}
	case "Service.ExecStart", "Service.ExecStartPre", "Service.ExecStartPost":
		program := strings.TrimLeft(strings.Fields(value)[0], `@-:+!"'`)
		if strings.Contains(program, "/") && !strings.ContainsAny(program[:1], "/%") {
			return setting.key + " does not start with an absolute path, so systemd does not run it", "start it with the program's whole path"
		}
	case "Mount.Where", "Automount.Where":
		if name := mountName(value) + path.Ext(unit); path.IsAbs(value) && !strings.ContainsAny(value, `%\`) && name != unit {
			return "Where does not match the unit's name, so systemd refuses to mount it", fmt.Sprintf("correct the path, or name the unit %.255s", name)
		}
	case "Install.WantedBy", "Install.RequiredBy":
		for target := range strings.FieldsSeq(value) {
			for _, meant := range bootTargets {
				if len(target) < 64 && (target+".target" == meant || levenshtein.ComputeDistance(target, meant) == 1) {
					return setting.key + " names a target that does not exist, so the unit does not start at boot", "did you mean " + meant + "?"
				}
			}
		}
	}
	return "", ""
}

// mountName escapes a path as systemd-escape --path does.
func mountName(where string) string {
	var name strings.Builder
	for i, c := range []byte(strings.Trim(path.Clean(where), "/")) {
		switch {
		case c == '/':
			name.WriteByte('-')
		case 'a' <= c && c <= 'z', 'A' <= c && c <= 'Z', '0' <= c && c <= '9', c == '_', c == ':', c == '.' && i > 0:
			name.WriteByte(c)
		default:
			fmt.Fprintf(&name, `\x%02x`, c)
		}
	}
	if name.Len() == 0 {
		return "-"
	}
	return name.String()
}
