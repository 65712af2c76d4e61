package butane

import (
	"path"
	"slices"
	"strconv"
	"strings"

	butaneutil "github.com/coreos/butane/config/util"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/document"
)

// locator finds the fields of a built MachineConfig in its Butane source.
type locator struct {
	file  string
	place document.Place
	// files and units hold the field of the source that made each entry, since
	// trees, grub and with_mount_unit add entries of their own.
	files, units [][]string
}

func newLocator(file string, doc document.Document, built map[string]any) *locator {
	l := &locator{file: file, place: doc.Place}
	listedFiles := entriesBy(doc.Value, "path", "storage", "files")
	for _, entry := range document.Get[[]any](built, "spec", "config", "storage", "files") {
		name := document.Get[string](entry, "path")
		from, listed := listedFiles[name]
		if !listed {
			from = treeOf(doc.Value, name)
		}
		l.files = append(l.files, from)
	}
	listedUnits := entriesBy(doc.Value, "name", "systemd", "units")
	for _, entry := range document.Get[[]any](built, "spec", "config", "systemd", "units") {
		from, listed := listedUnits[document.Get[string](entry, "name")]
		if !listed {
			from = []string{"storage", "filesystems"}
		}
		l.units = append(l.units, from)
	}
	return l
}

// entriesBy gives the fields of a list's entries, by the value of one key.
func entriesBy(value any, key string, list ...string) map[string][]string {
	fields := map[string][]string{}
	for i, entry := range document.Get[[]any](value, list...) {
		fields[document.Get[string](entry, key)] = append(slices.Clip(list), strconv.Itoa(i))
	}
	return fields
}

// treeOf gives the tree with the longest path that holds a file.
func treeOf(value any, name string) []string {
	field, longest := []string{"grub"}, -1
	for i, tree := range document.Get[[]any](value, "storage", "trees") {
		root := strings.TrimSuffix(path.Join("/", document.Get[string](tree, "path")), "/") + "/"
		if strings.HasPrefix(name, root) && len(root) > longest {
			field, longest = []string{"storage", "trees", strconv.Itoa(i)}, len(root)
		}
	}
	return field
}

func (l *locator) locate(field ...string) decl.Origin {
	return decl.Origin{File: l.file, Line: l.place.Line(l.sourceField(field)...)}
}

func (l *locator) sourceField(field []string) []string {
	if len(field) < 2 || field[0] != "spec" {
		return field
	}
	var steps []string
	for _, step := range field[1:] {
		steps = append(steps, butaneutil.Snake(step))
	}
	if steps[0] != "config" {
		return append([]string{"openshift"}, steps...)
	}
	steps = steps[1:]
	if len(steps) < 3 {
		return steps
	}
	entries := map[string][][]string{"files": l.files, "units": l.units}[steps[1]]
	if i, err := strconv.Atoi(steps[2]); err == nil && i >= 0 && i < len(entries) {
		return slices.Concat(entries[i], steps[3:])
	}
	return steps
}
