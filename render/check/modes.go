package check

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/poolsync/poolsync/internal/decl"
)

func init() { onObject(decl.KindMachineConfig, checkModes) }

// looksDecimal knows the modes that are small enough to be legal as decimals. Nobody means 0620 or 0674.
func looksDecimal(mode int) bool { return slices.Contains([]int{400, 440, 444, 500}, mode) }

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
		case err == nil && meant <= 0o777 && mode > 0o777, looksDecimal(mode):
			s.report(decl.CodeDecimalMode, at, fmt.Sprintf("mode %d of %s is decimal, so the file gets mode %#o", mode, file.Path, mode&0o777),
				fmt.Sprintf("write 0%d in YAML, or %d", mode, meant))
		case mode > 0o777:
			s.report(decl.CodeModeBitsDropped, at, fmt.Sprintf("mode %#o of %s becomes %#o: the operator sets no setuid, setgid or sticky bit", mode, file.Path, mode&0o777),
				"drop those bits, and set them from a unit if they are needed")
		}
	}
}
