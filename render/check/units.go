package check

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	igntypes "github.com/coreos/ignition/v2/config/v3_5/types"

	"github.com/poolsync/poolsync/internal/decl"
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
	byName   map[string]*systemd.Unit
	origins  map[*systemd.Piece]pieceOrigin
	switches map[unitSwitch]*merge.Input
}

// pieceOrigin has the path of a piece that is written as a plain file.
type pieceOrigin struct {
	input *merge.Input
	path  string
}

// unitSwitch is the field enabled or mask of a unit.
type unitSwitch struct{ unit, field string }

func checkUnits(n *node) {
	units := &nodeUnits{node: n, byName: map[string]*systemd.Unit{}, origins: map[*systemd.Piece]pieceOrigin{}, switches: map[unitSwitch]*merge.Input{}}
	// The node daemon writes files first, so an entry for a unit replaces one.
	units.addFiles()
	for _, input := range n.inputs {
		for _, entry := range n.configOf(input).Systemd.Units {
			units.addEntry(entry, input)
		}
	}
	var sorted []*systemd.Unit
	for _, name := range slices.Sorted(maps.Keys(units.byName)) {
		sorted = append(sorted, units.byName[name])
	}
	faults, programs := systemd.Check(sorted)
	for _, fault := range faults {
		units.reportFault(fault)
	}
	units.checkPrograms(programs)
}

func (u *nodeUnits) addFiles() {
	for _, name := range u.paths {
		if !strings.HasPrefix(name, unitDir+"/") {
			continue
		}
		unit, dropIn := path.Base(name), ""
		if match := dropInDirectory.FindStringSubmatch(path.Dir(name)); match != nil && path.Ext(name) == ".conf" {
			unit, dropIn = match[1], path.Base(name)
		} else if path.Dir(name) != unitDir || !unitFileName.MatchString(name) {
			continue
		}
		file := u.files[name]
		settings := fromContents(file, "unit", func(data []byte) []systemd.Setting {
			return systemd.Parse(string(data[:min(len(data), nodefile.MaxSize)]))
		})
		u.setPiece(unit, dropIn, settings, pieceOrigin{file.writer, name})
	}
}

func (u *nodeUnits) addEntry(entry igntypes.Unit, input *merge.Input) {
	unit, declared := u.unit(entry.Name), u.declaration(input) != nil
	if entry.Enabled != nil {
		unit.Enabled, unit.Switched = entry.Enabled, unit.Switched || declared
		u.switches[unitSwitch{entry.Name, "enabled"}] = input
	}
	if entry.Mask != nil {
		unit.Masked, unit.Switched = *entry.Mask, unit.Switched || declared
		u.switches[unitSwitch{entry.Name, "mask"}] = input
	}
	if entry.Contents != nil {
		u.setPiece(entry.Name, "", systemd.Parse(*entry.Contents), pieceOrigin{input: input})
	}
	for _, dropIn := range entry.Dropins {
		if dropIn.Contents != nil && dropIn.Name != "" {
			u.setPiece(entry.Name, dropIn.Name, systemd.Parse(*dropIn.Contents), pieceOrigin{input: input})
		}
	}
}

func (u *nodeUnits) unit(name string) *systemd.Unit {
	if u.byName[name] == nil {
		u.byName[name] = &systemd.Unit{Name: name}
	}
	return u.byName[name]
}

// setPiece replaces a piece. An empty one is as good as none.
func (u *nodeUnits) setPiece(name, dropIn string, settings []systemd.Setting, origin pieceOrigin) {
	unit := u.unit(name)
	at, found := slices.BinarySearchFunc(unit.Pieces, dropIn, func(piece *systemd.Piece, name string) int { return cmp.Compare(piece.DropIn, name) })
	if found {
		unit.Pieces = slices.Delete(unit.Pieces, at, at+1)
	}
	if len(settings) > 0 {
		piece := &systemd.Piece{DropIn: dropIn, Settings: settings, Declared: u.declaration(origin.input) != nil}
		unit.Pieces, u.origins[piece] = slices.Insert(unit.Pieces, at, piece), origin
	}
}

func (u *nodeUnits) reportFault(fault systemd.Fault) {
	if fault.Piece != nil {
		u.reportPiece(fault.Unit, fault.Piece, fault.Code, fault.Message, fault.Fix)
		return
	}
	// Of two switches that contradict each other, one may be the base's.
	for _, name := range []string{fault.Switch, "enabled", "mask"} {
		input := u.switches[unitSwitch{fault.Unit.Name, name}]
		if input != nil && u.declaration(input) != nil {
			o := u.declaration(input)
			u.report(fault.Code, o, u.entryField(o, fault.Unit.Name).with(name), fault.Message, fault.Fix)
			return
		}
	}
}

func (u *nodeUnits) reportPiece(unit *systemd.Unit, piece *systemd.Piece, code, message, fix string) {
	origin := u.origins[piece]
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
