package systemd

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/poolsync/poolsync/internal/decl"
)

// lineFault is what is wrong with one setting.
type lineFault struct {
	fault, fix string
	// fatal says that systemd loads no unit with this line.
	fatal bool
}

// checkLines reports the worst line of each declared piece, and whether there was none.
func (n *node) checkLines(u *Unit) bool {
	before := len(n.faults)
	for _, piece := range u.Pieces {
		if !piece.Declared {
			continue
		}
		where := "in " + u.Name
		if piece.DropIn != "" {
			where = "in the drop-in " + piece.DropIn + " of " + u.Name
		}
		switch found := worstLine(u, piece); {
		case found.fatal:
			n.refuse(u, piece, where+", "+found.fault, found.fix)
		case found.fault != "":
			n.report(u, piece, decl.CodeUnitSyntax, where+", "+found.fault, found.fix)
		}
	}
	// A line that is lost may be the one without which the node does not come back.
	if len(n.faults) > before && n.needed[u.Name] != "" && n.faults[len(n.faults)-1].Code != decl.CodeUnitEssential {
		n.checkWhole(u)
	}
	return len(n.faults) == before
}

// worstLine gives the first fatal fault, or else the first.
func worstLine(u *Unit, piece *Piece) lineFault {
	var first lineFault
	for _, setting := range piece.Settings {
		// The search for a near name is costly, and finds nothing fatal.
		if _, known := knownSettings()[setting.Key]; !known && first.fault != "" {
			continue
		}
		found := judgeLine(u, setting)
		if found.fatal {
			return found
		}
		if first.fault == "" {
			first = found
		}
	}
	return first
}

var settingName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9]{0,39}$`)

func judgeLine(u *Unit, setting Setting) lineFault {
	ignored := func(what, fix string) lineFault { return lineFault{fault: "systemd ignores " + what, fix: fix} }
	sections := []string{"Unit", "Install", u.section()}
	known, isKnown := knownSettings()[setting.Key]
	switch {
	case setting.Section == "":
		return ignored("what stands before its first section", "start it with a header such as [Unit] or [Service]")
	case strings.HasPrefix(setting.Section, "X-") || strings.HasPrefix(setting.Key, "X-"):
	case !slices.Contains(sections, setting.Section):
		return ignored(fmt.Sprintf("the section [%.40s]", setting.Section), decl.SuggestFix(setting.Section, sections, "use "+strings.Join(sections, ", ")))
	case setting.Key == "" && !setting.Stray:
	case !settingName.MatchString(setting.Key):
		return ignored(fmt.Sprintf("its line %d, which is no setting", setting.Line), `write Name=value; a line that goes on ends in \, with no space after it`)
	case !isKnown:
		return ignored("the setting "+setting.Key, decl.SuggestFix(setting.Key, settingNames(), "remove it; see systemd.directives(7)"))
	case !slices.Contains(known.sections, setting.Section):
		fix := "remove it; it is for units of another type"
		if home := slices.IndexFunc(sections, func(section string) bool { return slices.Contains(known.sections, section) }); home >= 0 {
			fix = "move it to [" + sections[home] + "]"
		}
		return ignored(setting.Key+" in ["+setting.Section+"]", fix)
	case setting.Value != "":
		return judgeValue(setting, known.kind)
	}
	return lineFault{}
}
