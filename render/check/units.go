package check

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	igntypes "github.com/coreos/ignition/v2/config/v3_5/types"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/memo"
	"github.com/poolsync/poolsync/render/check/nodefile"
	"github.com/poolsync/poolsync/render/check/systemd"
	"github.com/poolsync/poolsync/render/merge"
)

func init() { onNode(checkUnits) }

const unitDir = "/etc/systemd/system"

var (
	unitFileName    = regexp.MustCompile(`\.(service|socket|timer|mount|automount|swap|path|slice|target)$`)
	dropInDirectory = regexp.MustCompile(`^/etc/systemd/system/([^/]+\.(?:service|socket|timer|mount|automount|swap|path|slice|target))\.d$`)
)

// nodeUnits are a node's units, with where each part of them was given.
type nodeUnits struct {
	*node
	texts    map[unitPart]unitText
	switches map[unitPart]unitSwitch
}

// unitPart is a drop-in of a unit, or with "" its own text; or else its field enabled or mask.
type unitPart struct{ unit, name string }

func comparePartNames(a, b unitPart) int {
	return cmp.Or(cmp.Compare(a.unit, b.unit), cmp.Compare(a.name, b.name))
}

type unitText struct {
	text  string
	input *merge.Input
	// path is set if it is written as a plain file.
	path string
}

type unitSwitch struct {
	on    bool
	input *merge.Input
}

func checkUnits(n *node) {
	units := &nodeUnits{node: n, texts: map[unitPart]unitText{}, switches: map[unitPart]unitSwitch{}}
	// The node daemon writes files first, so an entry for a unit replaces one.
	units.addFiles()
	for _, input := range n.inputs {
		for _, entry := range n.configOf(input).Systemd.Units {
			units.addEntry(entry, input)
		}
	}
	verdict := units.judge()
	for _, fault := range verdict.Faults {
		units.reportFault(fault)
	}
	units.checkPrograms(verdict.Programs)
}

func (u *nodeUnits) addFiles() {
	for _, name := range u.paths {
		if !strings.HasPrefix(name, unitDir+"/") {
			continue
		}
		part := unitPart{unit: path.Base(name)}
		if match := dropInDirectory.FindStringSubmatch(path.Dir(name)); match != nil && path.Ext(name) == ".conf" {
			part = unitPart{match[1], path.Base(name)}
		} else if path.Dir(name) != unitDir || !unitFileName.MatchString(name) {
			continue
		}
		file := u.files[name]
		text := fromContents(file, "unit", func(data []byte) string { return string(data[:min(len(data), nodefile.MaxSize)]) })
		u.texts[part] = unitText{text, file.writer, name}
	}
}

func (u *nodeUnits) addEntry(entry igntypes.Unit, input *merge.Input) {
	if entry.Enabled != nil {
		u.switches[unitPart{entry.Name, "enabled"}] = unitSwitch{*entry.Enabled, input}
	}
	if entry.Mask != nil {
		u.switches[unitPart{entry.Name, "mask"}] = unitSwitch{*entry.Mask, input}
	}
	if entry.Contents != nil {
		u.texts[unitPart{unit: entry.Name}] = unitText{text: *entry.Contents, input: input}
	}
	for _, dropIn := range entry.Dropins {
		if dropIn.Contents != nil && dropIn.Name != "" {
			u.texts[unitPart{entry.Name, dropIn.Name}] = unitText{text: *dropIn.Contents, input: input}
		}
	}
}

// judge works once for all pools and overlays that have the same units.
func (u *nodeUnits) judge() systemd.Verdict {
	texts := slices.SortedFunc(maps.Keys(u.texts), comparePartNames)
	var content []byte
	add := func(part unitPart, input *merge.Input, value string) {
		content = fmt.Appendf(content, "%d %d %d %t %s%s%s", len(part.unit), len(part.name), len(value), u.declaration(input) != nil, part.unit, part.name, value)
	}
	for _, part := range texts {
		add(part, u.texts[part].input, u.texts[part].text)
	}
	textsEnd := len(content)
	for _, part := range slices.SortedFunc(maps.Keys(u.switches), comparePartNames) {
		add(part, u.switches[part].input, strconv.FormatBool(u.switches[part].on))
	}
	verdict, _ := memo.Get(&remembered, memo.KeyOf("units", content[:textsEnd], content[textsEnd:]), 4*len(content), func() (systemd.Verdict, error) {
		return systemd.Check(u.assemble(texts)), nil
	})
	return verdict
}

// assemble takes the parts that have a text, in order.
func (u *nodeUnits) assemble(texts []unitPart) []*systemd.Unit {
	byName := map[string]*systemd.Unit{}
	unit := func(name string) *systemd.Unit {
		if byName[name] == nil {
			byName[name] = &systemd.Unit{Name: name}
		}
		return byName[name]
	}
	for _, part := range texts {
		// An empty text is as good as none.
		if given := u.texts[part]; given.text != "" {
			piece := &systemd.Piece{DropIn: part.name, Settings: systemd.Parse(given.text), Declared: u.declaration(given.input) != nil}
			unit(part.unit).Pieces = append(unit(part.unit).Pieces, piece)
		}
	}
	for part, given := range u.switches {
		switched := unit(part.unit)
		switched.Switched = switched.Switched || u.declaration(given.input) != nil
		if part.name == "mask" {
			switched.Masked = given.on
		} else {
			switched.Enabled = &given.on
		}
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b *systemd.Unit) int { return cmp.Compare(a.Name, b.Name) })
}

func (u *nodeUnits) reportFault(fault systemd.Fault) {
	if fault.Piece != nil {
		u.reportPiece(fault.Unit, fault.Piece, fault.Code, fault.Message, fault.Fix)
		return
	}
	// Of two switches that contradict each other, one may be the base's.
	for _, name := range []string{fault.Switch, "enabled", "mask"} {
		input := u.switches[unitPart{fault.Unit.Name, name}].input
		if input != nil && u.declaration(input) != nil {
			o := u.declaration(input)
			u.report(fault.Code, o, u.entryField(o, fault.Unit.Name).with(name), fault.Message, fault.Fix)
			return
		}
	}
}

func (u *nodeUnits) reportPiece(unit *systemd.Unit, piece *systemd.Piece, code, message, fix string) {
	origin := u.texts[unitPart{unit.Name, piece.DropIn}]
	o := u.declaration(origin.input)
	switch {
	case o == nil:
	case origin.path != "":
		u.reportContents(u.files[origin.path], code, message, fix)
	case piece.DropIn != "":
		u.report(code, o, u.entryField(o, dropInKey(unit.Name, piece.DropIn)).with("contents"), message, fix)
	case code == decl.CodeUnitNotStarted:
		u.report(code, o, u.entryField(o, unit.Name), message, fix)
	default:
		u.report(code, o, u.entryField(o, unit.Name).with("contents"), message, fix)
	}
}
