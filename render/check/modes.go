package check

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/poolsync/poolsync/internal/decl"
)

func init() { onObject(decl.KindMachineConfig, checkModes) }

// lookOctal are small enough to be legal as decimals, but nobody means 0620 or 0674.
var lookOctal = []int{400, 440, 444, 500}

func checkModes(s *subject) {
	// From spec 3.4, and in spec 2, the render refuses a mode above 0777.
	masked := s.server.release.Merge.ClearsSpecialBits && s.config.Ignition.Version >= "3.0" && s.config.Ignition.Version < "3.4"
	for i, file := range s.config.Storage.Files {
		at := configField.with("storage", "files", i, "mode")
		mode := 0o644
		if file.Mode != nil {
			mode = *file.Mode
		}
		meant, err := strconv.ParseInt(strconv.Itoa(mode), 8, 0)
		refusedByRender := mode < 0 || mode > 0o7777 || (mode > 0o777 && !masked)
		switch {
		case refusedByRender:
		case err == nil && meant <= 0o777 && mode > 0o777, slices.Contains(lookOctal, mode):
			s.report(decl.CodeDecimalMode, at, fmt.Sprintf("mode %d of %s is decimal, so the file gets mode %#o", mode, file.Path, mode&0o777),
				fmt.Sprintf("write 0%d in YAML, or %d", mode, meant))
		case mode > 0o777:
			s.report(decl.CodeModeBitsDropped, at, fmt.Sprintf("mode %#o of %s becomes %#o: the operator sets no setuid, setgid or sticky bit", mode, file.Path, mode&0o777),
				"drop those bits, and set them from a unit if they are needed")
		case file.Mode != nil && mode&0o111 == 0 && isRunDirectly(s, file.Path):
			s.report(decl.CodeModeUnusable, at, fmt.Sprintf("%s is run as a program, but its mode %#o is not executable", file.Path, mode), "give it mode 0755")
		case strings.HasPrefix(file.Path, "/etc/NetworkManager/system-connections/") && mode&0o077 != 0:
			s.report(decl.CodeModeUnusable, at, fmt.Sprintf("NetworkManager ignores %s, because its mode %#o lets others read it", file.Path, mode), "give it mode 0600")
		}
	}
}

func isRunDirectly(s *subject, path string) bool {
	if strings.HasPrefix(path, "/etc/NetworkManager/dispatcher.d/") {
		return true
	}
	for _, unit := range s.config.Systemd.Units {
		if unit.Contents == nil || !strings.Contains(*unit.Contents, path) {
			continue
		}
		for _, setting := range parseUnit(*unit.Contents) {
			if words := strings.Fields(setting.value); strings.HasPrefix(setting.key, "Exec") && len(words) > 0 && strings.TrimLeft(words[0], "-@+!:") == path {
				return true
			}
		}
	}
	return false
}
