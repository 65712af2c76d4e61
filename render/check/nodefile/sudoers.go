package nodefile

import (
	"path"
	"strings"

	"github.com/poolsync/poolsync/internal/decl"
)

func readSudoers(f *file) {
	name := path.Base(f.path)
	if strings.Contains(name[1:], ".") || strings.HasSuffix(name, "~") {
		f.report(decl.CodePathNotRead, "has no effect, because sudo skips a name that holds a dot or ends in ~", "rename it")
		return
	}
	continued := false
	for number, line := range f.lines("#") {
		isSetting := strings.HasPrefix(line, "Defaults") || strings.HasPrefix(line, "@include")
		// Every rule and alias has an equals sign.
		if !continued && !isSetting && !strings.Contains(line, "=") && !strings.HasSuffix(line, `\`) {
			f.refuseLine(number, "neither a rule, an alias nor Defaults", "write a rule as: user ALL=(ALL) command")
		}
		continued = strings.HasSuffix(line, `\`)
	}
}
