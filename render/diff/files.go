package diff

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"

	igntypes "github.com/coreos/ignition/v2/config/v3_5/types"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/utils/ptr"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/ignition"
	"github.com/poolsync/poolsync/render/withhold"
)

// differing yields, sorted by key, each pair of entries that is not equal. An
// entry that one list lacks is nil.
func differing[T any](before, after []T, key func(*T) string) func(func(old, next *T) bool) {
	pairs := make(map[string][2]*T, len(after))
	for side, list := range [][]T{before, after} {
		for i := range list {
			pair := pairs[key(&list[i])]
			pair[side] = &list[i]
			pairs[key(&list[i])] = pair
		}
	}
	maps.DeleteFunc(pairs, func(_ string, pair [2]*T) bool { return same(pair[0], pair[1]) })
	return func(yield func(old, next *T) bool) {
		for _, name := range slices.Sorted(maps.Keys(pairs)) {
			if !yield(pairs[name][0], pairs[name][1]) {
				return
			}
		}
	}
}

// same takes an empty list for a missing one, as they are once stored.
func same(a, b any) bool { return reflect.DeepEqual(a, b) || equality.Semantic.DeepEqual(a, b) }

func (c *comparison) files() {
	path := func(file *igntypes.File) string { return file.Path }
	for old, next := range differing(c.before.Ignition.Storage.Files, c.after.Ignition.Storage.Files, path) {
		c.changes = append(c.changes, c.file(verb(old != nil, next != nil), ptr.Deref(old, igntypes.File{}), ptr.Deref(next, igntypes.File{})))
	}
}

func (c *comparison) file(what Verb, old, next igntypes.File) Change {
	path := max(old.Path, next.Path)
	change := Change{Kind: File, Path: path, Change: what}
	change.field("mode", Mode(old), Mode(next))
	change.field("owner", Owner(old), Owner(next))

	oldBytes, oldErr := ignition.Contents(old.Contents)
	nextBytes, nextErr := ignition.Contents(next.Contents)
	oldUnknown, nextUnknown := decl.IsWithheld(string(oldBytes)), decl.IsWithheld(string(nextBytes))
	if what == Changed && oldUnknown != nextUnknown {
		change.Uncertain = true
		change.Details = append(change.Details, "the facts withhold one version, so the two may be the same")
	}
	if errors.Is(nextErr, ignition.ErrBadGzip) {
		change.Action, change.Degrades = Refused, true
		change.Details = append(change.Details, "it is marked as gzip but does not decompress, so the node daemon cannot write it, and turns Degraded")
		return change
	}
	if path == RegistriesPath {
		c.registries = judgeRegistries(old, next)
	}
	sameBytes := what == Changed && oldErr == nil && nextErr == nil && bytes.Equal(oldBytes, nextBytes)
	if sameBytes && len(change.Details) == 0 {
		change.Pointless = true
		change.Details = []string{"the same bytes, mode and owner, only written another way"}
		return change
	}
	if c.shows() && !sameBytes {
		change.fileContents(c.before.Filter().Contents(old), c.after.Filter().Contents(next))
	}
	return change
}

func (c *Change) fileContents(before, after withhold.Contents) {
	withheldGoes := before.Withheld && c.Change == Removed
	switch {
	case before.Unreadable || after.Unreadable:
		c.Details = append(c.Details, "the contents are remote or do not decode")
	case after.Withheld || withheldGoes:
		detail := "the contents are withheld"
		if holds := cmp.Or(after.Holds, before.Holds); holds != "" {
			detail += ", since they hold " + holds
		}
		c.Details = append(c.Details, detail)
	default:
		c.contents("", before.Bytes, after.Bytes)
	}
}

// Mode gives a file's permissions in octal.
func Mode(file igntypes.File) string { return fmt.Sprintf("%04o", ptr.Deref(file.Mode, 0o644)) }

// Owner gives a file's user and group.
func Owner(file igntypes.File) string {
	name := func(id *int, name *string) string {
		if ptr.Deref(id, 0) != 0 {
			return strconv.Itoa(*id)
		}
		return ptr.Deref(name, "root")
	}
	return name(file.User.ID, file.User.Name) + ":" + name(file.Group.ID, file.Group.Name)
}

func (c *comparison) units() {
	name := func(unit *igntypes.Unit) string { return unit.Name }
	for old, next := range differing(c.before.Ignition.Systemd.Units, c.after.Ignition.Systemd.Units, name) {
		c.changes = append(c.changes, c.unit(verb(old != nil, next != nil), ptr.Deref(old, igntypes.Unit{}), ptr.Deref(next, igntypes.Unit{})))
	}
}

func (c *comparison) unit(what Verb, old, next igntypes.Unit) Change {
	name := max(old.Name, next.Name)
	change := Change{Kind: Unit, Path: name, Change: what}
	change.field("state", State(old), State(next))

	dropinName := func(dropin *igntypes.Dropin) string { return dropin.Name }
	sameText := ptr.Deref(old.Contents, "") == ptr.Deref(next.Contents, "")
	change.Uncertain = halfKnown(old.Contents, next.Contents)
	for was, is := range differing(old.Dropins, next.Dropins, dropinName) {
		sameText = false
		if was != nil && is != nil && halfKnown(was.Contents, is.Contents) {
			change.Uncertain = true
		}
	}
	if what == Changed && sameText && len(change.Details) == 0 {
		change.Pointless = true
		change.Details = []string{"the same unit and drop-ins, only written another way"}
		return change
	}
	if !c.shows() {
		return change
	}
	old, next = c.before.Filter().Unit(old), c.after.Filter().Unit(next)
	change.contents("", text(old.Contents), text(next.Contents))
	for was, is := range differing(old.Dropins, next.Dropins, dropinName) {
		before, after := ptr.Deref(was, igntypes.Dropin{}), ptr.Deref(is, igntypes.Dropin{})
		change.contents("drop-in "+max(before.Name, after.Name), text(before.Contents), text(after.Contents))
	}
	if !sameText && change.Diff == "" && len(change.Details) == 0 {
		change.Details = []string{"the contents are empty or withheld"}
	}
	return change
}

func text(contents *string) []byte { return []byte(ptr.Deref(contents, "")) }

// halfKnown says whether just one of two texts is a placeholder, so that they may be the same.
func halfKnown(a, b *string) bool {
	return a != nil && b != nil && decl.IsWithheld(*a) != decl.IsWithheld(*b)
}

// State says what systemd is told to do with a unit.
func State(unit igntypes.Unit) string {
	state := "preset"
	if unit.Enabled != nil {
		state = map[bool]string{true: "enabled", false: "disabled"}[*unit.Enabled]
	}
	if ptr.Deref(unit.Mask, false) {
		return state + " and masked"
	}
	return state
}
